"""Between users' own ids and the row numbers of arrays."""

from collections.abc import Iterable
from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.compiled import Array, helper, kernel
from hypernext_engine.hashing import probe, table_length, text_keys

UNKNOWN: Final = -1


class Index(NamedTuple):
    """A vocabulary as compiled code reads it."""

    keys: Array
    rows: Array


@helper
def find_row(index: Index, key: int) -> int:
    return int(index.rows[probe(index.keys, key)])


@kernel
def _find_rows(index: Index, keys: Array, rows: Array) -> None:
    for position in range(len(keys)):
        rows[position] = find_row(index, keys[position])


@kernel
def _insert(index: Index, keys: Array, rows: Array) -> None:
    for position in range(len(keys)):
        place = probe(index.keys, keys[position])
        index.keys[place], index.rows[place] = keys[position], rows[position]


def build_index(keys: Array, rows: Array, room: int = 0) -> Index:
    length = table_length(len(keys) + room)
    index = Index(np.zeros(length, np.int64), np.full(length, UNKNOWN, np.int32))
    _insert(index, keys, rows.astype(np.int32))
    return index


def find_rows(index: Index, keys: Array) -> Array:
    rows = np.empty(len(keys), np.int64)
    _find_rows(index, keys, rows)
    return rows


class Vocabulary:
    """Rows are handed out in order, and an id keeps its row for good."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids: list[str] = []
        self.index = build_index(np.empty(0, np.int64), np.empty(0, np.int32))
        self.add(list(ids))

    def __len__(self) -> int:
        return len(self.ids)

    def rows(self, ids: list[str]) -> Array:
        return find_rows(self.index, text_keys(ids))

    def add(self, ids: list[str]) -> Array:
        """The ids' rows, new ones included."""
        new = list(dict.fromkeys(ids[position] for position in np.flatnonzero(self.rows(ids) == UNKNOWN)))
        if table_length(len(self) + len(new)) > len(self.index.keys):
            used = self.index.keys != 0
            self.index = build_index(self.index.keys[used], self.index.rows[used], room=len(new))
        _insert(self.index, text_keys(new), np.arange(len(self), len(self) + len(new), dtype=np.int32))
        self.ids += new
        return self.rows(ids)
