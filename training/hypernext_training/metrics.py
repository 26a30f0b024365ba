"""Accuracy from ranks, with 95% intervals."""

from typing import Final, NamedTuple

import polars as pl


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


_RANK: Final = pl.col("rank")
_GAINS: Final = {
    "hit@1": _RANK < 1,
    "hit@5": _RANK < 5,
    "hit@10": _RANK < 10,
    "ndcg@10": (_RANK < 10) / (_RANK + 2).log(2),
    "mrr": 1 / (_RANK + 1),
}


def summarise(scored: pl.DataFrame, method: str) -> dict[str, Estimate]:
    """Means over events. One user's events are not independent, so the intervals treat each user as one draw."""
    gains = {name: gain.cast(pl.Float64).fill_null(0).sum() for name, gain in _GAINS.items()}
    users = scored.select("user_id", rank=method).group_by("user_id").agg(events=pl.len(), **gains)
    events, estimates = max(len(scored), 1), {}
    for name in _GAINS:
        mean = float(users[name].sum()) / events
        margin = 1.96 * float(((users[name] - mean * users["events"]) ** 2).sum()) ** 0.5 / events
        estimates[name] = Estimate(mean, max(mean - margin, 0.0), min(mean + margin, 1.0))
    return estimates
