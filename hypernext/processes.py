"""Heavy work in a child process, so that torch and the data's memory do not stay in one that lives on."""

import multiprocessing
from collections.abc import Callable

from hypernext.terminal import complain, mistakes_explained


def run_apart(work: Callable[[], object], name: str = "Training") -> int:
    """The child reports its own errors, and this returns its exit code. Call it before starting any thread."""
    child = multiprocessing.get_context("fork").Process(target=mistakes_explained()(work))
    child.start()
    try:
        child.join()
    finally:
        child.terminate()
        child.join()
    code = child.exitcode or 0
    if code < 0:
        complain(f"{name} was ended by signal {-code}. The machine may have run out of memory.")
        return 1
    return code
