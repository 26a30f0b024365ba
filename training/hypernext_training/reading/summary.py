"""What was read, for the user to check before anything is trained."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Final

import polars as pl
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from hypernext_engine.frames import Dataset
from hypernext_training.reading.table import Account

TOP_ITEMS: Final = 10
TOP_TYPES: Final = 6


@dataclass(frozen=True)
class Summary:
    """Print it with Rich. The figures are worked out only then."""

    dataset: Dataset
    accounts: list[Account]
    """The event file's, then the item file's."""

    def __rich__(self) -> Group:
        events, *items = self.accounts
        parts: list[RenderableType] = [*_section(events, [*self._figures(), *self._top_items()])]
        for account in items:
            parts += _section(account, [("Items", f"{len(self.dataset.items):,}")])
        return Group(*parts)

    def _figures(self) -> Iterator[tuple[str, str]]:
        events = self.dataset.events
        user = events["user_id"].hash()
        users, items, visits, moments = (
            keys.n_unique()
            for keys in (user, events["item_id"], user ^ events["item_id"].hash(1), user ^ events["timestamp"].hash(1))
        )
        yield "Events", f"{len(events):,} by {users:,} users on {items:,} items"
        yield "Period", f"{_moment(events['timestamp'][0])} to {_moment(events['timestamp'][-1])} UTC"
        yield "Repeats", f"{1 - visits / len(events):.0%} of events return to an item that the user has met"
        if (tied := 1 - moments / len(events)) >= 0.05:
            yield "Baskets", f"{tied:.0%} of events share their time with the user's previous one"
        types = _ranked(events["type"])
        if types["type"].to_list() != [""]:
            shown = ", ".join(f"{name or '(none)'} {count:,}" for name, count in types.head(TOP_TYPES).iter_rows())
            yield "Types", shown + (f" and {len(types) - TOP_TYPES:,} more" if len(types) > TOP_TYPES else "")
        if places := sum(item.latitude is not None for item in self.dataset.items):
            yield "Places", f"{places:,} items have coordinates"

    def _top_items(self) -> Iterator[tuple[str, str]]:
        titles = {item.item_id: item.title for item in self.dataset.items}
        top = _ranked(self.dataset.events["item_id"]).head(TOP_ITEMS)
        count_width, id_width = len(f"{top['count'][0]:,}"), min(max(map(len, top["item_id"])), 24)
        for rank, (item_id, count) in enumerate(top.iter_rows()):
            line = f"{count:>{count_width},}  {item_id:<{id_width}}  {(titles.get(item_id) or '')[:60]}"
            yield "" if rank else "Top items", line
        yield "", "Remove postage, fees and the like with --exclude-items."


def _section(account: Account, figures: list[tuple[str, str]]) -> tuple[Text, Table]:
    chosen = (ours if ours == theirs else f"{ours} = {theirs}" for ours, theirs in account.columns.items())
    rows = [("Columns", ", ".join(chosen)), *figures]
    for index, (reason, count, lines) in enumerate(account.left_out):
        where = f"{account.unit}{'s' * (count > 1)} {', '.join(map(str, lines))}{', ...' * (count > len(lines))}"
        rows.append(("" if index else "Left out", f"{count:,} row{'s' * (count > 1)}: {reason} ({where})"))
    rows += (("Note", note) for note in account.notes)
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        grid.add_row(f"  {label}", _printable(text))
    return _printable(f"Read {account.path}", "bold"), grid


def _ranked(values: pl.Series) -> pl.DataFrame:
    return values.value_counts().sort("count", values.name, descending=[True, False])


def _moment(timestamp: int) -> str:
    return (datetime(1970, 1, 1) + timedelta(milliseconds=timestamp)).isoformat(" ", "minutes")


def _printable(text: str, style: str = "") -> Text:
    """A file's text is neither markup nor a command to the terminal."""
    return Text("".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text), style)
