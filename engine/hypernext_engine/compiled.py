"""The decorators behind every compiled loop.

Compiled code never allocates: callers hand it arrays to fill. That lets Numba drop its reference counting, which
otherwise costs more than the loops themselves when state travels as tuples of arrays.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, Final, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of a structured array. In compiled code its fields are attributes, and writes reach the array."""

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OPTIONS: Final = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp", "nsz"}}
_CACHE: Final = Path(os.environ.get("NUMBA_CACHE_DIR") or Path("~/.cache/hypernext").expanduser())
check_steady_kernels = False


class _LightCache(FunctionCache):  # type: ignore[misc]
    """Numba starts its whole compiler before it reads the cache. Code that never allocates needs none of it."""

    def load_overload(self, signature: object, context: object) -> object:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    # Numba only watches the function's own file, and would miss a change in a helper that another file holds.
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_CACHE / _source_digest(function.__module__))
    try:
        compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
        compiled._cache = _LightCache(function)
        return cast(_Function, compiled)
    finally:
        numba.config.CACHE_DIR = previous


def steady_kernel(function: _Function) -> _Function:
    """A kernel whose every call has the argument types of its first, array layouts included.

    Working out those types takes longer than most kernels do for a lone request, so it is done once. The tests set
    `check_steady_kernels`, under which other types are an error.
    """
    compiled: Any = kernel(function)
    entry_point = None

    @wraps(function)
    def call(*arguments: object) -> object:
        nonlocal entry_point
        if entry_point:
            return entry_point(*arguments)
        result = compiled(*arguments)
        compiled.disable_compile()
        if not check_steady_kernels:
            (entry_point,) = (overload.entry_point for overload in compiled.overloads.values())
        return result

    return cast(_Function, call)


def helper(function: _Function) -> _Function:
    """Compile a function that only other compiled functions call. It has no entry point for Python."""
    compile_inline = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)
    return cast(_Function, compile_inline(function))


def receipt(module: str, name: str) -> Path:
    """A file whose presence says that a module's kernels, as they now stand, were once compiled for some purpose."""
    return _CACHE / _source_digest(module) / f"{name}.compiled"


@cache
def _source_digest(module: str) -> str:
    source = Path(sys.modules[module].__file__ or "").read_text("utf-8")
    imported = re.findall(r"^from (hypernext_\S+) import", source, re.MULTILINE)
    return hashlib.sha256("".join([source, *map(_source_digest, imported)]).encode()).hexdigest()[:16]


@helper
def dot(a: Array, b: Array) -> float:
    total = np.float32(0)
    for place in range(len(a)):
        total += a[place] * b[place]
    return float(total)


@helper
def squash(value: float) -> float:
    """log2(1 + value), straight between powers of two: a float's bits are that already."""
    bits = np.float32(np.float32(1) + np.float32(value)).view(np.int32)
    return np.float32(bits) * np.float32(2.0**-23) - np.float32(127)  # type: ignore[return-value]
