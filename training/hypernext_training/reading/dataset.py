"""From files to a `Dataset`: which rows are events, and what is known of the items."""

import time
from pathlib import Path
from typing import Final, NamedTuple

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_engine.events import HOUR, MAX_ID_LENGTH, SECOND
from hypernext_engine.frames import EVENT_SCHEMA, Dataset
from hypernext_training.reading.catalogue import NO_VALUE, Details, describe, read_details
from hypernext_training.reading.cells import assign_roles, clean_ids, is_blank, usual_spellings
from hypernext_training.reading.columns import ITEM, USER, Layout
from hypernext_training.reading.formats import open_table
from hypernext_training.reading.options import ReadOptions
from hypernext_training.reading.summary import Summary
from hypernext_training.reading.table import LINE, Table, quoted
from hypernext_training.reading.times import read_times

DEFAULTS: Final = ReadOptions()
EARLIEST: Final = -62_135_596_800 * SECOND
"""The start of the year 1."""
NEGATIVE: Final = r"^[-\u2212(].*[1-9]|[1-9].*-$"
"""As -2, or as accountants write it: (2) and 2-."""
FOOTER: Final = r"(?i)^((grand )?totals?:?|\(?\d+ rows?( affected)?\)?|```)$"
"""Every other row of an item file is an item, as it needs nothing but an id."""


class Reading(NamedTuple):
    dataset: Dataset
    summary: Summary


def read_dataset(events: Path, items: Path | None = None, options: ReadOptions = DEFAULTS) -> Reading:
    listed = _open_items(items, options) if items else None
    table = _open(events, Layout.of_events(options))
    tables = [table, listed] if listed else [table]
    _check_named_columns(tables, Layout.of_events(options))
    _keep_events(table, options)
    details = [read_details(table)]
    if listed:
        details.append(_listed_details(listed))
        if unlisted := sorted(set(table.rows["item_id"].unique()) - details[1].keys()):
            listed.account.notes.append(f"It lacks {len(unlisted):,} of the items with events: {quoted(unlisted, 3)}.")
    dataset = Dataset(table.rows.select(EVENT_SCHEMA.names()).rechunk(), describe(*details))
    return Reading(dataset, Summary(dataset, [table.account for table in tables]))


def _open(path: Path, layout: Layout) -> Table:
    table = open_table(path, layout)
    assign_roles(table, layout)
    return table


def _open_items(path: Path, options: ReadOptions) -> Table:
    table = _open(path, Layout.of_items(options))
    last = pl.col(LINE) == pl.col(LINE).max()
    table.leave_out(last & pl.col("item_id").str.contains(FOOTER), "a footer")
    clean_ids(table, ITEM)
    table.leave_out(pl.col("item_id").is_in(options.exclude_items), "named by --exclude-items")
    return table


def _listed_details(table: Table) -> Details:
    details = read_details(table)
    return {item_id: details.get(item_id, {}) for item_id in table.rows["item_id"]}


def _check_named_columns(tables: list[Table], layout: Layout) -> None:
    """An option must name a column of one file or the other, so that a misspelt one is not passed over."""
    for role in layout.roles:
        if layout.given(role) and not any(layout.named(role, table.header) for table in tables):
            names = quoted(name for table in tables for name in table.header if name)
            raise InputError(f"{role.option} {layout.given(role)!r} is not a column. The columns are {names}.")


def _keep_events(table: Table, options: ReadOptions) -> None:
    """Leaves the rows that are events, in time order, with every column of `EVENT_SCHEMA`."""
    table.rows = table.rows.with_columns(pl.lit("").alias(name) for name in EVENT_SCHEMA if name not in table.rows)
    clean_ids(table, USER)
    clean_ids(table, ITEM)
    too_long = pl.any_horizontal(pl.col("type", "event_id").str.len_chars() > MAX_ID_LENGTH)
    table.leave_out(too_long, f"type or event id longer than {MAX_ID_LENGTH} characters")
    _keep_timed(table, options)
    if "quantity" in table.rows:
        table.leave_out(pl.col("quantity").str.contains(NEGATIVE), "a return (negative quantity)")
    if options.exclude_items:
        if unmet := sorted(set(options.exclude_items) - set(table.rows["item_id"].unique())):
            table.account.notes.append(f"--exclude-items names {quoted(unmet)}, which no event has.")
        table.leave_out(pl.col("item_id").is_in(options.exclude_items), "named by --exclude-items")
    if not table.exact and (usual := usual_spellings(table.rows["type"], table)):
        table.rows = table.rows.with_columns(pl.col("type").replace(usual))
    table.leave_out(_duplicates(table.rows), "a duplicate of an earlier row")
    if table.rows.is_empty():
        reasons = "".join(f" Left out: {reason} ({rows:,})." for reason, rows, _ in table.account.left_out)
        raise table.error(f"there are no events in it.{reasons}")
    if not table.rows["timestamp"].is_sorted():
        table.rows = table.rows.sort("timestamp", maintain_order=True)
    users = table.rows["user_id"].unique()
    if len(placeholders := users.filter(users.str.to_lowercase().is_in(NO_VALUE)).sort()):
        table.account.notes.append(f"{quoted(placeholders)} was read as a user's id. If it means nobody, blank it.")


def _keep_timed(table: Table, options: ReadOptions) -> None:
    table.leave_out(is_blank(table, "timestamp"), "no time")
    times = read_times(table, options)
    unread = (times < EARLIEST).fill_null(True)
    if unread.sum() > len(unread) / 2:
        cause = "which cannot be read as a time. Give its form with --time-format, such as '%d.%m.%Y %H:%M'."
        table.refuse(unread, "timestamp", cause)
    table.rows = table.rows.with_columns(timestamp=times)
    table.leave_out(unread, "a time that cannot be read")
    table.leave_out(pl.col("timestamp") > int(time.time() * SECOND) + HOUR, "a time in the future")


def _duplicates(rows: pl.DataFrame) -> pl.Series:
    """A user's repeat of an event id or, without one, of an item, type and time."""
    content = (pl.when(event_id="").then(name) for name in ("item_id", "type", "timestamp"))
    keys = rows.select("user_id", "event_id", *content)
    # Comparing whole rows takes much memory, so only those that share a hash are compared.
    suspects = keys.hash_rows().is_duplicated()
    repeated = keys.filter(suspects).select(~pl.struct(pl.all()).is_first_distinct()).to_series()
    return suspects.scatter(suspects.arg_true(), repeated)
