"""Directed transitions, as a bounded list of neighbours for each item. The weakest link gives way to a stronger one."""

from typing import Final

from hypernext_engine.compiled import helper
from hypernext_engine.graph.popularity import fading
from hypernext_engine.graph.state import TRAIL, WEEKS, YEARS, Graph
from hypernext_engine.graph.users import trail_start

REACH: Final = 10
"""An event links to so many of the user's previous items, the d-th with weight 1/d."""


@helper
def link_factors(graph: Graph, row: int) -> tuple[float, float]:
    """Turn an item's stored links into today's: the first is for `forward` and `backward`, the second for `recent`."""
    landmark = graph.items[row].link_landmark
    return fading(graph, landmark, YEARS), fading(graph, landmark, WEEKS)


@helper
def count_transitions(graph: Graph, slot: int, row: int, weight: float) -> None:
    user = graph.users[slot]
    for distance in range(1, min(REACH, user.count - trail_start(user)) + 1):
        previous = graph.trails[slot, (user.count - distance) % TRAIL].item
        _strengthen(graph, previous, row, weight / distance, True)
        if previous != row:
            _strengthen(graph, row, previous, weight / distance, False)


@helper
def _strengthen(graph: Graph, row: int, neighbour: int, weight: float, forward: bool) -> None:
    item, neighbours, links = graph.items[row], graph.neighbours[row], graph.links[row]
    lasting, recent = link_factors(graph, row)
    if recent < 0.01:
        for link in links[: item.links]:
            link.forward, link.backward = link.forward * lasting, link.backward * lasting
            link.recent = link.recent * recent if link.recent * recent > 1e-9 else 0
        item.link_landmark, lasting, recent = graph.clock[0].now, 1.0, 1.0

    place = -1
    for other in range(item.links):  # No early exit, so that the search is vectorised.
        place = max(place, other if neighbours[other] == neighbour else -1)
    if place < 0:
        if item.links < len(links):
            place = item.links
            item.links += 1
        else:
            weakest = 2 * weight
            for other in range(len(links)):
                strength = (links[other].forward + links[other].backward) * lasting + links[other].recent * recent
                if strength < weakest:
                    place, weakest = other, strength
            if place < 0:
                return
        neighbours[place] = neighbour
        links[place].forward = links[place].backward = links[place].recent = 0
    link = links[place]
    link.recent += weight / recent
    if forward:
        link.forward += weight / lasting
    else:
        link.backward += weight / lasting
