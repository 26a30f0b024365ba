"""Recommendations for the requests that are waiting: one read from Redis, then one run of the model."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any, Final

from redis.exceptions import TimeoutError as RedisTimeoutError

from hypernext_engine.queries import Answer, Query
from hypernext_service import metrics
from hypernext_service.batching import Batcher, Job, Result
from hypernext_service.replica import Replica
from hypernext_service.store import histories
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.store.core import Store
from hypernext_service.store.line import Line

Reply = dict[str, Any]

MAX_BATCH: Final = 128


class Answering:
    def __init__(self, store: Store, replica: Callable[[], Replica]) -> None:
        self._store = store
        self._replica = replica
        self._line = Line(store.client)
        self._stalled: dict[int, asyncio.Task[None]] = {}
        self._answers = {source: metrics.ANSWERS.labels(source) for source in ("model", "trending", "degraded")}
        self.ask = Batcher(self._answer, MAX_BATCH, self._count).submit
        self.ask_for_similar = Batcher(self._answer_similar, MAX_BATCH).submit

    async def close(self) -> None:
        await self._line.close()

    async def _answer(self, queries: list[Query]) -> list[Reply | Exception]:
        degraded = await self._read_histories(queries)
        replica = self._replica()
        answers = await replica.call(_each_answered, replica.recommender.recommend, queries)
        model = replica.recommender.version.name
        return [
            answer if isinstance(answer, Exception) else reply(answer, model, id(query) in degraded)
            for query, answer in zip(queries, answers, strict=True)
        ]

    def _count(self, replies: Sequence[Reply | Exception]) -> None:
        metrics.BATCH_SIZE.observe(len(replies))
        sources = [each["source"] for each in replies if isinstance(each, dict)]
        for source in set(sources):
            self._answers[source].inc(sources.count(source))

    async def _answer_similar(self, asks: list[tuple[str, Query]]) -> list[Reply | Exception | None]:
        replica = self._replica()
        answers = await replica.call(_each_answered, replica.recommender.similar, asks)
        return [reply(each, replica.recommender.version.name) if isinstance(each, Answer) else each for each in answers]

    async def _read_histories(self, queries: list[Query]) -> set[int]:
        """Fill in the stored histories. Returns the identities of the queries that must do without."""
        groups: dict[int, list[Query]] = {}
        for query in queries:
            if query.user_id:
                groups.setdefault(self._store.partition_of(query.user_id), []).append(query)
        if len(groups) == 1:
            return await self._read(*groups.popitem())
        return set().union(*await asyncio.gather(*starmap(self._read, groups.items())))

    async def _read(self, partition: int, queries: list[Query]) -> set[int]:
        if partition in self._stalled:
            return set(map(id, queries))
        try:
            found = await histories.read(self._store, partition, [query.user_id for query in queries], self._line)
        except TimeoutError:
            self._stalled[partition] = asyncio.create_task(self._wait_out_stall(partition))
            return set(map(id, queries))
        except REDIS_ERRORS:
            return set(map(id, queries))
        for query, (user_id, stored) in zip(queries, found, strict=True):
            query.user_id, query.stored = user_id, stored
        return set()

    async def _wait_out_stall(self, partition: int) -> None:
        """Meanwhile, requests need not each wait to find out that the shard does not answer."""
        while True:
            try:
                await self._store.command("EXISTS", self._store.key(partition, "head"))
            except RedisTimeoutError:
                continue
            except REDIS_ERRORS:
                pass
            del self._stalled[partition]
            return


def reply(answer: Answer, model: str, degraded: bool = False) -> Reply:
    items, source, history_used = answer
    return {"items": items, "source": "degraded" if degraded else source, "model": model, "history_used": history_used}


def _each_answered(answer: Callable[[list[Job]], list[Result]], jobs: list[Job]) -> list[Result | Exception]:
    """A query that makes the recommender fail must not take the rest of its batch with it."""
    try:
        return [*answer(jobs)]
    except Exception as error:
        if len(jobs) == 1:
            return [error]
    return [_each_answered(answer, [job])[0] for job in jobs]
