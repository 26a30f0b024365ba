"""The client's public calls, one for each route."""

import atexit
import math
import secrets
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice
from numbers import Integral
from typing import Any, Literal, Self, Unpack
from urllib.parse import quote
from uuid import UUID

from hypernext.client.connection import Connection, RefusedError
from hypernext.client.messages import Filters, Id, Item, ItemChange, PastEvent, Recommendations, Time, Visit
from hypernext.client.outbox import BATCH, Outbox
from hypernext_engine.events import MAX_ID_LENGTH


class Client:
    """Talks to one hypernext service. Make one for each process and share it between threads.

    A call that finds the service unavailable is tried `retries` more times. Tracked events are sent in the background
    after `flush_seconds`; once `max_pending` are waiting, `track` sends them itself.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        timeout: float = 5.0,
        retries: int = 3,
        flush_seconds: float = 0.2,
        max_pending: int = 10_000,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, retries)
        self._outbox = Outbox(self._connection, flush_seconds, max_pending)
        atexit.register(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def track(
        self,
        user_id: Id,
        item_id: Id,
        type: str | None = None,
        *,
        timestamp: Time | None = None,
        event_id: Id | None = None,
    ) -> None:
        """Queue an event. It gets its id and time now, so that it counts once however often it is sent.

        If this raises, the event was not queued.
        """
        event = {
            "user_id": _text("user_id", user_id),
            "item_id": _text("item_id", item_id),
            "timestamp": datetime.now(UTC) if timestamp is None else _time(timestamp),
            "event_id": secrets.token_urlsafe(9) if event_id is None else _text("event_id", event_id),
        }
        self._outbox.add(event | {"type": _text("type", type)} if type else event)

    @property
    def pending(self) -> int:
        """How many tracked events are not stored yet."""
        return len(self._outbox)

    def flush(self) -> None:
        """Return once every event tracked so far is stored. If one was invalid, raise once the others are."""
        self._outbox.send()
        self._outbox.report_refusal()

    def recommend(
        self,
        user_id: Id | None = None,
        *,
        k: int = 10,
        history: Sequence[Visit] | None = None,
        basket: Sequence[Id] | None = None,
        at: Time | None = None,
        seen: Literal["exclude", "include"] | None = None,
        explain: bool = False,
        **filters: Unpack[Filters],
    ) -> Recommendations:
        """What comes next for a user, a visitor's history or a basket. The user's tracked events are sent first."""
        if user_id is not None and self._outbox.holds(str(user_id)):
            self._outbox.send_quietly()
        fields = {"user_id": user_id, "history": history, "basket": basket, "at": at, "seen": seen}
        request = _given(k=k, explain=explain, **fields, **filters)
        return Recommendations.model_validate(self._connection.call("POST", "/v1/recommendations", request))

    def similar(self, item_id: Id, *, k: int = 10, **filters: Unpack[Filters]) -> Recommendations | None:
        """Related items, or None if the service has never met the item."""
        reply = self._find("/v1/similar", _given(item_id=item_id, k=k, **filters))
        return Recommendations.model_validate(reply) if reply else None

    def put_items(self, items: Iterable[ItemChange]) -> None:
        """Add or change any number of items."""
        remaining = iter(items)
        while batch := list(islice(remaining, BATCH)):
            self._connection.call("PUT", "/v1/items", {"items": batch})

    def item(self, item_id: Id) -> Item | None:
        reply = self._find(f"/v1/items/{_segment('item_id', item_id)}")
        return Item.model_validate(reply) if reply else None

    def history(self, user_id: Id) -> list[PastEvent]:
        """Oldest first, and empty for an unknown user."""
        self._outbox.send()
        reply = self._find(f"/v1/users/{_segment('user_id', user_id)}")
        return [PastEvent.model_validate(event) for event in reply["events"]] if reply else []

    def merge(self, source: Id, target: Id) -> None:
        """Join a visitor's history to an account."""
        self._outbox.send()
        self._connection.call("POST", "/v1/users/merge", {"source": source, "target": target})

    def erase(self, user_id: Id) -> None:
        # Sent first, or a waiting event would bring the user back.
        self._outbox.send()
        self._connection.call("DELETE", f"/v1/users/{_segment('user_id', user_id)}")

    def status(self) -> dict[str, Any]:
        return dict(self._connection.call("GET", "/v1/status"))

    def close(self) -> None:
        """Flush, and release the connections. This also happens when the program ends."""
        self._outbox.close()
        self._connection.close()
        atexit.unregister(self.close)
        self._outbox.report_refusal()

    def _find(self, path: str, params: dict[str, Any] | None = None) -> Any:
        try:
            return self._connection.call("GET", path, params=params)
        except RefusedError as error:
            if error.code == "not_found":
                return None
            raise


def _given(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _text(name: str, value: Id) -> str:
    """Checked here, where the caller can still be told, and not later in the background."""
    if not isinstance(value, str | Integral | UUID) or isinstance(value, bool):
        raise TypeError(f"{name} must be text, a whole number or a UUID, not {value!r}.")
    text = str(value)
    if not 0 < len(text) <= MAX_ID_LENGTH or text.encode(errors="replace").decode() != text:
        raise ValueError(f"{name} must be 1 to {MAX_ID_LENGTH} characters of valid Unicode.")
    return text


def _time(value: Time) -> Time:
    if not (value.utcoffset() is not None if isinstance(value, datetime) else math.isfinite(value)):
        raise ValueError(f"timestamp must be a datetime with a time zone, or Unix seconds, not {value!r}.")
    return value if isinstance(value, datetime) else float(value)


def _segment(name: str, value: Id) -> str:
    """Dots are escaped too, or the id `..` would climb the path."""
    return quote(_text(name, value), safe="").replace(".", "%2E")
