"""What every request passes through: access, limits, the error shape and timing."""

import asyncio
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import lru_cache
from time import perf_counter
from typing import Final
from urllib.parse import unquote

import orjson
from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hypernext_service import metrics
from hypernext_service.service import Service
from hypernext_service.web import hot
from hypernext_service.web.access import Access
from hypernext_service.web.refusals import Headers, RefusalError, as_refusal

MAX_BODY_BYTES: Final = 2 << 20
MAX_BYTES_IN_FLIGHT: Final = 16 * MAX_BODY_BYTES
BODY_PATIENCE_SECONDS: Final = 30
JSON_TYPE: Final = (b"content-type", b"application/json")
WITH_BODY: Final = ("POST", "PUT")
TOO_LARGE: Final = "The body is over 2 MB. Send it in parts."
OVERLOADED: Final = "The service is overloaded. Send the request again."

Reply = Callable[[int, bytes, Headers], None]
"""Sends a status, a JSON body and further headers."""


class Gateway:
    def __init__(self, service: Service, app: ASGIApp) -> None:
        self._service = service
        self._app = app
        self._access = Access(service.store.options)
        self._max_pending = service.store.options.max_pending
        self._pending = 0
        self._body_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, method, path = perf_counter(), scope["method"], scope["path"]
        route = hot.ROUTES.get((method, path))
        is_api = path.startswith("/v1/")
        body = b""
        self._pending += 1
        try:
            if is_api:
                headers = dict(scope["headers"])
                self._admit(method, route is not None, scope["query_string"], headers)
                if method in WITH_BODY:
                    body = await self._read_body(receive)
            if route:
                content = await route(self._service, scope["query_string"] if method == "GET" else body)
                status = await _send_json(send, 200, _as_json(content), [])
            else:
                status = await self._pass_on(scope, receive, send, body)
        except Exception as error:
            refusal = as_refusal(error)
            status = await _send_json(send, refusal.status, refusal.body(), refusal.headers)
        finally:
            self._pending -= 1
            self._body_bytes -= len(body)
        if is_api:
            # Only templates become labels: a path may hold a user's id, and paths are without number.
            template = path if route else getattr(scope.get("route"), "path_format", None)
            _timer((method, template) if template else ("other",), status).observe(perf_counter() - started)

    def answer(
        self, route: tuple[str, str], query: bytes, headers: dict[bytes, bytes], body: bytes, reply: Reply
    ) -> None:
        """The same, without ASGI, for a request to a hot route that has arrived whole."""
        started, method = perf_counter(), route[0]

        def finish(outcome: asyncio.Future[object]) -> None:
            self._pending -= 1
            if outcome.cancelled():  # The server is ending.
                return
            extra: Headers
            try:
                status, content, extra = 200, _as_json(outcome.result()), []
            except Exception as error:
                refusal = as_refusal(error)
                status, content, extra = refusal.status, refusal.body(), refusal.headers
            reply(status, content, extra)
            _timer(route, status).observe(perf_counter() - started)

        self._pending += 1
        try:
            self._admit(method, True, query, headers)
            work = hot.ROUTES[route](self._service, query if method == "GET" else body.removeprefix(BOM_UTF8))
            outcome = work if isinstance(work, asyncio.Future) else asyncio.ensure_future(work)
        except Exception as error:
            outcome = asyncio.get_running_loop().create_future()
            outcome.set_exception(error)
        outcome.add_done_callback(finish)

    def _admit(self, method: str, is_hot: bool, query: bytes, headers: dict[bytes, bytes]) -> None:
        self._access.check(headers)
        if self._pending > self._max_pending:
            raise RefusalError(503, OVERLOADED)
        if method in WITH_BODY:
            if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
                raise RefusalError(413, TOO_LARGE)
            # A page cannot send this type to another origin without the browser asking first.
            if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != JSON_TYPE[1]:
                raise RefusalError(422, "Send JSON, with the header `Content-Type: application/json`.")
        if query and not (is_hot and method == "GET"):
            name = unquote(query[:64].partition(b"=")[0].decode("latin-1"))
            raise RefusalError(422, "This route takes no query parameters", name)

    async def _read_body(self, receive: Receive) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_PATIENCE_SECONDS):
                while True:
                    message = await receive()
                    part = message.get("body", b"")
                    body += part
                    self._body_bytes += len(part)
                    if len(body) > MAX_BODY_BYTES:
                        raise RefusalError(413, TOO_LARGE)
                    if self._body_bytes > MAX_BYTES_IN_FLIGHT:
                        raise RefusalError(503, OVERLOADED)
                    if not message.get("more_body"):
                        break
        except TimeoutError:
            raise RefusalError(408, "The body did not arrive in time.") from None
        finally:
            self._body_bytes -= len(body)
        whole = bytes(body).removeprefix(BOM_UTF8)  # Windows tools put a byte-order mark before JSON.
        self._body_bytes += len(whole)
        return whole

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, body: bytes) -> int:
        """Let FastAPI answer. Its reply is held back until it is whole, so that a failure can still replace it."""
        try:
            unquote(scope["raw_path"], errors="strict")
        except UnicodeDecodeError:
            raise RefusalError(422, "The path is not UTF-8") from None
        messages: list[Message] = []

        async def hold(message: Message) -> None:
            messages.append(message)

        scope["state"] = {"service": self._service, "body": body}
        await self._app(scope, receive, hold)
        for message in messages:
            await send(message)
        return int(messages[0]["status"])


def _as_json(content: object) -> bytes:
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


async def _send_json(send: Send, status: int, body: bytes, headers: Headers) -> int:
    headers += (JSON_TYPE, (b"content-length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})
    return status


@lru_cache(maxsize=1024)
def _timer(route: tuple[str, ...], status: int) -> Histogram:
    return metrics.REQUEST_SECONDS.labels(" ".join(route), status)
