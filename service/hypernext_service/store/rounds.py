"""When maintenance is due, and the lease that gives it to one replica."""

import time
from typing import Final

from pydantic import BaseModel

from hypernext_service.store.core import Script, Store

LEASE: Final = Script("lease", "allow-oom")
PARTITION: Final = 0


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

    def is_due(self, store: Store, latest_position: int, events_so_far: int) -> bool:
        options = store.options
        is_stale = (
            latest_position > self.entries_until and time.time() - self.maintained >= options.maintenance_interval
        )
        return is_stale or events_so_far - self.events_so_far >= options.log_limit or self.sweep_is_due(store)


async def read(store: Store) -> Rounds:
    if stored := await store.command("GET", store.key(PARTITION, "rounds")):
        return Rounds.model_validate_json(stored)
    return Rounds(maintained=store.created / 1e6, swept=store.created / 1e6)


async def write(store: Store, rounds: Rounds) -> None:
    await store.command("SET", store.key(PARTITION, "rounds"), rounds.model_dump_json())


async def hold_lease(store: Store, holder: str, seconds: int) -> bool:
    """Take the lease or renew it; 0 seconds give it up."""
    return bool(await store.run(LEASE, PARTITION, holder, seconds))
