"""What distance and the hour say of each candidate."""

import math

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper
from hypernext_engine.geography import squared_chord
from hypernext_engine.graph.fold import hour_bin
from hypernext_engine.graph.state import CATEGORY_BUCKETS, HOUR_BINS, Graph
from hypernext_engine.ranking.workspace import Workspace
from hypernext_engine.zones import minute_of_week


@helper
def count_places(space: Workspace, graph: Graph, shelf: Shelf, steps: Array, at: int, reach_km: float) -> None:
    usual, count, progress = space.usual_points, 0, space.progress[0]
    for step in steps[max(0, len(steps) - usual.shape[1]) :]:
        if shelf.facts[step.item].placed:
            for axis in range(3):
                usual[axis, count] = shelf.facts[step.item].point[axis]
            count += 1
    zone, hour = -1, 0
    for place in range(progress.candidates):
        row, own = space.candidates[place], space.evidence[place]
        facts = shelf.facts[row]
        if progress.placed:
            own.distance = 20 * (math.sqrt(squared_chord(facts.point, progress.point)) if facts.placed else reach_km)
        street = district = np.float32(0)
        for other in range(count if facts.placed else 0):
            squared = squared_chord(facts.point, (usual[0, other], usual[1, other], usual[2, other]))
            street += np.float32(0.04) / (np.float32(0.04) + squared)
            district += np.float32(4) / (np.float32(4) + squared)
        own.usual_street, own.usual_district = 300 * street / (count + 1), 100 * district / (count + 1)

        if facts.zone != zone:
            zone, hour = facts.zone, hour_bin(minute_of_week(shelf.zones, facts.zone, at))
        category_share = _share(graph.category_hours[facts.category % CATEGORY_BUCKETS], hour, 1 / HOUR_BINS)
        own.category_hour_fit = 8 * HOUR_BINS * category_share
        own.hour_fit = 8 * HOUR_BINS * _share(graph.item_hours[row], hour, category_share)


@helper
def _share(histogram: Array, hour: int, prior: float) -> float:
    """The hour's share, smoothed over its neighbours and drawn towards the prior while counts are few."""
    day = hour // 24 * 24
    around = histogram[day + (hour + 1) % 24] + histogram[day + (hour + 23) % 24]
    return float((0.5 * histogram[hour] + 0.25 * around + 10 * prior) / (histogram[-1] + 10))


@helper
def pull_of_position(distance: float, hop_km: float, reach_km: float) -> float:
    """What a position in the request adds to a place's score.

    No log says where users stood when they asked, so this cannot be learnt. It is mild within the city, and beyond it
    outweighs any history.
    """
    return -math.log1p(distance / hop_km) - 20 * math.log(max(1.0, distance / reach_km))
