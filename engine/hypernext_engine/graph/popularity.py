"""Event counts that fade at several speeds, and the items that lead them."""

from typing import Final

from hypernext_engine.compiled import Array, helper, kernel
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.graph.state import DAYS, HALF_LIFE_DAYS, HOURS, LEADERS, SCALES, WEEKS, YEARS, Graph

_LANDMARK_HALF_LIVES: Final = 500
_HISTOGRAM_MEMORY: Final = 20_000


@helper
def fading(graph: Graph, since: float, scale: int) -> float:
    """What remains now of a count of 1 at the moment `since`."""
    clock = graph.clock[0]
    return float(2.0 ** ((since - clock.now) / (clock.per_day * HALF_LIFE_DAYS[scale])))


@helper
def popularity_factor(graph: Graph, scale: int) -> float:
    """Turns stored popularity into today's."""
    return fading(graph, graph.clock[0].landmark, scale)


@helper
def count_popularity(graph: Graph, row: int, group: int, weight: float) -> None:
    clock, item = graph.clock[0], graph.items[row]
    if clock.now - clock.landmark > _LANDMARK_HALF_LIVES * HALF_LIFE_DAYS[HOURS] * clock.per_day:
        _move_landmark(graph)
    for scale in range(SCALES):
        item.popularity[scale] += weight / popularity_factor(graph, scale)
    item.by_type[group] += weight / popularity_factor(graph, WEEKS)
    item.born, item.touched = item.born or clock.now, clock.now
    _promote(graph.leaders[0], graph.items, row, DAYS)
    _promote(graph.leaders[1], graph.items, row, WEEKS)


@kernel
def note_trained_counts(graph: Graph) -> None:
    factor = popularity_factor(graph, YEARS)
    for item in graph.items:
        item.trained = item.popularity[YEARS] * factor


@helper
def count_in_histogram(histogram: Array, place: int, weight: float) -> None:
    """The last entry is the total. Halving lets old habits fade."""
    histogram[place] += weight
    histogram[-1] += weight
    if histogram[-1] > _HISTOGRAM_MEMORY:
        for other in range(len(histogram)):
            histogram[other] /= 2


@helper
def _move_landmark(graph: Graph) -> None:
    for scale in range(SCALES):
        factor = popularity_factor(graph, scale)
        for item in graph.items:
            item.popularity[scale] *= factor
            for group in range(TYPE_GROUPS if scale == WEEKS else 0):
                item.by_type[group] *= factor
    graph.clock[0].landmark = graph.clock[0].now


@helper
def _promote(leaders: Array, items: Array, row: int, scale: int) -> None:
    """Stored popularity only rises, so the list stays exact if the one item that rose is moved up."""
    value, place = items[row].popularity[scale], 0
    if leaders[-1] >= 0 and items[leaders[-1]].popularity[scale] > value:
        return
    while place < LEADERS - 1 and leaders[place] != row and leaders[place] >= 0:
        place += 1
    while place and items[leaders[place - 1]].popularity[scale] < value:
        leaders[place] = leaders[place - 1]
        place -= 1
    leaders[place] = row
