"""Fitting the blend, on slates that the serving engine itself draws up as the log is replayed."""

from collections.abc import Iterator
from typing import Final, NamedTuple, Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from hypernext_engine.compiled import Array
from hypernext_engine.queries import Query
from hypernext_engine.ranking.slate import Recipe
from hypernext_engine.recommender import Recommender
from hypernext_models.blend import Blend
from hypernext_models.losses import softmax_loss
from hypernext_training.examples import draw_untold, packed_log
from hypernext_training.profiling import affordable_queries
from hypernext_training.progress import progress
from hypernext_training.replay import scorable, walk

FEWEST_SLATES: Final = 300
_EARLIER_EVENTS: Final = 80_000
_BATCH: Final = 64
_TOP_HEAVINESS: Final = 0.2
_FEWEST_PASSES: Final = 6
_SLATES_FOR_A_PASS: Final = 1000
"""Many slates repay many passes, in which a few would be memorised."""


class Plan(NamedTuple):
    widths: tuple[int, ...]
    most_steps: int
    most_passes: int
    peak_rate: float
    decay: float
    after_cut: int
    """The slates in a batch that come from after the cut. They are what is served, but they are few."""


FOR_PRODUCTS: Final = Plan((32,), most_steps=8000, most_passes=20, peak_rate=0.01, decay=0.3, after_cut=21)
FOR_PLACES: Final = Plan((64, 32), most_steps=14_000, most_passes=12, peak_rate=0.006, decay=0.3, after_cut=9)
"""How much distance matters depends on the gap and the hour, which one layer captures poorly."""


class Slates(NamedTuple):
    """The slates that hold their event's item, oldest first. The others have nothing to teach."""

    features: list[Array]
    targets: list[int]
    asked: int

    @classmethod
    def gather(cls, recommender: Recommender, queries: Iterator[tuple[Query, int]], recipe: Recipe) -> Self:
        features, targets, asked = [], [], 0
        for query, target in queries:
            prepared, asked = recommender.ranker.prepare([query], recommender.graph, recipe), asked + 1
            if len(found := np.flatnonzero(prepared.slate.rows[: len(prepared.features)] == target)):
                features.append(prepared.features.astype(np.float16))
                targets.append(int(found[0]))
        return cls(features, targets, asked)

    def loss(self, blend: Blend, chosen: Array) -> Tensor:
        parts = [self.features[number] for number in chosen]
        lengths = torch.tensor([len(part) for part in parts])
        present = torch.arange(int(lengths.max())) < lengths[:, None]
        scores = blend(torch.from_numpy(np.concatenate(parts)).float())
        padded = torch.full(present.shape, -torch.inf).masked_scatter(present, scores)
        return softmax_loss(padded, torch.tensor([self.targets[number] for number in chosen]), _TOP_HEAVINESS)


def gather_slates(recommender: Recommender, events: pl.DataFrame, cut: int, seed: int) -> tuple[Slates, Slates]:
    """Replay the log into an empty recommender whose encoder was fitted to the events before `cut`.

    Returns slates from before the cut, and from after it. The former leave out the encoder's vectors, which have
    memorised their answers, but not its boosts, whose weights are too few for that.
    """
    random, rule = np.random.default_rng(seed), recommender.ranker.features.rule_of_thumb
    gaps = events.select(pl.col("timestamp").diff().over("user_id")).to_series().to_numpy()
    is_untold = draw_untold(gaps, random) & recommender.profile.places

    def between(start: int, stop: int, encoder: bool) -> Slates:
        past, part = events[:start], events[start:stop]
        positions = scorable(
            recommender, past, part, affordable_queries(recommender.profile) if encoder else _EARLIER_EVENTS
        )
        untold = is_untold[start + positions]
        queries = walk(recommender, past, part, positions, untold)
        return Slates.gather(recommender, queries, recommender.ranker.method(rule, encoder=encoder).recipe)

    start = max(cut // 4, cut - _EARLIER_EVENTS)
    for log in packed_log(events[:start]):
        recommender.catch_up(log)
    before = between(start, cut, encoder=False)
    recommender.mark_trained()
    return before, between(cut, len(events), encoder=True)


def fit_blend(rule: Array, before: Slates, after: Slates, seed: int, plan: Plan) -> Blend | None:
    """None if there are too few slates."""
    slates = Slates(before.features + after.features, before.targets + after.targets, before.asked + after.asked)
    if len(slates.targets) < FEWEST_SLATES or len(after.targets) < FEWEST_SLATES // 6:
        return None
    random, blend = np.random.default_rng(seed), Blend(torch.from_numpy(rule), plan.widths)
    sample = random.permutation(len(slates.targets))[:1000]
    blend.standardise(torch.from_numpy(np.concatenate([slates.features[number] for number in sample])).float())
    pools = np.arange(len(before.targets)), np.arange(len(before.targets), len(slates.targets))
    shares = _BATCH - plan.after_cut, plan.after_cut

    passes = min(plan.most_passes, max(_FEWEST_PASSES, len(slates.targets) // _SLATES_FOR_A_PASS))
    steps = min(plan.most_steps, passes * len(slates.targets) // _BATCH)
    optimiser = torch.optim.AdamW(blend.parameters(), weight_decay=plan.decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, plan.peak_rate, total_steps=steps, pct_start=0.1)
    with progress("Fitting the blend", steps) as advance:
        for step in range(steps):
            optimiser.zero_grad()
            batch = np.concatenate([random.choice(*draw) for draw in zip(pools, shares, strict=True) if len(draw[0])])
            slates.loss(blend, batch).backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
            advance(step)
    return blend
