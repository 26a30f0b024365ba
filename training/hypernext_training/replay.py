"""Feeding a recommender from a file, as the service would be fed: ask before each event, then post the event."""

from collections.abc import Iterator, Mapping
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.compiled import Array
from hypernext_engine.events import MAX_HISTORY, RECORD_END
from hypernext_engine.frames import history_records, log_records
from hypernext_engine.queries import Query
from hypernext_engine.ranking.ranker import Method
from hypernext_engine.recommender import Recommender
from hypernext_training.profiling import is_target
from hypernext_training.progress import progress

DEPTH: Final = 100
"""Ranks are known this far down."""
MOST_SCORED: Final = 50_000


def scorable(recommender: Recommender, past: pl.DataFrame, test: pl.DataFrame, most: int = MOST_SCORED) -> Array:
    """The positions of the test events of a target type whose user has an earlier event, thinned evenly to `most`."""
    user = pl.col("user_id")
    follows = ~user.is_first_distinct() | user.is_in(past["user_id"].unique().implode())
    positions = np.flatnonzero(test.select(follows & is_target(recommender.version.manifest.settings)).to_series())
    return positions if len(positions) <= most else positions[np.linspace(0, len(positions) - 1, most).astype(int)]


def stored_histories(events: pl.DataFrame, users: pl.Series) -> dict[str, tuple[bytes, int, int]]:
    """Each user's packed history as Redis would hold it, with its length and its last time."""
    theirs = events.filter(pl.col("user_id").is_in(users.implode()))
    grouped = theirs.with_columns(record=history_records(theirs)).group_by("user_id")
    rows = grouped.agg(pl.col("record").tail(MAX_HISTORY), pl.col("timestamp").last()).iter_rows()
    return {user: (b"".join(records), len(records), time) for user, records, time in rows}


def walk(
    recommender: Recommender, past: pl.DataFrame, test: pl.DataFrame, positions: Array, untold: Array | None = None
) -> Iterator[tuple[Query, int]]:
    """Fold `test` into a recommender that has counted `past`. Just before each event in `positions`, yield its query
    and its item's row. Where `untold` is set, the query's time is that of the user's previous event."""
    users = test["user_id"][positions].unique()
    histories = dict.fromkeys(users, (b"", 0, 0)) | stored_histories(past, users)
    log, folded, asked = log_records(test), 0, dict(zip(positions.tolist(), range(len(positions)), strict=True))
    rows = zip(test["user_id"], test["item_id"], test["timestamp"], history_records(test), strict=True)
    with progress("Replaying", len(test)) as advance:
        for position, (user, item, time, record) in enumerate(rows):
            if user not in histories:
                continue
            stored, length, previous = histories[user]
            if position in asked:
                recommender.catch_up(b"".join(log[folded:position].to_list()))
                folded, at = position, previous if untold is not None and untold[asked[position]] else time
                yield Query(at, user, stored), int(recommender.catalogue.items.rows([item])[0])
                advance(position)
            oldest = stored.index(RECORD_END) + 1 if length >= MAX_HISTORY else 0
            histories[user] = stored[oldest:] + record, length + 1, time
    recommender.catch_up(b"".join(log[folded:].to_list()))


def ranking(recommender: Recommender, query: Query, method: Method) -> Array:
    """Rows, best first. A blend ranks the candidates that it would have for ten items, as that is what is served."""
    query.k = 10 if method.recipe.evidence else DEPTH
    *_, slate, features = recommender.ranker.prepare([query], recommender.graph, method.recipe)
    scores = method.score(features) + slate.pulls[: len(features)]
    rows: Array = slate.rows[np.argsort(-scores, kind="stable")[:DEPTH]]
    return rows


class Outcome:
    """One method's ranks, from 0, and the items that it put in a top ten."""

    def __init__(self) -> None:
        self.ranks: list[int | None] = []
        self.shown: set[int] = set()

    def add(self, rows: Array, target: int) -> None:
        listed = rows.tolist()
        self.ranks.append(listed.index(target) if target in listed else None)
        self.shown.update(listed[:10])

    def series(self) -> pl.Series:
        return pl.Series(self.ranks, dtype=pl.Int32)


def score_methods(
    recommender: Recommender, queries: Iterator[tuple[Query, int]], methods: Mapping[str, Method]
) -> dict[str, Outcome]:
    outcomes = {name: Outcome() for name in methods}
    for query, target in queries:
        for name, method in methods.items():
            outcomes[name].add(ranking(recommender, query, method), target)
    return outcomes


def replay(recommender: Recommender, past: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    """The scored events, each with the `rank` at which the recommender served its item."""
    positions = scorable(recommender, past, test)
    outcomes = score_methods(recommender, walk(recommender, past, test, positions), {"rank": recommender.default})
    return test[positions].with_columns(rank=outcomes["rank"].series())
