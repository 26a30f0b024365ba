"""Saved states of the live hypergraph, from which a replica need only fold what came later.

DATA/snapshots/VERSION/NUMBER/      the recommender's files, and position.json
"""

import shutil
import time
from pathlib import Path
from typing import Final

from pydantic import BaseModel

from hypernext_engine.errors import ModelError
from hypernext_engine.recommender import Recommender
from hypernext_engine.versions import check_format, whole_folder

FORMAT: Final = 1
POSITION: Final = "position.json"


class Position(BaseModel):
    format: int = FORMAT
    store: int
    """When the store whose log this is was created."""
    positions: list[int]


def newest_first(data: Path, version: str) -> list[Path]:
    return sorted((data / "snapshots" / version).glob("[0-9]*/"), reverse=True)


def read_position(snapshot: Path) -> Position:
    try:
        position = Position.model_validate_json((snapshot / POSITION).read_bytes())
    except (OSError, ValueError) as error:
        raise ModelError(f"The snapshot {snapshot} is damaged: cannot read {POSITION}.") from error
    check_format(position.format, FORMAT, f"The snapshot {snapshot}")
    return position


def save(data: Path, recommender: Recommender, position: Position) -> Path:
    snapshot = data / "snapshots" / recommender.version.name / str(time.time_ns())
    with whole_folder(snapshot) as draft:
        recommender.save(draft)
        (draft / POSITION).write_text(position.model_dump_json(indent=2), "utf-8")
    return snapshot


def prune(data: Path, keep: int) -> None:
    """Keep each version's newest snapshots; none of a version that is gone, and no draft that a crash left."""
    for folder in (data / "snapshots").glob("*/"):
        kept = newest_first(data, folder.name)[:keep] if (data / "versions" / folder.name).is_dir() else []
        for path in {*folder.iterdir()} - {*kept}:
            shutil.rmtree(path)
        if not kept:
            folder.rmdir()


def delete_all_but(data: Path, snapshot: Path | None) -> None:
    for path in {*(data / "snapshots").glob("*/*/")} - {snapshot}:
        shutil.rmtree(path)
