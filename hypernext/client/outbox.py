"""Events on their way to the service. One leaves the outbox only when it is stored, or refused as invalid."""

import logging
import re
import threading
from collections import deque
from typing import Any, Final

from hypernext.client.connection import Connection, RefusedError
from hypernext_engine.errors import HypernextError

BATCH: Final = 250
"""Even with the longest ids, this many events fit the service's limit on a request's size."""

log: Final = logging.getLogger("hypernext.client")


class Outbox:
    def __init__(self, connection: Connection, delay: float, capacity: int) -> None:
        self._connection, self._delay, self._capacity = connection, delay, capacity
        self._events: deque[dict[str, Any]] = deque()
        self._added = 0
        self._timer: threading.Timer | None = None
        self._refusal: RefusedError | None = None
        self._closed = False
        self._state = threading.Lock()
        self._sending = threading.Lock()
        """One batch at a time, so that events arrive in the order in which they were added."""

    def __len__(self) -> int:
        return len(self._events)

    def add(self, event: dict[str, Any]) -> None:
        if len(self._events) >= self._capacity:
            self.send()
        with self._state:
            if self._closed:
                raise RuntimeError("The client is closed.")
            self._events.append(event)
            self._added += 1
            self._schedule()

    def holds(self, user_id: str) -> bool:
        with self._state:
            return any(event["user_id"] == user_id for event in self._events)

    def send(self, *, retry: bool = True) -> None:
        """Send what has been added so far. An invalid event is dropped, so that it holds up no other."""
        goal = self._added
        while True:
            with self._sending:
                with self._state:
                    due = min(len(self._events) - (self._added - goal), BATCH)
                    batch = [self._events[index] for index in range(due)]
                if not batch:
                    break
                try:
                    self._connection.call("POST", "/v1/events", {"events": batch}, retry=retry)
                    self._remove(range(len(batch)))
                except RefusedError as error:
                    named = (re.match(r"events\[(\d+)\]", path) for path in error.causes)
                    if not (invalid := {int(match[1]) for match in named if match}):
                        raise
                    self._remove(invalid)
                    self._refusal = error
                    log.warning("The service refused an event, which is dropped: %s", error)

    def report_refusal(self) -> None:
        """Raise, once, if an event has been dropped."""
        with self._state:
            refusal, self._refusal = self._refusal, None
        if refusal:
            raise refusal

    def send_quietly(self) -> None:
        """One try, for callers that must go on whatever happens."""
        try:
            self.send(retry=False)
        except HypernextError as error:
            log.warning("%d events wait to be sent again: %s", len(self), error)

    def close(self) -> None:
        """If this fails, the events stay, and go on being sent."""
        self.send()
        with self._state:
            self._closed = True
            if self._timer:
                self._timer.cancel()
        self.send()

    def _remove(self, indices: range | set[int]) -> None:
        with self._state:
            for index in sorted(indices, reverse=True):
                del self._events[index]

    def _schedule(self) -> None:
        if self._events and not self._timer and not self._closed:
            self._timer = threading.Timer(self._delay, self._send_later)
            self._timer.daemon = True
            self._timer.start()

    def _send_later(self) -> None:
        try:
            self.send_quietly()
        finally:
            with self._state:
                self._timer = None
                self._schedule()
