"""What the user can say about their files. Each field is the command-line option of the same name."""

from dataclasses import dataclass
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class ReadOptions:
    """A `*_column` is a name from the header of either file. An empty one means "there is none"."""

    user_column: str | None = None
    item_column: str | None = None
    time_column: str | None = None
    type_column: str | None = None
    event_id_column: str | None = None
    quantity_column: str | None = None
    title_column: str | None = None
    category_column: str | None = None
    latitude_column: str | None = None
    longitude_column: str | None = None
    columns: tuple[str, ...] = ()
    """Names for the first columns of an event file that has no header."""
    items_columns: tuple[str, ...] = ()
    """The same for the item file."""
    delimiter: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None
    timezone: str = "UTC"
    """For times that name no zone."""
    date_order: DateOrder | None = None
    time_format: str | None = None
    """A strftime pattern, or `seconds`, `milliseconds` or `excel` for numbers."""
    exclude_items: tuple[str, ...] = ()
