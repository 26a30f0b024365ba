import json
import shutil

import pytest

from hypernext_service.registry import Registry


@pytest.fixture
def second(data, shop_version):
    return shutil.copytree(shop_version.path, data / "versions" / f"{shop_version.name}-b")


def active(hypernext, data):
    [name] = [entry["name"] for entry in json.loads(hypernext("models", "list", data, "--json").out) if entry["active"]]
    return name


def test_a_version_is_activated_and_rolled_back(hypernext, data, shop_version, second):
    assert active(hypernext, data) == shop_version.name
    assert hypernext("models", "activate", data, second.name).code == 0
    assert active(hypernext, data) == second.name
    assert hypernext("models", "rollback", data).code == 0
    assert active(hypernext, data) == shop_version.name
    assert "nothing to roll back" in hypernext("models", "rollback", data).err


def test_a_damaged_version_is_listed_and_not_activated(hypernext, data, shop_version, second):
    (second / "manifest.json").write_text("{")

    _, first_row, second_row = hypernext("models", "list", data).out.splitlines()
    assert first_row.split()[:2] == ["*", shop_version.name]
    assert second_row.split() == [second.name, "damaged"]
    assert hypernext("models", "activate", data, second.name).code == 1
    assert Registry(data).active_name() == shop_version.name
