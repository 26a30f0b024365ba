"""Gives each role its column, and makes the cells plain text."""

import json
import re
from typing import Final

import polars as pl

from hypernext_engine.events import MAX_ID_LENGTH
from hypernext_training.reading.columns import EVENT_ID, ITEM, TIME, TYPE, USER, Layout, Role
from hypernext_training.reading.table import LINE, SURPLUS, Table, quoted
from hypernext_training.reading.times import SAMPLE, are_clocks, could_be_times, joined

OPAQUE: Final = (USER.name, ITEM.name, TYPE.name, EVENT_ID.name)
"""Columns whose text is matched exactly with what the API is later sent."""


def assign_roles(table: Table, layout: Layout) -> None:
    """Leaves `table.rows` with a column for each role that the file fills, as text with no nulls, or as typed times."""
    columns, missing = [], []
    for role in layout.roles:
        places = layout.candidates(role, table.header)
        if role is TIME and len(places) > 1 and not layout.given(role):
            places = [place for place in places if could_be_times(table.rows[str(place)])] or places
        if len(places) > 1 and all(table.rows[str(place)].equals(table.rows[str(places[0])]) for place in places):
            places = places[:1]
        if len(places) > 1:
            settle = f"Choose one with {role.option}." if role.option else "Rename one."
            raise table.error(
                f"{quoted(table.header[place] for place in places)} could each be the {role.name}. {settle}"
            )
        if places:
            table.account.columns[role.name] = table.header[places[0]]
            columns.append(_cells(table, role, table.rows[str(places[0])]))
        elif role in layout.required:
            missing.append(role)
    if missing:
        raise table.error(_explain_missing(table, layout, missing))
    columns = [_with_clock(table, layout, cells) if cells.name == TIME.name else cells for cells in columns]
    surplus = table.rows.get_column(SURPLUS, default=None)
    table.rows = table.rows.select(LINE, *columns)
    if surplus is not None:
        table.leave_out(surplus, "more cells than the header; is a delimiter unquoted?")
    table.leave_out(pl.all_horizontal(is_blank(table, cells.name) for cells in columns), "blank")


def clean_ids(table: Table, role: Role) -> None:
    """Leaves out rows with no usable id, and undoes what can be undone where ids were saved as numbers."""
    ids, noun = pl.col(role.name), role.name.removesuffix("_id")
    table.leave_out(ids == "", f"no {noun}")
    table.leave_out(ids.str.len_chars() > MAX_ID_LENGTH, f"{noun} id longer than {MAX_ID_LENGTH} characters")
    if table.exact:
        return
    table.leave_out(ids.str.contains(r"^\d[.,]\d+E\+\d\d$"), f"{noun} id that a spreadsheet has rounded, like 1.2E+11")
    if len(table.rows) and table.rows[role.name].str.contains(r"^\d+\.0$").all():
        table.rows = table.rows.with_columns(ids.str.strip_suffix(".0"))
        table.account.notes.append(f"Every {noun} id ends in '.0', as whole numbers saved as decimals do. It was cut.")


def is_blank(table: Table, name: str) -> pl.Expr:
    return pl.col(name) == "" if table.rows.schema[name] == pl.String else pl.col(name).is_null()


def usual_spellings(labels: pl.Series, table: Table) -> dict[str, str]:
    """From the rarer spellings of a label, which differ in letter case, width or a final stop, to its commonest."""
    counts = labels.rename("label").value_counts().sort("count", "label", descending=True)
    keys = counts["label"].str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    usual: dict[str, str] = {}
    changes = {
        label: usual[key]
        for label, key in zip(counts["label"], keys, strict=True)
        if usual.setdefault(key, label) != label
    }
    if changes:
        table.account.notes.append(f"Read {quoted(changes, 3)} as the commoner {quoted(changes.values(), 3)}.")
    return changes


def _cells(table: Table, role: Role, cells: pl.Series) -> pl.Series:
    cells = cells.rename(role.name)
    if role is TIME and cells.dtype in (pl.Datetime, pl.Date):
        return cells
    if cells.dtype.is_nested():
        texts = [None if value is None else json.dumps(value, default=str) for value in cells.to_list()]
        cells = pl.Series(role.name, texts, pl.String)
    elif cells.dtype.is_float():
        cells = cells.fill_nan(None)
        if role.name in OPAQUE and (cells.abs() >= 2 ** (53 if cells.dtype == pl.Float64 else 24)).any():
            raise table.error(f"{table.account.columns[role.name]!r} holds ids as rounded numbers. Save it as text.")
        cells = cells.cast(pl.String).str.strip_suffix(".0")
    try:
        text = cells.cast(pl.String).fill_null("")
    except pl.exceptions.PolarsError as error:
        raise table.error(f"{table.account.columns[role.name]!r} holds {cells.dtype}. Save it as text.") from error
    return text if table.exact and role.name in OPAQUE else text.str.strip_chars()


def _with_clock(table: Table, layout: Layout, dates: pl.Series) -> pl.Series:
    """Joins a column of bare dates to a column of times of the day, where the file has them apart."""
    if dates.dtype == pl.Datetime or dates.head(SAMPLE).cast(pl.String).str.contains(r":\d[1-9]|:[1-9]|^\d+$").any():
        return dates
    for place in layout.candidates(TIME, table.header):
        if are_clocks(clocks := table.rows[str(place)]) and could_be_times(dates):
            table.account.columns[TIME.name] += f" + {table.header[place]}"
            return joined(dates, clocks)
    return dates


def _explain_missing(table: Table, layout: Layout, missing: list[Role]) -> str:
    names = [name for name in table.header if name]
    advice = f"Name it with {' and '.join(str(role.option) for role in missing)}."
    if len(missing) == len(layout.required) or any(re.fullmatch(r"[\d.]+", name) for name in names):
        example = ",".join(role.name for role in layout.required)
        advice += f" If the file has no header, name its columns in order, as in {layout.names_option} {example}."
    if len(names) == 1:
        advice += " If that is several columns, give the --delimiter."
    return f"found no {' or '.join(role.name for role in missing)} column among {quoted(names)}. {advice}"
