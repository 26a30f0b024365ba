"""An encoder being trained: its weights, and the tables that it reads as the log is replayed."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from hypernext_engine.compiled import Array
from hypernext_engine.encoders import ENCODERS
from hypernext_engine.encoders.base import Inputs
from hypernext_engine.graph.fold import fold
from hypernext_engine.graph.state import Graph
from hypernext_engine.graph.window import is_full, open_next_window
from hypernext_engine.parsing import Histories
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings
from hypernext_models import MODELS
from hypernext_models.encoder import Lookup, Tables
from hypernext_training.examples import Examples

_Output = TypeVar("_Output")


class _LastRefresh(NamedTuple):
    """Enough to run the last `refresh` again, this time with gradients."""

    inputs: Inputs
    rows: Tensor
    sources: Tensor
    overwritten: Tensor


class Queries(NamedTuple):
    """The engine's `Encoding`, with gradients."""

    vectors: Tensor
    favourites: Array = np.empty(0, np.int64)
    favoured_by: Array = np.empty(0, np.int64)
    boosts: Tensor | None = None

    def scores(self, rows: Array, items: Tensor) -> Tensor:
        """[query, row], for sorted rows that include the favourites, and those rows' vectors."""
        scores = self.vectors @ items.T
        if self.boosts is not None:
            places = torch.from_numpy(self.favoured_by), torch.from_numpy(np.searchsorted(rows, self.favourites))
            scores.index_put_(places, self.boosts, accumulate=True)
        return scores


class Learner(nn.Module):
    def __init__(self, examples: Examples, users: Array, profile: Profile, settings: Settings) -> None:
        super().__init__()
        self.examples, self.users, self.profile, self.settings = examples, users, profile, settings
        self.model = MODELS[profile.encoder](settings, profile, len(users))
        section = self.model.section
        self.static = nn.Parameter(torch.randn(profile.items, section.width).mul_(section.initial_spread))
        self._cold_share = examples.new_item_share() if section.cold_share is None else section.cold_share
        self._last: _LastRefresh | None = None

    def windows(self, stop: int) -> Iterator[tuple[int, int]]:
        """Replay the log from nothing, and yield each window's events while the encoder has yet to see them."""
        graph, shelf = Graph.empty(self.profile, self.settings).with_room(self.profile.items), self.examples.shelf
        self.encoder = ENCODERS[self.profile.encoder](self.profile, self.settings, self.users, graph.types)
        self._dynamic = self.static.new_zeros(self.encoder.dynamic_rows(self.profile.items), self.model.dynamic_width)
        self._last, start = None, 0
        while start < stop:
            end = start + fold(graph, shelf, self.examples.entries[start:stop], False)
            yield start, end
            if is_full(graph):
                self._close(graph)
            start = end

    def tables(self, through_refresh: bool = False) -> Tables:
        """In training, with some items treated as new, and if asked with gradients through the last window's close."""
        static = self.static
        keep = torch.rand(len(static), 1, device=static.device) >= self._cold_share * self.training

        def read_static(rows: Tensor) -> Tensor:
            return nn.functional.embedding(rows, static, sparse=True) * keep[rows]

        if not (through_refresh and self._last):
            return Tables(read_static, lambda rows: nn.functional.embedding(rows, self._dynamic))
        inputs, rows, sources, overwritten = self._last
        before = self._overlay(rows, torch.arange(len(rows), device=rows.device), overwritten)
        fresh = self.run(self.model.refresh, Tables(read_static, before), inputs)
        return Tables(read_static, self._overlay(rows, sources, fresh))

    def encode(self, tables: Tables, histories: Histories) -> Queries:
        inputs = self.encoder.encode_inputs(histories, self.examples.shelf)
        vectors, *boosts = self.run(self.model.encode, tables, inputs)
        return Queries(vectors, inputs["favourites"], inputs["favoured_by"], *boosts) if boosts else Queries(vectors)

    def item_vectors(self, tables: Tables, rows: Array) -> Tensor:
        return self.run(self.model.items, tables, self.encoder.item_inputs(rows, self.examples.shelf))

    def run(self, network: Callable[..., _Output], tables: Tables, inputs: Inputs) -> _Output:
        return network(tables, **{name: self.tensor(array) for name, array in inputs.items()})

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.static.device)

    @torch.no_grad()
    def _close(self, graph: Graph) -> None:
        closing, was_training = self.encoder.close(graph, self.examples.shelf), self.training
        open_next_window(graph)
        self._last = None
        if closing.size:
            vectors = self.eval().run(self.model.refresh, self.tables(), closing.inputs)
            self.train(was_training)
        change = self.encoder.commit(closing)
        if closing.size:
            rows, sources = self.tensor(change.rows).long(), self.tensor(change.sources)
            self._last = _LastRefresh(closing.inputs, rows, sources, self._dynamic[rows])
            self._dynamic[rows] = vectors[sources]

    def _overlay(self, rows: Tensor, sources: Tensor, vectors: Tensor) -> Lookup:
        """The dynamic table with `rows` replaced by vectors[sources], without copying it."""
        source_of = rows.new_full((len(self._dynamic),), -1).index_put_((rows,), sources)

        def read(wanted: Tensor) -> Tensor:
            source = source_of[wanted]
            replaced = nn.functional.embedding(source.clamp(min=0), vectors)
            return torch.where(source[..., None] >= 0, replaced, nn.functional.embedding(wanted, self._dynamic))

        return read
