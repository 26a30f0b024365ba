"""kill -9 the service, Redis or both, over and over, under concurrent writes with retries. Then count every event.

    python -m benchmarks.chaos DIR [--rounds 50]

DIR is a data folder with a trained model. The run uses a copy of the model, and a Redis of its own.
"""

import argparse
import itertools
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from hypernext_service.archive.files import Archive
from hypernext_service.bulk import export_events
from hypernext_service.registry import Registry
from tests.service.harness import Redis, Server, data_folder, eventually

WRITERS = 4
BATCHES_PER_VISITOR = 8


@dataclass
class Outcome:
    acknowledged: int
    merges: int
    retries: int
    archive_files: int
    faults: list[str]


class Writer:
    """Posts as one visitor after another, and merges each into an account halfway through their events."""

    def __init__(self, url: str, number: int) -> None:
        self.events: list[tuple[str, str]] = []
        """The account and the serial number of each acknowledged event."""
        self.merges = self.retries = 0
        self._url, self._number = url, number

    def run(self, done: threading.Event) -> None:
        dice = random.Random(self._number)
        with httpx.Client(base_url=self._url, timeout=30, trust_env=False) as http:
            for n in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
                visitor, account = f"visitor-{self._number}-{n}", f"account-{self._number}-{n // 3}"
                for batch in range(BATCHES_PER_VISITOR):
                    # Half are told from their retries by an id, and half by item and time.
                    items = [f"p{1 + dice.randrange(200)}" for _ in range(dice.randint(1, 20))]
                    first = len(self.events) + 1
                    events = [
                        {"user_id": visitor, "item_id": item, ("event_id" if batch % 2 else "timestamp"): serial}
                        for serial, item in enumerate(items, first)
                    ]
                    self._send(http, "/v1/events", {"events": events})
                    self.events += [(account, str(serial)) for serial in range(first, first + len(items))]
                    if batch == BATCHES_PER_VISITOR // 2:
                        self._send(http, "/v1/users/merge", {"source": visitor, "target": account})
                        self.merges += 1

    def _send(self, http: httpx.Client, path: str, body: dict[str, Any]) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if (reply := http.post(path, json=body)).status_code != 503:
                    reply.raise_for_status()
                    return
            self.retries += 1
            time.sleep(0.05)
        raise TimeoutError("The service did not come back.")


def run_chaos(data: Path, rounds: int) -> Outcome:
    dice, done = random.Random(0), threading.Event()
    with (
        Redis(data / "chaos-redis") as redis,
        Server(data, redis=redis.url, maintenance_interval="1s") as server,
        ThreadPoolExecutor(WRITERS) as pool,
    ):
        writers = [Writer(server.url, number) for number in range(WRITERS)]
        running = [pool.submit(writer.run, done) for writer in writers]
        try:
            for number, victims in zip(range(rounds), itertools.cycle([[redis], [server], [redis, server]])):
                before = sum(len(writer.events) for writer in writers)
                eventually(lambda before=before: sum(len(writer.events) for writer in writers) > before)
                # Some rounds last long enough for maintenance to start, and to be cut short.
                time.sleep(dice.uniform(2, 6) if number % 4 == 3 else dice.uniform(0, 0.5))
                for victim in victims:
                    victim.kill()
                for victim in victims:
                    victim.start()
        finally:
            done.set()
        for writer in running:
            writer.result()

        expected = Counter(event for writer in writers for event in writer.events)
        in_histories = Counter(
            (account, each.get("event_id") or str(each["timestamp"]))
            for account in {account for account, _ in expected}
            for each in server.history(account) or []
        )
        exported = export_events(server.options).select("user_id", "event_id", "timestamp")
        in_export = Counter((user_id, event_id or str(ms // 1000)) for user_id, event_id, ms in exported.iter_rows())
    faults = [
        f"{difference.total()} events {fault} in {place}"
        for place, found in (("histories", in_histories), ("the export", in_export))
        for fault, difference in (("lost", expected - found), ("doubled", found - expected))
        if difference
    ]
    merges, retries = sum(writer.merges for writer in writers), sum(writer.retries for writer in writers)
    return Outcome(expected.total(), merges, retries, len(Archive(data).segments()), faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--rounds", type=int, default=50)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        outcome = run_chaos(data_folder(Path(folder), Registry(arguments.data).active()), arguments.rounds)
    print(outcome)
    sys.exit(bool(outcome.faults))


if __name__ == "__main__":
    main()
