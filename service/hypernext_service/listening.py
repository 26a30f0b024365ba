"""Claiming the port."""

import socket

from hypernext_service.errors import ServerError
from hypernext_service.options import Options


def bind(options: Options, shared: bool = False) -> socket.socket:
    """Bound but not listening: the port is claimed at once, and connections come only when they can be answered."""
    listener = socket.socket(socket.AF_INET6 if ":" in options.host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, shared)
        listener.bind((options.host, options.port))
    except OSError as error:
        listener.close()
        raise ServerError(
            f"Cannot listen on {options.host}, port {options.port}: {error.strerror}. See --host and --port."
        ) from error
    return listener
