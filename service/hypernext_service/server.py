"""Running the service: the socket, uvicorn, and an orderly end."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable
from typing import Final

import uvicorn
import uvloop

from hypernext_engine.errors import HypernextError
from hypernext_service.listening import bind
from hypernext_service.logs import configure_logs
from hypernext_service.options import Options
from hypernext_service.service import open_service
from hypernext_service.web.app import create_app
from hypernext_service.web.express import ExpressProtocol
from hypernext_service.web.gateway import Gateway
from hypernext_service.workers import supervise

SHUTDOWN_SECONDS: Final = 15
KEEP_ALIVE_SECONDS: Final = 75
"""Longer than the usual load balancer's, so that it never sends a request on a connection that is closing."""
YOUNG_OBJECTS: Final = 20_000
"""Between collections. A batch allocates more than Python's default of 700, and frees nearly all by counting."""


def serve(options: Options, on_ready: Callable[[str], None] | None = None) -> None:
    """Serve until SIGTERM or SIGINT, and finish the requests in flight. `on_ready` gets the service's URL."""
    options.check_exposure()
    with bind(options) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}"

        def announce() -> None:
            if on_ready:
                on_ready(url)

        if options.workers == 1:
            _serve_on(listener, options, announce)
            return
    configure_logs(options.log_level)
    supervise(_work, options.model_copy(update={"port": port}), announce)


def _work(options: Options, on_ready: Callable[[], None]) -> None:
    # With a socket each, the kernel spreads connections evenly. On a shared one, the first worker to wake takes most.
    with bind(options, shared=True) as listener:
        _serve_on(listener, options, on_ready)


def _serve_on(listener: socket.socket, options: Options, on_ready: Callable[[], None]) -> None:
    configure_logs(options.log_level)
    gc.freeze()  # Collections need not walk the libraries' objects again.
    gc.set_threshold(YOUNG_OBJECTS)
    uvloop.run(_run(listener, options, on_ready))


async def _run(listener: socket.socket, options: Options, on_ready: Callable[[], None]) -> None:
    async with open_service(options) as service:
        config = uvicorn.Config(
            Gateway(service, create_app()),
            http=ExpressProtocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
        server = uvicorn.Server(config)
        # uvicorn raises a signal again once it has stopped. It must not end the process before Redis is closed.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(server, "should_exit", True))
        listener.listen(config.backlog)
        on_ready()
        background = asyncio.create_task(service.run())
        background.add_done_callback(lambda _: setattr(server, "should_exit", True))
        await server.serve([listener])
        background.cancel()
        try:
            await background
        except* asyncio.CancelledError:
            pass
        except* HypernextError as errors:
            raise errors.exceptions[0] from None
