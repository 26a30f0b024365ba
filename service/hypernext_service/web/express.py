"""A short way for the commonest traffic: one whole request for a hot route, on a connection that is otherwise idle.

It goes from the parser straight to the gateway, without the task, scope and events of an ASGI cycle, which would take
a fifth of the processor. Anything else is left to uvicorn.
"""

from typing import Any, Final

import httptools
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from hypernext_service.web import hot
from hypernext_service.web.gateway import JSON_TYPE, Gateway
from hypernext_service.web.protocol import MAX_URL_BYTES, Protocol
from hypernext_service.web.refusals import Headers

_ROUTES: Final = {(method.encode(), path.encode()): (method, path) for method, path in hot.ROUTES}


class _Reader:
    """Parses one read from the socket, and forgets it."""

    _route: tuple[str, str] | None

    def __init__(self) -> None:
        self._parser = httptools.HttpRequestParser(self)

    def route_of(self, data: bytes) -> tuple[str, str] | None:
        """None unless the data is exactly one plain request for a hot route."""
        self.url, self.body, self._begun, self._route = b"", b"", 0, None
        self.headers: dict[bytes, bytes] = {}
        try:
            self._parser.feed_data(data)
            if self._begun == 1 and self._route:
                return self._route
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            pass
        self._parser = httptools.HttpRequestParser(self)
        return None

    def on_message_begin(self) -> None:
        self._begun += 1

    def on_url(self, url: bytes) -> None:
        self.url += url

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value.rstrip(b" \t")

    def on_body(self, body: bytes) -> None:
        self.body += body

    def on_message_complete(self) -> None:
        parser, (path, _, self.query) = self._parser, self.url.partition(b"?")
        is_plain = b"transfer-encoding" not in self.headers and b"#" not in self.query
        if is_plain and parser.should_keep_alive() and parser.get_http_version() == "1.1":
            self._route = _ROUTES.get((parser.get_method(), path))


class ExpressProtocol(Protocol):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        assert isinstance(self.config.app, Gateway)
        self._gateway, self._reader = self.config.app, _Reader()
        self._is_answering = self._is_last = False
        self._held = b""

    def data_received(self, data: bytes) -> None:
        if self._is_answering:  # A pipelined request, whose reply must wait its turn.
            self._held += data
            self.flow.pause_reading()
        elif self._is_idle() and len(data) <= MAX_URL_BYTES and (route := self._reader.route_of(data)):
            self._unset_keepalive_if_required()
            self._is_answering, reader = True, self._reader
            self._gateway.answer(route, reader.query, reader.headers, reader.body, self._reply)
        else:
            super().data_received(data)

    def shutdown(self) -> None:
        self._is_last = True
        if not self._is_answering:
            super().shutdown()

    def _is_idle(self) -> bool:
        cycle = self.cycle
        is_between = cycle.scope is self.scope and cycle.response_complete and not cycle.more_body if cycle else None
        return (is_between or not self.scope) and not self.flow.write_paused

    def _reply(self, status: int, body: bytes, headers: Headers) -> None:
        self._is_answering = False
        if self._socket.is_closing():
            return
        closing = [(b"connection", b"close")] * self._is_last
        lines = [
            b"%b: %b\r\n" % header for header in (*self.server_state.default_headers, *headers, *closing, JSON_TYPE)
        ]
        self._socket.write(b"".join([STATUS_LINE[status], *lines, b"content-length: %d\r\n\r\n" % len(body), body]))
        if self._is_last:
            self._socket.close()
            return
        self.on_response_complete()
        if self._held:
            held, self._held = self._held, b""
            super().data_received(held)
