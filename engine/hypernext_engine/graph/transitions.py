"""What links two items, as a bounded list of neighbours for each. A weak link gives way to a stronger one."""

import math
from typing import Final

import numpy as np

from hypernext_engine.compiled import helper
from hypernext_engine.events import SECOND
from hypernext_engine.graph.popularity import fading
from hypernext_engine.graph.state import TRAIL, WEEKS, YEARS, Graph
from hypernext_engine.graph.users import trail_start

REACH: Final = 10
"""An event is a transition from so many of the user's previous items, the d-th with weight 1/d. It is together with
all those of the trail."""
_SEARCHED: Final = 8
"""The links that a newcomer to a full list is compared with."""


@helper
def link_factors(graph: Graph, row: int) -> tuple[float, float]:
    """Turn an item's stored links into today's: the second is for `recent`, and the first for the others."""
    landmark = graph.items[row].link_landmark
    return fading(graph, landmark, YEARS), fading(graph, landmark, WEEKS)


@helper
def simultaneity(apart: int) -> float:
    """1 for events that share a time, such as those of one page or basket, and a half for those 20 seconds apart."""
    return 1 / (1 + abs(apart) / (20 * SECOND))


@helper
def count_transitions(graph: Graph, slot: int, row: int, time: int, weight: float) -> None:
    user, factors = graph.users[slot], _fresh_factors(graph, row)
    for distance in range(1, user.count - trail_start(user) + 1):
        footprint = graph.trails[slot, (user.count - distance) % TRAIL]
        previous, apart = footprint.item, time - (60 * footprint.minute + footprint.second) * SECOND
        at_once = weight * simultaneity(apart)
        step, together = weight / distance * (distance <= REACH), weight / math.sqrt(1 + (distance - 1) / 8)
        _strengthen(graph, previous, _fresh_factors(graph, previous), row, step, 0.0, together, at_once)
        if previous != row:
            _strengthen(graph, row, factors, previous, 0.0, step, together, at_once)


@helper
def _fresh_factors(graph: Graph, row: int) -> tuple[float, float]:
    """`link_factors`, after moving the item's landmark up if they have grown too small to divide by."""
    item = graph.items[row]
    lasting, recent = link_factors(graph, row)
    if recent >= 0.01:
        return lasting, recent
    for link in graph.links[row, : item.links]:
        link.forward, link.backward = link.forward * lasting, link.backward * lasting
        link.together, link.at_once = link.together * lasting, link.at_once * lasting
        link.recent = link.recent * recent if link.recent * recent > 1e-9 else 0
    item.link_landmark = graph.clock[0].now
    return 1.0, 1.0


@helper
def _strengthen(
    graph: Graph,
    row: int,
    factors: tuple[float, float],
    neighbour: int,
    forward: float,
    backward: float,
    together: float,
    at_once: float,
) -> None:
    item, neighbours, (lasting, recent) = graph.items[row], graph.neighbours[row], factors
    place = np.int32(-1)
    for other in range(item.links):  # No early exit, so that the search is vectorised.
        place = max(place, np.int32(other if neighbours[other] == neighbour else -1))
    if place < 0:
        place = np.int32(_make_room(graph, row, factors, 2 * (forward + backward) + together))
        if place < 0:
            return
        link, neighbours[place] = graph.links[row, place], neighbour
        link.forward = link.backward = link.recent = link.together = link.at_once = 0
    link = graph.links[row, place]
    link.forward += forward / lasting
    link.backward += backward / lasting
    link.recent += (forward + backward) / recent
    link.together += together / lasting
    link.at_once += at_once / lasting


@helper
def _make_room(graph: Graph, row: int, factors: tuple[float, float], strength: float) -> int:
    """The place for a new link of this strength, or -1."""
    item, links, place = graph.items[row], graph.links[row], -1
    if item.links < len(links):
        item.links += 1
        return int(item.links - 1)
    for other in range(item.hand, min(item.hand + _SEARCHED, len(links))):
        link = links[other]
        rival = (link.forward + link.backward + link.together) * factors[0] + link.recent * factors[1]
        if rival < strength:
            place, strength = other, rival
    item.hand = item.hand + _SEARCHED if item.hand + _SEARCHED < len(links) else 0
    return place
