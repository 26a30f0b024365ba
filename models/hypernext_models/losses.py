"""Losses over scores [query, candidate], in which candidates that do not count are -inf."""

from collections.abc import Callable
from typing import Final

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

_POWER: Final = 0.2


def softmax_loss(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    """Each candidate stands for exp(log_weight) items, which makes a sample's sum an estimate of the catalogue's."""
    return cross_entropy(scores + log_weights, targets)


def bpr_loss(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    positive = scores.gather(1, targets[:, None])
    return (softplus(scores - positive) * _negative_shares(scores, targets, log_weights)).sum(1).mean()


def bce_loss(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    negative = (softplus(scores) * _negative_shares(scores, targets, log_weights)).sum(1)
    return (softplus(-scores.gather(1, targets[:, None])[:, 0]) + negative).mean()


def top_heavy_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """(1 - pᵠ) / q, for the target's softmax share p. Unlike -log p, its limit as q nears 0, it spends little on
    targets far from the top, where moving up a few places is worth nothing."""
    return ((1 - torch.exp(-_POWER * cross_entropy(scores, targets, reduction="none"))) / _POWER).mean()


def _negative_shares(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    """The chance of drawing each candidate as the one uniform negative. Averaging over them all is less noisy."""
    weights = (torch.isfinite(scores) * log_weights.exp()).scatter(1, targets[:, None], 0.0)
    return weights / weights.sum(1, keepdim=True).clamp(min=1)


LOSSES: Final[dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]]] = {
    "softmax": softmax_loss,
    "bpr": bpr_loss,
    "bce": bce_loss,
}
