"""When `up` trains, and when it does not. Training itself is replaced by a copy of the shared model."""

import gzip
import shutil

import pytest

from hypernext.files import Reader
from hypernext.preparation import Files, prepare
from hypernext_engine.settings import Settings
from hypernext_engine.versions import ModelVersion, new_version_path
from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_training import trainer

EVENTS = "user_id,item_id,timestamp\nu,a,1700000000\nu,b,1700000001\n"


@pytest.fixture
def start(monkeypatch, shop_version, tmp_path):
    def copy(dataset, settings, data, **_):
        return ModelVersion.open(shutil.copytree(shop_version.path, new_version_path(data)))

    def start(name="events.csv", **settings):
        prepare(Files(tmp_path / name, None, Reader({})), Settings(**settings), Options(data=tmp_path))
        return Registry(tmp_path).active_name()

    monkeypatch.setattr(trainer, "train", copy)
    (tmp_path / "events.csv").write_text(EVENTS)
    return start


def test_only_other_events_or_settings_train_again(start, tmp_path):
    (tmp_path / "same.csv.gz").write_bytes(gzip.compress(EVENTS.replace("\n", "\r\n").encode()))
    (tmp_path / "more.csv").write_text(f"{EVENTS}u,c,1700000002\n")
    first = start()
    assert start("same.csv.gz") == first
    assert len({first, start("more.csv"), start("more.csv", seed=1)}) == 3


def test_a_restart_undoes_no_rollback(start, tmp_path):
    first = start()
    start(seed=1)
    Registry(tmp_path).rollback()
    assert start(seed=1) == first
