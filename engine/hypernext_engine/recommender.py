"""The recommender: a model version brought up to date by the log. The service and evaluation both run this."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any, Final, Self

import numpy as np

from hypernext_engine.coarse import COARSE_FROM
from hypernext_engine.compiled import Array, receipt
from hypernext_engine.encoders import ENCODERS
from hypernext_engine.event_types import restart_live_counts
from hypernext_engine.events import FIELD_END, Event, pack_event
from hypernext_engine.graph.fold import fold
from hypernext_engine.graph.popularity import note_trained_counts
from hypernext_engine.graph.users import erase_users, merge_users
from hypernext_engine.graph.window import describe_window, is_full, open_next_window
from hypernext_engine.hashing import user_key
from hypernext_engine.items import Item
from hypernext_engine.memory import return_freed_memory
from hypernext_engine.parsing import parse_log
from hypernext_engine.profile import Profile
from hypernext_engine.queries import Answer, Query
from hypernext_engine.ranking.ranker import Method, Ranker
from hypernext_engine.runtime import Network, Runtime
from hypernext_engine.settings import Device
from hypernext_engine.snapshots import Snapshot
from hypernext_engine.vectors import Vectors
from hypernext_engine.versions import ModelVersion
from hypernext_engine.vocabulary import UNKNOWN

MAX_BATCH: Final = 64
_BATCH_ITEMS: Final = 1000
"""Long lists are made in smaller batches, as the memory for their candidates is kept."""
SPARE_ITEMS: Final = 200_000
"""Events alone can grow the catalogue to twice its size in training, plus so many items."""


def is_compiled(version: ModelVersion) -> bool:
    """Whether loading it is likely to find its kernels in the cache."""
    return _receipt(version).exists()


def _receipt(version: ModelVersion) -> Path:
    profile = Profile.model_validate(version.manifest.profile)
    return receipt(__name__, f"{profile.encoder}-places-{profile.places}-coarse-{profile.items >= COARSE_FROM}")


class Recommender:
    """Takes one caller at a time. Only the jobs that `fold` yields, and `save`, may run beside `recommend`."""

    def __init__(self, version: ModelVersion, snapshot: Snapshot, device: Device = "cpu", threads: int = 1) -> None:
        self.version, settings = version, version.manifest.settings
        self.profile = Profile.model_validate(version.manifest.profile)
        self.runtime = Runtime(version.path, device, threads)
        self.provider = self.runtime.provider
        self.catalogue, self.graph = snapshot.catalogue, snapshot.graph.with_room(len(snapshot.catalogue))
        self.events_folded = self.unknown_item_events = 0

        users = np.load(version.path / "users.npy")
        encoder = ENCODERS[self.profile.encoder](self.profile, settings, users, self.graph.types)
        encoder.state.update(snapshot.encoder_state)
        self.vectors = Vectors(self.runtime, encoder, snapshot.dynamic, self.catalogue.shelf)
        self.ranker = Ranker(self.profile, self.catalogue, self.vectors)
        self.encoder_alone = self.ranker.method(self.ranker.features.encoder_alone, evidence=False)
        self._similar = self.ranker.method(self.ranker.features.similar, similar=True)
        self.blend = Network(self.runtime, "blend") if (version.path / "blend.onnx").exists() else None
        self.default = self.ranker.method(self.blend_scores) if self.blend else self.encoder_alone

    @classmethod
    def load(
        cls, version: ModelVersion, snapshot: Path | None = None, device: Device = "cpu", threads: int = 1
    ) -> Self:
        """Verified and warmed up, from a snapshot or else from the state in which training left it."""
        version.verify()
        state = Snapshot.load(snapshot or version.first_snapshot, version.manifest.settings.timezone)
        recommender = cls(version, state, device, threads)
        for batch in 1, MAX_BATCH:  # Some kernels are only reached by a large batch.
            recommender.recommend([Query(0, basket=state.catalogue.items.ids[:1])] * batch)
        recommender.catch_up(b"")
        nobody = user_key("")  # Or the first erasure or merge would compile while requests wait.
        recommender.erase([nobody])
        recommender.merge(nobody, nobody)
        with suppress(OSError):
            _receipt(version).parent.mkdir(parents=True, exist_ok=True)
            _receipt(version).touch()
        return_freed_memory()
        return recommender

    def recommend(self, queries: Sequence[Query], method: Method | None = None) -> list[Answer]:
        answers: list[Answer] = []
        size = MAX_BATCH if len(queries) < 2 else min(MAX_BATCH, 1 + _BATCH_ITEMS // max(query.k for query in queries))
        for start in range(0, len(queries), size):
            answers += self.ranker.answer(queries[start : start + size], self.graph, method or self.default)
        return answers

    def blend_scores(self, features: Array) -> Array:
        assert self.blend
        return self.blend({"features": features})[0]

    def similar(self, asks: Sequence[tuple[str, Query]]) -> list[Answer | None]:
        """For each pair of an item's id and the filters. None for an unknown item."""
        known = (self.catalogue.items.rows([item_id for item_id, _ in asks]) != UNKNOWN).tolist()
        answers = iter(self.recommend([self._as_visit(*ask) for ask in compress(asks, known)], self._similar))
        return [next(answers) if is_known else None for is_known in known]

    def fold(self, log: bytes, imported: bool = False) -> Iterator[Callable[[], None]]:
        """Count packed events. Each window that closes yields a slow job, to be run before the fold goes on."""
        entries = self._read_log(log)
        self.events_folded += len(entries)
        rows = entries["item"]
        self.unknown_item_events += int(np.count_nonzero((rows == UNKNOWN) | (rows >= self.vectors.static.rows - 1)))
        manifest = self.version.manifest
        if imported and manifest.log_offsets is None:
            entries = entries[entries["time"] > manifest.trained_until]
        while True:
            entries = entries[fold(self.graph, self.catalogue.shelf, entries, True) :]
            if not is_full(self.graph):
                return
            closing = self.vectors.encoder.close(self.graph, self.catalogue.shelf)
            open_next_window(self.graph)
            yield partial(self.vectors.refresh, closing)
            self.vectors.commit(closing, self.catalogue.shelf)
            return_freed_memory()

    def catch_up(self, log: bytes) -> None:
        """`fold`, for a caller with nothing else to do meanwhile."""
        for job in self.fold(log):
            job()

    def mark_trained(self) -> None:
        """Record that the encoder was fitted to the events counted so far, and that later ones are live."""
        note_trained_counts(self.graph)
        restart_live_counts(self.graph.types)

    def put_items(self, items: Iterable[Item]) -> None:
        items = list(items)
        self.catalogue.put(items)
        self._admit_items()
        self.vectors.update_items(self.catalogue.items.rows([item.item_id for item in items]), self.catalogue.shelf)

    def item(self, item_id: str) -> Item | None:
        return self.catalogue.get(item_id)

    def items(self) -> list[Item]:
        """The items that have been described."""
        return list(self.catalogue.descriptions.values())

    def erase(self, user_keys: Sequence[int]) -> None:
        erase_users(self.graph, list(user_keys))
        self.vectors.reassign(list(user_keys), 0)

    def merge(self, source_key: int, target_key: int) -> None:
        merge_users(self.graph, source_key, target_key)
        self.vectors.reassign([source_key], target_key)

    def save(self, folder: Path) -> None:
        """Write a snapshot into an empty folder."""
        Snapshot(self.catalogue, self.graph, self.vectors.encoder.state, self.vectors.dynamic.used).save(folder)

    def status(self) -> dict[str, Any]:
        return {
            "encoder": self.profile.encoder,
            "blend": self.blend is not None,
            "items": len(self.catalogue),
            "types": [kind.name for kind in self.profile.types if kind.trained and kind.name],
            "window": describe_window(self.graph),
        }

    def embeddings(self) -> tuple[list[str], Array, Array]:
        """Item ids, their trained vectors, and what the live graph adds to those before scoring."""
        size, static = len(self.catalogue), self.vectors.static.host
        trained = static[np.minimum(np.arange(size), len(static) - 1)]
        return list(self.catalogue.items.ids), trained, self.vectors.items.host[:size] - trained

    def _as_visit(self, item_id: str, query: Query) -> Query:
        visit = pack_event(Event(item_id, query.at, self.profile.types[0].name))
        return replace(query, user_id="", stored=visit, history=(), basket=(), exclude=[*query.exclude, item_id])

    def _read_log(self, log: bytes) -> Array:
        entries = parse_log(log, self.catalogue.shelf)
        unknown = entries["id_at"][entries["item"] == UNKNOWN].tolist()
        if unknown and (room := 2 * self.profile.items + SPARE_ITEMS - len(self.catalogue)) > 0:
            ids = dict.fromkeys(log[start : log.index(FIELD_END, start)].decode() for start in unknown)
            self.catalogue.register(list(ids)[:room])
            self._admit_items()
            entries = parse_log(log, self.catalogue.shelf)
        return entries

    def _admit_items(self) -> None:
        self.graph = self.graph.with_room(len(self.catalogue))
        self.vectors.admit(self.catalogue.shelf)
