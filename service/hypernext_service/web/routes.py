"""The routes for users, items and status. Bodies arrive from the gateway unparsed, as they do for the hot routes."""

import asyncio
from contextlib import suppress
from typing import Annotated, Final

from fastapi import APIRouter, Depends, Path, Request
from pydantic import TypeAdapter
from starlette.convertors import PathConvertor, register_url_convertor

from hypernext_engine.events import MAX_ID_LENGTH, SECOND, Event, unpack_history
from hypernext_service.service import Service
from hypernext_service.store import catalogue, histories, people
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.web import replies, requests
from hypernext_service.web.hot import position
from hypernext_service.web.refusals import RefusalError

RECENT_USERS: Final = 10


class IdConvertor(PathConvertor):
    """`path` stops at a line break, and would take "a\\n" for the user "a"."""

    regex = r"[\s\S]+"


register_url_convertor("id", IdConvertor())


async def _service(request: Request) -> Service:
    service: Service = request.state.service
    return service


async def _body(request: Request) -> bytes:
    body: bytes = request.state.body
    return body


TheService = Annotated[Service, Depends(_service)]
Body = Annotated[bytes, Depends(_body)]
PathId = Annotated[str, Path(min_length=1, max_length=MAX_ID_LENGTH)]

router = APIRouter(prefix="/v1")
_item_changes = TypeAdapter(requests.ItemChanges)
_merge = TypeAdapter(requests.Merge)


@router.put("/items")
async def put_items(service: TheService, body: Body) -> replies.Updated:
    items = _item_changes.validate_json(body)["items"]
    changes = [_change(item, f"items[{index}].") for index, item in enumerate(items)]
    await service.folded(await catalogue.edit(service.store, changes))
    return {"updated": len(changes)}


@router.get("/items/{item_id:id}")
async def get_item(service: TheService, item_id: PathId) -> replies.ItemDescription:
    replica = service.replica
    if (item := await replica.call(replica.recommender.item, item_id)) is None:
        raise RefusalError(404, "There is no such item.", "item_id")
    return {
        "item_id": item.item_id,
        "title": item.title,
        "category": list(item.categories),
        "latitude": item.latitude,
        "longitude": item.longitude,
        "timezone": item.timezone,
        "available": item.available,
    }


@router.post("/users/merge")
async def merge_users(service: TheService, body: Body) -> replies.Merged:
    merge = _merge.validate_json(body)
    if merge["source"] == merge["target"]:
        raise RefusalError(422, "A user cannot be merged into themselves", "target")
    await service.folded(await people.merge(service.store, merge["source"], merge["target"]))
    return merge


@router.get("/users/{user_id:id}")
async def get_user(service: TheService, user_id: PathId) -> replies.User:
    [(owner, history)] = await histories.read(service.store, service.store.partition_of(user_id), [user_id])
    if owner != user_id:
        raise RefusalError(404, "This visitor was merged into an account, which has the history.", "user_id")
    if not history:
        raise RefusalError(404, "There is no such user.", "user_id")
    return {"user_id": user_id, "events": [_stored_event(event) for event in unpack_history(history)]}


@router.delete("/users/{user_id:id}")
async def erase_user(service: TheService, user_id: PathId) -> replies.Erased:
    await service.folded(await people.erase(service.store, user_id))
    return {"erased": True}


@router.get("/status")
async def get_status(service: TheService) -> replies.Status:
    lag, replica = await service.measure(), service.replica
    version = replica.recommender.version
    graph = await replica.call(replica.recommender.status)
    return {
        "model": version.name,
        "model_age_seconds": round(service.model_age_seconds),
        "encoder": graph["encoder"],
        "blend": graph["blend"],
        "provider": replica.recommender.provider,
        "items": graph["items"],
        "types": graph["types"],
        "metrics": version.manifest.metrics,
        "notes": version.manifest.notes,
        "window": graph["window"],
        "graph_lag_events": lag,
        "redis": "unreachable" if lag is None else "ok",
        "recent_users": [] if lag is None else await _recent_users(service),
        "warnings": service.warnings,
    }


async def _recent_users(service: Service) -> list[str]:
    with suppress(*REDIS_ERRORS, TimeoutError):
        async with asyncio.timeout(1):
            return await histories.recent_users(service.store, RECENT_USERS)
    return []


def _change(item: requests.ItemChange, path: str) -> catalogue.Change:
    change: catalogue.Change = dict(item)
    if position(item, path) is None and ("latitude" in item or "longitude" in item):
        change |= {"latitude": None, "longitude": None}
    if "category" in item:
        change["categories"] = list(dict.fromkeys(change.pop("category") or []))
    return change


def _stored_event(event: Event) -> replies.StoredEvent:
    seconds, fraction = divmod(event.timestamp, SECOND)
    stored: replies.StoredEvent = {
        "item_id": event.item_id,
        "timestamp": event.timestamp / SECOND if fraction else seconds,
    }
    if event.type:
        stored["type"] = event.type
    if event.event_id:
        stored["event_id"] = event.event_id
    return stored
