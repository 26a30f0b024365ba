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
def count_usual_places(space: Workspace, shelf: Shelf) -> None:
    """How near each candidate is to the user's latest places, at the scale of a street and of a district."""
    count, columns, total = space.progress[0].candidates, space.columns, 1.0
    xs, ys, zs, streets, districts = columns[0], columns[1], columns[2], columns[3], columns[4]
    for place in range(count):
        point = shelf.facts[space.candidates[place]].point
        xs[place], ys[place], zs[place], streets[place], districts[place] = point[0], point[1], point[2], 0, 0
    for source in space.sources[: space.progress[0].sources]:
        facts, weight = shelf.facts[source.row], source.slowly
        if facts.placed:
            usual, total = (facts.point[0], facts.point[1], facts.point[2]), total + weight
            for place in range(count):
                squared = squared_chord((xs[place], ys[place], zs[place]), usual)
                streets[place] += weight / (np.float32(0.04) + squared)
                districts[place] += weight / (np.float32(4) + squared)
    for place in range(count):
        own = space.evidence[place]
        own.usual_street, own.usual_district = 12 * streets[place] / total, 400 * districts[place] / total


@helper
def count_places(space: Workspace, graph: Graph, shelf: Shelf, at: int, reach_km: float) -> None:
    progress, zone, hours = space.progress[0], -1, (0, 0, 0)
    for place in range(progress.candidates):
        row, own = space.candidates[place], space.evidence[place]
        facts = shelf.facts[row]
        if progress.placed:
            own.distance = 20 * (math.sqrt(squared_chord(facts.point, progress.point)) if facts.placed else reach_km)
        if facts.zone != zone:
            zone, hour = facts.zone, hour_bin(minute_of_week(shelf.zones, facts.zone, at))
            hours = hour, hour // 24 * 24 + (hour + 1) % 24, hour // 24 * 24 + (hour + 23) % 24
        category_share = _share(graph.category_hours[facts.category % CATEGORY_BUCKETS], hours, 1 / HOUR_BINS)
        own.category_hour_fit = 8 * HOUR_BINS * category_share
        own.hour_fit = 8 * HOUR_BINS * _share(graph.item_hours[row], hours, category_share)


@helper
def _share(histogram: Array, hours: tuple[int, int, int], prior: float) -> float:
    """The first hour's share, smoothed over its two neighbours and drawn towards the prior while counts are few."""
    around = histogram[hours[1]] + histogram[hours[2]]
    return float((0.5 * histogram[hours[0]] + 0.25 * around + 10 * prior) / (histogram[-1] + 10))


@helper
def pull_of_position(distance: float, hop_km: float, reach_km: float) -> float:
    """What a position in the request adds to a place's score.

    No log says where users stood when they asked, so this cannot be learnt. It is mild within the city, and beyond it
    outweighs any history.
    """
    return -math.log1p(distance / hop_km) - 20 * math.log(max(1.0, distance / reach_km))
