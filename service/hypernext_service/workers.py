"""Several serving processes: started together, replaced if one dies, and never outliving their parent."""

import logging
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Final

from prometheus_client.multiprocess import mark_process_dead

from hypernext_engine.errors import HypernextError
from hypernext_service.errors import ServerError
from hypernext_service.metrics import SHARED_FOLDER
from hypernext_service.options import Options

logger = logging.getLogger(__name__)

Work = Callable[[Options, Callable[[], None]], None]

CHECK_SECONDS: Final = 0.5
RESTART_PAUSE_SECONDS: Final = 1.0


class _Worker:
    def __init__(self, work: Work, options: Options) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process: BaseProcess = context.Process(target=_run, args=(work, options, theirs))
        self.process.start()
        theirs.close()

    def failure(self) -> str | None:
        """Wait until the worker is ready, or has given up."""
        try:
            failure: str | None = self.pipe.recv()
        except EOFError:
            return "A worker ended while it was starting."
        return failure


def supervise(work: Work, options: Options, on_ready: Callable[[], None]) -> None:
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with tempfile.TemporaryDirectory(prefix="hypernext-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        workers = [_Worker(work, options) for _ in range(options.workers)]
        try:
            for worker in workers:
                if (failure := worker.failure()) and not stopping.is_set():
                    raise ServerError(failure)
            on_ready()
            while not stopping.is_set():
                ended = wait([worker.process.sentinel for worker in workers], CHECK_SECONDS)
                for index, worker in enumerate(workers):
                    if worker.process.sentinel in ended and not stopping.wait(RESTART_PAUSE_SECONDS):
                        logger.error("A worker ended; starting another", extra={"status": worker.process.exitcode})
                        mark_process_dead(worker.process.pid, folder)  # type: ignore[no-untyped-call]
                        workers[index] = _Worker(work, options)
        finally:
            for worker in workers:
                worker.process.terminate()
            for worker in workers:
                worker.process.join()
            del os.environ[SHARED_FOLDER]


def _run(work: Work, options: Options, parent: Connection) -> None:
    def end_with_parent() -> None:
        with suppress(EOFError, OSError):
            parent.recv()
        os.kill(os.getpid(), signal.SIGTERM)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        work(options, lambda: parent.send(None))
    except HypernextError as error:
        logger.error("A worker cannot serve", extra={"cause": str(error)})
        parent.send(str(error))
        sys.exit(1)
