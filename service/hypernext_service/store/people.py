"""Merging a visitor into an account, erasing a user, and letting idle users go."""

from typing import Final

import orjson

from hypernext_engine.events import RECORD_END, USER_END
from hypernext_service.store import histories
from hypernext_service.store.core import Script, Store

DETACH: Final = Script("detach")
ERASE: Final = Script("erase", "allow-oom")
EXPIRE: Final = Script("expire", "allow-oom")


async def merge(store: Store, visitor: str, target: str) -> dict[int, int]:
    """Give the visitor's history, and all their later events, to the account. Returns the log positions written.

    The two may live on different shards, so the history is first set aside in the same step that logs the merge.
    Whoever finds it there can finish the job: copying it twice only meets duplicates.
    """
    account = await histories.account_of(store, target)
    if account == visitor:
        return {}
    partition = store.partition_of(visitor)
    await store.command("SADD", _visitors_key(store, account), visitor)
    entry = orjson.dumps([visitor, account])
    detached = await store.run(DETACH, partition, visitor, account, entry, store.options.user_ttl or 0)
    if detached is None:  # A repeat, perhaps of an attempt that was cut short.
        await finish_merges(store, partition)
        return {}
    await _finish_merge(store, partition, *detached)
    return {partition: int(detached[0])}


async def finish_merges(store: Store, partition: int) -> None:
    for position, moving in sorted((await store.command("HGETALL", store.key(partition, "moving"))).items()):
        await _finish_merge(store, partition, position, moving)


async def _finish_merge(store: Store, partition: int, position: bytes, moving: bytes) -> None:
    owner, _, history = moving.partition(USER_END)
    account = owner.decode()
    if history and not await _erased_since(store, account, int(position)):
        log = b"".join(owner + USER_END + record + RECORD_END for record in history.split(RECORD_END)[:-1])
        await histories.append(store, store.partition_of(account), "moved", log)
        if await _erased_since(store, account, int(position)):  # The erasure came between the check and the copy.
            await erase(store, account)
    await store.command("HDEL", store.key(partition, "moving"), position)


async def erase(store: Store, user_id: str) -> dict[int, int]:
    """Erase a user and the visitors merged into them. Returns the log position written."""
    found = [user_id]
    for member in found:
        for visitor in map(bytes.decode, await store.command("SMEMBERS", _visitors_key(store, member))):
            if visitor not in found and await histories.account_of(store, visitor) == user_id:
                found.append(visitor)
    # The account goes last, so that a retry after a crash still finds its visitors.
    for member in reversed(found):
        position = await store.run(ERASE, store.partition_of(member), member, _key(member))
    return {store.partition_of(user_id): int(position)}


async def tombstones(store: Store) -> dict[int, int]:
    """The hashes of erased users, each with the time of the erasure in microseconds."""
    return {
        int(user_hash): int(position)
        for partition in store.partitions
        async for user_hash, position in store.client.hscan_iter(store.key(partition, "erased"), count=5000)
    }


async def apply_ttl(store: Store) -> None:
    """Bring the users that were stored under another --user-ttl, or by an import without one, under this one."""
    for partition in store.partitions:
        async for keys in histories.scan_keys(store, partition, "h:"):
            await store.run(EXPIRE, partition, store.options.user_ttl or 0, *keys)
        start = len(store.key(partition, "visitors:"))
        async for keys in histories.scan_keys(store, partition, "visitors:"):
            for key in keys:
                await _forget_expired_visitors(store, key[start:].decode())


async def _forget_expired_visitors(store: Store, account: str) -> None:
    for visitor in map(bytes.decode, await store.command("SMEMBERS", _visitors_key(store, account))):
        if not await store.command("EXISTS", histories.key_of(store, visitor)):
            await store.command("SREM", _visitors_key(store, account), visitor)


async def _erased_since(store: Store, user_id: str, position: int) -> bool:
    erased = await store.command("HGET", store.key(store.partition_of(user_id), "erased"), _key(user_id))
    return erased is not None and int(erased) > position


def _visitors_key(store: Store, account: str) -> bytes:
    return store.key(store.partition_of(account), f"visitors:{account}")


def _key(user_id: str) -> int:
    from hypernext_engine.hashing import (
        user_key,
    )  # Numba takes a fifth of a second to import, and few commands need it.

    return user_key(user_id)
