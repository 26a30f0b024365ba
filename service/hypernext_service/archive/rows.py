"""Log entries as rows: one for each event, and one for each entry of another kind."""

from collections.abc import Iterator, Sequence
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.events import FIELD_END, RECORD_END, TIME_BYTES, TIME_ORIGIN, USER_END
from hypernext_engine.frames import EVENT_SCHEMA, log_records
from hypernext_service.store.log import EVENT_KINDS, Entry

SCHEMA: Final = pl.Schema({"position": pl.Int64(), "kind": pl.String(), **EVENT_SCHEMA, "payload": pl.String()})
IS_EVENT: Final = pl.col("kind").is_in(EVENT_KINDS)
ONE_MARK: Final = bytes.maketrans(USER_END + RECORD_END, FIELD_END * 2)


def to_rows(entries: Sequence[Entry]) -> pl.DataFrame:
    batches = [entry for entry in entries if entry.kind in EVENT_KINDS]
    others = [(e.position, e.kind, e.payload.decode()) for e in entries if e.kind not in EVENT_KINDS]

    fields = b"".join(batch.payload for batch in batches).translate(ONE_MARK).split(FIELD_END)[:-1]
    user_id, item_id, kind, event_id = (pl.Series(fields[n::5], dtype=pl.Binary).cast(pl.String) for n in range(4))
    digits = np.frombuffer(b"".join(fields[4::5]), np.uint8).reshape(-1, TIME_BYTES)
    timestamp = digits @ 128 ** np.arange(TIME_BYTES)[::-1] - TIME_ORIGIN
    sizes = np.array([batch.payload.count(RECORD_END) for batch in batches], np.int64)
    sources = pl.DataFrame([(b.position, b.kind) for b in batches], _schema("position", "kind"), orient="row")
    events = sources[np.repeat(np.arange(len(batches)), sizes)].with_columns(
        user_id=user_id, item_id=item_id, timestamp=timestamp, type=kind, event_id=event_id
    )
    rest = pl.DataFrame(others, _schema("position", "kind", "payload"), orient="row")
    return pl.concat([events, rest], how="diagonal").sort("position", maintain_order=True)


def to_entries(rows: pl.DataFrame) -> Iterator[Entry]:
    """The archive keeps neither links nor counts, so those fields are 0."""
    records = iter(log_records(rows.filter(IS_EVENT)))
    grouped = rows.group_by("position", maintain_order=True).agg(pl.col("kind", "payload").first(), pl.len())
    for position, kind, payload, size in grouped.iter_rows():
        packed = b"".join(next(records) for _ in range(size)) if kind in EVENT_KINDS else payload.encode()
        yield Entry(position, 0, 0, kind, packed)


def _schema(*names: str) -> pl.Schema:
    return pl.Schema({name: SCHEMA[name] for name in names})
