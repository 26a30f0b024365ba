"""Storing the events that are waiting: one script call, and so one write to disk, for each partition."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from hypernext_service import metrics
from hypernext_service.batching import Batcher
from hypernext_service.replica import Replica
from hypernext_service.store import histories
from hypernext_service.store.core import Store

EVENTS_PER_CALL: Final = 2000
FOLD_PATIENCE_SECONDS: Final = 0.5
"""A write is answered once this process's graph holds it, so that a client's next request sees all its effects, and
writers cannot outrun the graph. Behind a long window close, it is answered after this long regardless."""


class Posted(NamedTuple):
    user_id: str
    record: bytes
    """The user's id and the event, packed for the log."""
    repeatable: bool
    """With neither an id nor a time of its own, an event is never a duplicate."""


class Stored(NamedTuple):
    accepted: int
    folded: asyncio.Task[None]


class Ingesting:
    def __init__(self, store: Store, replica: Callable[[], Replica]) -> None:
        self._store = store
        self._replica = replica
        self._writers = [Batcher(partial(self._write, partition), EVENTS_PER_CALL) for partition in store.partitions]
        self._accepted, self._duplicates = metrics.EVENTS.labels("accepted"), metrics.EVENTS.labels("duplicate")

    async def post(self, events: list[Posted]) -> int:
        """Returns how many were accepted, once they are durable."""
        groups = defaultdict(list)
        for event in events:
            groups[self._store.partition_of(event.user_id)].append(event)
        writes = [self._writers[partition].submit(group, len(group)) for partition, group in groups.items()]
        results = [await writes[0]] if len(writes) == 1 else await asyncio.gather(*writes)
        for stored in results:
            await stored.folded
        return sum(stored.accepted for stored in results)

    async def _write(self, partition: int, requests: list[list[Posted]]) -> list[Stored]:
        events = [event for request in requests for event in request]
        log = b"".join([event.record for event in events])
        repeatable = b"".join([b"1" if event.repeatable else b"0" for event in events])
        outcomes, positions = await histories.append(self._store, partition, "event", log, repeatable)
        folded = asyncio.create_task(self._replica().reach(positions, FOLD_PATIENCE_SECONDS))
        results, start = [], 0
        for request in requests:
            results.append(Stored(outcomes.count(histories.ACCEPTED, start, start + len(request)), folded))
            start += len(request)
        accepted = outcomes.count(histories.ACCEPTED)
        self._accepted.inc(accepted)
        self._duplicates.inc(len(events) - accepted)
        return results
