"""When `up` trains, and when it does not. Training itself is replaced by a copy of the shared model."""

import gzip
import shutil

import pytest

from hypernext.files import Reader
from hypernext.preparation import prepare
from hypernext.sources import Files
from hypernext_engine.errors import InputError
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

    def start(name="events.csv", reading=(), named=True, **settings):
        files = Files(tmp_path / name, None, Reader(dict(reading)))
        prepare(files, Settings(**settings), Options(data=tmp_path), folder_was_named=named)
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


def test_a_second_reading_of_a_file_is_not_mixed_into_the_first(start):
    first = start()
    assert start(reading={"exclude_items": ("absent",)}) == first
    with pytest.raises(InputError, match="other options"):
        start(reading={"exclude_items": ("a",)})


def test_a_file_may_grow_but_its_namesake_is_not_mixed_in_unasked(start, tmp_path):
    first = start(named=False)
    (tmp_path / "events.csv").write_text(f"{EVENTS}u,c,1700000002\n")
    assert start(named=False) != first
    (tmp_path / "events.txt").write_text(EVENTS.replace("u,", "v,"))
    with pytest.raises(InputError, match="--data"):
        start("events.txt", named=False)
