"""TGSRec's inputs: the latest edges of users and of items in the continuous-time bipartite graph."""

from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, kernel, steady_kernel
from hypernext_engine.encoders.base import Closing, Inputs
from hypernext_engine.encoders.item_windows import WindowedEncoder, Windows, dynamic_row, window_of
from hypernext_engine.events import SECOND
from hypernext_engine.graph.state import TRAIL, VISITORS, Graph
from hypernext_engine.graph.users import is_current, trail_start
from hypernext_engine.parsing import Histories, clipped_gap
from hypernext_engine.vocabulary import Index, find_row, find_rows

EARLIER_ITEMS: Final = 4
"""The items before that visit which each of those users attends to."""
ABSENT: Final = -1.0
"""The age of an edge that does not exist."""


class Edges(NamedTuple):
    """[query, edge], the latest edge first. Ages are seconds before the query."""

    items: Array
    dynamic_rows: Array
    types: Array
    ages: Array


class Visitors(NamedTuple):
    """Two hops from the window's items. A visitor is a user as they were at the moment of one visit."""

    visitors: Array
    """[item, edge] into the arrays below."""
    visitor_ages: Array
    users: Array
    """[visitor]"""
    earlier_items: Array
    """[visitor, edge]"""
    earlier_ages: Array


class TGSRecInputs(WindowedEncoder):
    def encode_inputs(self, histories: Histories, shelf: Shelf) -> Inputs:
        shape = len(histories.stops), min(self.settings.tgsrec.neighbours, (histories.stops - histories.starts).max())
        items, dynamic_rows, types = np.zeros((3, *shape), np.int64)
        edges = Edges(items, dynamic_rows, types, np.full(shape, ABSENT, np.float32))
        _fill_edges(histories, self.windows, self.type_groups, self.profile.longest_gap, edges)
        return {"users": find_rows(self.users, histories.users) + 1, **edges._asdict()}

    def close(self, graph: Graph, shelf: Shelf) -> Closing:
        nodes = graph.nodes[: graph.clock[0]["nodes"]]
        items, most = nodes["item"].astype(np.int64), 1 + len(nodes) * VISITORS
        hops = Visitors(
            np.zeros((len(items), VISITORS), np.int64),
            np.full((len(items), VISITORS), ABSENT, np.float32),
            np.zeros(most, np.int64),
            np.zeros((most, EARLIER_ITEMS), np.int64),
            np.full((most, EARLIER_ITEMS), ABSENT, np.float32),
        )
        count = _fill_visitors(graph, self.users, items, self.profile.longest_gap // SECOND, hops)
        per_visitor = {name: getattr(hops, name)[:count] for name in ("users", "earlier_items", "earlier_ages")}
        degrees = nodes["degree"].clip(1).astype(np.float32)
        return self.closing(graph, {"items": items, "degrees": degrees, **hops._asdict(), **per_visitor})


@steady_kernel
def _fill_edges(histories: Histories, windows: Windows, type_groups: Array, longest_gap: int, edges: Edges) -> None:
    for query in range(len(histories.stops)):
        age, until = 0, histories.at[query]
        for edge in range(min(edges.items.shape[1], histories.stops[query] - histories.starts[query])):
            step = histories.steps[histories.stops[query] - 1 - edge]
            age, until = age + clipped_gap(until - step.time, longest_gap), step.time
            edges.items[query, edge], edges.types[query, edge] = step.item, type_groups[step.type]
            edges.dynamic_rows[query, edge] = dynamic_row(windows, step.item, window_of(windows, step.time))[0]
            edges.ages[query, edge] = age / SECOND


@kernel
def _fill_visitors(graph: Graph, known: Index, items: Array, longest_gap: int, hops: Visitors) -> int:
    """Visitor 0 stands for nobody. Returns the number of visitors."""
    count, now, ring = 1, graph.clock[0].latest_time // 60_000, graph.visits.shape[1]
    for node, item in enumerate(items):
        edge, visits = 0, graph.items[item].visits
        for back in range(min(visits, ring)):
            visit = graph.visits[item, (visits - 1 - back) % ring]
            if edge == VISITORS or not is_current(graph, visit):
                continue
            hops.visitors[node, edge] = count
            hops.visitor_ages[node, edge] = min(max(0, now - visit.minute) * 60, longest_gap)
            hops.users[count] = find_row(known, graph.user_keys[visit.slot]) + 1
            for earlier in range(min(EARLIER_ITEMS, visit.number - trail_start(graph.users[visit.slot]))):
                footprint = graph.trails[visit.slot, (visit.number - 1 - earlier) % TRAIL]
                hops.earlier_items[count, earlier] = footprint.item
                hops.earlier_ages[count, earlier] = min(max(0, visit.minute - footprint.minute) * 60, longest_gap)
            count, edge = count + 1, edge + 1
    return count
