"""The blend: scores a candidate from the encoder's opinion and the live evidence."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class Blend(nn.Module):
    """A linear rule plus a small network that starts at zero, so that an unfitted blend is that rule."""

    def __init__(self, rule: Tensor, widths: tuple[int, ...]) -> None:
        """`widths` are those of the hidden layers."""
        super().__init__()
        self.rule = nn.Parameter(rule.clone())
        self.hidden, self.output = nn.Linear(len(rule), widths[0]), nn.Linear(widths[-1], 1, bias=False)
        self.middle = nn.Sequential(*(part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())))
        nn.init.zeros_(self.output.weight)
        self.mean, self.scale = nn.Buffer(torch.zeros_like(rule)), nn.Buffer(torch.zeros_like(rule))

    def standardise(self, features: Tensor) -> None:
        """A feature that never varies in training is ignored by the network, which could have learnt nothing of it."""
        deviation = features.std(0)
        self.mean.copy_(features.mean(0))
        self.scale.copy_((deviation > 1e-4) / deviation.clamp(min=0.2))

    def forward(self, features: Tensor) -> Tensor:
        """[candidate, feature] -> [candidate]"""
        # Standardising the weights instead of the features leaves an export with nothing but matrix products.
        weight = self.hidden.weight * self.scale
        hidden = nn.functional.linear(features, weight, self.hidden.bias - (weight * self.mean).sum(1)).relu()
        # Scores as a row, since ONNX Runtime takes as long over one column as over sixteen.
        scores: Tensor = torch.addmm(self.rule[None] @ features.T, self.output.weight, self.middle(hidden).T)
        return scores.reshape(-1)
