"""The archive's files. Whoever changes them, or needs them all at one moment, holds the lock."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Final, NamedTuple

import polars as pl
from pydantic import BaseModel

from hypernext_service.archive.rows import to_entries, to_rows
from hypernext_service.disk import locked, whole_file
from hypernext_service.errors import StoreError, check_stored_format
from hypernext_service.store import log
from hypernext_service.store.core import Store
from hypernext_service.store.log import Entry

FORMAT: Final = 1
SEGMENT_BYTES: Final = 16 << 20
"""Of packed entries. It bounds the memory needed to write a file, or to replay one."""
SEGMENT_ENTRIES: Final = 100_000


class Progress(BaseModel):
    format: int = FORMAT
    purged: dict[int, int] = {}
    """For each partition, the position up to which erasures have been carried out."""
    expired: dict[int, int] = {}
    """For each partition, the position up to which retention has deleted files."""


class Segment(NamedTuple):
    partition: int
    after: int
    last: int
    path: Path

    def read(self, *columns: str) -> pl.DataFrame:
        try:
            return pl.read_parquet(self.path, columns=list(columns) or None, glob=False)
        except (pl.exceptions.PolarsError, OSError) as error:
            raise StoreError(f"Cannot read {self.path}: {error}. Restore it from a backup, or delete it.") from error

    def write(self, rows: pl.DataFrame) -> None:
        with whole_file(self.path) as draft:
            rows.write_parquet(draft)


class Archive:
    def __init__(self, data: Path) -> None:
        self._folder = data / "archive"
        self._record = self._folder / "archive.json"
        self.progress()

    def lock(self) -> AbstractContextManager[None]:
        return locked(self._folder / ".lock")

    def progress(self) -> Progress:
        try:
            progress = Progress.model_validate_json(self._record.read_bytes())
        except FileNotFoundError:
            return Progress()
        except (OSError, ValueError) as error:
            raise StoreError(f"Cannot read {self._record}. Restore it from a backup, or delete it.") from error
        check_stored_format(progress.format, FORMAT, f"The archive {self._folder}")
        return progress

    def record(self, progress: Progress) -> None:
        with whole_file(self._record) as draft:
            draft.write_text(progress.model_dump_json(indent=2), "utf-8")

    def segments(self, partition: int | None = None) -> list[Segment]:
        """By partition, then by position."""
        paths = self._folder.glob(f"{'[0-9]*' if partition is None else partition}/[0-9]*-[0-9]*.parquet")
        return sorted(self._segment(int(path.parent.name), *map(int, path.stem.split("-"))) for path in paths)

    def ends(self) -> dict[int, int]:
        """How far each partition has been archived."""
        return self.progress().expired | {segment.partition: segment.last for segment in self.segments()}

    def gaps(self) -> list[Segment]:
        """Stretches that were trimmed from the log and are not here, though retention did not delete them."""
        ends, missing = self.progress().expired, []
        for segment in self.segments():
            if segment.after > (end := ends.get(segment.partition, 0)):
                missing.append(self._segment(segment.partition, end, segment.after))
            ends[segment.partition] = segment.last
        return missing

    def holds(self, partition: int, position: int) -> bool:
        """Whether nothing after the position is missing from the partition's files."""
        lost = [gap.last for gap in self.gaps() if gap.partition == partition]
        return position >= max([self.progress().expired.get(partition, 0), *lost])

    async def extend(self, store: Store, until: list[int]) -> None:
        """Copy the log up to a position in each partition."""
        self.record(self.progress())
        for draft in self._folder.rglob(".*.draft"):  # Left by a crash, they would escape every purge.
            draft.unlink()
        ends = self.ends()
        for partition in store.partitions:
            entries: list[Entry] = []
            size = 0
            async for page in log.pages(store, partition, ends.get(partition, 0), until[partition]):
                entries += page
                size += sum(len(entry.payload) for entry in page)
                if size >= SEGMENT_BYTES or len(entries) >= SEGMENT_ENTRIES:
                    self._add(partition, entries)
                    entries, size = [], 0
            if entries:
                self._add(partition, entries)

    def entries(self, partition: int, after: int, until: int) -> Iterator[list[Entry]]:
        """The entries with positions in (after, until], a file at a time."""
        for segment in self.segments(partition):
            if segment.last > after and segment.after < until:
                yield list(to_entries(segment.read().filter(pl.col("position").is_between(after, until, "right"))))

    def _add(self, partition: int, entries: list[Entry]) -> None:
        # The first entry of a store that was lost and begun again follows nothing; it must still sort after the rest.
        after = entries[0].after or self.ends().get(partition, 0)
        self._segment(partition, after, entries[-1].position).write(to_rows(entries))

    def _segment(self, partition: int, after: int, last: int) -> Segment:
        return Segment(partition, after, last, self._folder / str(partition) / f"{after:016}-{last:016}.parquet")
