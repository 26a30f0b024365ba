"""Every error's one shape."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final

import orjson
from pydantic import ValidationError
from redis.exceptions import OutOfMemoryError

from hypernext_engine.errors import InputError
from hypernext_service.store.connection import REDIS_ERRORS
from hypernext_service.web.replies import Detail, ErrorReply

logger = logging.getLogger(__name__)

Headers = list[tuple[bytes, bytes]]

MAX_DETAILS: Final = 10
MAX_PATH_PART: Final = 64
CODES: Final = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "timeout",
    413: "too_large",
    422: "invalid_request",
    500: "internal_error",
    503: "unavailable",
}
HEADERS: Final = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


class RefusalError(Exception):
    def __init__(self, status: int, cause: str, path: str = "", headers: Headers | None = None) -> None:
        self.status = status
        self.details: list[Detail] = [{"path": path, "cause": cause}]
        self.headers = [*HEADERS.get(status, ()), *(headers or ())]

    def body(self) -> bytes:
        path, cause = self.details[0]["path"], self.details[0]["cause"]
        message = f"{path}: {cause}" if path else cause
        reply: ErrorReply = {"error": {"code": CODES[self.status], "message": message, "details": self.details}}
        return orjson.dumps(reply)


def invalid(errors: Sequence[Mapping[str, Any]]) -> RefusalError:
    """From pydantic's errors, which are not passed on whole: they quote the input."""
    refusal = RefusalError(422, "")
    refusal.details = [{"path": _path(error["loc"]), "cause": _cause(error)} for error in errors[:MAX_DETAILS]]
    return refusal


def as_refusal(error: Exception) -> RefusalError:
    if isinstance(error, RefusalError):
        return error
    if isinstance(error, ValidationError):
        return invalid(error.errors(include_url=False, include_context=False, include_input=False))
    if isinstance(error, InputError):
        return RefusalError(422, str(error))
    if isinstance(error, OutOfMemoryError):
        return RefusalError(503, "Redis is full. Send the request again later.")
    if isinstance(error, REDIS_ERRORS):
        return RefusalError(503, "Redis is out of reach. Send the request again.")
    logger.error("A request failed", exc_info=error)
    return RefusalError(500, "The service failed; its log says why.")


def _path(location: Iterable[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part[:MAX_PATH_PART]}" for part in location)
    return "".join(parts).removeprefix(".").encode(errors="replace").decode()


def _cause(error: Mapping[str, Any]) -> str:
    return "Unknown field" if error["type"] == "extra_forbidden" else str(error["msg"]).removeprefix("Value error, ")
