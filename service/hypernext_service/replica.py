"""A model version and its live hypergraph, kept up to date by folding the log."""

import asyncio
import dataclasses
import heapq
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Final, ParamSpec, Self, TypeVar

import orjson

from hypernext_engine.errors import ModelError
from hypernext_engine.hashing import user_key
from hypernext_engine.recommender import Recommender
from hypernext_engine.versions import ModelVersion
from hypernext_service import snapshots
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_service.store import catalogue, log, people
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.store.core import Store, open_store
from hypernext_service.store.log import EVENT_KINDS, Entry

logger = logging.getLogger(__name__)

Placed = tuple[Entry, int]
"""An entry and its partition."""
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

FOLD_BYTES: Final = 32 << 10
"""Small entries are folded together up to this size. Requests are served between folds."""
RETRY_SECONDS: Final = 0.1


class Replica:
    def __init__(self, store: Store, recommender: Recommender, positions: list[int]) -> None:
        self.recommender = recommender
        self.positions = positions
        self.events_so_far = [0] * len(positions)
        self.store_created = store.created
        self._store = store
        self._folding = asyncio.Lock()
        self._waiters: list[tuple[dict[int, int], asyncio.Future[None]]] = []
        self._missed_entries = False
        # On a CPU, inference needs the same core as the event loop, and a thread would only add hand-overs.
        self._thread = None if recommender.provider.startswith("CPU") else ThreadPoolExecutor(1, "inference")

    @classmethod
    async def open(cls, store: Store, version: ModelVersion) -> Self:
        """Load the version with its best snapshot, and fold the archive and the log up to now."""
        recommender, positions = await asyncio.to_thread(_load, store, version)
        replica = cls(store, recommender, positions)
        await replica.catch_up()
        await replica.catch_up()  # With what was written during the first, which may have been long.
        return replica

    async def call(self, f: Callable[Arguments, Result], *args: Arguments.args, **named: Arguments.kwargs) -> Result:
        """Every use of the recommender goes through here, since it takes one caller at a time."""
        if self._thread is None:
            return f(*args, **named)
        return await asyncio.wrap_future(self._thread.submit(f, *args, **named))

    async def catch_up(self) -> None:
        """Fold up to the log's present end, taking the partitions' entries in the order in which they were written."""
        heads = await log.heads(self._store)
        sources = [self._backlog(partition, head.position) for partition, head in enumerate(heads)]
        pages: list[list[Entry] | None] = [[] for _ in sources]
        while True:
            for partition, source in enumerate(sources):
                while pages[partition] == []:
                    pages[partition] = await anext(source, None)
            if not (ends := [page[-1].position for page in pages if page]):
                break
            ready = []
            for partition, page in enumerate(pages):
                if page:
                    ready.append([(entry, partition) for entry in page if entry.position <= min(ends)])
                    pages[partition] = page[len(ready[-1]) :]
            await self._apply(list(heapq.merge(*ready)))
        for partition, head in enumerate(heads):
            if head.position >= self.positions[partition]:
                self.positions[partition], self.events_so_far[partition] = head
        await self._make_up_for_missed_entries()

    async def follow(self) -> None:
        """Fold new entries as they come, for ever."""
        try:
            async with asyncio.TaskGroup() as group:
                for partition in range(len(self.positions)):
                    group.create_task(self._follow(partition))
        finally:
            for _, reached in self._waiters:
                self._wake(reached)

    async def reach(self, positions: dict[int, int], patience: float) -> None:
        """Wait until the graph holds what was written, for at most `patience` seconds."""
        if self._has(positions):
            return
        loop = asyncio.get_running_loop()
        reached: asyncio.Future[None] = loop.create_future()
        self._waiters.append((positions, reached))
        timer = loop.call_later(patience, self._wake, reached)
        await reached
        timer.cancel()

    def _has(self, positions: dict[int, int]) -> bool:
        return all(self.positions[partition] >= position for partition, position in positions.items())

    def _wake(self, impatient: asyncio.Future[None] | None = None) -> None:
        for positions, reached in self._waiters:
            if not reached.done() and (reached is impatient or self._has(positions)):
                reached.set_result(None)
        self._waiters = [waiter for waiter in self._waiters if not waiter[1].done()]

    async def _follow(self, partition: int) -> None:
        while True:
            try:
                page = await log.read(self._store, partition, self.positions[partition], wait=True)
                async for entries in self._with_what_was_trimmed(partition, self.positions[partition], page):
                    await self._apply([(entry, partition) for entry in entries])
                await self._make_up_for_missed_entries()
            except REDIS_ERRORS:
                await asyncio.sleep(RETRY_SECONDS)

    async def _backlog(self, partition: int, until: int) -> AsyncIterator[list[Entry]]:
        position = self.positions[partition]
        while position < until and (page := await log.read(self._store, partition, position)):
            async for entries in self._with_what_was_trimmed(partition, position, page):
                yield entries
            position = page[-1].position

    async def _with_what_was_trimmed(self, partition: int, after: int, page: list[Entry]) -> AsyncIterator[list[Entry]]:
        if page and page[0].after > after:
            files = self._archived(partition, after, page[0].after)
            while (entries := await asyncio.to_thread(next, files, None)) is not None:
                for start in range(0, len(entries), log.PAGE_ENTRIES):
                    yield entries[start : start + log.PAGE_ENTRIES]
        yield page

    def _archived(self, partition: int, after: int, until: int) -> Iterator[list[Entry]]:
        from hypernext_service.archive.files import Archive

        archive = Archive(self._store.options.folder)
        if not archive.holds(partition, after) or archive.ends().get(partition, 0) < until:
            logger.warning("The live graph skips events that are in neither the log nor this data folder's archive")
            self._missed_entries = True
        yield from archive.entries(partition, after, until)

    async def _make_up_for_missed_entries(self) -> None:
        """Missed events only thin the counts. Missed item changes and erasures would be wrong, and Redis has them."""
        if self._missed_entries:
            async with self._folding:
                await self._change_items(await catalogue.read(self._store))
                await self.call(self.recommender.erase, list(await people.tombstones(self._store)))
                self._missed_entries = False

    async def _apply(self, entries: Sequence[Placed]) -> None:
        async with self._folding:
            for kind, run in _runs(entries, self._kind):
                await self._fold(kind, b"".join(entry.payload for entry, _ in run))
                for entry, partition in run:
                    self.positions[partition] = entry.position
                    self.events_so_far[partition] = entry.events_so_far or self.events_so_far[partition]
                self._wake()
                await asyncio.sleep(0)

    def _kind(self, entry: Entry) -> log.Kind:
        """Events that were posted before a version was trained may have been in its file, by way of an export."""
        is_older = entry.position < self.recommender.version.manifest.created * 1000
        return "imported" if entry.kind == "event" and is_older else entry.kind

    async def _fold(self, kind: log.Kind, payload: bytes) -> None:
        if kind in EVENT_KINDS:
            jobs = await self.call(self.recommender.fold, payload, imported=kind == "imported")
            while job := await self.call(lambda: next(jobs, None)):
                await asyncio.to_thread(job)
        elif kind == "items":
            await self._change_items(orjson.loads(payload))
        elif kind == "erase":
            await self.call(self.recommender.erase, [int(payload)])
        elif kind == "merge":
            await self.call(self.recommender.merge, *map(user_key, orjson.loads(payload)))

    async def _change_items(self, changes: list[catalogue.Change]) -> None:
        if items := await self.call(catalogue.changed_items, changes, self.recommender.item):
            await self.call(self.recommender.put_items, items)


