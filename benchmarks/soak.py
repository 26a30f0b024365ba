"""Post events from ever-new users, with reads in between, and see whether memory and the log level off.

    python -m benchmarks.soak DIR [--events 2000000]

DIR is a data folder with a trained model. The run uses a copy of the model, and a Redis of its own. It fails if the
peak of the service's memory, of Redis's or of the log in the last third is well above that in the middle third.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hypernext_service.bulk import export_events
from hypernext_service.registry import Registry
from tests.service.harness import Redis, Server, data_folder, event

BATCH = 500
EVENTS_PER_USER = 5
READS_PER_BATCH = 5
ALLOWED_GROWTH = {"service_mb": 1.05, "redis_mb": 1.3, "log_mb": 1.3}
"""Redis and the log rise and fall with each round of maintenance, whose timing varies."""


class Sample(NamedTuple):
    events: int
    service_mb: float
    redis_mb: float
    log_mb: float


def soak(server: Server, redis: Redis, events: int, rate: int) -> Iterator[Sample]:
    dice, started = random.Random(0), time.monotonic()
    items = server.recommended(k=500)
    for done in range(0, events, BATCH):
        users = [f"soak-{(done + n) // EVENTS_PER_USER}" for n in range(BATCH)]
        server.post(*(event(user, dice.choice(items), event_id=n) for n, user in enumerate(users)))
        for user in dice.sample(users, READS_PER_BATCH):
            items[dice.randrange(len(items))] = dice.choice(server.recommended(user_id=user, k=100))
        time.sleep(max(started + done / rate - time.monotonic(), 0))
        if done % (20 * BATCH) == 0:
            resident = subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.process.pid)])
            log = redis.call("MEMORY USAGE", "hypernext:{0}:log", "SAMPLES", 0)
            yield Sample(done, int(resident) * 1024 / 1e6, redis.call("INFO")["used_memory"] / 1e6, log / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--rate", type=int, default=8000, help="events a second, at most")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder) / "redis") as redis:
        data = data_folder(Path(folder), Registry(arguments.data).active())
        with Server(data, redis=redis.url, user_ttl="20s", log_limit=arguments.events // 10) as server:
            samples = list(soak(server, redis, arguments.events, arguments.rate))
            exported = len(export_events(server.options))

    thirds = [samples[len(samples) * n // 3 : len(samples) * (n + 1) // 3] for n in range(3)]
    is_level = True
    for name, allowed in ALLOWED_GROWTH.items():
        peaks = [max(getattr(sample, name) for sample in third) for third in thirds]
        is_level &= peaks[2] <= allowed * peaks[1]
        print(f"{name:10} peak in each third:", *(f"{peak:7.1f}" for peak in peaks))
    print(f"{exported:,} of {arguments.events:,} events in the export; {'level' if is_level else 'NOT level'}")
    sys.exit(not is_level or exported < arguments.events)


if __name__ == "__main__":
    main()
