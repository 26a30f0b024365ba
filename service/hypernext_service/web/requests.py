"""What clients send. These are typed dictionaries because pydantic builds them several times faster than models."""

from typing import Annotated, Final, Literal, Required

from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from hypernext_engine.events import MAX_HISTORY
from hypernext_service.web.fields import (
    MAX_BATCH,
    Categories,
    EventType,
    Id,
    Ids,
    Latitude,
    Longitude,
    PastTime,
    Time,
    Zone,
)

JSON: Final = with_config(ConfigDict(extra="forbid", strict=True))
QUERY_STRING: Final = with_config(ConfigDict(extra="forbid"))


@JSON
class PostedEvent(TypedDict, total=False):
    user_id: Required[Id]
    item_id: Required[Id]
    timestamp: Annotated[PastTime | None, Field(description="Now by default; at most an hour ahead.")]
    type: Annotated[EventType | None, Field(description="Such as view, cart or purchase.")]
    event_id: Annotated[Id | None, Field(description="Unique for the user. It makes a retry safe.")]


@JSON
class PostedEvents(TypedDict):
    events: Annotated[list[PostedEvent], Field(max_length=MAX_BATCH, fail_fast=True)]


@JSON
class GivenEvent(TypedDict, total=False):
    item_id: Required[Id]
    timestamp: Time | None
    type: EventType | None


class Filters(TypedDict, total=False):
    k: Annotated[int, Field(ge=1, le=500, description="How many items; 10 by default.")]
    at: Annotated[Time | None, Field(description="The time that the answer is for; now by default.")]
    exclude: Annotated[
        list[Id] | None, Field(max_length=10 * MAX_BATCH, fail_fast=True, description="Item ids to leave out.")
    ]
    categories: Annotated[Ids | None, Field(description="Keep only items in any of these categories.")]
    candidates: Annotated[Ids | None, Field(description="Rank only these item ids.")]
    latitude: Annotated[Latitude | None, Field(description="Where the user is, with `longitude`.")]
    longitude: Longitude | None
    radius_km: Annotated[float | None, Field(gt=0, allow_inf_nan=False, description="How far to look.")]


@QUERY_STRING
class SimilarQuery(Filters):
    item_id: Id


@QUERY_STRING
class RecommendationQuery(Filters, total=False):
    user_id: Annotated[Id | None, Field(description="Whose stored history to use.")]
    basket: Annotated[Ids | None, Field(description="Item ids in the cart: context, and never returned.")]
    seen: Annotated[
        Literal["exclude", "include"] | None,
        Field(description="Whether items in the history may come back. The default is learnt from the data."),
    ]
    explain: Annotated[bool, Field(description="Add `because` to each item.")]


@JSON
class RecommendationBody(RecommendationQuery, total=False):
    history: Annotated[
        list[GivenEvent] | None,
        Field(max_length=MAX_HISTORY, fail_fast=True, description="Events to use besides the stored ones. Not stored."),
    ]


@JSON
class ItemChange(TypedDict, total=False):
    item_id: Required[Id]
    title: Annotated[str | None, Field(max_length=1000)]
    category: Categories | None
    latitude: Latitude | None
    longitude: Longitude | None
    timezone: Zone | None
    available: bool


@JSON
class ItemChanges(TypedDict):
    items: Annotated[list[ItemChange], Field(max_length=10 * MAX_BATCH, fail_fast=True)]


@JSON
class Merge(TypedDict):
    source: Annotated[Id, Field(description="The visitor.")]
    target: Annotated[Id, Field(description="The account.")]
