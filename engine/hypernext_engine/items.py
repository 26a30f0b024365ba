"""What the catalogue knows of an item."""

from typing import NamedTuple


class Item(NamedTuple):
    """A whole description: the latitude and longitude come together, and `timezone` is an IANA name."""

    item_id: str
    title: str | None = None
    categories: tuple[str, ...] = ()
    latitude: float | None = None
    longitude: float | None = None
    timezone: str | None = None
    available: bool = True
