"""Keeping the best few of many scored rows. A heap would branch at random on every row, which costs more than the
scores do. Here rows are appended without a branch, and thinned now and then by passes that are vectorised."""

import math
from typing import Final, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hypernext_engine.compiled import Array, helper

STANDING: Final = np.dtype([("count", "i4"), ("limit", "i4"), ("bar", "f4")])
_SPAN: Final = 512
_SLACK: Final = 32


class Flags(NamedTuple):
    """One piece of memory, seen as a flag for each row of a span and as words that test eight at once."""

    each: Array
    words: Array

    @classmethod
    def empty(cls) -> Self:
        each = np.zeros(_SPAN, np.bool_)
        return cls(each, each.view(np.int64))


class Selection(NamedTuple):
    standing: Array
    """Its one element has the `bar` that a score must pass to have a chance."""
    scores: Array
    rows: Array

    @classmethod
    def sized(cls, limit: int, *shape: int) -> Self:
        """With a `shape`, the arrays hold so many selections."""
        room = *shape, 2 * limit + _SLACK
        return cls(np.zeros((*shape, 1), STANDING), np.zeros(room, np.float32), np.zeros(room, np.int32))


@helper
def start(selection: Selection, limit: int) -> None:
    standing = selection.standing[0]
    standing.count, standing.limit, standing.bar = 0, limit, -math.inf


@helper
def offer(selection: Selection, score: float, row: int) -> None:
    standing = selection.standing[0]
    count = standing.count
    selection.scores[count], selection.rows[count] = score, row
    standing.count = count = count + (np.float32(score) > standing.bar)
    if count == 2 * standing.limit + _SLACK:
        thin(selection, standing.limit // 3)


@helper
def offer_many(selection: Selection, scores: Array, first: int, flags: Flags) -> None:
    """Offer the rows from `first` on, whose scores are over -2¹⁵. Hopeless ones are passed over many at a time."""
    each, words = flags
    for left in range(0, len(scores), _SPAN):
        span = scores[left : left + _SPAN]
        bar, over = scores.dtype.type(max(selection.standing[0].bar, -(2**15))), np.int16(0)
        for row in range(len(span)):
            over = np.int16(over + (span[row] > bar))
        if not over:
            continue
        for row in range(len(span)):
            each[row] = span[row] > bar
        for word in range((len(span) + 7) // 8):
            raised = words[word]
            while raised:
                row, raised = 8 * word + trailing_zeros(raised) // 8, raised & (raised - 1)
                if row < len(span):
                    offer(selection, span[row], first + left + row)


@helper
def thin(selection: Selection, excess: int) -> int:
    """Leave the best rows in the order of their offers, and return their number. Ties go to the earlier.

    Allowing an `excess` over the limit saves most of the passes.
    """
    standing, rows = selection.standing[0], selection.rows
    scores, limit = selection.scores[: standing.count], standing.limit
    if len(scores) <= limit + excess:
        return len(scores)
    bar, above = _bisect(scores, limit, limit + excess)
    kept, ties = np.uint32(0), limit - above
    for position in range(len(scores)):
        score = scores[position]
        is_tie = (score == bar) & (ties > 0)
        scores[kept], rows[kept] = score, rows[position]
        kept, ties = np.uint32(kept + ((score > bar) | is_tie)), ties - is_tie
    standing.count, standing.bar = kept, bar
    return int(kept)


@helper
def rank(selection: Selection) -> int:
    """Leave the best rows, best first, and return their number."""
    count, scores, rows = thin(selection, 4), selection.scores, selection.rows
    for position in range(1, count):
        score, row, place = scores[position], rows[position], position
        while place and scores[place - 1] < score:
            scores[place], rows[place], place = scores[place - 1], rows[place - 1], place - 1
        scores[place], rows[place] = score, row
    return min(count, int(selection.standing[0].limit))


@helper
def _bisect(scores: Array, fewest: int, most: int) -> tuple[float, int]:
    """A bar, and the number of scores above it. That is under `fewest` only if scores on the bar make up the rest."""
    least = greatest = _number_of(scores[0])
    for position in range(len(scores)):
        least, greatest = min(least, _number_of(scores[position])), max(greatest, _number_of(scores[position]))
    low, high, above_high = np.int64(least) - 1, np.int64(greatest), 0
    while high - low > 1:
        middle = (low + high) >> 1
        bar, above = _nth_float(middle), np.int32(0)
        for position in range(len(scores)):
            above = np.int32(above + (scores[position] > bar))
        if fewest <= above <= most:
            return bar, int(above)
        low, high, above_high = (middle, high, above_high) if above > most else (low, middle, int(above))
    return _nth_float(high), above_high


@helper
def _number_of(score: float) -> np.int32:
    """Floats counted from zero in either direction, which bisects any spread of scores in 32 steps at most."""
    bits = np.float32(score).view(np.int32)
    return np.int32(bits if bits >= 0 else -(2**31) - bits)


@helper
def _nth_float(number: np.int64) -> float:
    return np.int32(number if number >= 0 else -(2**31) - number).view(np.float32)  # type: ignore[return-value]
