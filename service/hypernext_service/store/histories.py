"""Reading and extending users' histories, and following a merged visitor to the account."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import Final, Literal, NamedTuple

from hypernext_engine.events import RECORD_END, USER_END
from hypernext_service.store.core import Script, Store
from hypernext_service.store.line import Line
from hypernext_service.store.log import EVENT_KINDS, tail

Source = Literal["event", "imported", "moved"]
"""Where events come from. Those that a merge moves are in the log already."""

APPEND: Final = Script("append")
SCAN: Final = Script("scan", "no-writes")
UNLINK: Final = Script("unlink", "allow-oom")
ACCEPTED: Final = ord("a")
REDIRECTED: Final = ord("r")


class Appended(NamedTuple):
    outcomes: bytes
    """For each event, ACCEPTED or not."""
    positions: dict[int, int]
    """How far the logs of the partitions that were written now reach."""


async def append(store: Store, partition: int, source: Source, log: bytes, repeatable: bytes = b"") -> Appended:
    """Store packed log records of one partition. `repeatable` has b"1" for each event that cannot be a duplicate."""
    options = store.options
    position, outcomes, accounts = await store.run(
        APPEND, partition, source, log, repeatable, options.max_history, options.user_ttl or 0
    )
    appended = Appended(outcomes, {partition: int(position)})
    if not accounts:
        return appended

    records = log.split(RECORD_END)
    resolved = {account: await account_of(store, account.decode()) for account in set(accounts)}
    redirected = defaultdict(list)
    for index, account in zip((n for n, o in enumerate(outcomes) if o == REDIRECTED), accounts, strict=True):
        redirected[resolved[account]].append(index)
    outcomes = bytearray(outcomes)
    for account, indices in redirected.items():
        owner = account.encode() + USER_END
        moved = b"".join(owner + records[index].partition(USER_END)[2] + RECORD_END for index in indices)
        flags = b"".join(repeatable[index : index + 1] for index in indices)
        again = await append(store, store.partition_of(account), source, moved, flags)
        for index, outcome in zip(indices, again.outcomes, strict=True):
            outcomes[index] = outcome
        appended.positions.update((p, position) for p, position in again.positions.items() if position)
    return Appended(bytes(outcomes), appended.positions)


async def read(
    store: Store, partition: int, user_ids: Sequence[str], line: Line | None = None
) -> list[tuple[str, bytes]]:
    """For users of one partition: whose history serves each, and that history, packed."""
    base = store.key(partition, "h:")
    values = await (line or store).command("MGET", *[base + user_id.encode() for user_id in user_ids])
    return [
        await _followed(store, user_id, line) if value and value[:1] == USER_END else (user_id, value or b"")
        for user_id, value in zip(user_ids, values, strict=True)
    ]


async def account_of(store: Store, user_id: str) -> str:
    """The account that a visitor was merged into; any other user is their own."""
    return (await _followed(store, user_id))[0]


async def recent_users(store: Store, count: int) -> list[str]:
    """Some users who have a history: from the end of one partition's log or, after a trim, the first to be found."""
    user_ids: dict[bytes, None] = {}
    for entry in await tail(store, 0, 2 * count):
        if entry.kind in EVENT_KINDS and len(user_ids) < count:
            user_ids |= {record.partition(USER_END)[0]: None for record in entry.payload.split(RECORD_END)[-2::-1]}
    if len(user_ids) < count:
        _, keys = await store.run(SCAN, 0, 0, "h:")
        user_ids |= {key.removeprefix(store.key(0, "h:")): None for key in keys[:count]}
    found = await read(store, 0, [user_id.decode() for user_id in user_ids][:count]) if user_ids else []
    return list({user_id: None for user_id, history in found if history})


async def scan(store: Store, batch: int) -> AsyncIterator[list[tuple[str, bytes]]]:
    """Every user with a history, once."""
    for partition in store.partitions:
        start = len(store.key(partition, "h:"))
        keys = sorted({key async for keys in scan_keys(store, partition, "h:") for key in keys})
        for first in range(0, len(keys), batch):
            some = keys[first : first + batch]
            values = zip(some, await store.command("MGET", *some), strict=True)
            yield [(key[start:].decode(), value) for key, value in values if value and value[:1] != USER_END]


async def scan_keys(store: Store, partition: int, start: str) -> AsyncIterator[list[bytes]]:
    """A partition's keys whose names begin with `start`, in pages. A key may come twice."""
    cursor = 0
    while True:
        cursor, keys = await store.run(SCAN, partition, cursor, start)
        yield keys
        if cursor == b"0":
            return


async def _followed(store: Store, user_id: str, line: Line | None = None) -> tuple[str, bytes]:
    chain = [user_id]
    while (value := await (line or store).command("GET", key_of(store, chain[-1])) or b"")[:1] == USER_END:
        account = value[1:].decode()
        if account in chain:
            # Opposite merges ran at once. Every reader of the ring picks the same member to be the account.
            await store.run(UNLINK, store.partition_of(first := min(chain[chain.index(account) :])), first)
            return await _followed(store, user_id, line)
        chain.append(account)
    return chain[-1], value


def key_of(store: Store, user_id: str) -> bytes:
    return store.key(store.partition_of(user_id), f"h:{user_id}")
