"""A file's rows while they are being read, with the account of what was left out and why."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, NamedTuple

import polars as pl

from hypernext_engine.errors import InputError

LINE: Final = "line"
SURPLUS: Final = "surplus"
"""True where a row has more cells than the header."""
LINES_SHOWN: Final = 3


class LeftOut(NamedTuple):
    reason: str
    rows: int
    lines: list[int]
    """The first few."""


@dataclass
class Account:
    """What the summary says about one file."""

    path: Path
    unit: str = "line"
    """What the format's own tools count: lines, rows or records."""
    columns: dict[str, str] = field(default_factory=dict)
    """From our names to the file's."""
    left_out: list[LeftOut] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Table:
    account: Account
    header: list[str]
    rows: pl.DataFrame
    """`LINE` and the columns that may matter: named by position at first, by role once roles are assigned."""
    exact: bool = False
    """A program wrote the text cells, so spaces and spellings in ids and types are meant."""

    def leave_out(self, condition: pl.Expr | pl.Series, reason: str) -> None:
        mask = self.rows.select(condition).to_series().fill_null(False)
        if mask.any():
            lines = self.rows[LINE].filter(mask)
            self.account.left_out.append(LeftOut(reason, len(lines), lines.sort().head(LINES_SHOWN).to_list()))
            self.rows = self.rows.filter(~mask)

    def refuse(self, condition: pl.Expr | pl.Series, column: str, cause: str) -> None:
        """Stop at the first row that meets the condition."""
        if len(found := self.rows.filter(condition)):
            line, value = found.select(LINE, column).sort(LINE).row(0)
            where = f"{self.account.unit} {line}: {self.account.columns[column]!r}"
            shown = "empty" if value in (None, "") else quoted([str(value)])
            raise InputError(f"{self.account.path}, {where} is {shown}, {cause}")

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.account.path}: {cause}")


def quoted(values: Iterable[str], most: int = 20) -> str:
    """Values from a file, short and with control characters spelt out, for a message."""
    shown = [repr(value if len(value) <= 60 else value[:60] + "…") for value in values]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")
