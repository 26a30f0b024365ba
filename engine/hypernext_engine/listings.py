"""The items of each category, so that a filter need not read the whole catalogue.

A listing is a category's number in the upper half of an integer and an item's row in the lower. They are kept sorted.
"""

from typing import Final

import numpy as np

from hypernext_engine.compiled import Array, helper

_ROW_BITS: Final = 32


def relisted(listings: Array, rows: Array, before: Array, after: Array) -> Array:
    """`before` and `after` are those rows' categories, padded with 0."""
    old, new = _listings_of(rows, before), _listings_of(rows, after)
    if np.array_equal(old, new):
        return listings
    kept = np.delete(listings, np.searchsorted(listings, old))
    return np.insert(kept, np.searchsorted(kept, new), new)


def _listings_of(rows: Array, categories: Array) -> Array:
    return np.unique((categories.astype(np.int64) << _ROW_BITS | rows[:, None])[categories > 0])


@helper
def span_of(listings: Array, category: int) -> slice:
    first, stop = np.int64(category) << _ROW_BITS, np.int64(category + 1) << _ROW_BITS
    return slice(np.searchsorted(listings, first), np.searchsorted(listings, stop))


@helper
def row_of(listing: int) -> int:
    return listing & ((1 << _ROW_BITS) - 1)
