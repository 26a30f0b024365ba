"""Writes tables in the formats that the reader takes, so that what is written reads back the same."""

import gzip
import json
import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Final, cast

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_engine.frames import EVENT_SCHEMA
from hypernext_engine.items import Item
from hypernext_engine.versions import sync

DELIMITERS: Final = {".csv": ",", ".tsv": "\t"}
SUFFIXES: Final = (*DELIMITERS, ".jsonl", ".ndjson", ".parquet")
ISO_8601: Final = "%Y-%m-%dT%H:%M:%S%.3fZ"
FORMULA: Final = r"'*(?:[=+@\t\r]|-.*[^0-9])"
"""Text that a spreadsheet would run, and such text behind apostrophes, so that adding one can be undone."""
ITEM_SCHEMA: Final = pl.Schema(
    {
        "item_id": str,
        "title": str,
        "category": str,
        "latitude": float,
        "longitude": float,
        "timezone": str,
        "available": bool,
    }
)
HEADERS: Final = [[f'"{name}"' for name in schema] for schema in (EVENT_SCHEMA, ITEM_SCHEMA)]
"""By these headers the reader knows delimited text that was written here, and takes its cells exactly."""
SLICE_ROWS: Final = 1 << 18


def write_events(events: pl.DataFrame, path: Path) -> None:
    """Times are written as dates, because a number near 1970 could be seconds or milliseconds."""
    moments = pl.col("timestamp").cast(pl.Datetime("ms", "UTC"))
    write_table(events.select(EVENT_SCHEMA.names()).with_columns(moments), path)


def write_items(items: Iterable[Item], path: Path) -> None:
    rows = [(item.item_id, item.title, _join(item.categories), *item[3:]) for item in items]
    write_table(pl.DataFrame(rows, ITEM_SCHEMA, orient="row"), path)


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """In the format that the name ends with. The file appears whole or not at all."""
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in SUFFIXES:
        raise InputError(f"Cannot tell the format of {path}. End its name in {', '.join(SUFFIXES)}, or those and .gz.")
    draft = path.with_name(f".{secrets.token_hex(4)}.partial")
    try:
        with draft.open("wb") as file:
            if name.endswith(".gz"):
                with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                    _write(frame, cast(IO[bytes], packed), suffix)
            else:
                _write(frame, file, suffix)
        sync(draft)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


def disarmed(text: pl.Expr) -> pl.Expr:
    """An apostrophe makes a spreadsheet show the cell as text."""
    return text.str.replace(f"(?s)^({FORMULA})", "'$1")


def rearmed(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"(?s)^'({FORMULA})", "$1")


def _write(frame: pl.DataFrame, file: IO[bytes], suffix: str) -> None:
    if suffix == ".parquet":
        frame.write_parquet(file)
        return
    for start in range(0, max(len(frame), 1), SLICE_ROWS):
        rows = frame.slice(start, SLICE_ROWS).with_columns(pl.selectors.datetime().dt.to_string(ISO_8601))
        if suffix in DELIMITERS:
            rows = rows.with_columns(disarmed(pl.col(pl.String)))
            text = rows.write_csv(separator=DELIMITERS[suffix], quote_style="non_numeric", include_header=not start)
        else:
            text = rows.write_ndjson()
        file.write(text.encode())


def _join(categories: tuple[str, ...]) -> str:
    if any(mark in name for name in categories for mark in "|;["):
        return json.dumps(categories, ensure_ascii=False)
    return "|".join(categories)
