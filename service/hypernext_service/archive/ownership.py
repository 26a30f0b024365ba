"""Whose each archived event is now.

Rows keep the id that they arrived with. The first merge or erasure of that id after a row decides its fate: an
erasure ends it, and a merge hands it to the account, whose own next merge or erasure then applies in turn.
"""

from collections.abc import Iterable
from typing import Final

import orjson
import polars as pl

from hypernext_engine.frames import EVENT_SCHEMA
from hypernext_engine.hashing import text_keys, user_key
from hypernext_service.archive.files import Archive, Segment
from hypernext_service.archive.rows import IS_EVENT

FATES: Final = pl.Schema({"key": pl.Int64, "decided": pl.Int64, "owner": pl.String})


def read_fates(segments: Iterable[Segment]) -> pl.DataFrame:
    """For each merge and erasure, in order: who owns the user's earlier events now, or null if they are erased."""
    is_fate = pl.col("kind").is_in(["merge", "erase"])
    entries = [row for s in segments for row in s.read("position", "kind", "payload").filter(is_fate).iter_rows()]
    owners: dict[int, str | None] = {}
    fates = []
    for position, kind, payload in sorted(entries, reverse=True):
        if kind == "erase":
            key, owner = int(payload), None
        else:
            visitor, account = orjson.loads(payload)
            key, owner = user_key(visitor), owners.get(user_key(account), account)
        owners[key] = owner
        fates.append((key, position, owner))
    return pl.DataFrame(fates[::-1], FATES, orient="row")


def user_keys(user_ids: pl.Series) -> pl.Series:
    return pl.Series(text_keys(user_ids.fill_null("").to_list()))


def with_owners(rows: pl.DataFrame, fates: pl.DataFrame) -> pl.DataFrame:
    """Add `owner`, which is null for an erased event. The rows are in the order of their positions."""
    if fates.is_empty():
        return rows.with_columns(owner="user_id")
    joined = rows.with_columns(key=user_keys(rows["user_id"])).join_asof(
        fates, left_on="position", right_on="decided", by="key", strategy="forward", check_sortedness=False
    )
    owner = pl.when(pl.col("decided").is_null()).then("user_id").otherwise("owner")
    return joined.with_columns(owner=owner).drop("key", "decided")


def read_events(archive: Archive) -> pl.DataFrame:
    """Every event once, under its present owner, in time order."""
    segments = archive.segments()
    fates = read_fates(segments)
    parts = [with_owners(segment.read().filter(IS_EVENT), fates).drop_nulls("owner") for segment in segments]
    if not parts:
        return EVENT_SCHEMA.to_frame()
    rows = pl.concat(parts).sort("position", maintain_order=True).with_row_index()

    # The log can hold an event twice: posted both as visitor and as account, or imported again after its history was
    # dropped. What one user posted twice and had accepted twice, though, is two events. The second gets an id of its
    # own, so that a reader of the export does not take it for a duplicate.
    has_id = pl.col("event_id") != ""
    repeats = pl.concat(
        [_repeats(rows.filter(has_id), "event_id"), _repeats(rows, "item_id", "type", "timestamp").filter(~has_id)]
    )
    is_echo = (pl.col("kind") == "imported") | (pl.col("user_id") != pl.col("first_sender"))
    rows = rows.filter(~pl.col("index").is_in(repeats.filter(is_echo)["index"].implode()))
    is_repeat = pl.col("index").is_in(repeats["index"].implode())
    event_id = pl.when(is_repeat).then(pl.format("repeat-{}-{}", "position", "index")).otherwise("event_id")
    rows = rows.with_columns(user_id="owner", event_id=event_id)
    return rows.sort("timestamp", maintain_order=True).select(EVENT_SCHEMA.names())


def _repeats(rows: pl.DataFrame, *identity: str) -> pl.DataFrame:
    """The rows that repeat an earlier one of the same owner, each with the id that the first arrived under."""
    same = pl.struct("owner", *identity)
    suspects = rows.filter(same.hash().is_duplicated())
    return suspects.with_columns(first_sender=pl.col("user_id").first().over(same)).filter(~same.is_first_distinct())
