"""What the client sends and what it gives back."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Required, TypedDict
from uuid import UUID

from pydantic import BaseModel, ConfigDict

Id = str | int | UUID
"""A number or a UUID means its usual text."""
Time = datetime | float
"""A datetime with a zone, or Unix seconds."""


class Visit(TypedDict, total=False):
    """An event that shapes one answer and is not stored."""

    item_id: Required[Id]
    timestamp: Time
    type: str


class Filters(TypedDict, total=False):
    exclude: Sequence[Id]
    categories: Sequence[str]
    candidates: Sequence[Id]
    latitude: float
    longitude: float
    radius_km: float


class ItemChange(TypedDict, total=False):
    """Fields that are left out stay as they are."""

    item_id: Required[Id]
    title: str | None
    category: str | Sequence[str]
    latitude: float | None
    longitude: float | None
    timezone: str | None
    available: bool


class Reply(BaseModel):
    """Fields that a later release of the service adds are ignored."""

    model_config = ConfigDict(frozen=True)


class Cause(Reply):
    item_id: str
    title: str | None = None


class Because(Reply):
    events: list[Cause]
    signals: list[str]


class Suggestion(Reply):
    item_id: str
    score: float
    title: str | None = None
    distance_km: float | None = None
    because: Because | None = None


class Recommendations(Reply):
    items: list[Suggestion]
    source: Literal["model", "trending", "degraded"]
    model: str
    history_used: int = 0

    @property
    def item_ids(self) -> list[str]:
        return [item.item_id for item in self.items]


class PastEvent(Reply):
    item_id: str
    timestamp: datetime
    type: str | None = None
    event_id: str | None = None


class Item(Reply):
    item_id: str
    title: str | None = None
    category: list[str] = []
    latitude: float | None = None
    longitude: float | None = None
    timezone: str | None = None
    available: bool = True
