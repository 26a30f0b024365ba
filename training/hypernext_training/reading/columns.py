"""The usual names of columns, and which columns of a header could play each role."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Final, Self

from hypernext_training.reading.options import ReadOptions


@dataclass(frozen=True)
class Role:
    name: str
    """Our own name for the column, which wins over every other."""
    field: str | None
    """The field of `ReadOptions` that names the column."""
    usual: tuple[str, ...]
    """Patterns for other names as `plain` spells them, the surest first."""

    @property
    def option(self) -> str | None:
        return self.field and "--" + self.field.replace("_", "-")

    def rank(self, name: str) -> int | None:
        patterns = (self.name.replace("_", ""), *self.usual)
        return next((rank for rank, pattern in enumerate(patterns) if re.fullmatch(pattern, plain(name))), None)


_PERSON: Final = "(user|customer|client|member|account|buyer|shopper|reviewer|person|cust)"
_THING: Final = "(item|product|article|movie|film|book|track|song|video|game|content|listing|poi|venue|place|business)"
_ID: Final = "(id|no|nr|number|code|key|uuid)"
_TITLES: Final = (f"{_THING}(title|name)|lineitemname", f"{_THING}?description")

USER: Final = Role(
    "user_id",
    "user_column",
    (f"{_PERSON}{_ID}|uid", f"{_PERSON}|username", "(visitor|anonymous|distinct|userpseudo)id|visitor", "session(id)?"),
)
ITEM: Final = Role(
    "item_id",
    "item_column",
    (f"{_THING}{_ID}|stockcode|iid", f"({_THING}|lineitem|variant)?sku(id)?|asin|isbn", f"{_THING}|(location|loc)id"),
)
TIME: Final = Role(
    "timestamp",
    "time_column",
    (
        ".*(time|timestamp|date|epoch|utc)(ms|s|millis|micros|seconds|gmt|local)?|(time|date)of.*|ts|when|day|tdat"
        "|(created|updated|occurred|ordered|purchased|paid|shipped|viewed|visited|rated|sent|received)(at|on)?",
    ),
)
TYPE: Final = Role(
    "type", "type_column", ("(event|action|interaction|behaviou?r)(type|name)", "event|action|behaviou?r")
)
EVENT_ID: Final = Role("event_id", "event_id_column", ())
QUANTITY: Final = Role("quantity", "quantity_column", ("(lineitem|item|product|order)?(quantity|qty)(ordered)?",))
TITLE: Final = Role("title", "title_column", _TITLES)
CATEGORY: Final = Role(
    "category",
    "category_column",
    (
        f"{_THING}?(categories|category(name)?|catname)|genres?",
        "categorycode|categoryl1|department|producttype|class",
        f"{_THING}?cat(egory)?id",
    ),
)
LATITUDE: Final = Role("latitude", "latitude_column", (f"{_THING}?lat(itude)?",))
LONGITUDE: Final = Role("longitude", "longitude_column", (f"{_THING}?(lon|lng|long|longitude)",))
TIMEZONE: Final = Role("timezone", None, ("tz",))
AVAILABLE: Final = Role("available", None, ("isavailable|availability|instock",))

# A bare "id" or "name" is the item's only in an item file. Beside events it may be the order's or the customer's.
_LISTED_ITEM: Final = Role(ITEM.name, ITEM.field, (ITEM.usual[0], "id", *ITEM.usual[1:]))
_LISTED_TITLE: Final = Role(TITLE.name, TITLE.field, (_TITLES[0], "name", _TITLES[1]))
_DETAILS: Final = (CATEGORY, LATITUDE, LONGITUDE, TIMEZONE, AVAILABLE)


@dataclass(frozen=True)
class Layout:
    """What to look for in one kind of file."""

    required: tuple[Role, ...]
    optional: tuple[Role, ...]
    names: tuple[str, ...]
    """The user's names for the columns of a file with no header."""
    names_option: str
    options: ReadOptions

    @classmethod
    def of_events(cls, options: ReadOptions) -> Self:
        optional = (TYPE, EVENT_ID, QUANTITY, TITLE, *_DETAILS)
        return cls((USER, ITEM, TIME), optional, options.columns, "--columns", options)

    @classmethod
    def of_items(cls, options: ReadOptions) -> Self:
        return cls((_LISTED_ITEM,), (_LISTED_TITLE, *_DETAILS), options.items_columns, "--items-columns", options)

    @property
    def roles(self) -> tuple[Role, ...]:
        return self.required + self.optional

    def given(self, role: Role) -> str | None:
        given: str | None = getattr(self.options, role.field) if role.field else None
        return given

    def named(self, role: Role, header: Sequence[str]) -> list[int]:
        """The positions that the role's option points to."""
        given = self.given(role)
        if not given:
            return []
        for spell in (str.strip, plain):
            if found := [place for place, name in enumerate(header) if spell(name) == spell(given) != ""]:
                return found
        return []

    def candidates(self, role: Role, header: Sequence[str]) -> list[int]:
        """The positions with the surest name for the role. An option may be meant for the other file of the two."""
        if self.given(role) == "":
            return []
        if named := self.named(role, header):
            return named
        taken = {place for other in self.roles for place in self.named(other, header)}
        ranks = {place: role.rank(name) for place, name in enumerate(header) if place not in taken}
        best = min((rank for rank in ranks.values() if rank is not None), default=-1)
        return [place for place, rank in ranks.items() if rank == best]

    def wanted(self, header: Sequence[str]) -> list[int]:
        return sorted({place for role in self.roles for place in self.candidates(role, header)})

    def likeness(self, row: Sequence[str]) -> int:
        """How many of the required columns the row names."""
        return sum(bool(self.candidates(role, row)) for role in self.required)

    def find_header(self, rows: Iterable[Sequence[str]]) -> int:
        """The index of the row most like a header: the first that names the most required columns, then the fullest."""
        scores = [(self.likeness(row), len(self.wanted(row)), sum(map(bool, row))) for row in rows]
        return scores.index(max(scores))


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Without letter case, punctuation, a unit in brackets, or a type such as RecBole's `:token`."""
    name = re.sub(r":(token|float)(_seq)?\s*$|\(.*\)", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\W_]", "", name)
