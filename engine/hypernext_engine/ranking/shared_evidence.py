"""What other users' events say: evidence spread from the user's latest items to the items around them."""

import math
from typing import Final

import numpy as np

from hypernext_engine.compiled import Array, helper
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import TRAIL, YEARS, Graph
from hypernext_engine.graph.transitions import link_factors
from hypernext_engine.graph.users import find_user, is_current, trail_start
from hypernext_engine.ranking.workspace import Workspace, keep, start_heap, tally, would_keep

RECENT: Final = 20
"""The user's latest events that evidence spreads from. As many again may be of weak types."""
_PEERS: Final = 24
_LOOKBACK: Final = 500


@helper
def spread(space: Workspace, graph: Graph, steps: Array, user: int) -> None:
    strong = weak = peers = 0
    age, lasting = 0.0, popularity_factor(graph, YEARS)
    for back in range(min(len(steps), _LOOKBACK)):
        step = steps[-1 - back]
        kind = graph.types[step.type]
        if strong == RECENT:
            break
        if kind.hides or (weak == RECENT and not step.strong):
            continue
        weight = 1.0 if step.strong else kind.weight
        share = 100 * weight / math.sqrt(graph.items[step.item].popularity[YEARS] * lasting + 1)
        _follow_links(space, graph, step.item, kind.group, share, 0.8**age, step.strong and not strong)
        peers = _meet_visitors(space, graph, step.item, 0.01 * share * 0.9**age, peers)
        age, strong, weak = age + weight, strong + step.strong, weak + (not step.strong)
    _follow_peers(space, graph, find_user(graph, user), peers)


@helper
def _follow_links(
    space: Workspace, graph: Graph, row: int, group: int, share: float, order: float, is_last: bool
) -> None:
    lasting, recent = link_factors(graph, row)
    wide = np.float32(share * lasting)
    near, lately = np.float32(wide * order), np.float32(share * recent * order)
    last = np.float32(wide * is_last)
    for place in range(graph.items[row].links):
        link, entry = graph.links[row, place], tally(space, graph.neighbours[row, place])
        both = link.forward + link.backward
        entry.forward += near * link.forward
        entry.backward += near * link.backward
        entry.recent += lately * link.recent
        entry.last_forward += last * link.forward
        entry.last_backward += last * link.backward
        entry.linked += np.float32(1)
        entry.wide += wide * both
        entry.strongest = max(entry.strongest, wide * both)
        entry.type_links[group] += near * both


@helper
def _meet_visitors(space: Workspace, graph: Graph, row: int, weight: float, peers: int) -> int:
    """Users whose hyperedges share the item become peers. Returns the number of peers so far."""
    for visit in graph.visits[row, : min(graph.items[row].visits, graph.visits.shape[1])]:
        if is_current(graph, visit):
            if space.similarity[visit.slot] == 0:
                space.peers[peers] = visit.slot
                peers += 1
            space.similarity[visit.slot] += weight + 1e-9
    return peers


@helper
def _follow_peers(space: Workspace, graph: Graph, own_slot: int, peers: int) -> None:
    start_heap(space, _PEERS)
    for slot in space.peers[:peers]:
        user = graph.users[slot]
        space.similarity[slot] /= math.sqrt(user.count - trail_start(user))
        if slot != own_slot and would_keep(space, space.similarity[slot]):
            keep(space, space.similarity[slot], slot)
    clock = graph.clock[0]
    for slot in space.heap_rows[: space.progress[0].heap]:
        user, similarity = graph.users[slot], 100 * space.similarity[slot]
        for number in range(trail_start(user), user.count):
            footprint = graph.trails[slot, number % TRAIL]
            entry = tally(space, footprint.item)
            entry.peers += similarity
            entry.fresh_peers += 4 * similarity / (1 + max(0, clock.now - footprint.clock) / (2 * clock.per_day))
    for slot in space.peers[:peers]:
        space.similarity[slot] = 0
