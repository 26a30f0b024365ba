"""The shop goes on for another season after its model was trained, and the command retrains."""

import os
import subprocess
import sys

import polars as pl
import pytest

from hypernext import retraining
from hypernext.cli.lifecycle import REJECTED
from hypernext_engine.events import DAY
from hypernext_engine.frames import Dataset
from hypernext_engine.recommender import Recommender
from hypernext_service.local_redis import with_redis
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_service.replica import current_recommender
from hypernext_training.reading import write_events
from hypernext_training.trainer import train


@pytest.fixture
def season(hypernext, stocked, shop_dataset, tmp_path):
    """Stores the same events again, later, from new users and on items that `rename` may replace."""

    def store(events=3000, rename=""):
        later = shop_dataset.events.head(events).with_columns(
            pl.col("user_id") + "-new", pl.col("item_id") + rename, pl.col("timestamp") + 200 * DAY
        )
        write_events(later, tmp_path / "later.csv")
        assert hypernext("import", "later.csv", "--data", stocked).code == 0
        return later

    return store


def test_a_better_version_is_activated_and_counts_each_event_once(
    hypernext, stocked, season, shop_version, shop_dataset
):
    later = season(rename="-new")

    outcome = hypernext("retrain", stocked)

    assert outcome.code == 0, outcome
    version = Registry(stocked).active()
    assert version.name != shop_version.name
    assert version.manifest.settings == shop_version.manifest.settings
    assert version.manifest.trained_until == later["timestamp"].max()
    with with_redis(Options(data=stocked)) as options:
        served = current_recommender(options)
    assert served.events_folded == 0
    assert served.status()["window"] == Recommender.load(version).status()["window"]
    assert sorted(served.items()) == sorted(shop_dataset.items)
    assert Registry(stocked).rollback().name == shop_version.name


def test_a_worse_version_is_rejected_and_leaves_no_trace(hypernext, stocked, season, shop_version, monkeypatch):
    def train_on_noise(dataset, *others, **options):
        noise = dataset.events.tail(2000).with_columns(pl.col("item_id").shuffle(seed=0))
        return train(Dataset(noise, dataset.items), *others, **options)

    monkeypatch.setattr(retraining, "train", train_on_noise)
    season()

    outcome = hypernext("retrain", stocked)

    assert outcome.code == REJECTED
    assert "NDCG@10" in outcome.out
    assert Registry(stocked).names() == [shop_version.name]
    assert len(list(stocked.rglob("manifest.json"))) == 1


def test_too_few_new_events_are_no_ground_for_a_change(hypernext, stocked, season, shop_version):
    season(events=60)

    outcome = hypernext("retrain", stocked)

    assert outcome.code == REJECTED
    assert "--force" in outcome.out
    assert Registry(stocked).names() == [shop_version.name]


@pytest.mark.parametrize(("trained_until", "held_out"), [(-1, 20), (89, 10), (92, 8), (99, 0)])
def test_only_events_that_the_active_version_never_met_are_held_out(trained_until, held_out):
    pairs = pl.DataFrame({"timestamp": sorted([*range(100)] * 2)})
    past, future = retraining.split(pairs, trained_until)
    assert (len(past), len(future)) == (200 - held_out, held_out)
    assert set(past["timestamp"]).isdisjoint(future["timestamp"])
    assert (future["timestamp"] > trained_until).all()


def test_the_schedule_outlives_a_failure_and_is_not_reset_by_a_restart(data):
    (data / ".retrained").touch()
    os.utime(data / ".retrained", (0, 0))
    command = [sys.executable, "-m", "hypernext", "retrain", data, "--every", "7d", "--redis", "unix:///nowhere"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        lines = [process.stderr.readline() for _ in range(3)]
        assert process.poll() is None
        process.terminate()
    assert "1970-01-08" in lines[0]
    assert lines[1].startswith("Error: ")
    assert lines[2].startswith("The next retraining is at 2")
