"""Sequences of unequal length, laid end to end in rows so that the networks spend no work on padding them."""

import numpy as np

from hypernext_engine.compiled import Array, steady_kernel


def pack(lengths: Array) -> tuple[Array, tuple[int, int]]:
    """Where each sequence starts in the flattened rows, and the rows' shape."""
    starts = np.empty(len(lengths), np.int64)
    return starts, _first_fit(lengths, np.zeros(len(lengths), np.int64), starts)


@steady_kernel
def _first_fit(lengths: Array, filled: Array, starts: Array) -> tuple[int, int]:
    """The longest first, each in the first row with room."""
    rows, length = 0, 0
    for other in lengths:
        length = max(length, other)
    width = length
    while length:
        row, shorter = 0, 0
        for sequence, other in enumerate(lengths):
            if other < length:
                shorter = max(shorter, other)
            elif other == length:
                while filled[row] + length > width:
                    row += 1
                starts[sequence] = row * width + filled[row]
                filled[row] += length
                rows = max(rows, row + 1)
        length = shorter
    return rows, width
