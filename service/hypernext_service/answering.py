"""Recommendations for the requests that are waiting: one read from Redis, then one run of the model."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any, Final

from hypernext_engine.queries import Answer, Query
from hypernext_service import metrics
from hypernext_service.batching import Batcher
from hypernext_service.replica import Replica
from hypernext_service.store import histories
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.store.core import Store

Reply = dict[str, Any]

MAX_BATCH: Final = 128
READ_PATIENCE_SECONDS: Final = 1.0


class Answering:
    def __init__(self, store: Store, replica: Callable[[], Replica]) -> None:
        self._store = store
        self._replica = replica
        self._overdue: dict[int, asyncio.Task[Any]] = {}
        self._answers = {source: metrics.ANSWERS.labels(source) for source in ("model", "trending", "degraded")}
        self.ask = Batcher(self._answer, MAX_BATCH).submit

    async def _answer(self, queries: list[Query]) -> list[Reply | Exception]:
        degraded = await self._read_histories(queries)
        replica = self._replica()
        answers = await replica.call(_recommend, replica.recommender.recommend, queries)
        model = replica.recommender.version.name
        replies = [
            answer if isinstance(answer, Exception) else reply(answer, model, id(query) in degraded)
            for query, answer in zip(queries, answers, strict=True)
        ]
        metrics.BATCH_SIZE.observe(len(queries))
        for source, count in Counter(each["source"] for each in replies if isinstance(each, dict)).items():
            self._answers[source].inc(count)
        return replies

    async def _read_histories(self, queries: list[Query]) -> set[int]:
        """Fill in the stored histories. Returns the identities of the queries that must do without."""
        groups = defaultdict(list)
        for query in queries:
            if query.user_id:
                groups[self._store.partition_of(query.user_id)].append(query)
        # While a read is overdue its shard is stalled, and later requests need not each wait to find that out.
        reads = {
            partition: asyncio.create_task(self._read(partition, [query.user_id for query in group]))
            for partition, group in groups.items()
            if partition not in self._overdue
        }
        if reads:
            await asyncio.wait(reads.values(), timeout=READ_PATIENCE_SECONDS)
        degraded: set[int] = set()
        for partition, group in groups.items():
            read = reads.get(partition)
            if read and read.done() and (found := read.result()):
                for query, (user_id, stored) in zip(group, found, strict=True):
                    query.user_id, query.stored = user_id, stored
                continue
            degraded.update(map(id, group))
            if read and not read.done():
                self._overdue[partition] = read
        return degraded

    async def _read(self, partition: int, user_ids: list[str]) -> list[tuple[str, bytes]] | None:
        try:
            return await histories.read(self._store, partition, user_ids)
        except REDIS_ERRORS:
            return None
        finally:
            self._overdue.pop(partition, None)


def reply(answer: Answer, model: str, degraded: bool = False) -> Reply:
    items, source, history_used = answer
    return {"items": items, "source": "degraded" if degraded else source, "model": model, "history_used": history_used}


def _recommend(recommend: Callable[[list[Query]], list[Answer]], queries: list[Query]) -> list[Answer | Exception]:
    """A query that makes the recommender fail must not take the rest of its batch with it."""
    try:
        return [*recommend(queries)]
    except Exception as error:
        if len(queries) == 1:
            return [error]
    return [_recommend(recommend, [query])[0] for query in queries]
