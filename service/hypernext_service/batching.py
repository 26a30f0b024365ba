"""Work on whatever is waiting, together. Nobody waits for a timer: a batch is what arrived during the last one."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

Job = TypeVar("Job")
Result = TypeVar("Result")


class Batcher(Generic[Job, Result]):
    def __init__(
        self,
        work: Callable[[list[Job]], Awaitable[Sequence[Result | Exception]]],
        limit: int,
        afterwards: Callable[[Sequence[Result | Exception]], None] = lambda results: None,
    ) -> None:
        """`work` gives a result or an exception for each job; `limit` bounds the summed sizes of a batch's jobs.
        `afterwards` is for what need not hold up the results."""
        self._work = work
        self._afterwards = afterwards
        self._limit = limit
        self._waiting: deque[tuple[Job, int, asyncio.Future[Result]]] = deque()
        self._worker: asyncio.Task[None] | None = None
        self._loop = asyncio.get_running_loop()

    def submit(self, job: Job, size: int = 1) -> asyncio.Future[Result]:
        future: asyncio.Future[Result] = self._loop.create_future()
        self._waiting.append((job, size, future))
        if self._worker is None:
            self._worker = self._loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        try:
            while self._waiting:
                jobs, futures = self._take()
                try:
                    results = await self._work(jobs)
                except Exception as error:
                    # What made this batch fail, a stalled Redis say, would hold up each batch behind it in turn.
                    futures += [future for _, _, future in self._waiting]
                    self._waiting.clear()
                    results = [error] * len(futures)
                for future, result in zip(futures, results, strict=True):
                    if future.done():
                        continue
                    if isinstance(result, Exception):
                        future.set_exception(result)
                    else:
                        future.set_result(result)
                await asyncio.sleep(0)  # Let these answers leave before anything else takes the processor.
                self._afterwards(results[: len(jobs)])
        finally:
            self._worker = None

    def _take(self) -> tuple[list[Job], list[asyncio.Future[Result]]]:
        jobs, futures, room = [], [], self._limit
        while self._waiting and room > 0:
            job, size, future = self._waiting.popleft()
            jobs.append(job)
            futures.append(future)
            room -= size
        return jobs, futures
