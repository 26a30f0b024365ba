from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch

from hypernext_engine.errors import InputError, ModelError
from hypernext_engine.events import DAY
from hypernext_engine.frames import Dataset
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Settings
from hypernext_models.hyperrec import HyperRec
from hypernext_training.fitting import Fit
from hypernext_training.metrics import summarise
from hypernext_training.replay import replay
from hypernext_training.trainer import new_learner, train
from tests.worlds import START, ask, first_visits, frame, ids, log, markov, scattered_places, untrained

CONFIGS = sorted((Path(__file__).parents[2] / "configs").glob("*.toml"))


def ndcg(version, past, test):
    return summarise(replay(Recommender.load(version), past, test), "rank")["ndcg@10"].value


@pytest.mark.parametrize(
    ("encoder", "loss"),
    [("hyperrec", "softmax"), ("hyperrec", "bpr"), ("tgsrec", "softmax"), ("tgsrec", "bce"), ("sthgcn", "softmax")],
)
def test_an_encoder_learns_a_markov_chain(encoder, loss):
    events = markov(3000, users=300, items=60).events
    with torch.random.fork_rng():
        torch.manual_seed(0)
        learner = new_learner(events, [], 2700, Settings(encoder=encoder, loss=loss, max_epochs=6))
        assert Fit(learner).until_no_better(2700) > 0.4  # Chance is under 0.1.


@pytest.mark.parametrize("config", CONFIGS, ids=lambda path: path.stem)
def test_each_shipped_config_exports_and_serves(config, tmp_path):
    rows = first_visits(100, users=8, items=20)
    _, recommender = untrained(
        rows, tmp_path, scattered_places(20), **Settings.load(config, window_days=2).model_dump()
    )
    recommender.catch_up(log(rows))
    assert len(ask(recommender, "i1").items) == 10


def test_a_small_file_falls_back_on_fixed_weights_and_depends_on_the_seed_alone(tmp_path):
    events = markov(120, users=12, items=20).events.with_columns(pl.col("timestamp") // DAY * DAY)
    reordered = events.reverse().sort("timestamp", maintain_order=True)
    first, second, other = (
        train(Dataset(part), Settings(max_epochs=1, seed=seed), tmp_path)
        for part, seed in [(events, 0), (reordered, 0), (events, 1)]
    )
    assert "too few events to fit the blend" in first.manifest.notes[0]
    assert first.manifest.checksums == second.manifest.checksums != other.manifest.checksums
    assert "i4" in ids(ask(Recommender.load(first), "i3", k=3))


@pytest.mark.parametrize(
    ("rows", "settings", "cause"),
    [
        ([], {}, "Too few events"),
        ([(f"u{n}", "i", START) for n in range(99)], {}, "0 of the 99 follow"),
        ([("u", "i", START + n) for n in range(99)], {}, "one item"),
        ([("u", f"i{n}", START, "view") for n in range(99)], {"target_types": ["buy"]}, "'buy'.*'view'"),
    ],
)
def test_unusable_data_is_refused_with_the_cause(rows, settings, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(Dataset(frame(rows)), Settings(**settings), tmp_path)


def test_an_export_that_disagrees_with_torch_is_not_written(tmp_path, monkeypatch):
    # Tracing freezes a value that Python has computed.
    monkeypatch.setattr(HyperRec, "items", lambda _, tables, items, **rest: tables.static(items) + len(items))
    with pytest.raises(ModelError, match="items graph disagrees"):
        train(markov(120, users=12, items=20), Settings(max_epochs=1, blend=False), tmp_path)
    assert not list(tmp_path.rglob("*.onnx"))


@pytest.fixture(scope="module")
def purchases(tmp_path_factory):
    events = markov(5000, users=1000, items=400, follows=0.7).events.with_columns(type=pl.lit("purchase"))
    events = events.unique(["user_id", "item_id"], keep="first", maintain_order=True)
    past, test = events[:-300], events[-300:]
    settings = Settings(max_epochs=2, hiding_types=["dislike"], unseen_types=["wish"])
    version = train(Dataset(past), settings, tmp_path_factory.mktemp("data"))
    return version, past, test, ndcg(version, past, test)


def test_ten_years_on_the_model_keeps_its_accuracy(purchases):
    version, past, test, accuracy = purchases
    assert ndcg(version, past, test.with_columns(pl.col("timestamp") + 3652 * DAY)) > 0.9 * accuracy > 0.5


def test_twenty_views_to_a_purchase_leave_a_purchase_model_useful(purchases):
    (version, past, test, accuracy), random, rows = purchases, np.random.default_rng(0), []
    for user, item, time, *_ in test.rows():
        viewed = [*(f"i{n}" for n in random.integers(400, size=19)), item]
        rows += [*((user, other, time, "view") for other in viewed), (user, item, time, "purchase")]
    scored = replay(Recommender.load(version), past, frame(rows)).filter(type="purchase")
    assert summarise(scored, "rank")["ndcg@10"].value > 0.85 * accuracy


def test_listed_types_hide_an_item_or_do_not_count_as_seen(purchases):
    recommender = Recommender.load(purchases[0])
    for kind, seen, is_shown in [
        ("purchase", None, False),
        ("purchase", "include", True),
        ("wish", "exclude", True),
        ("dislike", "include", False),
    ]:
        assert bool(ask(recommender, "i5", kind=kind, seen=seen, candidates=["i5"]).items) == is_shown


def test_a_type_weighs_its_chance_of_leading_to_a_target(shop_dataset):
    learner = new_learner(shop_dataset.events, shop_dataset.items, 5000, Settings(target_types=["purchase"]))
    weights = {kind.name: kind.weight for kind in learner.profile.types}
    assert weights["view"] < weights["cart"] < weights["purchase"] == 1
    assert set(shop_dataset.events["type"][learner.examples.between(0, 5000)]) == {"purchase"}
