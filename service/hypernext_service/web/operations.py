"""Each route's purpose, shapes and examples, for the OpenAPI description."""

from dataclasses import dataclass, field
from typing import Any, Final

from hypernext_service.web import replies, requests


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    name: str
    summary: str
    reply: type
    reply_example: dict[str, Any]
    request: type | None = None
    """The query string of a GET, or else the body."""
    example: dict[str, Any] = field(default_factory=dict)
    """Of the request or, where there is none, of the path's parameters."""
    missing: str = ""
    """What a 404 means."""


MODEL: Final = "20240501-120000-3fa9c1"
EVENT: Final = {"item_id": "p9", "timestamp": 1700000000, "type": "view", "event_id": "e1"}
ITEM: Final = {"item_id": "p3", "title": "Trail shoes", "category": ["Running"], "available": True}
MERGE: Final = {"source": "visitor-81f2", "target": "u1"}
RANKING: Final = {
    "items": [{"item_id": "p3", "score": 0.21, "title": "Trail shoes"}],
    "source": "model",
    "model": MODEL,
    "history_used": 12,
}
STATUS: Final = {
    "model": MODEL,
    "model_age_seconds": 7200,
    "encoder": "hyperrec",
    "blend": True,
    "provider": "CPUExecutionProvider",
    "items": 400,
    "types": ["view", "cart", "purchase"],
    "metrics": {"ndcg@10": 0.14},
    "notes": [],
    "window": {"number": 9, "events": 310, "length": 2000, "hyperedges": 88, "nodes": 143, "incidences": 270},
    "graph_lag_events": 0,
    "redis": "ok",
    "recent_users": ["u1"],
    "warnings": [],
}

OPERATIONS: Final = (
    Operation(
        "post", "/v1/events", "post_events",
        "Store up to 1,000 events. The answer comes once they are durable. One invalid event stores none.",
        replies.Accepted, {"accepted": 1, "duplicates": 0},
        requests.PostedEvents, {"events": [{"user_id": "u1", **EVENT}]},
    ),
    Operation(
        "get", "/v1/recommendations", "get_recommendations",
        "The best next items for a user. Repeat a parameter to give a list.",
        replies.Ranking, RANKING,
        requests.RecommendationQuery, {"user_id": "u1", "k": 10},
    ),
    Operation(
        "post", "/v1/recommendations", "post_recommendations",
        "The best next items for a user, a history or a basket.",
        replies.Ranking, RANKING,
        requests.RecommendationBody, {"user_id": "u1", "basket": ["p9"], "k": 4, "exclude": ["p1"]},
    ),
    Operation(
        "get", "/v1/similar", "get_similar",
        "Items related to one item. Repeat a parameter to give a list.",
        replies.Ranking, RANKING | {"history_used": 1},
        requests.SimilarQuery, {"item_id": "p9", "k": 6},
        missing="The item is unknown.",
    ),
    Operation(
        "put", "/v1/items", "put_items",
        "Add or change items. An omitted field stays as it is, and null clears one.",
        replies.Updated, {"updated": 1},
        requests.ItemChanges, {"items": [ITEM]},
    ),
    Operation(
        "get", "/v1/items/{item_id}", "get_item",
        "What the catalogue knows of an item.",
        replies.ItemDescription, ITEM | {"latitude": None, "longitude": None, "timezone": None},
        example={"item_id": "p3"},
        missing="The item is unknown.",
    ),
    Operation(
        "get", "/v1/users/{user_id}", "get_user",
        "A user's stored events, oldest first. Times are Unix seconds.",
        replies.User, {"user_id": "u1", "events": [EVENT]},
        example={"user_id": "u1"},
        missing="The user is unknown, or was merged into an account.",
    ),
    Operation(
        "delete", "/v1/users/{user_id}", "erase_user",
        "Erase a user, and the visitors that were merged into them. Safe to repeat.",
        replies.Erased, {"erased": True},
        example={"user_id": "u2"},
    ),
    Operation(
        "post", "/v1/users/merge", "merge_users",
        "Join a visitor's history to an account, where their later events go too. Safe to repeat.",
        replies.Merged, MERGE,
        requests.Merge, MERGE,
    ),
    Operation(
        "get", "/v1/status", "get_status",
        "The served model, the open window, and how far the live graph lags behind the log.",
        replies.Status, STATUS,
    ),
    Operation("get", "/healthz", "get_health", "The process is alive.", replies.Probe, {"status": "ok"}),
    Operation(
        "get", "/readyz", "get_readiness",
        "The process can answer. It stays ready, as `degraded`, while Redis is out of reach.",
        replies.Probe, {"status": "ok"},
    ),
)  # fmt: skip
