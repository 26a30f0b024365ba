"""Retraining from the store. A new version is kept only if it is no worse on events that neither version has met."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import polars as pl

from hypernext_engine.frames import Dataset
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Device
from hypernext_engine.versions import MANIFEST, ModelVersion, new_version_path, whole_folder
from hypernext_service.bulk import stored_dataset
from hypernext_service.disk import locked
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_training.examples import packed_log, shuffle_ties
from hypernext_training.metrics import summarise
from hypernext_training.replay import replay
from hypernext_training.trainer import train

MIN_SCORED: Final = 50
MAX_HELD_OUT: Final = 20_000


@dataclass(frozen=True)
class Verdict:
    reason: str
    activated: ModelVersion | None = None


def retrain(options: Options, device: Device, *, force: bool = False) -> Verdict:
    registry = Registry(options.folder)
    with _scratch(options.folder) as scratch:
        active = registry.active()
        dataset, offsets = stored_dataset(options, known=Recommender.load(active).items())
        settings = active.manifest.settings
        if force:
            version = train(dataset, settings, options.folder, device=device, log_offsets=offsets)
            return Verdict(f"It learnt from all {len(dataset.events):,} events.", registry.activate(version.name))

        past, held_out = split(shuffle_ties(dataset.events), active.manifest.trained_until)
        incumbent = _replayed(active, dataset, past, held_out) if len(held_out) >= MIN_SCORED else None
        if incumbent is None or incumbent.scored < MIN_SCORED:
            return Verdict(
                f"Too few events have come since {active.name} was trained to compare another version with it. "
                "Wait for more, or skip the comparison with --force."
            )
        candidate = train(Dataset(past, dataset.items), settings, scratch, device=device)
        challenger = _replayed(candidate, dataset, past, held_out)
        reason = (
            f"NDCG@10 on the latest {challenger.scored:,} events: "
            f"{challenger.ndcg:.4f} retrained, {incumbent.ndcg:.4f} for {active.name}."
        )
        if challenger.ndcg < incumbent.ndcg:
            return Verdict(reason)
        if registry.active_name() != active.name:
            return Verdict(f"{reason} But another version was activated meanwhile.")
        version = _publish(challenger.recommender, options.folder, held_out["timestamp"][-1], offsets)
        return Verdict(reason, registry.activate(version.name))


def split(events: pl.DataFrame, trained_until: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hold out the latest events, but at most half of the new ones: the candidate needs something new to learn."""
    new = int((events["timestamp"] > trained_until).sum())
    count = min(new // 2, len(events) // 10, MAX_HELD_OUT)
    if not count:
        return events, events.clear()
    # Events that share a time stay together, or the candidate would be fitted to part of a basket it is scored on.
    is_past = pl.col("timestamp") < events["timestamp"][-count]
    return events.filter(is_past), events.filter(~is_past)


@contextmanager
def _scratch(data: Path) -> Iterator[Path]:
    """Where a candidate waits, out of reach of the replicas. One run has it at a time, and clears what a crash left."""
    with locked(data / ".retrain.lock"):
        try:
            yield data / ".candidate"
        finally:
            shutil.rmtree(data / ".candidate", ignore_errors=True)


@dataclass(frozen=True)
class _Replayed:
    recommender: Recommender
    scored: int
    ndcg: float


def _replayed(version: ModelVersion, dataset: Dataset, past: pl.DataFrame, held_out: pl.DataFrame) -> _Replayed:
    """Score a version as it would have served the held-out events: its graph first catches up with the past."""
    recommender = Recommender.load(version)
    recommender.put_items(dataset.items)
    for log in packed_log(past.filter(pl.col("timestamp") > version.manifest.trained_until)):
        recommender.catch_up(log)
    scored = replay(recommender, past, held_out)
    return _Replayed(recommender, len(scored), summarise(scored, "rank")["ndcg@10"].value if len(scored) else 0.0)


def _publish(recommender: Recommender, data: Path, latest: int, offsets: list[int]) -> ModelVersion:
    """The weights that won, with the graph after the replay, which has counted every event up to `offsets`."""
    candidate, target = recommender.version, new_version_path(data)
    with whole_folder(target) as draft:
        left_out = shutil.ignore_patterns(MANIFEST, candidate.first_snapshot.name)
        shutil.copytree(candidate.path, draft, ignore=left_out, dirs_exist_ok=True)
        snapshot = draft / candidate.first_snapshot.name
        snapshot.mkdir()
        recommender.save(snapshot)
        reach = {"trained_until": latest, "log_offsets": offsets}
        ModelVersion.seal(draft, candidate.manifest.model_copy(update=reach))
    return ModelVersion.open(target)
