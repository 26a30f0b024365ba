"""Fold ten million events of ever-new users into a model's graph, and watch its speed and the process's memory.

    python -m benchmarks.fold DIR [--events 10000000]

DIR is a data folder with a trained model. It fails if memory still grows after the first two fifths of the events.
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np

from hypernext_engine.events import SECOND, Event, pack_log
from hypernext_engine.recommender import Recommender
from hypernext_service.registry import Registry

BATCH = 5000
EVENTS_PER_USER = 10


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--events", type=int, default=10_000_000)
    arguments = parser.parse_args()
    recommender, random = Recommender.load(Registry(arguments.data).active()), np.random.default_rng(0)
    items, start, seconds, sizes = recommender.catalogue.items.ids, recommender.version.manifest.trained_until, 0.0, []
    for done in range(0, arguments.events, BATCH):
        users = (done + random.integers(BATCH, size=BATCH)) // EVENTS_PER_USER
        rows = (len(items) ** random.random(BATCH)).astype(int) - 1
        events = (Event(items[row], start + done * SECOND) for row in rows.tolist())
        log, began = pack_log(zip(map(str, users.tolist()), events, strict=True)), time.process_time()
        recommender.catch_up(log)
        seconds += time.process_time() - began
        sizes.append(resident_mb())
    peaks = [max(part) for part in np.array_split(sizes, 5)]
    print("Peak MB in each fifth:", *(f"{peak:.0f}" for peak in peaks))
    print(f"{arguments.events / seconds:,.0f} events a CPU second, with the closing of windows")
    sys.exit(bool(peaks[-1] > 1.02 * peaks[1]))


if __name__ == "__main__":
    main()
