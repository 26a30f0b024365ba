"""What the recommender is asked, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, NotRequired, TypedDict

from hypernext_engine.events import Event


@dataclass(slots=True)
class Query:
    """One request, already validated."""

    at: int
    """The time that the answer is for, in Unix milliseconds."""
    user_id: str = ""
    stored: bytes = b""
    """The user's packed history."""
    history: Sequence[Event] = ()
    """Further events, in any order."""
    basket: Sequence[str] = ()
    k: int = 10
    seen: Literal["exclude", "include"] | None = None
    exclude: Sequence[str] = ()
    categories: Sequence[str] | None = None
    candidates: Sequence[str] | None = None
    position: tuple[float, float] | None = None
    """Latitude and longitude."""
    radius_km: float | None = None
    explain: bool = False
    is_now: bool = False
    """Whether `at` is only when the request came, and not a time that the caller chose."""


class Cause(TypedDict):
    """One of the user's own events, or an item of the basket."""

    item_id: str
    title: NotRequired[str]


class Because(TypedDict):
    events: list[Cause]
    signals: list[str]


class Suggestion(TypedDict):
    item_id: str
    score: float
    title: NotRequired[str]
    distance_km: NotRequired[float]
    because: NotRequired[Because]


class Answer(NamedTuple):
    items: list[Suggestion]
    source: Literal["model", "trending"]
    history_used: int
