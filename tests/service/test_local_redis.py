import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest
import redis

from hypernext_service.errors import StoreError
from hypernext_service.local_redis import local_redis
from tests.service.harness import eventually

OWNER = """
import pathlib, sys
from hypernext_service.local_redis import local_redis
with local_redis(pathlib.Path(sys.argv[1])) as url:
    print(url, flush=True)
    sys.stdin.read()
"""


def call(url, *command):
    """None while the server does not answer."""
    with suppress(redis.ConnectionError), redis.Redis.from_url(url, protocol=2) as client:
        return client.execute_command(*command)


@pytest.mark.parametrize("folder", ["a folder with 100% #odd? 名前", "long" * 40])
def test_data_outlives_the_server(tmp_path, folder):
    with local_redis(tmp_path / folder) as url:
        assert call(url, "CONFIG GET", "appendfsync") == {"appendfsync": "always"}
        call(url, "SET", "key", "value")
    assert call(url, "PING") is None
    with local_redis(tmp_path / folder) as url:
        assert eventually(lambda: call(url, "GET", "key")) == b"value"


def test_the_server_ends_when_its_parent_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], text=True, **pipes) as parent:
        url = parent.stdout.readline().strip()
        assert call(url, "PING")
        parent.kill()
    eventually(lambda: call(url, "PING") is None)


def test_a_killed_server_is_started_again(tmp_path):
    with local_redis(tmp_path) as url:
        call(url, "SET", "key", "value")
        killed = call(url, "INFO")["process_id"]
        os.kill(killed, signal.SIGKILL)
        eventually(lambda: (call(url, "INFO") or {}).get("process_id", killed) != killed)
        assert eventually(lambda: call(url, "GET", "key")) == b"value"


def test_a_second_command_joins_the_server_and_then_takes_it_over(tmp_path):
    with ExitStack() as first:
        url = first.enter_context(local_redis(tmp_path))
        call(url, "SET", "key", "value")
        with local_redis(tmp_path) as same:
            assert same == url
            first.close()
            assert eventually(lambda: call(url, "GET", "key")) == b"value"


def test_a_server_that_cannot_start_points_to_its_log(tmp_path):
    (tmp_path / "redis" / "appendonlydir").mkdir(parents=True)
    (tmp_path / "redis" / "appendonlydir" / "appendonly.aof.manifest").write_text("nonsense")
    with pytest.raises(StoreError, match=r"redis\.log"), local_redis(tmp_path):
        pass
