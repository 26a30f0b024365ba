"""Small tools for the arrays that hold state."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Final

import numpy as np
from numpy.typing import DTypeLike

from hypernext_engine.compiled import Array

CACHE_LINE: Final = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Starting on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def grown(array: Array, rows: int) -> Array:
    """The array itself if it has so many rows, or else a copy that is padded with zeros and has some to spare."""
    if rows <= len(array):
        return array
    larger = aligned_zeros((rows + rows // 16 + 1, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def save_arrays(folder: Path, section: str, arrays: Mapping[str, Array]) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{section}.{name}.npy", array, allow_pickle=False)


def load_arrays(folder: Path, section: str) -> dict[str, Array]:
    return {path.name.split(".")[1]: np.load(path) for path in folder.glob(f"{section}.*.npy")}
