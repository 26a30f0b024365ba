"""Train on the past, replay the test period through the serving engine, and score it beside the baselines."""

import tempfile
import time
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.compiled import Array
from hypernext_engine.errors import InputError
from hypernext_engine.frames import Dataset
from hypernext_engine.queries import Query
from hypernext_engine.ranking.ranker import Method
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Device, EncoderName, Settings
from hypernext_training.baselines import score_baselines
from hypernext_training.examples import shuffle_ties
from hypernext_training.replay import Outcome, scorable, score_methods, stored_histories, walk
from hypernext_training.results import Cost, Evaluation
from hypernext_training.trainer import train

__all__ = ["Evaluation", "evaluate"]
_TIMED_EVENTS: Final = 2000


def evaluate(
    dataset: Dataset,
    settings: Settings,
    *,
    validation: Dataset | None = None,
    test: Dataset | None = None,
    keep_order: bool = False,
    device: Device = "auto",
    encoders: Sequence[EncoderName] = (),
) -> Evaluation:
    """The test period is the last tenth, unless it is given. `encoders` are compared, in place of the settings' one."""
    parts = [part for part in (dataset, validation, test) if part]
    periods = [part.events if keep_order else shuffle_ties(part.events) for part in parts]
    if not test:
        last = periods.pop()
        periods += last[: len(last) - len(last) // 10], last[len(last) - len(last) // 10 :]
    _check_order(periods)
    past, future, items = pl.concat(periods[:-1]), periods[-1], [item for part in parts for item in part.items]

    outcomes: dict[str, Outcome] = {}
    costs: dict[str, Cost] = {}
    for encoder in list(encoders) or (settings.encoder,):
        with tempfile.TemporaryDirectory() as folder:
            chosen, began = settings.model_copy(update={"encoder": encoder}), time.perf_counter()
            held_out = len(periods[1]) if validation else None
            version = train(Dataset(past, items), chosen, Path(folder), device=device, validation_events=held_out)
            seconds, recommender = time.perf_counter() - began, Recommender.load(version)
        positions, methods = scorable(recommender, past, future), _methods(recommender, alone=len(encoders) < 2)
        if not len(positions):
            raise InputError("There is nothing to score: no event of the test period follows another by the same user.")
        request_seconds = _request_seconds(recommender, past)
        costs[next(iter(methods))] = Cost(seconds, request_seconds)
        outcomes |= score_methods(recommender, walk(recommender, past, future, positions), methods)

    sees = ~pl.col("type").is_in(settings.unseen_types)
    events = pl.concat([past, future]).with_columns(sees=sees)
    outcomes |= score_baselines(events, len(past) + positions, exclude_seen=not recommender.profile.repeats)
    ranks = {name: outcome.series() for name, outcome in outcomes.items()}
    return Evaluation(
        scored=_describe(events, past, len(past) + positions).with_columns(**ranks),
        methods=list(outcomes),
        coverage={name: len(outcome.shown) / len(recommender.catalogue) for name, outcome in outcomes.items()},
        costs=costs,
        trained_until=version.manifest.trained_until,
        notes=version.manifest.notes,
    )


def _check_order(periods: list[pl.DataFrame]) -> None:
    if not all(map(len, periods)):
        raise InputError("Too few events to evaluate: the training or the test period would be empty.")
    for earlier, later in pairwise(periods):
        if later["timestamp"][0] < earlier["timestamp"][-1]:
            raise InputError(
                "The validation and test events must come after the training events, in that order. "
                "These overlap in time, which would let the model see the future."
            )


def _methods(recommender: Recommender, alone: bool) -> dict[str, Method]:
    """What is served comes first."""
    name = recommender.profile.encoder
    if not recommender.blend:
        return {name: recommender.default}
    methods = {f"{name} + evidence": recommender.default, name: recommender.encoder_alone}
    return methods | ({"evidence": recommender.ranker.method(recommender.blend_scores, encoder=False)} if alone else {})


def _request_seconds(recommender: Recommender, past: pl.DataFrame) -> float:
    """The engine's median time for a lone request, over the most recently active users."""
    seconds = []
    for user, (stored, _, at) in stored_histories(past, past["user_id"].tail(_TIMED_EVENTS).unique()).items():
        began = time.perf_counter()
        recommender.recommend([Query(at, user, stored)])
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds))


def _describe(events: pl.DataFrame, past: pl.DataFrame, positions: Array) -> pl.DataFrame:
    return events.select(
        "user_id",
        "timestamp",
        history_length=pl.int_range(pl.len()).over("user_id"),
        item_popularity=pl.int_range(pl.len()).over("item_id"),
        known=pl.col("item_id").is_in(past["item_id"].unique().implode()),
        in_basket=(pl.col("timestamp").diff().over("user_id") == 0).fill_null(False),
    )[positions]
