"""Run the program in its own process, as a user does."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

import httpx


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port, log, patience=300, **details):
    """Yield the process and an HTTP client once the service is ready. Its output goes to the file `log`."""
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True, **details) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        try:
            deadline = time.monotonic() + patience
            while not _is_ready(http):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.1)
            yield process, http
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


def _is_ready(http):
    try:
        return http.get("/readyz").is_success
    except httpx.TransportError:
        return False
