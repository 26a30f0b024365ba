"""Snapshots: everything that the log has changed since training, as plain arrays and JSON with checksums."""

import json
from pathlib import Path
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.arrays import load_arrays, save_arrays
from hypernext_engine.catalogue import Catalogue
from hypernext_engine.compiled import Array
from hypernext_engine.errors import ModelError
from hypernext_engine.graph.state import Graph
from hypernext_engine.versions import FORMAT, check_format, checksums, verify_checksums

_INDEX: Final = "snapshot.json"


class Snapshot(NamedTuple):
    catalogue: Catalogue
    graph: Graph
    encoder_state: dict[str, Array]
    dynamic: Array

    def save(self, folder: Path) -> None:
        self.catalogue.save(folder)
        save_arrays(folder, "graph", self.graph._asdict())
        save_arrays(folder, "encoder", self.encoder_state)
        np.save(folder / "dynamic.npy", self.dynamic)
        (folder / _INDEX).write_text(json.dumps({"format": FORMAT, "checksums": checksums(folder)}), "utf-8")

    @classmethod
    def load(cls, folder: Path, timezone: str) -> Self:
        try:
            index = json.loads((folder / _INDEX).read_bytes())
            check_format(index["format"], FORMAT, f"The snapshot {folder}")
            verify_checksums(folder, index["checksums"], "snapshot")
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"The snapshot {folder} is damaged: cannot read {_INDEX}: {error}") from error
        graph, encoder_state = Graph(**load_arrays(folder, "graph")), load_arrays(folder, "encoder")
        return cls(Catalogue.load(folder, timezone), graph, encoder_state, np.load(folder / "dynamic.npy"))