def current_recommender(options: Options) -> Recommender:
    """The active version with everything stored so far folded in, for use outside a server."""

    async def load() -> Recommender:
        async with open_store(options) as store:
            return (await Replica.open(store, Registry(options.folder).active())).recommender

    return asyncio.run(load())


def _runs(entries: Sequence[Placed], kind_of: Callable[[Entry], log.Kind]) -> Iterator[tuple[log.Kind, list[Placed]]]:
    """Neighbouring entries of events of one kind together, and every other entry alone."""
    for kind, group in itertools.groupby(entries, lambda pair: kind_of(pair[0])):
        run: list[Placed] = []
        size = 0
        for pair in group:
            run.append(pair)
            size += len(pair[0].payload)
            if size >= FOLD_BYTES or kind not in EVENT_KINDS:
                yield kind, run
                run, size = [], 0
        if run:
            yield kind, run


def _load(store: Store, version: ModelVersion) -> tuple[Recommender, list[int]]:
    options, offsets = store.options, version.manifest.log_offsets
    if offsets and (len(offsets) != len(store.partitions) or min(offsets) < store.created):
        # Trained from another store. Here it is like a version trained from a file, which goes by event times.
        version = dataclasses.replace(version, manifest=version.manifest.model_copy(update={"log_offsets": None}))
    for snapshot in snapshots.newest_first(options.folder, version.name):
        try:
            position = snapshots.read_position(snapshot)
            if position.store == store.created:
                return Recommender.load(version, snapshot, options.device, options.threads), position.positions
        except (ModelError, OSError) as error:
            logger.warning("Passing over a snapshot", extra={"cause": str(error)})
    recommender = Recommender.load(version, None, options.device, options.threads)
    return recommender, list(version.manifest.log_offsets or [store.created] * len(store.partitions))
