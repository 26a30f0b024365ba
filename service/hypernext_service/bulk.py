"""The store's contents in bulk, for commands that run beside a server or without one."""

import asyncio
import hashlib
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final

import polars as pl

from hypernext_engine.frames import Dataset, log_records
from hypernext_engine.items import Item
from hypernext_service.archive.files import Archive
from hypernext_service.options import Options
from hypernext_service.store import catalogue, log, people
from hypernext_service.store import histories as stored_histories
from hypernext_service.store.core import Store, open_store

logger = logging.getLogger(__name__)

EVENTS_PER_CALL: Final = 2000
"""Redis does nothing else during a call, so this bounds the delay that an import gives live requests."""
ITEMS_PER_CALL: Final = 1000
PACKED_AT_ONCE: Final = 128_000


@dataclass
class Imported:
    accepted: int = 0
    duplicates: int = 0
    erased: int = 0
    """Events left out because their users have been erased since."""
    items: int = 0


def import_dataset(
    options: Options, dataset: Dataset, progress: Callable[[int], None] | None = None, *, source: str = ""
) -> Imported:
    """Store past events and the items. `source` is any digest of the input, which `was_imported` then recognises."""

    async def run() -> Imported:
        async with open_store(options) as store:
            for start in range(0, len(dataset.items), ITEMS_PER_CALL):
                await catalogue.import_items(store, dataset.items[start : start + ITEMS_PER_CALL])
            imported = await _import_events(store, dataset.events, progress or (lambda _: None))
            imported.items = len(dataset.items)
            if source:
                await store.command("SADD", store.shared_key("imports"), source)
            return imported

    return asyncio.run(run())


def was_imported(options: Options, source: str) -> bool:
    async def run() -> bool:
        async with open_store(options) as store:
            return bool(await store.command("SISMEMBER", store.shared_key("imports"), source))

    return asyncio.run(run())


def export_events(options: Options) -> pl.DataFrame:
    return stored_dataset(options)[0].events


def stored_dataset(options: Options, known: Iterable[Item] = ()) -> tuple[Dataset, list[int]]:
    """Every stored event, the catalogue laid over the `known` items, and the log positions that the events reach."""
    from hypernext_service.archive.ownership import read_events  # Imports Numba, which an import can do without.

    async def run() -> tuple[Dataset, list[int]]:
        async with open_store(options) as store:
            archive = Archive(options.folder)
            with archive.lock():
                positions = [max(head.position, store.created) for head in await log.heads(store)]
                await archive.extend(store, positions)
                events = read_events(archive)
                _warn_of_gaps(archive)
            items = {item.item_id: item for item in known}
            items |= {item.item_id: item for item in catalogue.changed_items(await catalogue.read(store), items.get)}
            return Dataset(events, list(items.values())), positions

    return asyncio.run(run())


def histories(options: Options, batch: int = 256) -> Iterator[list[tuple[str, bytes]]]:
    """Every user in Redis with their packed history, in batches."""

    async def batches() -> AsyncGenerator[list[tuple[str, bytes]], None]:
        async with open_store(options) as store:
            async for users in stored_histories.scan(store, batch):
                yield users

    with asyncio.Runner() as runner:
        source, loop = batches(), runner.get_loop()
        while (users := loop.run_until_complete(anext(source, None))) is not None:
            if users:
                yield users


async def _import_events(store: Store, events: pl.DataFrame, progress: Callable[[int], None]) -> Imported:
    tombstones = await people.tombstones(store)
    erased = _is_erased(events, tombstones)
    imported = Imported(erased=int(erased.sum()))
    progress(imported.erased)
    # Histories recognise duplicates only as far back as they reach; the digest recognises a whole repeat for ever.
    digest, kept = events_digest(events), events.filter(~erased)
    if await store.command("SISMEMBER", store.shared_key("imports"), digest):
        progress(len(kept))
    else:
        for logs, size in _packed_calls(store, kept):
            calls = (stored_histories.append(store, partition, "imported", some) for partition, some in logs.items())
            imported.accepted += sum(
                done.outcomes.count(stored_histories.ACCEPTED) for done in await asyncio.gather(*calls)
            )
            progress(size)
        meanwhile = dict((await people.tombstones(store)).items() - tombstones.items())
        for user_id in kept.filter(_is_erased(kept, meanwhile))["user_id"].unique():
            await people.erase(store, user_id)
        await store.command("SADD", store.shared_key("imports"), digest)
    imported.duplicates = len(kept) - imported.accepted
    return imported


def _packed_calls(store: Store, events: pl.DataFrame) -> Iterator[tuple[dict[int, bytes], int]]:
    """For each round of calls: the partitions' packed records, and the number of events."""
    for chunk in events.iter_slices(PACKED_AT_ONCE):
        packed = chunk.select("user_id", record=log_records(chunk))
        for some in packed.iter_slices(EVENTS_PER_CALL * len(store.partitions)):
            records = defaultdict(list)
            if len(store.partitions) == 1:
                records[0] = some["record"].to_list()
            else:
                for user_id, record in some.iter_rows():
                    records[store.partition_of(user_id)].append(record)
            yield {partition: b"".join(part) for partition, part in records.items()}, len(some)


def _is_erased(events: pl.DataFrame, tombstones: dict[int, int]) -> pl.Series:
    if not tombstones:
        return pl.repeat(False, len(events), eager=True)
    from hypernext_service.archive.ownership import user_keys

    erased_at = user_keys(events["user_id"]).replace_strict(tombstones, default=None, return_dtype=pl.Int64)
    return (events["timestamp"] <= erased_at // 1000).fill_null(False)


def events_digest(events: pl.DataFrame) -> str:
    digest = hashlib.sha256()
    for chunk in events.iter_slices(PACKED_AT_ONCE):
        digest.update(b"".join(log_records(chunk).to_list()))
    return digest.hexdigest()


def _warn_of_gaps(archive: Archive) -> None:
    if gaps := archive.gaps():
        until = datetime.fromtimestamp(max(gap.last for gap in gaps) / 1e6, UTC)
        logger.warning(
            f"Some events stored before {until:%Y-%m-%d %H:%M} UTC are missing: this data folder's archive lacks them. "
            "Replicas of one Redis must share one data folder."
        )
