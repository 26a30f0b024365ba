"""HyperRec's inputs: each window's hypergraph, and users' latest events with the windows that they fell in."""

import math
from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper, steady_kernel
from hypernext_engine.encoders.base import Closing, Inputs
from hypernext_engine.encoders.item_windows import WindowedEncoder, Windows, dynamic_row, window_of
from hypernext_engine.encoders.packing import pack
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.events import SECOND
from hypernext_engine.graph.state import Graph
from hypernext_engine.parsing import Histories, clipped_gap

GAPS: Final = 36
CONTEXTS: Final = GAPS * TYPE_GROUPS


class Tokens(NamedTuple):
    """Packed sequences: [row, token], or [row, token, token in the same row]."""

    items: Array
    dynamic_rows: Array
    positions: Array
    contexts: Array
    """The event's type, and the time from it to the next event or to the request, in doublings."""
    distances: Array
    """1 for the token itself, 2 for the one before it, and 0 for tokens that it may not see."""
    intent_weights: Array
    """Equation 2's normalised incidence: the hyperedge that gives each token its intent."""
    queries: Array
    """For each query, its last token in the flattened rows."""


class HyperRecInputs(WindowedEncoder):
    def encode_inputs(self, histories: Histories, shelf: Shelf) -> Inputs:
        sequences = np.empty((3, len(histories.stops)), np.int64)
        offsets, (rows, width) = pack(
            sequences[2, : _share_sequences(histories, self.settings.hyperrec.length, sequences)]
        )
        singles, pairs = np.zeros((4, rows, width), np.int64), (rows, width, width)
        distances, weights = np.zeros(pairs, np.int64), np.zeros(pairs, np.float32)
        queries, scratch = np.empty(len(histories.stops), np.int64), np.empty((2, width), np.int64)
        tokens = Tokens(singles[0], singles[1], singles[2], singles[3], distances, weights, queries)
        _fill(histories, self.windows, self.type_groups, self.profile.longest_gap, sequences, offsets, tokens, scratch)
        return tokens._asdict()

    def close(self, graph: Graph, shelf: Shelf) -> Closing:
        clock = graph.clock[0]
        members, nodes = graph.members[: clock["incidences"]], graph.nodes[: clock["nodes"]]
        items = nodes["item"].astype(np.int64)
        inputs = {
            "items": items,
            "dynamic_rows": self.latest_rows(items),
            "nodes": members["node"].astype(np.int64),
            "hyperedges": members["hyperedge"].astype(np.int64),
            "node_degrees": nodes["degree"].clip(1).astype(np.float32),
            "hyperedge_degrees": graph.hyperedge_degrees[: clock["hyperedges"]].clip(1).astype(np.float32),
        }
        return self.closing(graph, inputs)


@steady_kernel
def _share_sequences(histories: Histories, length: int, sequences: Array) -> int:
    """Attention is causal, so a user's successive queries can read one sequence, each at its own token.

    Fills `sequences` with each one's first step, its last query and its length, and returns their number.
    """
    count, query = 0, 0
    while query < len(histories.stops):
        start, stop = histories.starts[query], histories.stops[query]
        limit = max(start + length, stop + length // 2)
        while query + 1 < len(histories.stops) and _continues(histories, query, limit):
            query += 1
        first = max(start, histories.stops[query] - length)
        sequences[0, count], sequences[1, count], sequences[2, count] = first, query, histories.stops[query] - first
        count, query = count + 1, query + 1
    return count


@helper
def _continues(histories: Histories, query: int, limit: int) -> bool:
    stop = histories.stops[query]
    return bool(
        histories.starts[query + 1] == histories.starts[query]
        and stop < histories.stops[query + 1] <= limit
        and histories.steps[stop].time == histories.at[query]
    )


@steady_kernel
def _fill(
    histories: Histories,
    windows: Windows,
    type_groups: Array,
    longest_gap: int,
    sequences: Array,
    offsets: Array,
    tokens: Tokens,
    scratch: Array,
) -> None:
    query, firsts, lasts, token_windows, degrees = 0, sequences[0], sequences[1], scratch[0], scratch[1]
    for sequence in range(len(offsets)):
        steps = histories.steps[firsts[sequence] : histories.stops[lasts[sequence]]]
        row, left = divmod(offsets[sequence], tokens.items.shape[1])
        for position, step in enumerate(steps):
            token = left + position
            until = steps[position + 1].time if position + 1 < len(steps) else histories.at[lasts[sequence]]
            gap = min(int(math.log2(1 + clipped_gap(until - step.time, longest_gap) // SECOND)), GAPS - 1)
            token_windows[position] = window_of(windows, step.time)
            tokens.dynamic_rows[row, token], degrees[position] = dynamic_row(
                windows, step.item, token_windows[position]
            )
            tokens.items[row, token], tokens.positions[row, token] = step.item, position
            tokens.contexts[row, token] = gap * TYPE_GROUPS + type_groups[step.type]
            for earlier in range(position + 1):
                tokens.distances[row, token, left + earlier] = 1 + position - earlier
        _fill_intents(token_windows[: len(steps)], degrees, tokens.intent_weights[row], left)
        while query <= lasts[sequence]:
            tokens.queries[query] = offsets[sequence] + histories.stops[query] - 1 - firsts[sequence]
            query += 1


@helper
def _fill_intents(token_windows: Array, degrees: Array, weights: Array, left: int) -> None:
    """A token takes the intent of its window or, in the open one, that of the user's last closed window."""
    first = stop = 0
    for token in range(len(token_windows)):
        if token >= stop and token_windows[token]:
            first = stop = token
            while stop < len(token_windows) and token_windows[stop] == token_windows[token]:
                stop += 1
        for member in range(first, stop):
            weights[left + token, left + member] = 1 / math.sqrt((stop - first) * degrees[member])
