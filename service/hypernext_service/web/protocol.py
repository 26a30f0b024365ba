"""uvicorn's HTTP protocol, with a bound on a request's head, our error shape, and one write for each reply."""

import asyncio
from typing import Any, Final, cast

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from hypernext_service.web.refusals import RefusalError

MAX_URL_BYTES: Final = 65_535
"""The parser's own limit."""
MAX_HEAD_BYTES: Final = 4 * MAX_URL_BYTES


class _JoiningTransport:
    """uvicorn writes a reply's head and its body apart, which costs a second system call and a second packet."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._head and data.startswith(b"HTTP/1.1 200"):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._socket, self._joining = transport, _JoiningTransport(transport)
        self._head_bytes = 0
        self.url = b""
        super().connection_made(cast(asyncio.Transport, self._joining))

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        is_in_head = self.cycle is None or self.cycle.scope is not self.scope
        # Only reads after the head's first count: that one may be mostly the body of the request before.
        self._head_bytes = (self._head_bytes + len(data) if self._head_bytes else 1) if is_in_head else 0
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")

    def send_400_response(self, msg: str) -> None:
        too_long = RefusalError(422, "The URL is over 64 KB. Send long lists in the body of a POST.")
        refusal = too_long if len(self.url) > MAX_URL_BYTES else RefusalError(400, msg)
        body = refusal.body()
        head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n" % len(body)
        self.transport.write(STATUS_LINE[refusal.status] + head + body)
        self.transport.close()

    def on_response_complete(self) -> None:
        self._joining.flush()  # A reply to HEAD has no body to follow.
        super().on_response_complete()
