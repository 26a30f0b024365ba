"""Trajectories: runs of a user's check-ins with no gap of over a day, and a bounded index of those that have ended."""

import math
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, Record, helper, kernel
from hypernext_engine.events import DAY
from hypernext_engine.geography import EARTH_RADIUS_KM
from hypernext_engine.graph.state import TRAIL, Graph
from hypernext_engine.graph.users import trail_start
from hypernext_engine.zones import DAY_MINUTES, minute_of_week

LONGEST: Final = 16
"""A trajectory is represented by so many of its latest check-ins."""
INDEXED: Final = 2**15
PER_PLACE: Final = 16
SUMMARY: Final = np.dtype(
    [("owner", "i8"), ("end", "i8"), ("time", "i8"), ("point", "f4", 3), ("places", "i2"), ("placed", "?")]
)
"""`time` and `point` are means over the check-ins, and `places` counts distinct ones."""


class TrajectoryIndex(NamedTuple):
    """Trajectories are numbered from 1 as they arrive, and number n is kept at n % INDEXED."""

    added: Array
    summaries: Array
    by_place: Array
    """[place, the numbers of its latest trajectories], the latest first."""

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(1, np.int64), np.zeros(INDEXED, SUMMARY), np.zeros((0, PER_PLACE), np.int64))


@helper
def trajectory_start(steps: Array, first: int, stop: int) -> int:
    """Where the trajectory that holds steps[stop - 1] begins."""
    start = stop - 1
    while start > first and steps[start].time - steps[start - 1].time <= DAY:
        start -= 1
    return start


@helper
def is_first_visit(steps: Array, position: int) -> bool:
    for earlier in range(position):  # noqa: SIM110, as Numba has no generator expressions
        if steps[earlier].item == steps[position].item:
            return False
    return True


@kernel
def summarise(steps: Array, starts: Array, stops: Array, shelf: Shelf, summaries: Array) -> None:
    for number, summary in enumerate(summaries):
        check_ins = steps[starts[number] : stops[number]]
        x = y = z = 0.0
        summary.end, elapsed = check_ins[-1].time, 0
        for position, step in enumerate(check_ins):
            point = shelf.facts[step.item].point
            x, y, z, elapsed = x + point[0], y + point[1], z + point[2], elapsed + summary.end - step.time
            summary.places += is_first_visit(check_ins, position)
        summary.time, length = summary.end - elapsed // len(check_ins), math.sqrt(x * x + y * y + z * z)
        if length:
            scale, summary.placed = EARTH_RADIUS_KM / length, True
            summary.point[0], summary.point[1], summary.point[2] = x * scale, y * scale, z * scale


@kernel
def collect_ended(graph: Graph, shelf: Shelf, steps: Array, bounds: Array, owners: Array) -> int:
    """Take the trajectories that have ended since the last call out of the trails. Returns their number.

    Lone check-ins are passed over, as they say nothing of where anyone went next.
    """
    count, now = 0, graph.clock[0].latest_time // 60_000
    for slot, user in enumerate(graph.users):
        trail, start = graph.trails[slot], max(user.indexed, trail_start(user))
        for stop in range(start + 1, user.count + 1):
            following = trail[stop % TRAIL].minute if stop < user.count else now
            if following - trail[(stop - 1) % TRAIL].minute <= DAY_MINUTES:
                continue
            if stop - start > 1:
                filled = bounds[count]
                for number in range(max(start, stop - LONGEST), stop):
                    step, footprint = steps[filled], trail[number % TRAIL]
                    step.item, step.time = footprint.item, footprint.minute * 60_000
                    step.minute = minute_of_week(shelf.zones, shelf.facts[step.item].zone, step.time)
                    filled += 1
                owners[count], bounds[count + 1] = graph.user_keys[slot], filled
                count += 1
            user.indexed = start = stop
    return count


@kernel
def add_to_index(index: TrajectoryIndex, steps: Array, starts: Array, stops: Array, summaries: Array) -> None:
    for position in range(len(summaries)):
        index.added[0] += 1
        index.summaries[index.added[0] % INDEXED] = summaries[position]
        for step in steps[starts[position] : stops[position]]:
            numbers = index.by_place[step.item]
            if numbers[0] != index.added[0]:
                for place in range(PER_PLACE - 1, 0, -1):
                    numbers[place] = numbers[place - 1]
                numbers[0] = index.added[0]


@helper
def find_similar(
    index: TrajectoryIndex, check_ins: Array, own: Record, began: int, threshold: float, found: Array, scratch: Array
) -> int:
    """Fill `found` with other users' trajectories that ended before this one began, by Jaccard similarity and then
    recency. Returns their number."""
    numbers, shared, met = scratch[0], scratch[1], 0
    for position, step in enumerate(check_ins):
        for number in index.by_place[step.item, : PER_PLACE * is_first_visit(check_ins, position)]:
            other = index.summaries[number % INDEXED]
            if number > max(0, index.added[0] - INDEXED) and other.owner not in (0, own.owner) and other.end < began:
                place = 0
                while place < met and numbers[place] != number:
                    place += 1
                numbers[place], shared[place] = number, 1 + shared[place] * (place < met)
                met += place == met
    for count in range(len(found)):
        best, best_similarity = -1, threshold
        for place in range(met):
            similarity = shared[place] / (own.places + index.summaries[numbers[place] % INDEXED].places - shared[place])
            is_tie = similarity == best_similarity and (best < 0 or numbers[place] > numbers[best])
            if shared[place] and (similarity > best_similarity or is_tie):
                best, best_similarity = place, similarity
        if best < 0:
            return count
        found[count], shared[best] = numbers[best] % INDEXED, 0
    return len(found)
