"""Events in bulk, as Polars frames: the shape that files are read into, and that training and imports start from."""

from dataclasses import dataclass, field
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.events import FIELD_END, RECORD_END, TIME_BYTES, TIME_ORIGIN, USER_END
from hypernext_engine.items import Item

EVENT_SCHEMA: Final = pl.Schema(
    {"user_id": pl.String, "item_id": pl.String, "timestamp": pl.Int64, "type": pl.String, "event_id": pl.String}
)


@dataclass(frozen=True)
class Dataset:
    """Past events and what is known of the items."""

    events: pl.DataFrame
    """In `EVENT_SCHEMA`, with no nulls and no duplicates, in time order. Ties keep the order of their source."""
    items: list[Item] = field(default_factory=list)
    """May name items that have no events, and may leave out items that have."""


def history_records(events: pl.DataFrame) -> pl.Series:
    """Each event's packed record, as `pack_event` writes it."""
    shifted = events["timestamp"].to_numpy() + TIME_ORIGIN
    tails = np.full((len(events), TIME_BYTES + 1), ord(RECORD_END), np.uint8)
    for place in range(TIME_BYTES):
        tails[:, place] = shifted >> 7 * (TIME_BYTES - 1 - place) & 127
    item_id, kind, event_id = (pl.col(name).cast(pl.Binary) + FIELD_END for name in ("item_id", "type", "event_id"))
    tail = pl.Series(tails.view(f"S{TIME_BYTES + 1}").ravel(), dtype=pl.Binary)
    return events.select(item_id + kind + event_id + tail).to_series()


def log_records(events: pl.DataFrame) -> pl.Series:
    """Each event's packed record behind its user's id, as `pack_log` writes it."""
    return events.select(pl.col("user_id").cast(pl.Binary) + USER_END + history_records(events)).to_series()
