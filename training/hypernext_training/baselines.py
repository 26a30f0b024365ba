"""Three simple recommenders to measure against. Each is live: it has counted every event before the one it ranks for.

They share no code with the graph and have none of its bounds, so that they are an independent yardstick.
"""

from collections import defaultdict
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.compiled import Array
from hypernext_engine.events import DAY
from hypernext_training.progress import progress
from hypernext_training.replay import DEPTH, Outcome

BASELINES: Final = ("trending", "own history", "transitions")
_REACH: Final = 10
_RECENT: Final = 20


class Transitions:
    """An event adds 1/d to the pair of the user's d-th previous item and its own. All pairs start at zero."""

    def __init__(self, events: pl.DataFrame, items: int) -> None:
        pairs = pl.concat(
            events.select(
                "position", "item", source=pl.col("item").shift(d).over("user_id"), weight=pl.lit(1 / d, pl.Float32)
            )
            for d in range(1, _REACH + 1)
        )
        pairs = pairs.drop_nulls().sort("position")
        self._positions, self._weights = pairs["position"].to_numpy(), pairs["weight"].to_numpy()
        keys, self._pairs = np.unique(
            pairs["source"].to_numpy() * items + pairs["item"].to_numpy(), return_inverse=True
        )
        self._sources, self._targets = np.divmod(keys, items)
        self._by_target = np.argsort(self._targets, kind="stable")
        self._forward = np.searchsorted(self._sources, np.arange(items + 1))
        self._backward = np.searchsorted(self._targets[self._by_target], np.arange(items + 1))
        self._counts, self._counted = np.zeros(len(keys)), 0

    def count_before(self, position: int) -> None:
        new = slice(self._counted, int(np.searchsorted(self._positions, position)))
        np.add.at(self._counts, self._pairs[new], self._weights[new])
        self._counted = new.stop

    def scores(self, history: Array, popularity: Array) -> Array:
        scores = np.zeros(len(popularity))
        for age, item in enumerate(history[::-1][:_RECENT]):
            weight, onward = 0.8**age / (popularity[item] + 1) ** 0.5, slice(*self._forward[item : item + 2])
            inward = self._by_target[slice(*self._backward[item : item + 2])]
            scores[self._targets[onward]] += weight * self._counts[onward]
            scores[self._sources[inward]] += 0.5 * weight * self._counts[inward]
        return scores


def score_baselines(events: pl.DataFrame, positions: Array, exclude_seen: bool) -> dict[str, Outcome]:
    """Rank for the events at these positions of the whole log, whose `sees` column says which count as seen."""
    events = events.with_columns(
        item=pl.col("item_id").rank("dense").cast(pl.Int64) - 1, position=pl.int_range(pl.len())
    )
    items, days, sees = events["item"].to_numpy(), events["timestamp"].to_numpy() / DAY, events["sees"].to_numpy()
    by_user = defaultdict(list, events.group_by("user_id").agg("position").rows())
    size, counted = int(items.max()) + 1, 0
    transitions, popularity, trending = Transitions(events, size), np.zeros(size), np.zeros(size)
    outcomes = {name: Outcome() for name in BASELINES}
    with progress("Baselines", len(positions)) as advance:
        for done, position in enumerate(positions.tolist()):
            today, new = days[position], slice(counted, position)
            trending *= 0.5 ** ((today - days[counted]) / 7)
            np.add.at(trending, items[new], 0.5 ** ((today - days[new]) / 7))
            np.add.at(popularity, items[new], 1)
            transitions.count_before(counted := position)

            own = np.array(by_user[events["user_id"][position]])
            own = own[own < position]
            visits = np.bincount(items[own], 0.5 ** ((days[own[-1]] - days[own]) / 14), size)
            ties = popularity / popularity.max()
            scores = (
                trending,
                np.where(visits > 0, 2 + visits, ties),
                transitions.scores(items[own], popularity) + 1e-9 * ties,
            )
            eligible = popularity > 0
            eligible[items[own[sees[own]]]] &= not exclude_seen
            rows = np.flatnonzero(eligible)
            for outcome, score in zip(outcomes.values(), scores, strict=True):
                best = rows[np.argpartition(-score[rows], DEPTH)[:DEPTH]] if len(rows) > DEPTH else rows
                outcome.add(best[np.argsort(-score[best], kind="stable")], int(items[position]))
            advance(done)
    return outcomes
