"""Taking erased users, and events past their retention, out of the archive."""

import polars as pl

from hypernext_service.archive.files import Archive
from hypernext_service.archive.ownership import read_fates, with_owners
from hypernext_service.archive.rows import IS_EVENT


def has_new_erasures(archive: Archive) -> bool:
    purged = archive.progress().purged
    recent = (segment for segment in archive.segments() if segment.last > purged.get(segment.partition, 0))
    return any("erase" in segment.read("kind")["kind"] for segment in recent)


def purge(archive: Archive) -> int:
    """Rewrite the files that hold erased users' events or ids. Returns the number of events removed."""
    segments = archive.segments()
    fates = read_fates(segments)
    ended = fates.filter(pl.col("owner").is_null()).unique("decided", maintain_order=True)
    # A merge into an erased account names both users. It now means no more than an erasure, and becomes one, which
    # leaves every fate as it was wherever a crash stops this loop.
    is_void = (pl.col("kind") == "merge") & pl.col("position").is_in(ended["decided"].implode())
    hashed = pl.col("position").replace_strict(ended["decided"], ended["key"].cast(pl.String), default=None)
    removed = 0
    for segment in segments:
        rows = segment.read()
        kept = with_owners(rows, fates).filter(~IS_EVENT | pl.col("owner").is_not_null()).drop("owner")
        if len(kept) < len(rows) or not rows.filter(is_void).is_empty():
            kind = pl.when(is_void).then(pl.lit("erase")).otherwise("kind")
            segment.write(kept.with_columns(kind=kind, payload=pl.when(is_void).then(hashed).otherwise("payload")))
            removed += len(rows) - len(kept)
    return removed


def note_purged(archive: Archive) -> None:
    archive.record(archive.progress().model_copy(update={"purged": archive.ends()}))


def expire(archive: Archive, before: int) -> None:
    """Delete the files that hold nothing from after a position."""
    old = [segment for segment in archive.segments() if segment.last < before]
    progress = archive.progress()
    progress.expired |= {segment.partition: segment.last for segment in old}
    archive.record(progress)
    for segment in old:
        segment.path.unlink()
