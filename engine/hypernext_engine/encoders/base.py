"""The encoder interface.

An encoder is three networks, which read two tables: the static one, with a trained vector for each item, and the
dynamic one, whose rows mean what the encoder likes.

    encode      histories -> a query vector each
    items       item rows -> the vectors that queries are multiplied with
    refresh     a window that has just closed -> new rows of the dynamic table

`encode` may also return a boost, never negative, for each of the `favourites` that its inputs name. An item's score is
the product of the two vectors plus its boost.

An `Encoder` builds those networks' inputs, for training and serving alike. Its state changes only when a window
closes, so all the events of a window can be learnt in batches without seeing one another.
"""

from abc import ABC, abstractmethod
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array
from hypernext_engine.graph.state import Graph
from hypernext_engine.parsing import Histories
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings
from hypernext_engine.vocabulary import build_index

Inputs = dict[str, Array]


_NO_FAVOURITES: Final = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.float32)


class Encoding(NamedTuple):
    vectors: Array
    favourites: Array
    favoured_by: Array
    """Each favourite's query, in rising order."""
    boosts: Array

    @classmethod
    def of(cls, inputs: Inputs, vectors: Array, boosts: Array | None = None) -> Self:
        """From what `encode` was given, and what it returned."""
        if boosts is None:
            return cls(vectors, *_NO_FAVOURITES)
        return cls(vectors, inputs["favourites"], inputs["favoured_by"], boosts)


class Closing(NamedTuple):
    """A closed window, copied out of the graph."""

    inputs: Inputs
    """For `refresh`, which returns `size` vectors."""
    size: int
    facts: Inputs
    """For `commit`."""


class Change(NamedTuple):
    rows: Array
    """Rows of the dynamic table to overwrite..."""
    sources: Array
    """...with these of the vectors that `refresh` returned."""
    items: Array
    """The items whose vectors then change."""


class Encoder(ABC):
    state: dict[str, Array]
    """Goes into snapshots."""

    def __init__(self, profile: Profile, settings: Settings, users: Array, types: Array) -> None:
        """`users` are the keys of the users who have trained vectors, which are rows 1 and up."""
        self.profile, self.settings = profile, settings
        self.users = build_index(users, np.arange(len(users)))
        self.type_groups = types["group"].astype(np.int64)

    @staticmethod
    def window_events(events: int, events_per_day: float) -> int:
        """The default window for a log: long enough to link items, short enough to close often in training."""
        return int(np.clip(events / 128, 200, 20_000))

    @abstractmethod
    def dynamic_rows(self, items: int) -> int:
        """Make room for so many items, and return the size of the dynamic table. Its row 0 stays zero."""

    @abstractmethod
    def encode_inputs(self, histories: Histories, shelf: Shelf) -> Inputs:
        """No history is empty."""

    @abstractmethod
    def item_inputs(self, rows: Array, shelf: Shelf) -> Inputs: ...

    @abstractmethod
    def close(self, graph: Graph, shelf: Shelf) -> Closing:
        """Read the full window. Queries are answered as before until `commit`."""

    @abstractmethod
    def commit(self, closing: Closing) -> Change: ...

    def reassign(self, users: list[int], heir: int) -> Array:
        """Pass what is kept about these users to `heir`, or erase it if that is 0. Returns the dynamic rows to wipe."""
        return np.empty(0, np.int64)
