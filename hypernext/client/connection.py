"""Requests and their retries. Every call that the client makes is safe to repeat."""

import random
import time
from contextlib import suppress
from typing import Any, Final

import httpx
from pydantic_core import to_json

from hypernext_engine.errors import HypernextError

FIRST_PAUSE: Final = 0.1
LONGEST_PAUSE: Final = 5.0


class UnavailableError(HypernextError):
    """The service is out of reach, overloaded or without its Redis. The same call may succeed later."""


class RefusedError(HypernextError):
    """The service will not accept the request as it is."""

    def __init__(self, message: str, status: int = 0, code: str = "", causes: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.causes = causes or {}
        """By the path of each invalid field, such as `events[3].item_id`."""


class Connection:
    def __init__(self, url: str, api_key: str | None, timeout: float, retries: int) -> None:
        if httpx.URL(url).scheme not in ("http", "https"):
            raise ValueError("The URL must start with http:// or https://.")
        headers = {"Content-Type": "application/json"}
        if api_key:
            headers["Authorization"] = f"Bearer {api_key.strip()}"
        self._http = httpx.Client(base_url=url, headers=headers, timeout=timeout)
        self._retries = retries

    def call(self, method: str, path: str, body: object = None, *, params: Any = None, retry: bool = True) -> Any:
        content = None if body is None else to_json(body)
        for attempt in range(self._retries if retry else 0):
            response = None
            with suppress(UnavailableError):
                response = self._send(method, path, content, params)
                return _read(response)
            time.sleep(_pause(attempt, response))
        return _read(self._send(method, path, content, params))

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, content: bytes | None, params: Any) -> httpx.Response:
        try:
            return self._http.request(method, path, content=content, params=params)
        except httpx.TransportError as error:
            address = self._http.base_url.netloc.decode()
            raise UnavailableError(f"Cannot reach hypernext at {address}: {error}") from error


def _read(response: httpx.Response) -> Any:
    try:
        reply = response.json()
        if response.is_success:
            return reply
        message, code = reply["error"]["message"], reply["error"]["code"]
        causes = {detail["path"]: detail["cause"] for detail in reply["error"].get("details", ())}
    except (ValueError, LookupError, TypeError):
        message, code, causes = f"Got {response.status_code} {response.reason_phrase}, but not from hypernext.", "", {}
    if response.is_server_error or response.status_code in (408, 429):
        raise UnavailableError(message)
    raise RefusedError(message, response.status_code, code, causes)


def _pause(attempt: int, response: httpx.Response | None) -> float:
    """Spread at random, so that clients that failed together do not return together."""
    asked = response.headers.get("Retry-After", "") if response else ""
    seconds = int(asked) if asked.isdecimal() else FIRST_PAUSE * 2**attempt
    return min(seconds, LONGEST_PAUSE) * random.uniform(1, 1.5)
