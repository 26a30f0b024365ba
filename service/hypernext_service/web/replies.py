"""What clients get back. These shapes describe the replies in OpenAPI, and let mypy check the routes."""

from typing import Any, Literal, NotRequired

from typing_extensions import TypedDict


class Accepted(TypedDict):
    accepted: int
    duplicates: int


class CausingEvent(TypedDict):
    item_id: str
    title: NotRequired[str]


class Reasons(TypedDict):
    events: list[CausingEvent]
    signals: list[str]


class RankedItem(TypedDict):
    item_id: str
    score: float
    title: NotRequired[str]
    distance_km: NotRequired[float]
    because: NotRequired[Reasons]


class Ranking(TypedDict):
    items: list[RankedItem]
    source: Literal["model", "trending", "degraded"]
    model: str
    history_used: int


class StoredEvent(TypedDict):
    item_id: str
    timestamp: int | float
    type: NotRequired[str]
    event_id: NotRequired[str]


class User(TypedDict):
    user_id: str
    events: list[StoredEvent]


class Erased(TypedDict):
    erased: bool


class Merged(TypedDict):
    source: str
    target: str


class Updated(TypedDict):
    updated: int


class ItemDescription(TypedDict):
    item_id: str
    title: str | None
    category: list[str]
    latitude: float | None
    longitude: float | None
    timezone: str | None
    available: bool


class Status(TypedDict):
    model: str
    model_age_seconds: int
    encoder: str
    blend: bool
    provider: str
    items: int
    types: list[str]
    metrics: dict[str, float]
    notes: list[str]
    window: dict[str, Any]
    graph_lag_events: int | None
    redis: Literal["ok", "unreachable"]
    recent_users: list[str]
    warnings: list[str]


class Probe(TypedDict):
    status: Literal["ok", "degraded"]


class Detail(TypedDict):
    path: str
    cause: str


class Failure(TypedDict):
    code: str
    message: str
    details: list[Detail]


class ErrorReply(TypedDict):
    error: Failure
