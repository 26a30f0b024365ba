"""CSV and its relatives.

Lines without quotation marks are split by Polars. The rest go to the standard library's reader, which, unlike Polars'
own, takes an inch mark in an unquoted title or a space before a quote, and knows the line that each row came from.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest
from operator import methodcaller
from pathlib import Path
from typing import Final, TextIO

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_training.reading.columns import Layout
from hypernext_training.reading.grid import HEAD_ROWS, from_grid
from hypernext_training.reading.table import LINE, Account, Table
from hypernext_training.reading.writing import HEADERS, rearmed

DELIMITERS: Final = (",", "\t", ";", "|", "::")
SELDOM_QUOTED: Final = ("\t", "|", "::")
BLOCK_LINES: Final = 8192
MOST_COLUMNS: Final = 2048
LONGEST_CELL: Final = 1 << 24


class QuoteError(InputError):
    """A quotation mark opens a cell and does not close it."""


def read_delimited(path: Path, open_text: Callable[[], TextIO], layout: Layout) -> Table:
    csv.field_size_limit(LONGEST_CELL)
    with open_text() as file:
        head = list(islice(file, HEAD_ROWS))
    given = layout.options.delimiter
    delimiter = {"tab": "\t", r"\t": "\t"}.get(given, given) if given else _find_delimiter(path, head, layout)

    def read(*, quotes: bool) -> Table:
        with open_text() as file:
            return from_grid(Account(path), _blocks(path, file, delimiter, quotes=quotes), layout)

    if head and head[0].rstrip().split(delimiter) in HEADERS:
        table = read(quotes=True)
        table.rows, table.exact = table.rows.with_columns(rearmed(pl.col(pl.String))), True
        return table
    if delimiter not in SELDOM_QUOTED:
        return read(quotes=True)
    # Here a quotation mark is most often just part of a title, and one that pairs with a later one swallows rows.
    with suppress(QuoteError):
        table = read(quotes=True)
        cells = pl.col(pl.String).str.contains(f"\n.*{pl.escape_regex(delimiter)}")
        if not table.rows.select(pl.any_horizontal(False, cells.any())).item():
            return table
    return read(quotes=False)


def _blocks(path: Path, file: TextIO, delimiter: str, *, quotes: bool) -> Iterator[pl.DataFrame]:
    done = 0
    while lines := list(islice(file, BLOCK_LINES)):
        text = pl.Series(lines, dtype=pl.String)
        if not quotes or (delimiter != " " and not text.str.contains('"', literal=True).any()):
            cells = text.str.strip_chars_end("\r\n").str.split(delimiter)
            names = _column_names(path, max(cells.list.len().unique()))
            yield cells.list.to_struct(fields=names).struct.unnest().with_row_index(LINE, done + 1)
            done += len(lines)
            continue
        starts, rows, last = [], [], done + len(lines)
        # A quoted cell may run on past the block's last line.
        for end, row in _quoted_rows(path, chain(lines, file), delimiter, done):
            starts.append(done + 1)
            rows.append(row)
            if (done := end) >= last:
                break
        columns = zip(_column_names(path, max(map(len, rows))), zip_longest(*rows), strict=True)
        yield pl.DataFrame([pl.Series(LINE, starts, pl.UInt32), *(pl.Series(*column, pl.String) for column in columns)])


def _column_names(path: Path, width: int) -> list[str]:
    if width > MOST_COLUMNS:
        raise InputError(f"{path} has a row of {width:,} cells. The most that can be read is {MOST_COLUMNS:,}.")
    return [str(place) for place in range(width)]


def _quoted_rows(path: Path, lines: Iterable[str], delimiter: str, done: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it ends."""
    if len(delimiter) > 1:
        lines, delimiter = map(methodcaller("replace", delimiter, "\x1f"), lines), "\x1f"
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    end = done
    try:
        for row in reader:
            end = done + reader.line_num
            yield end, row
    except csv.Error as error:
        raise QuoteError(
            f"{path}, line {end + 1}: a cell opens with a quotation mark and does not end with one ({error}). "
            'Inside a quoted cell, write the mark twice: "".'
        ) from error


def _find_delimiter(path: Path, head: list[str], layout: Layout) -> str:
    """The one that reveals a header; failing that, the one that splits the most lines into as many cells."""

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows = [cells for line in head if len(cells := split(line, delimiter)) >= max(2, len(layout.names))]
        width, alike = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        return 0 if layout.names else max(map(layout.likeness, rows), default=0), alike, width

    def split(line: str, delimiter: str) -> list[str]:
        try:
            return next(_quoted_rows(path, [line], delimiter))[1][:MOST_COLUMNS]
        except QuoteError:
            return line.split(delimiter)[:MOST_COLUMNS]

    return max(DELIMITERS, key=merit)
