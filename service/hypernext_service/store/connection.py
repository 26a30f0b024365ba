"""Reaching Redis, and making sure that it is fit to hold the only copy of the data."""

import asyncio
from contextlib import suppress
from typing import Any, Final
from urllib.parse import urlsplit

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import BusyLoadingError, RedisClusterException, RedisError, ResponseError

from hypernext_engine.errors import InputError
from hypernext_service.errors import StoreError

Client = Redis | RedisCluster

REDIS_ERRORS: Final = (RedisError, RedisClusterException)
TIMEOUT_SECONDS: Final = 5
NEARLY_FULL: Final = 0.9
CLUSTER: Final = "+cluster"
SCHEMES: Final = ("redis", "rediss", "unix", f"redis{CLUSTER}", f"rediss{CLUSTER}")


def connect(url: str) -> Client:
    scheme, _, rest = url.partition("://")
    if scheme not in SCHEMES:
        raise InputError(f"The Redis URL must start with one of {', '.join(f'{name}://' for name in SCHEMES)}.")
    settings: dict[str, Any] = {
        # A repeated script would store an event with neither id nor time twice. Whether to retry is the client's call.
        "retry": Retry(NoBackoff(), 0),
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": TIMEOUT_SECONDS,
        "protocol": 2,
    }
    try:
        if "@" in rest and "@" not in urlsplit(url).netloc and scheme != "unix":
            raise ValueError("part of a password would be taken for the address, and shown in messages")
        if scheme.endswith(CLUSTER):
            return RedisCluster.from_url(f"{scheme.removesuffix(CLUSTER)}://{rest}", max_connections=4096, **settings)
        pool = BlockingConnectionPool.from_url(url, max_connections=64, timeout=TIMEOUT_SECONDS, **settings)
        pool.connection_class(**pool.connection_kwargs)  # Only now are the URL's parameters checked.
        return Redis.from_pool(pool)
    except (ValueError, TypeError, RedisClusterException):
        # The cause is not passed on: it may quote the password.
        raise InputError(
            "The Redis URL is not valid. Write it as redis://USER:PASSWORD@HOST:PORT/DB, "
            "with any of / ? # @ in the password percent-encoded."
        ) from None


def address(url: str) -> str:
    """The URL without its credentials and parameters, fit for a message."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def on_every_primary(client: Client, *command: str) -> list[Any]:
    return [await client.execute_command(*command, **primary) for primary in await _primaries(client)]


async def wait_until_loaded(client: Client) -> None:
    while True:
        try:
            await on_every_primary(client, "PING")
            return
        except BusyLoadingError:
            await asyncio.sleep(0.05)


async def inspect(client: Client) -> list[str]:
    """Refuse a server that would throw data away, and return warnings about one that could lose it in a crash."""
    servers = await on_every_primary(client, "INFO")
    for server in servers:
        if int(str(server["redis_version"]).split(".")[0]) < 7:
            raise StoreError(f"Redis {server['redis_version']} is too old: hypernext needs 7.0 or later.")
        if server.get("cluster_enabled") and isinstance(client, Redis):
            raise StoreError("This server is part of a Redis Cluster. Start the URL with redis+cluster://.")
        if (policy := server.get("maxmemory_policy", "noeviction")) != "noeviction":
            raise StoreError(
                f"Redis would evict users' histories: its maxmemory-policy is {policy}. Set it to noeviction."
            )
    if not all(server.get("aof_enabled") for server in servers):
        return ["Redis has appendonly off, so acknowledged events are not durable: a restart of Redis can lose them."]
    try:
        settings = await on_every_primary(client, "CONFIG GET", "appendfsync")
    except ResponseError:
        return ["Redis does not disclose its appendfsync setting. Events are durable only if it is `always`."]
    if any(setting.get("appendfsync") != "always" for setting in settings):
        return ["Redis's appendfsync is not `always`, so a power cut can lose the latest acknowledged events."]
    return []


async def is_nearly_full(client: Client) -> bool:
    servers = await on_every_primary(client, "INFO", "memory")
    return any(0 < NEARLY_FULL * server.get("maxmemory", 0) < server["used_memory"] for server in servers)


async def rewrite_disk_files(client: Client) -> None:
    """Have Redis drop deleted data from its append-only files. A managed server may refuse, and do so by itself."""
    for primary in await _primaries(client):
        with suppress(ResponseError):
            # A rewrite that is under way began before the deletion, and a second cannot be queued behind it.
            while (await client.execute_command("INFO", **primary)).get("aof_rewrite_in_progress"):
                await asyncio.sleep(1)
            await client.execute_command("BGREWRITEAOF", **primary)


async def _primaries(client: Client) -> list[dict[str, Any]]:
    """For each primary, the arguments that send a command there."""
    if isinstance(client, Redis):
        return [{}]
    await client.initialize()
    return [{"target_nodes": node} for node in client.get_primaries()]
