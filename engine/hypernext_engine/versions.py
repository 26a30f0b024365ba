"""Model versions: folders that are written whole or not at all, and never changed.

DATA/versions/NAME/     manifest.json, the ONNX graphs, the trained tables, and the first snapshot in start/
"""

import hashlib
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Self

from pydantic import BaseModel, ValidationError

from hypernext_engine.errors import ModelError
from hypernext_engine.settings import Settings

FORMAT: Final = 1
MANIFEST: Final = "manifest.json"


class Manifest(BaseModel):
    format: int = FORMAT
    created: int
    """Unix milliseconds."""
    settings: Settings
    """As the user gave them; `profile` holds what was chosen from the data."""
    profile: dict[str, Any]
    trained_until: int
    """The time of the latest event that the first snapshot has counted."""
    log_offsets: list[int] | None = None
    """For a version trained from the store: how far into each partition's log the first snapshot reaches."""
    source: str = ""
    """A digest of the input, by which `up` knows that it need not train again."""
    metrics: dict[str, float] = {}
    notes: list[str] = []
    checksums: dict[str, str] = {}


@dataclass(frozen=True)
class ModelVersion:
    path: Path
    manifest: Manifest

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def first_snapshot(self) -> Path:
        return self.path / "start"

    @classmethod
    def open(cls, path: Path) -> Self:
        """Read the manifest alone; `verify` checks the rest."""
        try:
            fields = json.loads((path / MANIFEST).read_bytes())
            check_format(fields["format"], FORMAT, f"The model version {path}")
            return cls(path, Manifest.model_validate(fields))
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = "it is not a valid manifest" if isinstance(error, ValidationError | LookupError) else error
            raise ModelError(f"The model version {path} is damaged: cannot read {MANIFEST}: {cause}") from error

    def verify(self) -> None:
        verify_checksums(self.path, self.manifest.checksums, "model version")

    @classmethod
    def seal(cls, path: Path, manifest: Manifest) -> Self:
        """Write the manifest, with the checksums of the files that the folder holds."""
        manifest = manifest.model_copy(update={"checksums": checksums(path)})
        (path / MANIFEST).write_text(manifest.model_dump_json(indent=2), "utf-8")
        return cls(path, manifest)


def new_version_path(data: Path) -> Path:
    """Names sort by age."""
    return data / "versions" / f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"


def check_format(found: object, known: int, subject: str) -> None:
    if found != known:
        raise ModelError(f"{subject} has format {found}, but this release reads format {known}. Upgrade hypernext.")


def checksums(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): _digest(path) for path in files}


def verify_checksums(folder: Path, expected: dict[str, str], kind: str) -> None:
    for name, digest in expected.items():
        try:
            intact = _digest(folder / name) == digest
        except OSError as error:
            raise ModelError(f"The {kind} {folder} is damaged: cannot read {name}: {error.strerror}.") from error
        if not intact:
            raise ModelError(f"The {kind} {folder} is damaged: {name} does not match its checksum.")


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """A hidden draft folder that becomes `target`, durably, only if the block ends without an error."""
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        yield draft
        for path in (*draft.rglob("*"), draft):
            sync(path)
        draft.rename(target)
        sync(target.parent)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def sync(path: Path) -> None:
    """Flush a file or a folder to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
