"""Prometheus metrics. With several workers each writes its own file, and whichever is scraped adds them up."""

import os
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

SHARED_FOLDER: Final = "PROMETHEUS_MULTIPROC_DIR"
REGISTRY: Final = CollectorRegistry()

REQUEST_SECONDS: Final = Histogram(
    "hypernext_request_seconds",
    "Time from a request's headers to its answer.",
    ["route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=REGISTRY,
)
BATCH_SIZE: Final = Histogram(
    "hypernext_batch_size", "Recommendation requests in one run.", buckets=[2**n for n in range(8)], registry=REGISTRY
)
ANSWERS: Final = Counter("hypernext_answers", "Recommendation answers.", ["source"], registry=REGISTRY)
EVENTS: Final = Counter("hypernext_events", "Posted events.", ["outcome"], registry=REGISTRY)
SWAPS: Final = Counter("hypernext_model_swaps", "Attempts to swap the model.", ["outcome"], registry=REGISTRY)


def _gauge(name: str, meaning: str) -> Gauge:
    """Every worker has its own graph, so the worst of them is the truth about the replica."""
    return Gauge(f"hypernext_{name}", meaning, multiprocess_mode="livemax", registry=REGISTRY)


GRAPH_LAG: Final = _gauge("graph_lag_events", "Stored events that the live graph has yet to fold.")
MODEL_AGE: Final = _gauge("model_age_seconds", "Time since the served version was trained.")
UNKNOWN_ITEM_RATE: Final = _gauge(
    "unknown_item_rate", "Share of recent events whose item the model was not trained on."
)
REDIS_DOWN: Final = _gauge("redis_down", "1 while Redis is out of reach.")
MAINTENANCE_AGE: Final = _gauge("maintenance_age_seconds", "Time since maintenance last finished.")


def render() -> bytes:
    if SHARED_FOLDER not in os.environ:
        return generate_latest(REGISTRY)
    everyone = CollectorRegistry()
    multiprocess.MultiProcessCollector(everyone)  # type: ignore[no-untyped-call]
    return generate_latest(everyone)
