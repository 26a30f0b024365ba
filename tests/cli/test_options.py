from dataclasses import fields

import pytest
from typer.main import get_command

from hypernext.cli import app
from hypernext_service.options import Options
from hypernext_training import trainer
from hypernext_training.reading import ReadOptions

COMMANDS = get_command(app).commands


def flags(command):
    return {flag for parameter in COMMANDS[command].params for flag in parameter.opts if flag.startswith("--")}


def as_flags(names):
    return {f"--{name.replace('_', '-')}" for name in names}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(hypernext, command):
    outcome = hypernext(command, "--help")
    assert outcome.code == 0
    assert f"Usage: hypernext {command}" in outcome.out


@pytest.mark.parametrize("command", ["up", "train", "evaluate", "import"])
def test_every_option_that_the_reader_may_ask_for_exists(command):
    assert as_flags(field.name for field in fields(ReadOptions)) <= flags(command)


def test_up_takes_the_options_of_train_and_serve():
    assert as_flags(Options.model_fields) <= flags("up")
    assert flags("train") - {"--out", "--activate"} <= flags("up")


def test_options_override_the_config_file_and_leave_the_rest(hypernext, tmp_path, monkeypatch, shop_version, data):
    calls = []
    monkeypatch.setattr(trainer, "train", lambda *given, **_: calls.append(given) or shop_version)
    (tmp_path / "config.toml").write_text(
        'seed = 1\nblend = false\ntimezone = "Asia/Tokyo"\nencoder = "tgsrec"\nunseen_types = ["view"]'
    )
    (tmp_path / "events.csv").write_text('user,item,time\nu,a,1970-01-02 09:00\nu,"b,c",1970-01-03\nu,d,1970-01-04\n')
    options = ["--seed", 7, "--target-types", "buy, cart", "--target-types", "rent", "--exclude-items", '"b,c",d']

    assert hypernext("train", "events.csv", "--out", data, "--config", "config.toml", *options).code == 0

    [(dataset, settings, _)] = calls
    assert (settings.seed, settings.blend, settings.encoder) == (7, False, "tgsrec")
    assert (settings.target_types, settings.unseen_types) == (("buy", "cart", "rent"), ("view",))
    assert dataset.events.select("item_id", "timestamp").rows() == [("a", 86_400_000)]
