"""Two requests to glibc's allocator, whose defaults suit neither training nor a long-lived server."""

import ctypes
import platform
from typing import Final

_GLIBC: Final = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Otherwise each large tensor goes back to the system, and the page faults of the next double a step's time."""
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 2**29)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 2**25)


def return_freed_memory() -> None:
    """After rare work with large temporaries, which would otherwise stay in the process for good."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
