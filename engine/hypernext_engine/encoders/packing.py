"""Sequences of unequal length, laid end to end in rows so that the networks spend no work on padding them."""

import numpy as np

from hypernext_engine.compiled import Array, kernel


def pack(lengths: Array) -> tuple[Array, tuple[int, int]]:
    """Where each sequence starts in the flattened rows, and the rows' shape."""
    width, starts = int(lengths.max()), np.empty(len(lengths), np.int64)
    return starts, (_first_fit(lengths, np.argsort(-lengths), width, np.zeros_like(starts), starts), width)


@kernel
def _first_fit(lengths: Array, longest_first: Array, width: int, filled: Array, starts: Array) -> int:
    rows, row, previous = 0, 0, 0
    for sequence in longest_first:
        length = lengths[sequence]
        if length != previous:
            row, previous = 0, length
        while filled[row] + length > width:
            row += 1
        starts[sequence] = row * width + filled[row]
        filled[row] += length
        rows = max(rows, row + 1)
    return rows
