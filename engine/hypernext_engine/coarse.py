"""Shortlists from a large catalogue on a CPU: an 8-bit pass finds the best blocks of rows, to rescore exactly."""

from typing import Final

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.compiled import Array, dot, helper, kernel
from hypernext_engine.runtime import Network, Runtime, Table

COARSE_FROM: Final = 5000
"""Smaller catalogues are scored exactly."""
WORTHWHILE: Final = 80_000
"""So are batches with fewer scores than this."""
BLOCK: Final = 8
_CHUNK: Final = 8192
"""Rows whose scores for a full batch fit in the processor's cache."""
_QUERY_LEVELS: Final = 63
"""With more, a pair of products could overflow the 16 bits in which AVX2 adds them."""


class CoarseScorer:
    _codes: Array

    def __init__(self, runtime: Runtime, table: Table) -> None:
        self._network, self._table = Network(runtime, "coarse"), table
        self._quantise_all()

    def update(self, rows: Array, values: Array) -> None:
        """Follow a write to the table."""
        self._codes = grown(self._codes, self._table.rows)
        codes = self._quantise(values)
        if codes.min() < 0 or codes.max() > 255:
            self._quantise_all()
        else:
            self._codes[rows] = codes

    def shortlist(self, queries: Array, length: int) -> Array:
        table, size = self._table.host, self._table.rows
        # Each column's offset adds the same to all of a query's scores, and its step can move into the query.
        scaled = queries * self._step
        levels = np.rint(scaled * _QUERY_LEVELS / (np.abs(scaled).max(1, keepdims=True) + 1e-20)).astype(np.int8)
        inputs, whole = {"queries": np.ascontiguousarray(levels.T)}, size // BLOCK * BLOCK
        chunks = (self._codes[start : min(start + _CHUNK, whole)] for start in range(0, whole, _CHUNK))
        maxima = np.concatenate([self._network({**inputs, "codes": chunk})[0] for chunk in chunks], axis=1)
        shortlists = np.empty((len(queries), length), np.int64)
        blocks, scores = np.empty(length + 1, np.int64), np.empty((length + 1) * BLOCK, np.float32)
        _rescore(maxima, queries, table[:size], blocks, scores, shortlists)
        return shortlists

    def _quantise_all(self) -> None:
        values = self._table.host[: self._table.rows]
        low, high = values.min(0), values.max(0)
        margin = 0.1 * (high - low) + 1e-6  # So that vectors can move a little without all this being done again.
        self._low, self._step = low - margin, (high - low + 2 * margin) / 255
        self._codes = np.zeros((len(values), values.shape[1]), np.uint8)
        for start in range(0, len(values), _CHUNK):
            chunk = values[start : start + _CHUNK]
            self._codes[start : start + len(chunk)] = self._quantise(chunk)

    def _quantise(self, values: Array) -> Array:
        codes: Array = np.rint((values - self._low) / self._step)
        return codes


@helper
def _select(values: Array, best: Array) -> None:
    """Fill `best` with the positions of the largest values, in order. Bisecting for a bar, which is vectorised, leaves
    few of them to sort."""
    low = high = values[0]
    for position in range(len(values)):
        low, high = min(low, values[position]), max(high, values[position])
    bar, ceiling = np.float32(low), np.float32(high)
    for _ in range(16):
        middle, above = np.float32((bar + ceiling) / 2), np.int32(0)
        for position in range(len(values)):
            above = np.int32(above + (np.float32(values[position]) >= middle))
        bar, ceiling = (middle, ceiling) if above >= len(best) else (bar, middle)
        if len(best) <= above <= len(best) + 4:
            break
    filled = 0
    for position in range(len(values)):
        value = values[position]
        if np.float32(value) >= bar and (filled < len(best) or value > values[best[-1]]):
            place, filled = min(filled, len(best) - 1), min(filled + 1, len(best))
            while place and values[best[place - 1]] < value:
                best[place], place = best[place - 1], place - 1
            best[place] = position


@kernel
def _rescore(maxima: Array, queries: Array, table: Array, blocks: Array, scores: Array, shortlists: Array) -> None:
    blocks[-1] = maxima.shape[1]  # The rows past the last whole block had no coarse score.
    for query, shortlist in enumerate(shortlists):
        _select(maxima[query], blocks[:-1])
        count = 0
        for block in blocks:
            for row in range(block * BLOCK, min((block + 1) * BLOCK, len(table))):
                scores[count] = dot(queries[query], table[row])
                count += 1
        _select(scores[:count], shortlist)
        for place, position in enumerate(shortlist):
            shortlist[place] = blocks[position // BLOCK] * BLOCK + position % BLOCK
