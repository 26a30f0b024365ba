"""Layers that more than one model uses."""

import math
from typing import Final

import torch
from torch import Tensor, nn

MASKED: Final = -1e4
"""Finite, so that a row with nothing to attend to gives no NaN."""


class Dropout(nn.Module):
    """`nn.Dropout`, but cutting each mask from a random place in a longer one: drawing them is slow on a CPU."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share, self._masks = share, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self.share:
            return x
        if len(self._masks) < 2 * x.numel():
            self._masks = (torch.rand(3 * x.numel(), device=x.device) >= self.share) / (1 - self.share)
        start = int(torch.randint(len(self._masks) - x.numel(), ()))
        return x * self._masks[start : start + x.numel()].view(x.shape)


def feed_forward(width_in: int, hidden: int, width_out: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width_in, hidden), nn.ReLU(), nn.Linear(hidden, width_out))


def look_up(values: Tensor, indices: Tensor) -> Tensor:
    """values[indices]. That is one operator of ONNX, but its gradient is slow in torch."""
    return (
        values[indices]
        if torch.onnx.is_in_onnx_export()
        else values.index_select(0, indices.flatten()).view_as(indices)
    )


def sum_into(vectors: Tensor, targets: Tensor, like: Tensor) -> Tensor:
    """Add each vector to its target's row, in a matrix with as many rows as `like`."""
    # Not as whole rows: ONNX Runtime's ScatterND is quicker, but with several threads it loses additions.
    zeros = vectors.new_zeros(like.shape[0], int(vectors.shape[1]))
    return zeros.scatter_add(0, targets[:, None].expand_as(vectors), vectors)


class HarmonicEncoding(nn.Module):
    """cos(ω x + φ), with learnable frequencies that start log-spaced and phases that pair cosines with sines."""

    def __init__(self, size: int, fastest: float, slowest: float) -> None:
        super().__init__()
        start = torch.linspace(math.log(fastest), math.log(slowest), size // 2).repeat_interleave(2)
        self.log_frequencies = nn.Parameter(start)
        self.phases = nn.Parameter(torch.tensor([0, -math.pi / 2]).repeat(size // 2))

    def forward(self, x: Tensor) -> Tensor:
        """[...] -> [..., size]"""
        # Rounded from double precision, so that ONNX Runtime gets the same last bit: a long time would magnify it.
        frequencies = self.log_frequencies.double().exp().float()
        return torch.cos(x[..., None] * frequencies + self.phases)


class NeighbourAttention(nn.Module):
    """Multi-head attention with one query for each node.

    With one query, the key and value projections can move outside the sum over neighbours. The result is that of
    the usual formula, and a neighbour costs a dot product for each head in place of two matrix products.
    """

    def __init__(self, query_width: int, message_width: int, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.query = nn.Linear(query_width, width)
        self.keys = nn.Parameter(torch.randn(heads, self.head_width, message_width) / math.sqrt(message_width))
        # Starting from the identity lets a neighbour's vector through, which is most of what there is to learn.
        self.values = nn.Parameter(
            torch.eye(message_width, width).view(-1, heads, self.head_width).transpose(0, 1).clone()
        )

    def forward(self, query: Tensor, messages: Tensor, bias: Tensor, uniform: bool = False) -> Tensor:
        """[node, query_width], [node, neighbour, message_width], [node, neighbour] -> [node, width]

        `bias` is added to the logits. A node whose neighbours are all `MASKED` gets zeros.
        """
        logits = bias[:, None].expand(-1, self.heads, -1)
        if not uniform:
            probes = self.query(query).view(-1, self.heads, self.head_width).transpose(0, 1) @ self.keys
            logits = logits + probes.transpose(0, 1) / math.sqrt(self.head_width) @ messages.transpose(1, 2)
        pooled = (logits.softmax(-1) * (bias > MASKED / 2)[:, None]) @ messages
        return (pooled.transpose(0, 1) @ self.values).transpose(0, 1).flatten(1)
