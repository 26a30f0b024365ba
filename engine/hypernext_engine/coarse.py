"""Shortlists on a CPU: a pass in small integers finds the likely best rows, which are then scored exactly."""

from typing import Final

import numpy as np

from hypernext_engine.arrays import aligned_zeros, grown
from hypernext_engine.compiled import Array, dot, helper, steady_kernel
from hypernext_engine.runtime import Table
from hypernext_engine.selection import Flags, Selection, offer_many, rank, start, thin

COARSE_FROM: Final = 1000
"""Smaller catalogues are scored exactly."""
_TILE: Final = 2048
"""Rows whose codes stay in the processor's cache while each query of a batch is scored."""
_CHUNK: Final = 8192
_SPARE: Final = 12
"""Rows to rescore beyond those that are wanted."""
_LEVELS: Final = 127


class CoarseScorer:
    _codes: Array
    """[tile, pair of columns, row in the tile]: 256 times the first column's code, plus the second's, plus 128."""
    _longest: float
    """The greatest length of a row's codes."""

    def __init__(self, table: Table) -> None:
        self._table, self._selections = table, Selection.sized(0, 0)
        self._scratch, self._limit = (aligned_zeros((_TILE,), np.int16), Flags.empty()), 0
        self._quantise_all()

    def update(self, rows: Array, values: Array) -> None:
        """Follow a write to the table."""
        self._codes = grown(self._codes, -(-self._table.rows // _TILE))
        codes = np.rint((values - self._middle) / self._step)
        if np.abs(codes).max() > _LEVELS:
            self._quantise_all()
        else:
            self._codes[rows // _TILE, :, rows % _TILE] = 256 * codes[:, ::2] + codes[:, 1::2] + 128
            self._longest = max(self._longest, float(np.linalg.norm(codes, axis=1).max()))

    def shortlist(self, queries: Array, length: int) -> Array:
        length = min(length, self._table.rows)
        if len(queries) > len(self._selections.rows) or length + _SPARE > self._limit:
            self._limit = length + _SPARE
            self._selections = Selection.sized(self._limit, len(queries))
        levels, shortlists = np.empty(queries.shape, np.int16), np.empty((len(queries), length), np.int64)
        table, codes = self._table.used, self._codes
        _shortlist(
            queries, table, codes, self._step, self._longest, levels, self._scratch, self._selections, shortlists
        )
        return shortlists

    def _quantise_all(self) -> None:
        values = self._table.used
        low, high = values.min(0), values.max(0)
        # With a margin, so that vectors can move a little without all this being done again.
        self._middle, self._step, self._longest = (low + high) / 2, 0.6 * (high - low + 1e-6) / _LEVELS, 1.0
        self._codes = np.zeros((0, values.shape[1] // 2, _TILE), np.int16)
        for first in range(0, len(values), _CHUNK):
            chunk = values[first : first + _CHUNK]
            self.update(np.arange(first, first + len(chunk)), chunk)


@steady_kernel
def _shortlist(
    queries: Array,
    table: Array,
    codes: Array,
    step: Array,
    longest: float,
    levels: Array,
    scratch: tuple[Array, Flags],
    selections: Selection,
    shortlists: Array,
) -> None:
    for query in range(len(queries)):
        _quantise_query(queries[query], step, longest, levels[query])
        start(_nth(selections, query), shortlists.shape[1] + _SPARE)
    # The newest rows come first: they tend to score well, and an early high bar lets most rows be passed over.
    for tile in range((len(table) - 1) // _TILE, -1, -1):
        sums = scratch[0][: len(table) - tile * _TILE]
        for query in range(len(queries)):
            _score_tile(codes[tile], levels[query], sums)
            offer_many(_nth(selections, query), sums, tile * _TILE, scratch[1])
    for query in range(len(queries)):
        selection = _nth(selections, query)
        for place in range(thin(selection, _SPARE // 2)):
            selection.scores[place] = dot(queries[query], table[selection.rows[place]])
        selection.standing[0].limit = shortlists.shape[1]
        for place in range(rank(selection)):
            shortlists[query, place] = selection.rows[place]


@helper
def _nth(selections: Selection, number: int) -> Selection:
    return Selection(selections.standing[number], selections.scores[number], selections.rows[number])


@helper
def _quantise_query(query: Array, step: Array, longest: float, levels: Array) -> None:
    """A column's middle adds the same to all of a query's scores, and its step can move into the query. The levels
    are as fine as they can be while the product with the longest code, rounding included, fits in 16 bits."""
    squares = 0.0
    for column in range(len(query)):
        squares += (query[column] * step[column]) ** 2
    scale = max(2**15 / longest - np.sqrt(len(query)) / 2, 1) / (np.sqrt(squares) + 1e-30)
    for column in range(len(query)):
        levels[column] = np.rint(query[column] * step[column] * scale)


@helper
def _score_tile(codes: Array, levels: Array, sums: Array) -> None:
    """Eight columns at a time, so that a row's sum is loaded and stored once for them all.

    Widening bytes would take longer than multiplying them. So a pair is multiplied whole by its second column's level,
    and what that wrongly adds for the first column is taken back. Only the final sums need to fit in 16 bits.
    """
    offset = 0
    for level in levels[1::2]:
        offset -= 128 * level
    for row in range(len(sums)):
        sums[row] = offset
    for first in range(0, len(codes), 4):
        part = codes[first : first + 4]
        a, b, c, d, e, f, g, h = levels[2 * first : 2 * first + 8]
        a, c, e, g = np.int16(a - 256 * b), np.int16(c - 256 * d), np.int16(e - 256 * f), np.int16(g - 256 * h)
        for row in range(len(sums)):
            w, x, y, z = part[0, row], part[1, row], part[2, row], part[3, row]
            sums[row] += a * (w >> 8) + b * w + c * (x >> 8) + d * x + e * (y >> 8) + f * y + g * (z >> 8) + h * z
