"""The routes that carry the traffic. They parse their own input: FastAPI's parameter handling alone would take
longer than all the rest of a recommendation."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Final
from urllib.parse import unquote_plus

from pydantic import TypeAdapter

from hypernext_engine.events import USER_END, Event, pack_event
from hypernext_engine.queries import Query
from hypernext_service.ingesting import Posted
from hypernext_service.service import Service
from hypernext_service.web import replies, requests
from hypernext_service.web.fields import now
from hypernext_service.web.refusals import RefusalError

LIST_PARAMETERS: Final = frozenset({"basket", "exclude", "categories", "candidates"})

_events = TypeAdapter(requests.PostedEvents).validator.validate_json
_recommendation_body = TypeAdapter(requests.RecommendationBody).validator.validate_json
_recommendation_query = TypeAdapter(requests.RecommendationQuery).validator.validate_python
_similar_query = TypeAdapter(requests.SimilarQuery).validator.validate_python


async def post_events(service: Service, body: bytes) -> replies.Accepted:
    arrived = now()
    events = []
    for event in _events(body)["events"]:
        user_id, timestamp, event_id = event["user_id"], event.get("timestamp"), event.get("event_id") or ""
        fields = Event(event["item_id"], arrived if timestamp is None else timestamp, event.get("type") or "", event_id)
        record = user_id.encode() + USER_END + pack_event(fields)
        events.append(Posted(user_id, record, timestamp is None and not event_id))
    accepted = await service.ingesting.post(events)
    return {"accepted": accepted, "duplicates": len(events) - accepted}


def get_recommendations(service: Service, query_string: bytes) -> Awaitable[object]:
    return service.answering.ask(_query(_recommendation_query(_parameters(query_string))))


def post_recommendations(service: Service, body: bytes) -> Awaitable[object]:
    return service.answering.ask(_query(_recommendation_body(body)))


async def get_similar(service: Service, query_string: bytes) -> object:
    fields = _similar_query(_parameters(query_string))
    answer = await service.answering.ask_for_similar((fields["item_id"], _query(fields)))
    if answer is None:
        raise RefusalError(404, "There is no such item.", "item_id")
    return answer


ROUTES: Final[dict[tuple[str, str], Callable[[Service, bytes], Awaitable[object]]]] = {
    ("POST", "/v1/events"): post_events,
    ("GET", "/v1/recommendations"): get_recommendations,
    ("POST", "/v1/recommendations"): post_recommendations,
    ("GET", "/v1/similar"): get_similar,
}
"""A GET route takes the query string, and a POST route the body."""


def position(fields: Mapping[str, Any], path: str = "") -> tuple[float, float] | None:
    latitude, longitude = fields.get("latitude"), fields.get("longitude")
    if latitude is None and longitude is None:
        return None
    if latitude is None or longitude is None:
        missing = "latitude" if latitude is None else "longitude"
        raise RefusalError(422, "Give both latitude and longitude, or neither", path + missing)
    return latitude, longitude


def _query(fields: dict[str, Any]) -> Query:
    get = fields.get
    at = now() if (given := get("at")) is None else given
    query = Query(at, get("user_id") or "", k=get("k", 10), is_now=given is None)
    if len(fields) > ("user_id" in fields) + ("k" in fields):
        query.history = [
            Event(event["item_id"], at if (time := event.get("timestamp")) is None else time, event.get("type") or "")
            for event in get("history") or ()
        ]
        query.basket, query.exclude = get("basket") or (), get("exclude") or ()
        query.categories, query.candidates = get("categories"), get("candidates")
        query.position, query.radius_km = position(fields), get("radius_km")
        query.seen, query.explain = get("seen"), get("explain", False)
    return query


def _parameters(query_string: bytes) -> dict[str, Any]:
    """As `parse_qs` would give them, in a fifth of the time, and with no guess at bytes that are not UTF-8."""
    parameters: dict[str, Any] = {}
    try:
        for pair in query_string.decode().split("&"):
            name, _, value = pair.partition("=")
            if "%" in pair or "+" in pair:
                name, value = unquote_plus(name, errors="strict"), unquote_plus(value, errors="strict")
            if name in LIST_PARAMETERS:
                parameters.setdefault(name, []).append(value)
            elif name in parameters:
                raise RefusalError(422, "The parameter is given more than once", name[:64])
            elif pair:
                parameters[name] = value
    except UnicodeDecodeError:
        raise RefusalError(422, "The query string is not UTF-8") from None
    return parameters
