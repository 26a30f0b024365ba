"""Fitting an encoder. Each epoch replays the log in order, so an example meets the graph as it would in service."""

import copy
import math
from typing import Final

import numpy as np
import torch
from torch import Tensor

from hypernext_engine.compiled import Array
from hypernext_engine.memory import keep_freed_memory
from hypernext_engine.parsing import Histories
from hypernext_models.losses import choose_loss
from hypernext_training.examples import draw_untold
from hypernext_training.learner import Learner
from hypernext_training.profiling import affordable_queries
from hypernext_training.progress import progress, say

_SAMPLED: Final = 1024
"""Negatives in a step. A catalogue up to twice this size is scored whole."""
_REFRESH_EVERY: Final = 3
"""One step in so many pays for gradients through the last window's close."""
_SCORES_AT_ONCE: Final = 8_000_000
_QUERIES_AT_ONCE: Final = 4096
_SETBACKS: Final = 1
_CATCH_UP_EPOCHS: Final = 4
_GENTLE: Final = 0.3
_AVERAGED_SHARE: Final = 0.15
_DENSE_ROWS: Final = 100_000


class Fit:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.examples, section = learner, learner.examples, learner.model.section
        self.random = np.random.default_rng(learner.settings.seed)
        self.loss = choose_loss(learner.settings.loss, section.top_heaviness)
        # Updating a whole table at each step is quickest while it is small. A large one has only its used rows updated.
        self._static_gradient = torch.zeros_like(learner.static) if len(learner.static) <= _DENSE_ROWS else None
        dense = learner.model.parameters() if self._static_gradient is None else learner.parameters()
        rate, betas = section.learning_rate, (0.9, 0.98)
        self.optimisers: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(dense, rate, betas, weight_decay=section.weight_decay, fused=True),
            *([torch.optim.SparseAdam([learner.static], rate, betas)] if self._static_gradient is None else []),
        ]
        self.batch = int(np.clip(learner.profile.window_events / 8, 256, 2048))
        self._steps = 0
        keep_freed_memory()

    def until_no_better(self, cut: int) -> float:
        """Fit to the events before `cut`, keep the weights that do best on the rest, and return their NDCG@10."""
        best, best_weights, setbacks = -1.0, self.learner.state_dict(), 0
        for epoch in range(1, self.learner.settings.max_epochs + 1):
            loss, ndcg = self._epoch(0, cut, f"Epoch {epoch}")
            say(f"Epoch {epoch}: loss {loss:.3f}, validation NDCG@10 {ndcg:.4f}")
            if ndcg < best * 1.005:
                setbacks += 1
                for optimiser in self.optimisers:
                    optimiser.param_groups[0]["lr"] /= 2
            if ndcg > best:
                best, best_weights = ndcg, copy.deepcopy(self.learner.state_dict())
            if setbacks > _SETBACKS:
                break
        self.learner.load_state_dict(best_weights)
        return best

    def catch_up(self, cut: int) -> None:
        """Learn the events from `cut` on, with as many before them. That fits their few users too closely, which a
        last, gentle pass over the whole log undoes."""
        total, rate = len(self.examples.entries), self.learner.model.section.learning_rate
        recent = [(max(0, cut - (total - cut)), rate)] * min(self.learner.settings.max_epochs, _CATCH_UP_EPOCHS)
        for first, pace in (*recent, (0, _GENTLE * rate)):
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = pace
            self._epoch(first, total, "Catching up")

    def _epoch(self, first: int, cut: int, description: str) -> tuple[float, float]:
        """Learn from the events from `first` to `cut`, and validate on the rest. Returns the mean loss and NDCG@10.

        The epoch ends on a running mean of its weights, since its last steps lean towards the last few users.
        """
        total, losses, gains = len(self.examples.entries), [], []
        weights, stride = (
            [weight.data for weight in self.learner.parameters()],
            1 + (total - cut) // affordable_queries(self.learner.profile),
        )
        memory = min(_AVERAGED_SHARE * cut, (cut - first) / 3)
        means = [weight.clone() for weight in weights]
        with progress(description, total) as advance:
            for start, stop in self.learner.windows(total):
                if start < cut and stop > first:
                    losses += self._learn(max(start, first), min(stop, cut))
                    for weight, mean in zip(weights, means, strict=True):
                        mean.lerp_(weight, min(1.0, (stop - start) / memory))
                        if stop >= cut:
                            weight.copy_(mean)
                if stop > cut:
                    gains += self._validate(max(start, cut), stop, stride)
                advance(stop)
        return sum(losses) / max(len(losses), 1), sum(gains) / max(len(gains), 1)

    def _learn(self, start: int, stop: int) -> list[float]:
        self.learner.train()
        known = int(self.examples.known[stop - 1])
        return [self._step(batch, known) for batch in self._batches(self.examples.between(start, stop))]

    def _batches(self, events: Array) -> list[Array]:
        """Shuffled, but in short runs of one user's events, which can share a sequence."""
        if not len(events):
            return []
        users = self.examples.entries["user"][events]
        runs = np.cumsum((users != np.roll(users, 1)) | (np.arange(len(events)) % 16 == 0)) - 1
        shuffled = events[np.argsort(self.random.permutation(runs[-1] + 1)[runs], kind="stable")]
        return np.array_split(shuffled, math.ceil(len(events) / self.batch))

    def _step(self, events: Array, known: int) -> float:
        learner, targets = self.learner, self.examples.entries["item"][events]
        self._steps += 1
        tables, histories = learner.tables(self._steps % _REFRESH_EVERY == 0), self.examples.histories(events)
        if learner.profile.places:
            previous = histories.steps["time"][histories.stops - 1]
            is_untold = draw_untold(histories.at - previous, self.random)
            histories = histories._replace(at=np.where(is_untold, previous, histories.at))
        queries = learner.encode(tables, histories)
        rows, log_weights = self._candidates(np.concatenate([targets, queries.favourites]), known)
        scores = self._without_seen(queries.scores(rows, learner.item_vectors(tables, rows)), histories, rows, targets)
        loss = self.loss(scores, learner.tensor(np.searchsorted(rows, targets)), learner.tensor(log_weights))
        learner.zero_grad()
        if self._static_gradient is not None:
            learner.static.grad = self._static_gradient.zero_()
        loss.backward()  # type: ignore[no-untyped-call]
        for optimiser in self.optimisers:
            optimiser.step()
        return loss.item()

    def _candidates(self, needed: Array, known: int) -> tuple[Array, Array]:
        """Sorted rows, and the logarithm of how many items each stands for: those needed, and a sample of the rest."""
        if known <= 2 * _SAMPLED:
            return np.arange(known), np.zeros(known, np.float32)
        rows = np.union1d(needed, self.random.choice(known, _SAMPLED, replace=False))
        return rows, np.where(np.isin(rows, needed), 0, math.log(known / _SAMPLED)).astype(np.float32)

    def _without_seen(self, scores: Tensor, histories: Histories, rows: Array, targets: Array) -> Tensor:
        """Where seen items are never served, the model need not learn to rank them low."""
        if self.learner.profile.repeats:
            return scores
        queries, items = self.examples.seen(histories)
        columns = np.searchsorted(rows, items).clip(max=len(rows) - 1)
        masked = (rows[columns] == items) & (items != targets[queries])
        places = self.learner.tensor(queries[masked]), self.learner.tensor(columns[masked])
        with torch.no_grad():  # The softmax already gives these scores no gradient.
            scores[places] = -math.inf
        return scores

    @torch.no_grad()
    def _validate(self, start: int, stop: int, stride: int) -> list[float]:
        """The NDCG@10 of every `stride`-th example, over the whole catalogue."""
        learner, examples, rows = self.learner.eval(), self.examples, np.arange(self.examples.known[stop - 1])
        tables, gains = learner.tables(), []
        items, sample = learner.item_vectors(tables, rows), examples.between(start, stop)[::stride]
        for first in range(0, len(sample), size := int(np.clip(_SCORES_AT_ONCE // len(rows), 1, _QUERIES_AT_ONCE))):
            events = sample[first : first + size]
            targets, histories = examples.entries["item"][events], examples.histories(events)
            scores = self._without_seen(learner.encode(tables, histories).scores(rows, items), histories, rows, targets)
            ranks = (scores >= scores.gather(1, learner.tensor(targets)[:, None])).sum(1).numpy(force=True)
            # An item's first event cannot be predicted: the service has not met the item yet.
            is_hit = (ranks <= 10) & (targets < examples.known[events - 1])
            gains += (is_hit / np.log2(1 + np.maximum(ranks, 1))).tolist()
        return gains
