"""Shortlists from a large catalogue on a CPU: an 8-bit pass finds the best blocks of rows, to rescore exactly."""

from typing import Final

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.compiled import Array
from hypernext_engine.runtime import Network, Runtime, Table

COARSE_FROM: Final = 40_000
"""Smaller catalogues are scored exactly."""
BLOCK: Final = 16
_CHUNK: Final = 512 * BLOCK
"""Rows whose scores for a full batch fit in the processor's cache."""
_QUERY_LEVELS: Final = 63
"""With more, a pair of products could overflow the 16 bits in which AVX2 adds them."""


class CoarseScorer:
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

        shortlists, last_rows = np.empty((len(queries), length), np.int64), np.arange(whole, size)
        for query, best, shortlist in zip(queries, maxima, shortlists, strict=True):
            blocks = np.argpartition(best, -length)[-length:]
            rows = np.concatenate([(blocks[:, None] * BLOCK + np.arange(BLOCK)).ravel(), last_rows])
            shortlist[:] = rows[np.argsort(-(table[rows] @ query))[:length]]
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
