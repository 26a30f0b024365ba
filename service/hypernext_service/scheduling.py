"""Starting maintenance when it is due, in whichever serving process gets the lease."""

import asyncio
import secrets
import sys
import time
from contextlib import suppress
from typing import Final

from hypernext_service import metrics
from hypernext_service.store import rounds
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.store.core import Store

CHECK_SECONDS: Final = 2
LEASE_SECONDS: Final = 15
PAUSE_AFTER_FAILURE_SECONDS: Final = 30


class Scheduler:
    def __init__(self, store: Store) -> None:
        self.warning: str | None = None
        self._store = store
        self._holder = secrets.token_hex(8)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(PAUSE_AFTER_FAILURE_SECONDS if self.warning else CHECK_SECONDS)
            with suppress(*REDIS_ERRORS):
                if not await self._is_due():
                    self.warning = None
                elif await rounds.hold_lease(self._store, self._holder, LEASE_SECONDS):
                    if await self._is_due():  # The lease's last holder may have just finished.
                        await self._maintain()
                    await rounds.hold_lease(self._store, self._holder, 0)

    async def _is_due(self) -> bool:
        last = await rounds.read(self._store)
        metrics.MAINTENANCE_AGE.set(time.time() - last.maintained)
        return await rounds.is_due(self._store, last)

    async def _maintain(self) -> None:
        # The child loads a model of its own, which should not compete with this one for the GPU's memory.
        options = self._store.options.model_copy(update={"device": "cpu", "api_key": None}).model_dump_json()
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "hypernext_service.maintenance"), stdin=asyncio.subprocess.PIPE
        )
        ended = asyncio.create_task(child.communicate(options.encode()))
        try:
            while not (await asyncio.wait([ended], timeout=LEASE_SECONDS / 3))[0]:
                with suppress(*REDIS_ERRORS):
                    await rounds.hold_lease(self._store, self._holder, LEASE_SECONDS)
        finally:
            if child.returncode is None:
                child.terminate()
                await ended
        self.warning = "The last round of maintenance failed; the logs say why." if child.returncode else None
