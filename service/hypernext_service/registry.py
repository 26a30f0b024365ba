"""Which model version is active, and which were before it.

DATA/active.json    the names that have been activated, the active one last
"""

import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Final

from pydantic import BaseModel

from hypernext_engine.errors import ModelError
from hypernext_engine.versions import ModelVersion, check_format
from hypernext_service.disk import locked, whole_file

FORMAT: Final = 1


class Activations(BaseModel):
    format: int = FORMAT
    names: list[str] = []


class Registry:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._record = data / "active.json"

    def names(self) -> list[str]:
        """Oldest first."""
        return sorted(path.name for path in (self._data / "versions").glob("[!.]*/"))

    def versions(self) -> list[ModelVersion]:
        return sorted(map(self.open, self.names()), key=lambda version: version.manifest.created)

    def open(self, name: str) -> ModelVersion:
        if name not in self.names():
            raise ModelError(f"There is no model version {name!r} in {self._data}. See `hypernext models list`.")
        return ModelVersion.open(self._data / "versions" / name)

    def active_name(self) -> str:
        """The latest to be activated, or the newest in a folder where none ever was."""
        names = self._activated() or self.names()
        if not names:
            raise ModelError(f"There is no model in {self._data}. Train one: hypernext train EVENTS --out {self._data}")
        return names[-1]

    def active(self) -> ModelVersion:
        return self.open(self.active_name())

    def activate(self, name: str) -> ModelVersion:
        version = self.open(name)
        version.verify()
        with self._lock():
            self._write([*(earlier for earlier in self._activated() if earlier != name), name])
        return version

    def rollback(self) -> ModelVersion:
        """Return to the version that was active before this one."""
        active = self.active_name()
        with self._lock():
            earlier = [name for name in self._activated() if name != active and name in self.names()]
            if not earlier:
                raise ModelError(f"No version was active before {active}, so there is nothing to roll back to.")
            version = self.open(earlier[-1])
            version.verify()
            self._write(earlier)
        return version

    def prune(self, keep: int = 5) -> list[str]:
        """Delete the versions that are neither among the `keep` newest nor among the `keep` last activated."""
        with self._lock():
            kept = {*self.names()[-keep:], *self._activated()[-keep:]}
            old = [name for name in self.names() if name not in kept]
            for name in old:
                shutil.rmtree(self._data / "versions" / name)
        return old

    def _lock(self) -> AbstractContextManager[None]:
        return locked(self._data / ".active.lock")

    def _activated(self) -> list[str]:
        try:
            record = Activations.model_validate_json(self._record.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError) as error:
            raise ModelError(f"Cannot read {self._record}. Delete it, and activate a version again.") from error
        check_format(record.format, FORMAT, str(self._record))
        return record.names

    def _write(self, names: list[str]) -> None:
        with whole_file(self._record) as draft:
            draft.write_text(Activations(names=names).model_dump_json(indent=2), "utf-8")
