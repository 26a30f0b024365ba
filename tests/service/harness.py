"""Real Redis servers and real services on loopback, for the tests and for the chaos and soak benchmarks."""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import redis
import uvloop

from hypernext_service.options import Options
from hypernext_service.registry import Registry
from hypernext_service.store.connection import connect
from hypernext_service.store.core import open_store
from hypernext_service.store.line import Line

SERVE = """
from hypernext_service.local_redis import with_redis
from hypernext_service.options import Options
from hypernext_service.server import serve

with with_redis(Options.load()) as options:
    serve(options)
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, seconds=30):
    """Wait for a true result, which is returned. Nothing is timed: the limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


def in_store(options, work):
    """Run `work(store)`, a coroutine function, on the store that the options name."""

    async def run():
        async with open_store(options) as store:
            return await work(store)

    return asyncio.run(run())


def on_a_line(url, work):
    """Run `work(line)` on the kind of loop that the server has."""

    async def run():
        async with connect(url) as client:
            try:
                return await work(line := Line(client))
            finally:
                await line.close()

    return uvloop.run(run())


def data_folder(folder, *versions):
    """A data folder with copies of the versions, the first one active."""
    for version in versions:
        shutil.copytree(version.path, folder / "versions" / version.name)
    Registry(folder).activate(versions[0].name)
    return folder


class Process:
    process = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(30)


class Redis(Process):
    def __init__(self, folder, *settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.settings, self.port = folder, settings, free_port()
        self.url = f"redis://127.0.0.1:{self.port}"

    def start(self):
        binary = shutil.which("redis-server") or shutil.which("valkey-server")
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        command = [binary, "--bind", "127.0.0.1", "--port", str(self.port), *durable, *self.settings]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        eventually(self._listens)

    def call(self, *command):
        with redis.Redis.from_url(self.url, protocol=2) as client:
            return client.execute_command(*command)

    def _listens(self):
        assert self.process.poll() is None, "Redis ended as it started"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


@contextmanager
def redis_cluster(folder):
    """Three primaries with a third of the slots each. Yields the URL and the nodes."""
    with ExitStack() as stack:
        nodes = []
        for n in range(3):
            bus = free_port()
            node = stack.enter_context(Redis(folder / str(n), "--cluster-enabled", "yes", "--cluster-port", str(bus)))
            node.call("CLUSTER", "ADDSLOTSRANGE", 16384 * n // 3, 16384 * (n + 1) // 3 - 1)
            for other in nodes:
                other.call("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        eventually(lambda: all(node.call("CLUSTER INFO")["cluster_state"] == "ok" for node in nodes))
        yield nodes[0].url.replace("redis:", "redis+cluster:"), nodes


class Server(Process):
    """The service in a process of its own, set up through its environment variables."""

    def __init__(self, data, **settings):
        self.settings = {"data": data, "port": free_port(), "device": "cpu", **settings}
        self.options = Options.load(**self.settings)
        self.url = f"http://127.0.0.1:{self.options.port}"
        self.log = Path(data) / f"server-{self.options.port}.log"
        key = {"Authorization": f"Bearer {settings['api_key']}"} if "api_key" in settings else {}
        self.http = httpx.Client(base_url=self.url, headers=key, timeout=30, trust_env=False, verify=False)

    def __exit__(self, *_):
        self.http.close()
        if self.process.poll() is None:
            self.stop()

    def launch(self):
        environment = os.environ | {f"HYPERNEXT_{name.upper()}": str(value) for name, value in self.settings.items()}
        with self.log.open("a") as log:
            self.process = subprocess.Popen([sys.executable, "-c", SERVE], env=environment, stderr=log)

    def start(self):
        self.launch()
        eventually(self.is_ready, 300)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def ok(self, method, path, body=None, **parameters):
        reply = self.http.request(method, path, json=body, params=parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, *events):
        return self.ok("POST", "/v1/events", {"events": events})

    def recommend(self, **fields):
        return self.ok("POST", "/v1/recommendations", fields)

    def recommended(self, **fields):
        return [item["item_id"] for item in self.recommend(**fields)["items"]]

    def history(self, user_id):
        """The user's events; None for an unknown user."""
        reply = self.http.get(user_path(user_id))
        return None if reply.status_code == 404 else reply.raise_for_status().json()["events"]

    def merge(self, source, target):
        return self.ok("POST", "/v1/users/merge", {"source": source, "target": target})

    def erase(self, user_id):
        return self.ok("DELETE", user_path(user_id))

    def status(self):
        return self.ok("GET", "/v1/status")


def user_path(user_id):
    return f"/v1/users/{quote(user_id, safe='')}"


def event(user_id, item_id, timestamp=None, **more):
    return {"user_id": user_id, "item_id": item_id, **({} if timestamp is None else {"timestamp": timestamp}), **more}
