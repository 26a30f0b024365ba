"""A user's mistake ends in one message that names the cause."""

import shlex
import socket
import subprocess
import sys

import pytest

from tests.cli.processes import Outcome

FILES = {
    "empty.csv": "",
    "header.csv": "user_id,item_id,timestamp\n",
    "tiny.csv": "user_id,item_id,timestamp\nu,a,1700000000\nu,b,1700000001\n",
    "timeless.csv": "user_id,item_id\nu,a\n",
    "typo.toml": "sead = 1\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)


def message(outcome):
    assert outcome.code == 1
    assert "Traceback" not in outcome.err
    _, found = outcome.err.split("Error: ")
    return found


def apart(*arguments, first=""):
    """`up` forks, which a process with torch's threads in it may not do."""
    code = f"{first}\nfrom hypernext.cli import main; main()"
    ended = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=60
    )
    return Outcome(ended.returncode, ended.stdout, ended.stderr)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train absent.csv --out new", "absent.csv"),
        ("train empty.csv --out new", "empty"),
        ("train header.csv --out new", "header.csv"),
        ("train tiny.csv --out new", "events"),
        ("evaluate tiny.csv", "events"),
        ("train timeless.csv --out new", "--time-column"),
        ("train tiny.csv --out new --config typo.toml", "sead"),
        ("train tiny.csv --out new --timezone Mars", "Mars"),
        ("train tiny.csv --out empty.csv", "empty.csv"),
        ("evaluate tiny.csv --report new/report.html", "no folder new"),
        ("import tiny.csv", "--redis"),
        ("import tiny.csv --redis unix:///nowhere/redis.sock", "Redis"),
        ("up tiny.csv --sample city", "not both"),
        ("up --items tiny.csv", "--items"),
        ("up --data new --host 0.0.0.0", "API key"),
        ("up --data new --port many", "--port"),
        ("serve new", "no model in new"),
        ("retrain new", "no model in new"),
        ("retrain new --every 1h", "no model in new"),
        ("models list new", "no model in new"),
        ("export new --out events.csv", "no model in new"),
        ("recommend new --out .", "is a folder"),
        ("embeddings new --out vectors.csv", ".parquet"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing_behind(hypernext, tmp_path, command, cause):
    assert cause in message(hypernext(*shlex.split(command)))
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(FILES)


@pytest.mark.parametrize("pattern", ["manifest.json", "*.onnx"])
def test_a_damaged_model_is_not_served(data, pattern):
    damaged = next(data.glob(f"versions/*/{pattern}"))
    damaged.write_bytes(damaged.read_bytes()[:-20])
    assert "damaged" in (found := message(apart("serve", data, "--port", 0)))
    assert damaged.name in found


def test_up_passes_on_a_mistake_that_its_child_finds():
    assert "--time-column" in message(apart("up", "timeless.csv"))


def test_up_refuses_a_taken_port_before_it_trains(hypernext, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in message(hypernext("up", "--port", port))
    assert not (tmp_path / "data").exists()


def test_up_does_not_mix_a_sample_into_real_data(data):
    assert "mixed" in message(apart("up", "--data", data))


def test_a_missing_extra_is_named():
    without_torch = "import sys; sys.modules['torch'] = None"
    assert "pip install '.[train]'" in message(apart("train", "tiny.csv", "--out", "new", first=without_torch))


def test_the_users_text_stays_text(hypernext):
    assert "[red]:smile:\\x1b[2J.csv" in message(hypernext("train", "[red]:smile:\x1b[2J.csv", "--out", "new"))
