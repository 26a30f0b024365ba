"""When maintenance is due, and the lease that gives it to one replica."""

import time
from typing import Final

from pydantic import BaseModel

from hypernext_service.store import connection, log
from hypernext_service.store.core import Script, Store

LEASE: Final = Script("lease", "allow-oom")
RECORD: Final = Script("rounds", "allow-oom")
PARTITION: Final = 0
PAUSE_WHEN_FULL_SECONDS: Final = 60


class Rounds(BaseModel):
    """Times are Unix seconds."""

    maintained: float
    swept: float
    entries_until: int = 0
    """The latest position of any partition at the last round."""
    events_so_far: int = 0
    user_ttl: int | None = None

    def sweep_is_due(self, store: Store) -> bool:
        return time.time() - self.swept >= store.options.purge_interval


async def read(store: Store) -> Rounds:
    if stored := await store.command("GET", store.key(PARTITION, "rounds")):
        return Rounds.model_validate_json(stored)
    return Rounds(maintained=store.created / 1e6, swept=store.created / 1e6)


async def write(store: Store, rounds: Rounds) -> None:
    await store.run(RECORD, PARTITION, rounds.model_dump_json())


async def is_due(store: Store, last: Rounds) -> bool:
    options, waited = store.options, time.time() - last.maintained
    positions, counts = zip(*await log.heads(store), strict=True)
    if last.sweep_is_due(store) or sum(counts) - last.events_so_far >= options.log_limit:
        return True
    if max(positions) <= last.entries_until:
        return False
    return waited >= options.maintenance_interval or (
        waited >= PAUSE_WHEN_FULL_SECONDS and await connection.is_nearly_full(store.client)
    )


async def hold_lease(store: Store, holder: str, seconds: int) -> bool:
    """Take the lease or renew it; 0 seconds give it up."""
    return bool(await store.run(LEASE, PARTITION, holder, seconds))
