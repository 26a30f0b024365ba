"""Item descriptions, from an item file or from columns that ride in the event file."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, Final
from zoneinfo import available_timezones

import polars as pl

from hypernext_engine.items import Item
from hypernext_training.reading.cells import usual_spellings
from hypernext_training.reading.table import Table

NO_VALUE: Final = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")
YES: Final = ("true", "t", "yes", "y", "in stock", "in_stock", "instock", "available")
NO: Final = ("false", "f", "no", "n", "out of stock", "out_of_stock", "outofstock", "unavailable", "sold out")
LONGEST_TITLE: Final = 1000
DEGREES: Final = {"latitude": 90, "longitude": 180}

Details = dict[str, dict[str, Any]]
"""By item id, the fields of `Item` that a file fills."""


def read_details(table: Table) -> Details:
    """Where rows disagree, an item has its most frequent value; for availability, its last."""
    details: Details = {}
    for read in (_titles, _categories, _positions, _zones, _availability):
        for item_id, fields in read(table).items():
            details.setdefault(item_id, {}).update(fields)
    return details


def describe(*sources: Details) -> list[Item]:
    """Later sources overrule earlier ones, field by field."""
    merged: Details = {}
    for source in sources:
        for item_id, fields in source.items():
            merged.setdefault(item_id, {}).update(fields)
    return [Item(item_id, **fields) for item_id, fields in merged.items()]


def _commonest(rows: pl.DataFrame, *values: pl.Expr) -> pl.DataFrame:
    """Equally frequent values are settled by sorting, so that the order of the rows does not matter."""
    names = [value.meta.output_name() for value in values]
    # Counting comes first, so that the values are worked out for each distinct cell and not for each row.
    cells = rows.group_by("item_id", *names).len()
    counts = cells.with_columns(values).drop_nulls().group_by("item_id", *names).sum()
    ranked = counts.sort("item_id", pl.col("len").cast(pl.Int64).neg(), *names)
    return ranked.unique("item_id", keep="first", maintain_order=True).drop("len")


def _tidy(name: str) -> pl.Expr:
    """One line of text in composed form, without terminal codes, or null."""
    text = pl.col(name).str.normalize("NFC").str.replace_all(r"\x1b\[[0-9;]*m", "")
    return text.str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars().replace("", None)


def _titles(table: Table) -> Details:
    if "title" not in table.rows:
        return {}
    titles = _commonest(table.rows, _tidy("title").str.head(LONGEST_TITLE))
    return {item_id: {"title": title} for item_id, title in titles.iter_rows()}


def _categories(table: Table) -> Details:
    if "category" not in table.rows:
        return {}
    separator = " " if table.account.columns["category"].endswith(":token_seq") else "[|;]"
    lists = {item_id: _split(text, separator) for item_id, text in _commonest(table.rows, _tidy("category")).rows()}
    names = pl.Series([name for names in lists.values() for name in names], dtype=pl.String)
    usual = {} if table.exact else usual_spellings(names, table)
    return {
        item_id: {"categories": tuple(dict.fromkeys(usual.get(name, name) for name in names))}
        for item_id, names in lists.items()
    }


def _split(text: str, separator: str) -> list[str]:
    names = re.split(separator, text)
    if text.startswith("["):
        # A list as JSON writes it, or as pandas does.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            names = _leaves(ast.literal_eval(text) if "'" in text[:3] else json.loads(text))
    return [name.strip() for name in names if name.strip()]


def _leaves(value: object) -> list[str]:
    if isinstance(value, list):
        return [leaf for part in value for leaf in _leaves(part)]
    return [] if value is None else [str(value)]


def _positions(table: Table) -> Details:
    present = [name for name in DEGREES if name in table.rows]
    if len(present) == 1:
        (other,) = DEGREES.keys() - present
        raise table.error(f"there is a {present[0]} column but no {other} column. Name it with --{other}-column.")
    if not present:
        return {}
    degrees = table.rows.select("item_id", *map(_number, DEGREES))
    for (name, limit), other in zip(DEGREES.items(), reversed(DEGREES), strict=True):
        table.refuse(degrees[name].is_null() & _has_value(name), name, "which is not a number of degrees.")
        table.refuse(degrees[name].abs() > limit, name, f"but a {name} lies between -{limit} and {limit}.")
        table.refuse(
            degrees[name].is_null() & _has_value(other), name, f"but the row has a {other}. Give both or none."
        )
    places = _commonest(degrees, *map(pl.col, DEGREES))
    return {item_id: {"latitude": north, "longitude": east} for item_id, north, east in places.iter_rows()}


def _has_value(name: str) -> pl.Expr:
    return ~pl.col(name).str.to_lowercase().is_in(NO_VALUE)


def _number(name: str) -> pl.Expr:
    text = pl.col(name).str.normalize("NFKC").str.replace_many([",", "\N{MINUS SIGN}", "°"], [".", "-", ""])
    return text.cast(pl.Float64, strict=False).fill_nan(None)


def _zones(table: Table) -> Details:
    if "timezone" not in table.rows:
        return {}
    zone = pl.col("timezone")
    offset = zone.str.contains(r"^(UTC|GMT)?[+-]?[\d:.]+$")
    if table.rows.select(offset.any()).item():
        # An offset is true of one moment: it says nothing of daylight saving.
        name = table.account.columns["timezone"]
        table.account.notes.append(f"{name!r} holds offsets, not zone names, so local hours follow --timezone.")
    named = _has_value("timezone") & ~offset
    known = zone.is_in(sorted(available_timezones()))
    table.refuse(named & ~known, "timezone", "which is not a time zone. Give a name such as America/New_York.")
    return {item_id: {"timezone": name} for item_id, name in _commonest(table.rows.filter(named), zone).iter_rows()}


def _availability(table: Table) -> Details:
    if "available" not in table.rows:
        return {}
    words = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
    flag = pl.col("available").str.to_lowercase().replace_strict(words, default=_number("available") > 0)
    table.refuse(flag.is_null() & _has_value("available"), "available", "which is neither true nor false.")
    latest = table.rows.select("item_id", flag).drop_nulls().unique("item_id", keep="last").sort("item_id")
    return {item_id: {"available": available} for item_id, available in latest.iter_rows()}
