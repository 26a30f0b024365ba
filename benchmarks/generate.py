"""Write a made-up shop of any size, for timing. Its folder has the layout of the data sets that `speed` takes.

python -m benchmarks.generate FOLDER --events 10000000 --items 200000
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl

from hypernext_training.reading import write_table

EVENTS_PER_USER = 12
CATEGORIES = 200


def generate(events: int, items: int, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Every item appears. The other events follow a power law within the user's favourite category, or overall."""
    random = np.random.default_rng(seed)
    users = random.integers(events // EVENTS_PER_USER, size=events)
    ranks = (items // CATEGORIES) ** random.random(events) - 1
    categories = np.where(random.random(events) < 0.7, users % CATEGORIES, random.integers(CATEGORIES, size=events))
    rows = ranks.astype(np.int64) * CATEGORIES + categories
    rows[random.choice(events, items, replace=False)] = np.arange(items)
    times = 1_700_000_000 + np.sort(random.integers(365 * 86_400, size=events))
    log = pl.DataFrame({"user_id": users, "item_id": rows, "timestamp": times})
    return log, pl.DataFrame({"item_id": np.arange(items), "category": np.arange(items) % CATEGORIES})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--events", type=int, required=True)
    parser.add_argument("--items", type=int, required=True)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    log, items = generate(arguments.events, arguments.items)
    write_table(log, arguments.folder / "train.csv.gz")
    write_table(items, arguments.folder / "items.csv")


if __name__ == "__main__":
    main()
