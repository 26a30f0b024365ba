import shutil

import pytest

from hypernext_engine.errors import InputError, ModelError
from hypernext_service.errors import ServerError
from hypernext_service.listening import bind
from hypernext_service.options import Options
from hypernext_service.registry import Registry


def test_given_options_win_over_the_environment(monkeypatch):
    monkeypatch.setenv("HYPERNEXT_PORT", "1")
    monkeypatch.setenv("HYPERNEXT_USER_TTL", "1.5h")
    monkeypatch.setenv("HYPERNEXT_API_KEY", "")
    options = Options.load(port=2, user_ttl=None)
    assert (options.port, options.user_ttl, options.api_key) == (2, 5400, None)


@pytest.mark.parametrize("given", [{"user_ttl": "90"}, {"workers": 0}, {"redis_prefix": "{a}"}, {"api_key": "se cret"}])
def test_a_bad_option_is_named(given):
    [name] = given
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')}") as refusal:
        Options.load(**given)
    assert "cret" not in str(refusal.value)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "shop.example"])
def test_other_addresses_need_a_key_or_consent(host):
    with pytest.raises(InputError, match="HYPERNEXT_API_KEY"):
        Options(host=host).check_exposure()
    Options(host=host, api_key="key").check_exposure()
    Options(host=host, allow_no_key=True).check_exposure()


def test_a_taken_port_is_refused():
    with bind(Options(port=0)) as taken:
        taken.listen()
        with pytest.raises(ServerError, match="--port"):
            bind(Options(port=taken.getsockname()[1]))


@pytest.fixture
def registry(shop_version, tmp_path):
    for name in "abcd":
        shutil.copytree(shop_version.path, tmp_path / "versions" / name)
    return Registry(tmp_path)


def test_rollback_retraces_the_activations(registry):
    assert registry.active_name() == "d"
    for name in "cab":
        registry.activate(name)
    assert [registry.rollback().name, registry.rollback().name, registry.active_name()] == ["a", "c", "c"]
    with pytest.raises(ModelError, match="nothing to roll back"):
        registry.rollback()


def test_a_missing_or_damaged_version_is_not_activated(registry):
    registry.activate("a")
    next(registry.open("b").path.glob("*.onnx")).unlink()
    for name, cause in [("b", "damaged"), ("../versions/a", "no model version")]:
        with pytest.raises(ModelError, match=cause):
            registry.activate(name)
    assert registry.active_name() == "a"


def test_pruning_keeps_the_active_version_and_the_newest(registry):
    registry.activate("a")
    assert registry.prune(keep=1) == ["b", "c"]
    assert registry.names() == ["a", "d"]


def test_an_empty_folder_says_how_to_get_a_model(tmp_path):
    with pytest.raises(ModelError, match="hypernext train"):
        Registry(tmp_path).active()
