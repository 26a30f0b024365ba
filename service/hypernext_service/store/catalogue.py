"""The catalogue, in two layers: what item files said, and above it the fields that were set through the API.

The layers let an import tell a field that changed in the file from one that the file merely repeats, which must not
undo a later edit.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final

import orjson

from hypernext_engine.items import Item
from hypernext_service.store.core import Script, Store

Change = dict[str, Any]
"""An `item_id`, and new values for some other fields of `Item`."""

ITEMS: Final = Script("items")
PARTITION: Final = 0
FIELDS: Final = Item._fields[1:]


def changed_items(changes: Iterable[Change], current: Callable[[str], Item | None]) -> list[Item]:
    """The whole descriptions that the changes lead to, leaving out the items that are so already."""
    items: dict[str, Item] = {}
    for change in changes:
        item_id = change["item_id"]
        before = items.get(item_id) or current(item_id)
        item = (before or Item(item_id))._replace(**change)
        if "categories" in change:
            item = item._replace(categories=tuple(item.categories))
        if item != before:
            items[item_id] = item
    return list(items.values())


async def edit(store: Store, changes: Sequence[Change]) -> dict[int, int]:
    """Returns the log position written."""
    writes = [
        ("edits", _edit_key(name, change["item_id"]), orjson.dumps(value))
        for change in changes
        for name, value in change.items()
    ]
    return {PARTITION: await _write(store, changes, writes)}


async def import_items(store: Store, items: Sequence[Item]) -> None:
    earlier = await store.command("HMGET", store.key(PARTITION, "items"), *(item.item_id for item in items))
    edited = await store.command(
        "HMGET", store.key(PARTITION, "edits"), *(_edit_key("item_id", item.item_id) for item in items)
    )
    changes: list[Change] = []
    writes: list[tuple[str, str, bytes]] = []
    for item, stored, has_edits in zip(items, earlier, edited, strict=True):
        before = orjson.loads(stored) if stored else {}
        news = _news(item, before)
        if stored and not news:
            continue
        writes.append(("items", item.item_id, orjson.dumps(before | news)))
        if has_edits:
            for name in list(news):
                key = _edit_key(name, item.item_id)
                if stored:  # The file has changed since the edit could have been made, so it is the later word.
                    writes.append(("edits", key, b""))
                elif await store.command("HEXISTS", store.key(PARTITION, "edits"), key):
                    del news[name]
        changes.append({"item_id": item.item_id, **news})
    if changes:
        await _write(store, changes, writes)


async def read(store: Store) -> list[Change]:
    """The whole catalogue, as changes to apply in order."""
    changes: list[Change] = []
    async for item_id, fields in store.client.hscan_iter(store.key(PARTITION, "items"), count=5000):
        changes.append({"item_id": item_id.decode(), **orjson.loads(fields)})
    async for key, value in store.client.hscan_iter(store.key(PARTITION, "edits"), count=5000):
        name, _, item_id = key.decode().partition(":")
        changes.append({"item_id": item_id, name: orjson.loads(value)})
    return sorted(changes, key=lambda change: change["item_id"])


def _news(item: Item, before: dict[str, Any]) -> dict[str, Any]:
    """The fields that differ from the last import. An empty field says nothing: the file may lack its column."""
    stated: dict[str, Any] = {
        name: value for name, value in zip(FIELDS, item[1:], strict=True) if value not in (None, ())
    }
    if item.categories:
        stated["categories"] = list(item.categories)
    news = {name: value for name, value in stated.items() if value != before.get(name, Item._field_defaults[name])}
    if news.keys() & {"latitude", "longitude"}:
        news |= {"latitude": item.latitude, "longitude": item.longitude}
    return news


def _edit_key(name: str, item_id: str) -> str:
    return f"{name}:{item_id}"


async def _write(store: Store, changes: Sequence[Change], writes: Iterable[tuple[str, str, bytes]]) -> int:
    return int(await store.run(ITEMS, PARTITION, orjson.dumps(changes), *(word for write in writes for word in write)))
