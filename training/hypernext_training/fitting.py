"""Fitting an encoder. Each epoch replays the log in order, so an example meets the graph as it would in service."""

import copy
import ctypes
import math
import platform
from typing import Final

import numpy as np
import torch
from torch import Tensor

from hypernext_engine.compiled import Array
from hypernext_engine.parsing import Histories
from hypernext_models.losses import LOSSES
from hypernext_training.learner import Learner
from hypernext_training.progress import progress, say

_SAMPLED: Final = 1024
"""Negatives in a step. A catalogue up to twice this size is scored whole."""
_REFRESH_EVERY: Final = 3
"""One step in so many pays for gradients through the last window's close."""
_VALIDATION_EXAMPLES: Final = 8000
_VALIDATION_SCORES: Final = 8_000_000
_SETBACKS: Final = 2


def keep_freed_memory() -> None:
    """glibc returns each large tensor to the system, and the page faults of the next then double a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**29)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


class Fit:
    def __init__(self, learner: Learner) -> None:
        self.learner, self.examples, section = learner, learner.examples, learner.model.section
        self.random, self.loss = np.random.default_rng(learner.settings.seed), LOSSES[learner.settings.loss]
        self.optimiser = torch.optim.AdamW(
            learner.parameters(), section.learning_rate, (0.9, 0.98), weight_decay=section.weight_decay, fused=True
        )
        self.batch = int(np.clip(learner.profile.window_events / 8, 256, 2048))
        self._static_gradient = torch.zeros_like(learner.static)
        self._steps = 0
        keep_freed_memory()

    def until_no_better(self, cut: int) -> float:
        """Fit to the events before `cut`, keep the weights that do best on the rest, and return their NDCG@10."""
        best, best_weights, setbacks = -1.0, self.learner.state_dict(), 0
        for epoch in range(1, self.learner.settings.max_epochs + 1):
            loss, ndcg = self.epoch(cut, f"Epoch {epoch}")
            say(f"Epoch {epoch}: loss {loss:.3f}, validation NDCG@10 {ndcg:.4f}")
            if ndcg < best * 1.005:
                setbacks += 1
                self.optimiser.param_groups[0]["lr"] *= 0.4
            if ndcg > best:
                best, best_weights = ndcg, copy.deepcopy(self.learner.state_dict())
            if setbacks > _SETBACKS:
                break
        self.learner.load_state_dict(best_weights)
        return best

    def epoch(self, cut: int, description: str) -> tuple[float, float]:
        """Learn from the events before `cut` and validate on the rest. Returns the mean loss and NDCG@10."""
        total, losses, gains = len(self.examples.entries), [], [np.empty(0)]
        stride = max(1, (total - cut) // _VALIDATION_EXAMPLES)
        with progress(description, total) as advance:
            for start, stop in self.learner.windows(total):
                self.learner.train()
                known = int(self.examples.known[min(stop, cut) - 1])
                losses += [
                    self._step(batch, known) for batch in self._batches(self.examples.between(start, min(stop, cut)))
                ]
                self.learner.eval()
                known, held_out = (
                    int(self.examples.known[stop - 1]),
                    self.examples.between(max(start, cut), stop)[::stride],
                )
                size = max(1, _VALIDATION_SCORES // known)
                gains += [self._gains(held_out[first : first + size], known) for first in range(0, len(held_out), size)]
                advance(stop)
        return sum(losses) / max(len(losses), 1), float(np.concatenate(gains).sum() / max(sum(map(len, gains)), 1))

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
        rows, log_weights = self._candidates(targets, known)
        self._steps += 1
        tables, histories = learner.tables(self._steps % _REFRESH_EVERY == 0), self.examples.histories(events)
        scores = self._without_seen(learner.scores(tables, histories, rows), histories, rows, targets)
        loss = self.loss(scores, learner.tensor(np.searchsorted(rows, targets)), learner.tensor(log_weights))
        self.optimiser.zero_grad()
        learner.static.grad = self._static_gradient.zero_()  # Sparse gradients add into it, with no table allocated.
        loss.backward()  # type: ignore[no-untyped-call]
        self.optimiser.step()
        return loss.item()

    def _candidates(self, targets: Array, known: int) -> tuple[Array, Array]:
        """Sorted rows, and the logarithm of how many items each stands for: the targets, and a sample of the rest."""
        if known <= 2 * _SAMPLED:
            return np.arange(known), np.zeros(known, np.float32)
        rows = np.union1d(targets, self.random.choice(known, _SAMPLED, replace=False))
        return rows, np.where(np.isin(rows, targets), 0, math.log(known / _SAMPLED)).astype(np.float32)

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
    def _gains(self, events: Array, known: int) -> Array:
        rows, targets, histories = (
            np.arange(known),
            self.examples.entries["item"][events],
            self.examples.histories(events),
        )
        scores = self._without_seen(
            self.learner.scores(self.learner.tables(), histories, rows), histories, rows, targets
        )
        ranks = (scores >= scores.gather(1, self.learner.tensor(targets)[:, None])).sum(1).cpu().numpy()
        # An item's first event cannot be predicted: the service has not met the item yet.
        is_hit = (ranks <= 10) & (targets < self.examples.known[events - 1])
        gains: Array = is_hit / np.log2(1 + np.maximum(ranks, 1))
        return gains
