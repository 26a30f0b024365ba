"""One round of maintenance: archive, snapshot, trim, purge.

A serving process runs it as a child process, so that it never holds up a request and its memory goes when it ends.
Every step can be cut short and run again.
"""

import asyncio
import logging
import os
import sys
import time
from pathlib import Path
from typing import Final

from hypernext_engine.errors import HypernextError, ModelError
from hypernext_service import snapshots
from hypernext_service.archive import purging
from hypernext_service.archive.files import Archive
from hypernext_service.logs import configure_logs
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_service.replica import Replica
from hypernext_service.store import connection, log, people, rounds
from hypernext_service.store.core import Store, open_store

logger = logging.getLogger("hypernext_service.maintenance")

SNAPSHOTS_KEPT: Final = 2
"""A replica may be loading the older one."""
NICENESS: Final = 10


async def maintain(store: Store, *, sweep: bool = False) -> None:
    """A sweep, asked for or due, also purges erased users, deletes expired files and applies the user TTL."""
    archive = Archive(store.options.folder)
    with archive.lock():
        started, last = time.time(), await rounds.read(store)
        sweep = sweep or last.sweep_is_due(store)
        events_so_far = sum(head.events_so_far for head in await log.heads(store))
        marks = [await log.mark(store, partition) for partition in store.partitions]

        await archive.extend(store, marks)
        snapshot = await _take_snapshot(store)
        for partition, mark in enumerate(marks):
            await log.trim(store, partition, before=mark)
        if sweep:
            await _sweep(store, archive, snapshot, had_ttl=last.user_ttl is not None)
            last.swept, last.user_ttl = started, store.options.user_ttl

        archived = events_so_far - last.events_so_far
        last.maintained, last.entries_until, last.events_so_far = started, max(marks), events_so_far
        await rounds.write(store, last)
        logger.info("Maintenance done", extra={"events": archived, "seconds": round(time.time() - started, 1)})


async def _take_snapshot(store: Store) -> Path | None:
    """A model that does not load must not keep the log from being trimmed, nor erased users from being purged."""
    data = store.options.folder
    try:
        replica = await Replica.open(store, Registry(data).active())
    except ModelError as error:
        logger.error("No snapshot was taken", extra={"cause": str(error)})
        return None
    position = snapshots.Position(store=store.created, positions=replica.positions)
    snapshot = snapshots.save(data, replica.recommender, position)
    snapshots.prune(data, SNAPSHOTS_KEPT)
    return snapshot


async def _sweep(store: Store, archive: Archive, snapshot: Path | None, had_ttl: bool) -> None:
    options = store.options
    if purging.has_new_erasures(archive):
        removed = purging.purge(archive)
        snapshots.delete_all_but(options.folder, snapshot)
        await connection.rewrite_disk_files(store.client)
        logger.info("Erased users purged", extra={"events": removed})
    purging.note_purged(archive)
    if options.archive_retention:
        purging.expire(archive, before=int((time.time() - options.archive_retention) * 1e6))
    if options.user_ttl or had_ttl:
        await people.apply_ttl(store)


async def _main(options: Options) -> None:
    async with open_store(options) as store:
        events_so_far = sum(head.events_so_far for head in await log.heads(store))
        # Give way to requests, unless that has let the log run away: on a saturated core it would grow for ever.
        if events_so_far - (await rounds.read(store)).events_so_far < 2 * options.log_limit:
            os.nice(NICENESS)
        await maintain(store)


if __name__ == "__main__":
    given = Options.model_validate_json(sys.stdin.read())  # Not in the arguments, where `ps` would show a password.
    configure_logs(given.log_level)
    try:
        asyncio.run(_main(given))
    except (HypernextError, OSError) as failure:
        logger.error("Maintenance failed", extra={"cause": str(failure)})
        sys.exit(1)
