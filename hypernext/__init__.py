"""The command line and the Python client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hypernext.client import Client, HypernextError, RefusedError, UnavailableError

__all__ = ["Client", "HypernextError", "RefusedError", "UnavailableError"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The client is imported on first use, so that the command line does not wait for it."""
        if name in __all__:
            return getattr(import_module("hypernext.client"), name)
        raise AttributeError(f"module 'hypernext' has no attribute {name!r}")
