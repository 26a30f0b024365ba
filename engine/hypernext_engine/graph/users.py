"""The table of active users and their latest events. When it is full, the longest idle user gives way."""

import numpy as np

from hypernext_engine.compiled import Record, helper, kernel
from hypernext_engine.graph.state import TRAIL, WAYS, Graph


@helper
def find_user(graph: Graph, key: int) -> int:
    """The user's slot, or -1."""
    first = key % (len(graph.user_keys) // WAYS) * WAYS
    for slot in range(first, first + WAYS):
        if graph.user_keys[slot] == key:
            return slot
    return -1


@helper
def admit_user(graph: Graph, key: int) -> int:
    slot = find_user(graph, key)
    if slot < 0:
        slot = first = key % (len(graph.user_keys) // WAYS) * WAYS
        for other in range(first + 1, first + WAYS):
            if graph.users[other].touched < graph.users[slot].touched:
                slot = other
        _vacate(graph, slot)
        graph.user_keys[slot] = key
    graph.users[slot].touched = graph.clock[0].now
    return slot


@helper
def trail_start(user: Record) -> int:
    """The number of the user's oldest event that the trail still holds."""
    return int(max(user.first, user.count - TRAIL))


@helper
def is_current(graph: Graph, visit: Record) -> bool:
    """Whether the visitor still owns the slot."""
    return bool(visit.number >= graph.users[visit.slot].first)


@helper
def _vacate(graph: Graph, slot: int) -> None:
    user = graph.users[slot]
    user.first = user.indexed = user.count
    user.touched = user.window = graph.user_keys[slot] = 0
    for footprint in graph.trails[slot]:
        footprint.item = footprint.minute = footprint.second = 0


@kernel
def forget_user(graph: Graph, key: int) -> None:
    """Remove a user's trail, their hyperedge in the open window, and their visits. Sums over many users remain."""
    slot, clock = find_user(graph, key), graph.clock[0]
    if slot < 0:
        return
    if graph.users[slot].window == clock.window:
        hyperedge, kept = graph.users[slot].hyperedge, 0
        for member in graph.members[: clock.incidences]:
            if member.hyperedge == hyperedge:
                graph.nodes[member.node].degree -= 1
            else:
                graph.members[kept] = member
                kept += 1
        for member in graph.members[kept : clock.incidences]:
            member.hyperedge = member.node = 0
        clock.incidences, graph.hyperedge_degrees[hyperedge] = kept, 0
    _vacate(graph, slot)


def erase_users(graph: Graph, keys: list[int]) -> None:
    slots = np.flatnonzero(np.isin(graph.user_keys, keys))
    for key in keys:
        forget_user(graph, key)
    if len(slots):  # Vacating has already disowned the visits; this wipes what they say.
        graph.visits[np.isin(graph.visits["slot"], slots)] = (-1, 0, 0)


@kernel
def merge_users(graph: Graph, source: int, target: int) -> None:
    """Let the target's next events follow on from the source's. Nothing is counted again."""
    old = find_user(graph, source)
    if old < 0 or source == target:
        return
    new = admit_user(graph, target)
    if new == old:
        return
    user = graph.users[new]
    for number in range(trail_start(graph.users[old]), graph.users[old].count):
        graph.trails[new, user.count % TRAIL] = graph.trails[old, number % TRAIL]
        user.count += 1
    user.indexed = user.count
    _vacate(graph, old)
