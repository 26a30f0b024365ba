"""CSV and its relatives.

The standard library's reader splits the lines. Unlike Polars' it takes an inch mark in an unquoted title, a space
before a quote and any kind of line end, and it knows the line that each row came from.
"""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from operator import methodcaller
from pathlib import Path
from typing import Final, Literal, TextIO

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_training.reading.columns import Layout
from hypernext_training.reading.table import EXPORT_HEADER, LINE, LINES_SHOWN, SURPLUS, Account, LeftOut, Table
from hypernext_training.reading.writing import rearmed

DELIMITERS: Final = (",", "\t", ";", "|", "::")
SELDOM_QUOTED: Final = ("\t", "|", "::")
HEAD_ROWS: Final = 50
BATCH_ROWS: Final = 8192
LONGEST_CELL: Final = 1 << 24

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class QuoteError(InputError):
    """A quotation mark opens a cell and does not close it."""


def read_delimited(path: Path, open_text: Callable[[], TextIO], layout: Layout) -> Table:
    csv.field_size_limit(LONGEST_CELL)
    with open_text() as file:
        head = list(islice(file, HEAD_ROWS))
    given = layout.options.delimiter
    delimiter = {"tab": "\t", r"\t": "\t"}.get(given, given) if given else _find_delimiter(path, head, layout)
    try:
        with open_text() as file:
            table = from_rows(Account(path), _split(path, file, delimiter), layout)
    except QuoteError:
        if delimiter not in SELDOM_QUOTED:
            raise
        with open_text() as file:
            table = from_rows(Account(path), _split(path, file, delimiter, quotes=False), layout)
    if head[0].rstrip().replace(delimiter, ",") == EXPORT_HEADER:
        table.rows, table.exact = table.rows.with_columns(rearmed(pl.col(pl.String))), True
    return table


def from_rows(account: Account, rows: Iterator[Row], layout: Layout) -> Table:
    """Find the header among the first rows, and gather the columns that may matter from the rows below it."""
    head = list(islice(rows, HEAD_ROWS))
    if not any(cell.strip() for _, cells in head for cell in cells):
        raise InputError(f"{account.path} is empty.")
    if layout.names:
        width = max(len(cells) for _, cells in head)
        header = [*layout.names, *[""] * (width - len(layout.names))]
        start = int(head[0][1][: len(layout.names)] == list(layout.names))
    else:
        start = layout.find_header(cells for _, cells in head) + 1
        header = [name.strip() for name in head[start - 1][1]]
        if above := [line for line, _ in head[: start - 1]]:
            account.left_out.append(LeftOut("above the header", len(above), above[:LINES_SHOWN]))
    wanted = layout.wanted(header)
    batches = [_gather(head[start:], wanted, len(header))]
    while batch := list(islice(rows, BATCH_ROWS)):
        batches.append(_gather(batch, wanted, len(header)))
    return Table(account, header, pl.concat(batches))


def _gather(batch: list[Row], wanted: list[int], width: int) -> pl.DataFrame:
    columns = list(zip_longest(*[cells for _, cells in batch], fillvalue=""))
    columns += [("",) * len(batch)] * (width - len(columns))
    surplus = [bool("".join(cells[width:]).strip()) for _, cells in batch] if len(columns) > width else []
    frame = pl.DataFrame(
        [
            pl.Series(LINE, [line for line, _ in batch], pl.UInt32),
            *(pl.Series(str(place), columns[place], pl.String) for place in wanted),
        ]
    )
    return frame.with_columns(pl.Series(SURPLUS, surplus) if surplus else pl.lit(False).alias(SURPLUS))


def _split(path: Path, lines: Iterable[str], delimiter: str, *, quotes: bool = True) -> Iterator[Row]:
    if len(delimiter) > 1:
        lines, delimiter = map(methodcaller("replace", delimiter, "\x1f"), lines), "\x1f"
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise QuoteError(
            f"{path}, line {line}: a cell opens with a quotation mark and does not end with one ({error}). "
            'Inside a quoted cell, write the mark twice: "".'
        ) from error


def _find_delimiter(path: Path, head: list[str], layout: Layout) -> str:
    """The one that reveals a header; failing that, the one that splits the most rows into as many cells."""

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows: list[list[str]] = []
        with suppress(QuoteError):
            rows.extend(cells for _, cells in _split(path, head, delimiter, quotes=delimiter not in SELDOM_QUOTED))
        rows = [cells for cells in rows if len(cells) >= max(2, len(layout.names))]
        width, alike = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        return 0 if layout.names else max(map(layout.likeness, rows), default=0), alike, width

    return max(DELIMITERS, key=merit)
