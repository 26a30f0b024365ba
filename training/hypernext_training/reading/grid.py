"""Finds the table in a grid of text cells, as delimited text and a workbook's sheet both are."""

from collections.abc import Iterator
from itertools import chain
from typing import Final

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_training.reading.columns import Layout
from hypernext_training.reading.table import LINE, LINES_SHOWN, SURPLUS, Account, LeftOut, Table

HEAD_ROWS: Final = 50
"""How far down the header may be."""


def from_grid(account: Account, blocks: Iterator[pl.DataFrame], layout: Layout) -> Table:
    """Each block has `LINE` and columns named by position, which are null past the end of a row."""
    first = next(blocks, pl.DataFrame(schema=[LINE]))
    head = head_rows(first.drop(LINE))
    if not any(map(any, head)):
        raise InputError(f"{account.path} is empty.")
    if layout.names:
        header = [*layout.names, *[""] * (first.width - 1 - len(layout.names))]
        start = int(head[0][: len(layout.names)] == list(layout.names))
    else:
        start = layout.find_header(head) + 1
        header = head[start - 1]
        if above := first[LINE][: start - 1].to_list():
            account.left_out.append(LeftOut("above the header", len(above), above[:LINES_SHOWN]))
    wanted = [str(place) for place in layout.wanted(header)]
    kept = [_narrow(block, wanted, len(header)) for block in chain([first[start:]], blocks)]
    return Table(account, header, pl.concat(kept))


def head_rows(cells: pl.DataFrame) -> list[list[str]]:
    return [[cell.strip() for cell in row if cell is not None] for row in cells.head(HEAD_ROWS).iter_rows()]


def _narrow(block: pl.DataFrame, wanted: list[str], width: int) -> pl.DataFrame:
    columns = (name if name in block else pl.lit(None, pl.String).alias(name) for name in wanted)
    beyond = (pl.col(name).str.strip_chars() != "" for name in block.columns[1 + width :])
    return block.select(LINE, *columns, pl.any_horizontal(False, *beyond).alias(SURPLUS))
