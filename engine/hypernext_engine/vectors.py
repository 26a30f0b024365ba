"""An encoder at work: its networks and its tables, kept in step with the catalogue and the windows."""

from typing import Final

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.coarse import COARSE_FROM, CoarseScorer
from hypernext_engine.compiled import Array
from hypernext_engine.encoders.base import Closing, Encoder, Encoding
from hypernext_engine.parsing import Histories
from hypernext_engine.runtime import Network, Runtime, Table

_ITEM_CHUNK: Final = 8192


class Vectors:
    def __init__(self, runtime: Runtime, encoder: Encoder, dynamic: Array, shelf: Shelf) -> None:
        self.encoder = encoder
        # Mapped, so that the workers of a machine share it.
        self.static = Table(runtime, np.load(runtime.folder / "static.npy", mmap_mode="r"))
        self.dynamic = Table(runtime, dynamic)
        self.items = Table(runtime, np.zeros((1, self.static.host.shape[1]), np.float32))
        self._runtime, self._known = runtime, 0
        self._coarse: CoarseScorer | None = None
        tables = {"static": self.static, "dynamic": self.dynamic, "table": self.items}
        self.networks = {name: Network(runtime, name, tables) for name in ("encode", "items", "refresh", "shortlist")}
        self.admit(shelf)

    def admit(self, shelf: Shelf) -> None:
        """Give vectors to the items that have joined the catalogue."""
        self.dynamic.resize(self.encoder.dynamic_rows(shelf.size))
        self.items.resize(shelf.size)
        self.update_items(np.arange(self._known, shelf.size), shelf)
        self._known = shelf.size
        if not self._coarse and shelf.size >= COARSE_FROM and self._runtime.device == "cpu":
            self._coarse = CoarseScorer(self.items)

    def update_items(self, rows: Array, shelf: Shelf) -> None:
        for start in range(0, len(rows), _ITEM_CHUNK):
            chunk = rows[start : start + _ITEM_CHUNK]
            (values,) = self.networks["items"](self.encoder.item_inputs(chunk, shelf))
            self.items.write(chunk, values)
            if self._coarse:
                self._coarse.update(chunk, values)

    def encode(self, histories: Histories, shelf: Shelf) -> Encoding:
        inputs = self.encoder.encode_inputs(histories, shelf)
        return Encoding.of(inputs, *self.networks["encode"](inputs))

    def shortlist(self, queries: Array, length: int) -> Array:
        """The best items for each query vector, best first, with no regard to filters."""
        if self._coarse:
            return self._coarse.shortlist(queries, length)
        return self.networks["shortlist"]({"queries": queries, "length": np.array([min(length, self.items.rows)])})[0]

    def refresh(self, closing: Closing) -> None:
        """The slow part of closing a window. It changes nothing that queries read, so it may run beside them."""
        if closing.size:
            self._refreshed = self.networks["refresh"](closing.inputs)[0]

    def commit(self, closing: Closing, shelf: Shelf) -> None:
        change = self.encoder.commit(closing)
        if len(change.rows):
            self.dynamic.write(change.rows, self._refreshed[change.sources])
        self.update_items(change.items, shelf)

    def reassign(self, users: list[int], heir: int) -> None:
        if len(rows := self.encoder.reassign(users, heir)):
            self.dynamic.write(rows, np.zeros((len(rows), self.dynamic.host.shape[1]), np.float32))
