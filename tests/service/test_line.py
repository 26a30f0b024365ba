import asyncio
import signal

import pytest
from redis.exceptions import ResponseError

from tests.service.harness import Redis, on_a_line


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("line")) as redis:
        redis.call("MSET", "small", "s", "large", "l" * 3_000_000)
        yield redis


def test_each_reply_reaches_its_own_command(server):
    async def work(line):
        await line.command("PING")
        abandoned = asyncio.create_task(line.command("GET", "large"))
        await asyncio.sleep(0)
        abandoned.cancel()
        keys = "small", "large", "none", "small"
        values = await asyncio.gather(*(line.command("GET", key) for key in keys))
        assert values == [b"s", b"l" * 3_000_000, None, b"s"]

    on_a_line(server.url, work)


def test_an_error_is_the_clients_own(server):
    async def work(line):
        with pytest.raises(ResponseError, match="WRONGTYPE"):
            await line.command("LLEN", "small")
        assert await line.command("GET", "small") == b"s"

    on_a_line(server.url, work)


def test_a_closed_or_silent_connection_is_replaced(server):
    async def work(line):
        server.call("CLIENT KILL", "ID", await line.command("CLIENT", "ID"))
        assert [await line.command("GET", "small") for _ in range(2)] == [b"s", b"s"]
        silent = await line.command("CLIENT", "ID")
        server.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(TimeoutError):
                await line.command("GET", "large")
        finally:
            server.process.send_signal(signal.SIGCONT)
        assert await line.command("GET", "small") == b"s"
        assert await line.command("CLIENT", "ID") != silent

    on_a_line(server.url, work)
