"""A connection of the readers' own. The client's pool, streams and hooks take several times as long as a read."""

import asyncio
from collections import deque
from collections.abc import Awaitable
from typing import Any, Final

import hiredis
from redis.asyncio import Redis

from hypernext_service.store.connection import Client

PATIENCE_SECONDS: Final = 0.9
GRACE_SECONDS: Final = 0.1


class Line(asyncio.Protocol):
    """The client opens the connection, and repeats any read that fails here. On a cluster it does all the reads."""

    def __init__(self, client: Client) -> None:
        self._client, self._loop = client, asyncio.get_running_loop()
        self._connection: Any = None
        self._transport: asyncio.Transport | None = None
        self._replies: deque[asyncio.Future[Any]] = deque()
        self._opening = asyncio.Lock()

    async def command(self, *words: bytes | str) -> Any:
        """For commands that may run twice. Raises `TimeoutError` if Redis is silent for a second."""
        # Sent first, so that the timers are set while Redis works.
        reply, limit = self._send(words) if self._transport else self._open_and_send(words), asyncio.timeout(None)
        # In two steps, so that a pause of this process is not taken for one of Redis: the reply gets its turn between.
        timer = self._loop.call_later(PATIENCE_SECONDS, lambda: limit.reschedule(self._loop.time() + GRACE_SECONDS))
        try:
            async with limit:
                result = await reply
                return await self._client.execute_command(*words) if isinstance(result, Exception) else result
        except TimeoutError:
            if self._transport:  # Its other end may be gone for good.
                self._transport.abort()
            raise
        finally:
            timer.cancel()

    async def close(self) -> None:
        if self._connection:
            await self._connection.disconnect(nowait=True)

    def data_received(self, data: bytes) -> None:
        self._reader.feed(data)
        while self._replies and (result := self._reader.gets()) is not False:
            self._resolve(result)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        while self._replies:
            self._resolve(ConnectionError())

    def _resolve(self, result: object) -> None:
        if not (reply := self._replies.popleft()).cancelled():
            reply.set_result(result)

    def _send(self, words: tuple[bytes | str, ...]) -> Awaitable[Any]:
        assert self._transport
        self._replies.append(reply := self._loop.create_future())
        if not self._transport.is_closing():
            self._transport.write(hiredis.pack_command(words))  # type: ignore[arg-type]
        return reply

    async def _open_and_send(self, words: tuple[bytes | str, ...]) -> Any:
        if not isinstance(self._client, Redis):
            return await self._client.execute_command(*words)
        async with self._opening:
            if not self._transport:
                await self.close()
                pool = self._client.connection_pool
                self._connection = pool.connection_class(**pool.connection_kwargs)
                await self._connection.connect()
                transport = self._connection._writer.transport
                if transport.is_closing():  # The word of its end may have gone to the client's protocol.
                    return ConnectionError()
                transport.set_protocol(self)
                self._reader, self._transport = hiredis.Reader(), transport
        return await self._send(words)
