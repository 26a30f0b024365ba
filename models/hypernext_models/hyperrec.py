"""HyperRec: Wang, Ding, Hong, Liu and Caverlee, Next-item Recommendation with Sequential Hypergraphs, SIGIR 2020.

Departures from the paper, most of them so that it can be served:
- All windows share their weights, since none could be trained for tomorrow's.
- There is no vector for each user. Intent is derived from the history, and is zero until a window of theirs has closed.
- A dynamic vector also carries its node's degree, and a candidate's vector its degrees in recent windows.
- A token also carries its event's type and the gap to the next event, and attention has a learnt bias for distance.
- Gradients reach back through one window's convolution. Earlier windows' vectors are constants.
"""

import math

import torch
from torch import Tensor, nn

from hypernext_engine.encoders.hyperrec import CONTEXTS
from hypernext_engine.profile import Profile
from hypernext_engine.settings import HyperRecSection, Settings
from hypernext_models.encoder import EncoderModel, Freshness, Tables, embedding
from hypernext_models.layers import MASKED, Dropout, feed_forward, look_up, sum_into


class Mixer(nn.Module):
    """A softmax-weighted mean of vectors, each scored as zᵀ tanh(W x): the gate, and the fusion layer (eq. 3)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Sequential(nn.Linear(width, 16, bias=False), nn.Tanh(), nn.Linear(16, 1, bias=False))

    def forward(self, *vectors: Tensor) -> Tensor:
        stacked = torch.stack(vectors)
        mixed: Tensor = (self.score(stacked).softmax(0) * stacked).sum(0)
        return mixed


class HypergraphConvolution(nn.Module):
    """Equation 1: τ(D^-½ H B^-1 Hᵀ D^-½ X P), with H given as pairs of a node and a hyperedge."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.transform = nn.Linear(width, width, bias=False)
        nn.init.eye_(self.transform.weight)

    def forward(
        self, x: Tensor, nodes: Tensor, hyperedges: Tensor, node_degrees: Tensor, hyperedge_degrees: Tensor
    ) -> Tensor:
        scale = node_degrees.rsqrt()[:, None]
        means = sum_into((x * scale).index_select(0, nodes), hyperedges, hyperedge_degrees) / hyperedge_degrees[:, None]
        return torch.relu(self.transform(sum_into(means.index_select(0, hyperedges), nodes, node_degrees) * scale))


class Block(nn.Module):
    """A causal transformer block (eq. 4)."""

    def __init__(self, section: HyperRecSection) -> None:
        super().__init__()
        width = section.width
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        # With one head, only the products W_Qᵀ W_K and W_O W_V matter, so each pair is learnt as one matrix.
        self.query, self.value = nn.Linear(width, width), nn.Linear(width, width)
        self.distance_bias = nn.Parameter(-0.5 * torch.arange(1.0, section.length + 1).log())
        self.feed, self.dropout = feed_forward(width, width, width), Dropout(section.dropout)

    def forward(self, x: Tensor, distances: Tensor, keep: Tensor | None) -> Tensor:
        """[row, token, width] -> the same, or [kept token, width] if `keep` picks tokens of the flattened rows."""
        normed = self.attention_norm(x)
        bias = torch.cat([self.distance_bias.new_full((1,), MASKED), self.distance_bias])
        logits = self.query(normed) @ normed.transpose(1, 2) / math.sqrt(x.shape[-1])
        attended = (logits + look_up(bias, distances)).softmax(-1) @ normed
        if keep is not None:
            x, attended = x.flatten(0, 1).index_select(0, keep), attended.flatten(0, 1).index_select(0, keep)
        x = x + self.dropout(self.value(attended))
        result: Tensor = x + self.dropout(self.feed(self.feed_norm(x)))
        return result


class HyperRec(EncoderModel):
    section: HyperRecSection

    def __init__(self, settings: Settings, profile: Profile, users: int) -> None:
        super().__init__(settings, profile, users)
        self.section = section = settings.hyperrec
        self.dynamic_width = width = section.width
        self.gate, self.fusion = Mixer(width), Mixer(width)
        self.convolutions = nn.ModuleList(HypergraphConvolution(width) for _ in range(section.convolutions))
        self.degree, self.freshness = nn.Parameter(torch.zeros(width)), Freshness(width)
        self.intent = nn.Linear(width, width, bias=False)
        self.positions, self.contexts = embedding(section.length, width), embedding(CONTEXTS, width)
        self.blocks = nn.ModuleList(Block(section) for _ in range(section.blocks))
        self.dropout, self.norm = Dropout(section.dropout), nn.LayerNorm(width)

    def refresh(
        self,
        tables: Tables,
        items: Tensor,
        dynamic_rows: Tensor,
        nodes: Tensor,
        hyperedges: Tensor,
        node_degrees: Tensor,
        hyperedge_degrees: Tensor,
    ) -> Tensor:
        """The window's dynamic item vectors. An item with no earlier one starts from its static vector."""
        x = tables.static(items)
        if self.section.gate:
            x = self.gate(_or_static(tables, dynamic_rows, x), x)
        for convolution in self.convolutions:
            x = convolution(x, nodes, hyperedges, node_degrees, hyperedge_degrees)
        return x + node_degrees.log()[:, None] * self.degree

    def encode(
        self,
        tables: Tables,
        items: Tensor,
        dynamic_rows: Tensor,
        positions: Tensor,
        contexts: Tensor,
        distances: Tensor,
        intent_weights: Tensor,
        queries: Tensor,
    ) -> tuple[Tensor]:
        x = tables.static(items)
        if self.section.hypergraph:
            dynamic = _or_static(tables, dynamic_rows, x)
            intents = [torch.relu(self.intent(intent_weights @ dynamic))] if self.section.intent else []
            x = self.fusion(*intents, dynamic, x)
        x = self.dropout(x * math.sqrt(self.section.width) + self.positions(positions) + self.contexts(contexts))
        for number, block in enumerate(self.blocks, 1):
            x = block(x, distances, queries if number == len(self.blocks) else None)
        return (self.norm(x),)

    def items(self, tables: Tables, items: Tensor, dynamic_rows: Tensor, ages: Tensor, heat: Tensor) -> Tensor:
        """Dynamic plus static (eq. 5)."""
        static = tables.static(items)
        if not self.section.hypergraph:
            return static
        vectors: Tensor = static + _or_static(tables, dynamic_rows, static) + self.freshness(ages, heat)
        return vectors


def _or_static(tables: Tables, dynamic_rows: Tensor, static: Tensor) -> Tensor:
    return tables.dynamic(dynamic_rows) + static * (dynamic_rows == 0)[..., None].float()
