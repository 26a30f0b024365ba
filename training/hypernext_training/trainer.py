"""From events to a model version.

The encoder is fitted to the first nine tenths and stopped early on the last. The blend then learns from that tenth,
where the encoder's scores are as fallible as they will be in service. Last, the encoder catches up on it too.
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
import torch

from hypernext_engine.errors import DeviceError
from hypernext_engine.frames import Dataset
from hypernext_engine.graph.state import Graph
from hypernext_engine.items import Item
from hypernext_engine.ranking.features import Features
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Device, Settings
from hypernext_engine.snapshots import Snapshot
from hypernext_engine.versions import Manifest, ModelVersion, new_version_path, whole_folder
from hypernext_models.blend import Blend
from hypernext_training.blending import FOR_PLACES, FOR_PRODUCTS, fit_blend, gather_slates
from hypernext_training.examples import Examples, catalogue_of, packed_log, shuffle_ties
from hypernext_training.exporting import export_blend, export_encoder
from hypernext_training.fitting import Fit
from hypernext_training.learner import Learner
from hypernext_training.profiling import choose_profile
from hypernext_training.progress import say


def train(
    dataset: Dataset,
    settings: Settings,
    data: Path,
    *,
    device: Device = "auto",
    source: str = "",
    log_offsets: list[int] | None = None,
    validation_events: int | None = None,
) -> ModelVersion:
    """Write a new version under `data`, without activating it."""
    events = shuffle_ties(dataset.events)
    cut = len(events) - (validation_events or len(events) // 10)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(settings.seed)
        learner = new_learner(events, dataset.items, cut, settings).to(_choose_device(device))
        profile, fit = learner.profile, Fit(learner)
        say(f"Training {profile.encoder} on {learner.static.device}, with windows of {profile.window_events:,} events.")
        manifest = Manifest(
            created=time.time_ns() // 1_000_000,
            settings=settings,
            profile=profile.model_dump(),
            trained_until=events["timestamp"][-1],
            log_offsets=log_offsets,
            source=source,
            metrics={"encoder ndcg@10": fit.until_no_better(cut)},
        )
        blend = _blend(learner, manifest, events, dataset.items, cut) if settings.blend else None
        torch.manual_seed(settings.seed + 1)  # So that the encoder is the same with and without a blend.
        fit.catch_up(cut)

    path = new_version_path(data)
    with whole_folder(path) as draft:
        recommender = empty_recommender(learner, manifest, events, dataset.items, draft)
        if blend:
            export_blend(blend, draft)
        for log in packed_log(events):
            recommender.catch_up(log)
        recommender.mark_trained()
        recommender.version.first_snapshot.mkdir()
        recommender.save(recommender.version.first_snapshot)
        ModelVersion.seal(draft, manifest)
    return ModelVersion.open(path)


def new_learner(events: pl.DataFrame, items: list[Item], cut: int, settings: Settings) -> Learner:
    catalogue = catalogue_of(events, items, settings)
    profile = choose_profile(events, catalogue, settings)
    examples = Examples(events, catalogue, profile, settings)
    return Learner(examples, examples.users_before(cut), profile, settings)


def _choose_device(device: Device) -> str:
    if device == "cuda" and not torch.cuda.is_available():
        raise DeviceError("CUDA was asked for, but torch finds no usable card. Use --device cpu to train without one.")
    return "cuda" if device != "cpu" and torch.cuda.is_available() else "cpu"


def _blend(learner: Learner, manifest: Manifest, events: pl.DataFrame, items: list[Item], cut: int) -> Blend:
    """Also adds what there is to say of it to the manifest."""
    say("Replaying the log for the blend.")
    seed, rule = learner.settings.seed, Features(learner.profile).rule_of_thumb
    with tempfile.TemporaryDirectory() as folder:
        recommender = empty_recommender(learner, manifest, events[:cut], items, Path(folder))
        before, after = gather_slates(recommender, events, cut, seed)
    manifest.metrics["candidate recall"] = len(after.targets) / max(after.asked, 1)
    plan = FOR_PLACES if learner.profile.places else FOR_PRODUCTS
    if blend := fit_blend(rule, before, after, seed, plan):
        return blend
    manifest.notes.append("There were too few events to fit the blend, so fixed weights combine the evidence.")
    return Blend(torch.from_numpy(rule), plan.widths)


def empty_recommender(
    learner: Learner, manifest: Manifest, fitted: pl.DataFrame, items: list[Item], folder: Path
) -> Recommender:
    """Export the encoder as fitted to these events, and serve it with a graph that has counted nothing."""
    export_encoder(learner, int(learner.examples.known[len(fitted) - 1]), folder)
    catalogue, graph = catalogue_of(fitted, items, learner.settings), Graph.empty(learner.profile, learner.settings)
    snapshot = Snapshot(catalogue, graph, {}, np.zeros((1, learner.model.dynamic_width), np.float32))
    return Recommender(ModelVersion(folder, manifest), snapshot)
