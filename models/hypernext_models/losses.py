"""Losses over scores [query, candidate], in which candidates that do not count are -inf.

Each candidate stands for exp(log_weight) items, which makes a sample's sum an estimate of the catalogue's.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus


def softmax_loss(scores: Tensor, targets: Tensor, power: float) -> Tensor:
    """(1 - pᵠ) / q, for the target's softmax share p and the power q. At 0 that is -log p. Above 0 it spends less on
    targets far from the top, where moving up a few places is worth nothing."""
    if not power:
        return cross_entropy(scores, targets)
    return ((1 - torch.exp(-power * cross_entropy(scores, targets, reduction="none"))) / power).mean()


def bpr_loss(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    positive = scores.gather(1, targets[:, None])
    return (softplus(scores - positive) * _negative_shares(scores, targets, log_weights)).sum(1).mean()


def bce_loss(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    negative = (softplus(scores) * _negative_shares(scores, targets, log_weights)).sum(1)
    return (softplus(-scores.gather(1, targets[:, None])[:, 0]) + negative).mean()


def _negative_shares(scores: Tensor, targets: Tensor, log_weights: Tensor) -> Tensor:
    """The chance of drawing each candidate as the one uniform negative. Averaging over them all is less noisy."""
    weights = (torch.isfinite(scores) * log_weights.exp()).scatter(1, targets[:, None], 0.0)
    return weights / weights.sum(1, keepdim=True).clamp(min=1)


def choose_loss(name: str, top_heaviness: float) -> Callable[[Tensor, Tensor, Tensor], Tensor]:
    if name == "softmax":
        return lambda scores, targets, log_weights: softmax_loss(scores + log_weights, targets, top_heaviness)
    return {"bpr": bpr_loss, "bce": bce_loss}[name]
