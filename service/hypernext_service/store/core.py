"""The open store: its partitions, its keys and its scripts."""

import hashlib
import itertools
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Any, Final

import orjson
from redis.asyncio import RedisCluster
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import NoScriptError

from hypernext_engine.errors import InputError
from hypernext_service.errors import StoreError, check_stored_format
from hypernext_service.options import Options
from hypernext_service.store import connection
from hypernext_service.store.connection import REDIS_ERRORS, Client

FORMAT: Final = 1
CLUSTER_PARTITIONS: Final = 16


class Script:
    """A file in scripts/, behind the helpers that they all share."""

    def __init__(self, name: str, flags: str = "") -> None:
        folder = files(__package__) / "scripts"
        # With a header, a full server refuses the script before its first write instead of halfway.
        header = f"#!lua flags={flags}" if flags else "#!lua"
        self.source = "\n".join([header, *((folder / f"{part}.lua").read_text("utf-8") for part in ("shared", name))])
        self.digest = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Store:
    partitions: range
    created: int
    """Microseconds by Redis's clock. It changes if Redis loses its data."""

    def __init__(self, client: Client, options: Options) -> None:
        self.client = client
        self.options = options
        self._bases: list[bytes] = []

    async def attach(self) -> None:
        """Read the store's description, or write it if the store is new."""
        key = self.shared_key("meta")
        if (stored := await self.command("GET", key)) is None:
            seconds, microseconds = (await connection.on_every_primary(self.client, "TIME"))[0]
            count = CLUSTER_PARTITIONS if isinstance(self.client, RedisCluster) else 1
            new = {"format": FORMAT, "partitions": count, "created": seconds * 1_000_000 + microseconds}
            await self.command("SET", key, orjson.dumps(new), "NX")
            stored = await self.command("GET", key)
        try:
            meta = orjson.loads(stored)
            check_stored_format(meta["format"], FORMAT, "The data in Redis")
            self.partitions, self.created = range(meta["partitions"]), meta["created"]
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"The Redis key {key} is not hypernext's. Choose another --redis-prefix.") from error
        if len(self._bases) != len(self.partitions):
            tags = (_hash_tag(partition, len(self.partitions)) for partition in self.partitions)
            self._bases = [f"{self.options.redis_prefix}:{{{tag}}}:".encode() for tag in tags]

    def partition_of(self, user_id: str) -> int:
        return zlib.crc32(user_id.encode()) % len(self._bases)

    def key(self, partition: int, name: str) -> bytes:
        return self._bases[partition] + name.encode()

    def shared_key(self, name: str) -> str:
        return f"{self.options.redis_prefix}:{name}"

    async def command(self, *words: bytes | str | int) -> Any:
        return await self.client.execute_command(*words)

    async def run(self, script: Script, partition: int, *arguments: bytes | str | int) -> Any:
        """The script's one declared key is the start of all its keys, which a cluster keeps in one slot."""
        try:
            return await self.command("EVALSHA", script.digest, 1, self._bases[partition], *arguments)
        except NoScriptError:
            return await self.command("EVAL", script.source, 1, self._bases[partition], *arguments)


@asynccontextmanager
async def open_store(options: Options) -> AsyncIterator[Store]:
    """Any failure of Redis that leaves the block becomes a StoreError."""
    if not options.redis:
        raise InputError("Name a Redis server with --redis.")
    client = connection.connect(options.redis)
    try:
        await connection.wait_until_loaded(client)
        await connection.inspect(client)
        store = Store(client, options)
        await store.attach()
        yield store
    except REDIS_ERRORS as error:
        raise StoreError(f"Cannot use Redis at {connection.address(options.redis)}: {error}") from error
    finally:
        await client.aclose()


def _hash_tag(partition: int, count: int) -> int:
    """Tags that fall in equal stretches of the slots spread the partitions evenly over a cluster's shards."""
    return next(n for n in itertools.count() if key_slot(b"%d" % n) * count // REDIS_CLUSTER_HASH_SLOTS == partition)
