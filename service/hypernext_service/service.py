"""One serving process's state, and the background work that keeps it current."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Final

from redis.exceptions import OutOfMemoryError

from hypernext_engine.errors import HypernextError
from hypernext_service import metrics
from hypernext_service.answering import Answering
from hypernext_service.ingesting import FOLD_PATIENCE_SECONDS, Ingesting
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_service.replica import Replica
from hypernext_service.scheduling import Scheduler
from hypernext_service.store import connection, log, people
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.store.core import Store, open_store

logger = logging.getLogger(__name__)

MODEL_CHECK_SECONDS: Final = 0.25
STORE_CHECK_SECONDS: Final = 2.0
RELEASE_SECONDS: Final = 0.2
FIRST_RETRY_SECONDS: Final = 5.0
LAST_RETRY_SECONDS: Final = 300.0
RATE_MEMORY_EVENTS: Final = 10_000


class Service:
    def __init__(self, store: Store, replica: Replica, warnings: list[str]) -> None:
        self.store = store
        self.replica = replica
        self.redis_is_up = True
        self.answering = Answering(store, lambda: self.replica)
        self.ingesting = Ingesting(store, lambda: self.replica)
        self._store_warnings = warnings
        self._model_warning: str | None = None
        self._registry = Registry(store.options.folder)
        self._scheduler = Scheduler(store)
        self._counted = (0, 0)
        self._recent = (0.0, 0.0)

    @property
    def warnings(self) -> list[str]:
        return [*self._store_warnings, *filter(None, [self._model_warning, self._scheduler.warning])]

    @property
    def model_age_seconds(self) -> float:
        return max(time.time() - self.replica.recommender.version.manifest.created / 1000, 0)

    async def folded(self, positions: dict[int, int]) -> None:
        await self.replica.reach(positions, FOLD_PATIENCE_SECONDS)

    async def measure(self) -> int | None:
        """Bring the gauges up to date. Returns the graph's lag in events, or None if Redis is out of reach."""
        try:
            async with asyncio.timeout(STORE_CHECK_SECONDS / 2):
                heads = await log.heads(self.store)
            pairs = zip(heads, self.replica.events_so_far, strict=True)
            lag = sum(max(head.events_so_far - folded, 0) for head, folded in pairs)
            metrics.GRAPH_LAG.set(lag)
        except (*REDIS_ERRORS, TimeoutError):
            lag = None
        if self.redis_is_up != (lag is not None):
            self.redis_is_up = lag is not None
            logger.warning("Redis is back" if self.redis_is_up else "Redis is out of reach")
        metrics.REDIS_DOWN.set(lag is None)
        metrics.MODEL_AGE.set(self.model_age_seconds)
        self._measure_unknown_items()
        return lag

    def _measure_unknown_items(self) -> None:
        recommender = self.replica.recommender
        counted = (recommender.events_folded, recommender.unknown_item_events)
        events, unknown = (now - before for now, before in zip(counted, self._counted, strict=True))
        self._counted = counted
        if events > 0:
            fading = 0.5 ** (events / RATE_MEMORY_EVENTS)
            self._recent = (self._recent[0] * fading + events, self._recent[1] * fading + unknown)
            metrics.UNKNOWN_ITEM_RATE.set(self._recent[1] / self._recent[0])

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_replica())
            group.create_task(self._watch_store())
            group.create_task(self._scheduler.run())

    async def _watch_store(self) -> None:
        while True:
            if await self.measure() is not None:
                try:
                    await self.store.attach()
                    for partition in self.store.partitions:
                        await people.finish_merges(self.store, partition)
                except REDIS_ERRORS as error:
                    logger.debug("The check of Redis failed", extra={"cause": str(error)})
            await asyncio.sleep(STORE_CHECK_SECONDS)

    async def _keep_replica(self) -> None:
        """Follow the log. Replace the replica when another version is activated, or when it cannot go on."""
        while True:
            self._begin_serving()
            following = asyncio.create_task(self.replica.follow())
            try:
                self.replica = await self._next_replica(following)
            finally:
                following.cancel()
            metrics.SWAPS.labels("swapped").inc()
            # A recommender holds reference cycles, and its arrays do not count towards the next collection.
            asyncio.get_running_loop().call_later(RELEASE_SECONDS, gc.collect)

    def _begin_serving(self) -> None:
        recommender = self.replica.recommender
        self._counted, self._recent = (recommender.events_folded, recommender.unknown_item_events), (0.0, 0.0)
        self._model_warning = None
        logger.info("Serving", extra={"model": recommender.version.name, "provider": recommender.provider})

    async def _next_replica(self, following: asyncio.Task[None]) -> Replica:
        refused, retry_at, pause = "", 0.0, FIRST_RETRY_SECONDS
        while True:
            await asyncio.sleep(MODEL_CHECK_SECONDS)
            serving = wanted = self.replica.recommender.version.name
            try:
                wanted = self._registry.active_name()
                if wanted == serving and self.replica.store_created == self.store.created and not following.done():
                    self._model_warning, refused = None, ""
                elif wanted != refused or time.monotonic() >= retry_at:
                    if following.done():
                        logger.error("The graph stopped following the log", exc_info=following.exception())
                    return await Replica.open(self.store, self._registry.open(wanted))
            except REDIS_ERRORS:
                await asyncio.sleep(STORE_CHECK_SECONDS)
            except Exception as error:
                pause = min(pause * 2, LAST_RETRY_SECONDS) if wanted == refused else FIRST_RETRY_SECONDS
                refused, retry_at = wanted, time.monotonic() + pause
                warning, self._model_warning = self._model_warning, f"Still serving {serving}. {error}"
                if warning != self._model_warning:
                    metrics.SWAPS.labels("refused").inc()
                    logger.error(self._model_warning, exc_info=not isinstance(error, HypernextError))


@asynccontextmanager
async def open_service(options: Options) -> AsyncIterator[Service]:
    version = Registry(options.folder).active()
    async with open_store(options) as store:
        warnings = await connection.inspect(store.client)
        for warning in warnings:
            logger.warning(warning)
        with suppress(OutOfMemoryError):  # A full Redis can still be read from.
            for partition in store.partitions:
                await people.finish_merges(store, partition)
        service = Service(store, await Replica.open(store, version), warnings)
        try:
            yield service
        finally:
            await service.answering.close()
