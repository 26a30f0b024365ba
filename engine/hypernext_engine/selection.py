"""Keeping the best few of many scored rows. A heap would branch at random on every row, which costs more than the
scores do. Here rows are appended without a branch, and thinned now and then by passes that are vectorised."""

import math
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.compiled import Array, helper

STANDING: Final = np.dtype([("count", "i4"), ("limit", "i4"), ("bar", "f4")])
_SLACK: Final = 32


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
        thin(selection)


@helper
def thin(selection: Selection) -> int:
    """Leave the best rows in the order of their offers, and return their number. Ties go to the earlier."""
    standing, rows = selection.standing[0], selection.rows
    scores, limit = selection.scores[: standing.count], standing.limit
    if len(scores) <= limit:
        return len(scores)
    bar, above = _bisect(scores, limit)
    kept, ties = 0, limit - above
    for position in range(len(scores)):
        score = scores[position]
        is_tie = (score == bar) & (ties > 0)
        scores[kept], rows[kept] = score, rows[position]
        kept, ties = kept + ((score > bar) | is_tie), ties - is_tie
    standing.count, standing.bar = kept, bar
    return kept


@helper
def rank(selection: Selection) -> int:
    """As `thin`, but best first."""
    count, scores, rows = thin(selection), selection.scores, selection.rows
    for position in range(1, count):
        score, row, place = scores[position], rows[position], position
        while place and scores[place - 1] < score:
            scores[place], rows[place], place = scores[place - 1], rows[place - 1], place - 1
        scores[place], rows[place] = score, row
    return count


@helper
def _bisect(scores: Array, limit: int) -> tuple[float, int]:
    """A bar, and the number of scores above it. That is `limit`, unless scores on the bar itself make up the rest."""
    low = high = _number_of(scores[0])
    for position in range(len(scores)):
        low, high = min(low, _number_of(scores[position])), max(high, _number_of(scores[position]))
    return _bisect_between(scores, limit, int(low) - 1, int(high))


@helper
def _bisect_between(scores: Array, limit: int, low: int, high: int) -> tuple[float, int]:
    above_high = 0
    while high - low > 1:
        middle = (low + high) >> 1
        bar, above = _nth_float(middle), np.int32(0)
        for position in range(len(scores)):
            above = np.int32(above + (scores[position] > bar))
        if above == limit:
            return bar, limit
        low, high, above_high = (middle, high, above_high) if above > limit else (low, middle, int(above))
    return _nth_float(high), above_high


@helper
def _number_of(score: float) -> np.int32:
    """Floats counted from zero in either direction, which bisects any spread of scores in 32 steps at most."""
    bits = np.float32(score).view(np.int32)
    return np.int32(bits if bits >= 0 else -(2**31) - bits)


@helper
def _nth_float(number: int) -> float:
    return np.int32(number if number >= 0 else -(2**31) - number).view(np.float32)  # type: ignore[return-value]
