"""The log: for each partition, a stream of everything that changes the live hypergraph.

An entry's id is POSITION-COUNT. The position is Redis's clock in microseconds, so positions go on rising even if
Redis is restored from a backup, and they order entries across partitions. The count is of all events so far, so the
difference of two counts is a lag. Each entry names the position before it, by which a reader notices a trim.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, Final, Literal, NamedTuple

from hypernext_service.store.core import Script, Store

Kind = Literal["event", "imported", "items", "erase", "merge", "mark"]

EVENT_KINDS: Final = ("event", "imported")
PAGE_ENTRIES: Final = 128
BLOCK_MILLISECONDS: Final = 3000
LAST_COUNT: Final = 2**64 - 1
MARK: Final = Script("mark", "allow-oom")


class Entry(NamedTuple):
    position: int
    after: int
    events_so_far: int
    kind: Kind
    payload: bytes
    """Packed events; or JSON: a list of item changes, an erased user's hash, or a visitor's and an account's ids."""


class Head(NamedTuple):
    position: int
    events_so_far: int


async def heads(store: Store) -> list[Head]:
    ids = await asyncio.gather(*(store.command("GET", store.key(p, "head")) for p in store.partitions))
    return [Head(*map(int, (entry_id or b"0-0").split(b"-"))) for entry_id in ids]


async def read(store: Store, partition: int, after: int, *, wait: bool = False) -> list[Entry]:
    """The next page of entries. With `wait`, an empty one comes only after a few seconds with nothing new."""
    streams: Any = await store.client.xread(
        {store.key(partition, "log"): f"{after}-{LAST_COUNT}"}, PAGE_ENTRIES, BLOCK_MILLISECONDS if wait else None
    )
    return [_entry(*raw) for _, entries in streams for raw in entries]


async def pages(store: Store, partition: int, after: int, until: int) -> AsyncIterator[list[Entry]]:
    """The entries in a range of positions that Redis still holds."""
    while after < until and (page := await read(store, partition, after)):
        after = page[-1].position
        yield [entry for entry in page if entry.position <= until]


async def tail(store: Store, partition: int, count: int) -> list[Entry]:
    """The latest entries, newest first."""
    entries: Any = await store.client.xrevrange(store.key(partition, "log"), count=count)
    return [_entry(*raw) for raw in entries]


async def mark(store: Store, partition: int) -> int:
    return int(await store.run(MARK, partition))


async def trim(store: Store, partition: int, before: int) -> None:
    await store.command("XTRIM", store.key(partition, "log"), "MINID", before)


def _entry(entry_id: bytes, fields: dict[bytes, bytes]) -> Entry:
    position, count = entry_id.split(b"-")
    kind: Kind = fields[b"kind"].decode()  # type: ignore[assignment]
    return Entry(int(position), int(fields[b"after"]), int(count), kind, fields[b"payload"])
