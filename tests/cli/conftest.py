import os
import shutil
import signal
import sys

import pytest

from hypernext.cli import main
from hypernext_service.registry import Registry
from hypernext_training.reading import write_events, write_items
from tests.cli.processes import Outcome


@pytest.fixture(autouse=True)
def apart_from_the_developers_own(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("HYPERNEXT_"):
            monkeypatch.delenv(name)


@pytest.fixture
def hypernext(monkeypatch, capfd):
    """Run a command in this process, where torch is loaded already."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hypernext", *map(str, arguments)])
        capfd.readouterr()
        with pytest.raises(SystemExit) as ending:
            main()
        return Outcome(ending.value.code, *capfd.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture(scope="session")
def shop_files(shop_dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    write_events(shop_dataset.events, folder / "events.csv")
    write_items(shop_dataset.items, folder / "items.csv")
    return folder / "events.csv", folder / "items.csv"


@pytest.fixture
def data(shop_version, tmp_path):
    """A data folder with the shop's model and an empty store."""
    shutil.copytree(shop_version.path, tmp_path / "data" / "versions" / shop_version.name)
    Registry(tmp_path / "data").activate(shop_version.name)
    return tmp_path / "data"


@pytest.fixture
def stocked(data, hypernext, shop_files):
    """The same, with the shop's events stored. Only the model version describes the items."""
    assert hypernext("import", shop_files[0], "--data", data).code == 0
    return data
