"""STHGCN on the New York split of its paper, not told the target's time: three seeds, and the ablations.

    python -m benchmarks.sthgcn FOLDER [--runs NAME ...]

FOLDER holds train.csv.gz, validation.csv.gz, test.csv.gz and items.csv. Weights are fitted inside train alone. The
other two are replayed as live events, and the test rows whose `scored` column is 1 are scored.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from hypernext_engine.events import SECOND
from hypernext_engine.frames import Dataset
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Settings
from hypernext_training.metrics import summarise
from hypernext_training.reading import read_dataset
from hypernext_training.replay import score_methods, walk
from hypernext_training.trainer import train

CONFIGS = Path(__file__).parents[1] / "configs"
RUNS = {
    **{f"seed-{seed}": Settings(encoder="sthgcn", blend=False, seed=seed) for seed in range(3)},
    "no-links": Settings.load(CONFIGS / "sthgcn-no-links.toml"),
    "no-time-and-distance": Settings.load(CONFIGS / "sthgcn-no-time-and-distance.toml"),
    "no-own-places": Settings.load(CONFIGS / "sthgcn-no-own-places.toml"),
    "blend": Settings(encoder="sthgcn"),
}
METRICS = {"hit@1": "Acc@1", "hit@5": "Acc@5", "hit@10": "Acc@10", "mrr": "MRR"}


def read_later_events(folder: Path) -> pl.DataFrame:
    ids = {"user_id": pl.String, "item_id": pl.String}
    validation, test = (pl.read_csv(folder / f"{name}.csv.gz", schema_overrides=ids) for name in ("validation", "test"))
    events = pl.concat([validation.with_columns(scored=pl.lit(0, pl.Int64)), test])
    return events.with_columns(pl.col("timestamp") * SECOND, type=pl.lit(""), event_id=pl.lit(""))


def run(dataset: Dataset, later: pl.DataFrame, settings: Settings) -> tuple[pl.DataFrame, float]:
    """The scored events with their ranks, and the CPU seconds of training."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.process_time()
        version = train(dataset, settings, Path(folder))
        seconds, recommender = time.process_time() - began, Recommender.load(version)
    positions = np.flatnonzero(later["scored"])
    queries = walk(recommender, dataset.events, later, positions, untold=np.ones(len(positions), bool))
    outcome = score_methods(recommender, queries, {"rank": recommender.default})["rank"]
    return later[positions].with_columns(rank=outcome.series()), seconds


def report(name: str, scored: pl.DataFrame, remark: str = "") -> None:
    figures = summarise(scored, "rank")
    print(
        f"{name:22}",
        *(f"{label} {figures[metric].value:.4f} " for metric, label in METRICS.items()),
        remark,
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    arguments = parser.parse_args()
    dataset = read_dataset(arguments.folder / "train.csv.gz", arguments.folder / "items.csv").dataset
    later, seeds = read_later_events(arguments.folder), []
    for name in arguments.runs:
        scored, seconds = run(dataset, later, RUNS[name])
        report(name, scored, f"trained in {seconds:.0f} CPU seconds")
        seeds += [scored] * name.startswith("seed")
    if seeds:
        report("mean of the seeds", pl.concat(seeds))
        groups = pl.col("len").qcut([0.3, 0.7], labels=["least active 30%", "middle 40%", "most active 30%"])
        activity = dataset.events.group_by("user_id").len().sort("len").select("user_id", group=groups)
        for (group,), scored in activity.join(pl.concat(seeds), "user_id", maintain_order="left").group_by(
            "group", maintain_order=True
        ):
            report(str(group), scored, f"{len(scored) // len(seeds)} events")


if __name__ == "__main__":
    main()
