"""The user's files and folders. The readers are imported on use, since a serving process has no need of Polars."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from hypernext.terminal import progress
from hypernext_engine.errors import InputError
from hypernext_service.local_redis import with_redis
from hypernext_service.options import Options
from hypernext_service.registry import Registry

if TYPE_CHECKING:
    from hypernext_engine.frames import Dataset


@dataclass(frozen=True)
class Reader:
    options: dict[str, Any]
    """Fields of `ReadOptions`."""

    def in_zone(self, timezone: str) -> Self:
        return replace(self, options=self.options | {"timezone": timezone})

    def read(self, events: Path, items: Path | None = None) -> "Dataset":
        """Read the files, and show the user what was made of them."""
        from hypernext_training.reading import ReadOptions, read_dataset

        reading = read_dataset(events, items, ReadOptions(**self.options))
        progress.print(reading.summary)
        return reading.dataset


def with_store(options: Options) -> AbstractContextManager[Options]:
    """Reach the Redis of a folder that has a model. A mistyped folder is refused before anything is made in it."""
    Registry(options.folder).active_name()
    return with_redis(options)


def check_writable(path: Path) -> None:
    """Refuse a path now, and not after minutes of work."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    _check_folder(path.parent)


def check_data_folder(path: Path) -> None:
    """The same for a folder that is made only once there is something to put in it."""
    _check_folder(next(folder for folder in (path, *path.absolute().parents) if folder.exists()))


def _check_folder(path: Path) -> None:
    if not path.is_dir():
        raise InputError(f"{path} is a file, where a folder is needed.")
    if not os.access(path, os.W_OK):
        raise InputError(f"Cannot write in {path}: permission denied.")
