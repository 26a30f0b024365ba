"""A typed client for the HTTP API. It needs neither torch nor ONNX Runtime."""

from hypernext.client.api import Client
from hypernext.client.connection import RefusedError, UnavailableError
from hypernext.client.messages import Filters, Item, ItemChange, PastEvent, Recommendations, Suggestion, Visit
from hypernext_engine.errors import HypernextError

__all__ = [
    "Client",
    "Filters",
    "HypernextError",
    "Item",
    "ItemChange",
    "PastEvent",
    "Recommendations",
    "RefusedError",
    "Suggestion",
    "UnavailableError",
    "Visit",
]
