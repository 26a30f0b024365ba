"""The open window's hypergraph: items are nodes, and each user's items are one hyperedge."""

from hypernext_engine.compiled import helper
from hypernext_engine.graph.state import Graph
from hypernext_engine.hashing import mix, probe


@helper
def join_window(graph: Graph, slot: int, row: int) -> None:
    clock, user, item = graph.clock[0], graph.users[slot], graph.items[row]
    clock.window_events += 1
    if user.window != clock.window:
        user.window, user.hyperedge = clock.window, clock.hyperedges
        clock.hyperedges += 1
    if item.window != clock.window:
        item.window, item.node, graph.nodes[clock.nodes].item = clock.window, clock.nodes, row
        clock.nodes += 1
    key = mix(user.hyperedge << 32 | item.node + 1)
    place = probe(graph.member_keys, key)
    if graph.member_keys[place] == 0:
        graph.member_keys[place] = key
        member = graph.members[clock.incidences]
        member.hyperedge, member.node = user.hyperedge, item.node
        clock.incidences += 1
        graph.nodes[item.node].degree += 1
        graph.hyperedge_degrees[user.hyperedge] += 1


def is_full(graph: Graph) -> bool:
    return bool(graph.clock[0]["window_events"] >= len(graph.members))


def open_next_window(graph: Graph) -> None:
    graph.clock["window"] += 1
    graph.clock[["window_events", "hyperedges", "nodes", "incidences"]] = 0
    for array in (graph.members, graph.member_keys, graph.nodes, graph.hyperedge_degrees):
        array[:] = 0


def describe_window(graph: Graph) -> dict[str, int]:
    clock = graph.clock[0]
    sizes = {name: int(clock[name]) for name in ("hyperedges", "nodes", "incidences")}
    return {
        "number": int(clock["window"]),
        "events": int(clock["window_events"]),
        "length": len(graph.members),
        **sizes,
    }
