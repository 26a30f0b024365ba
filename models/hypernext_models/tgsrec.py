"""TGSRec: Fan, Liu, Zhang, Xiong, Zheng and Yu, Continuous-Time Sequential Recommendation with Temporal Graph
Collaborative Transformer, CIKM 2021.

Departures from the paper:
- Neighbours are the latest edges before the query in the log, not a random sample.
- Items' vectors are computed when a window closes, for the items in it. Their first layer is cached for users' second.
- Layers are residual, and an item's vector also carries its degrees in recent windows.
- Attention has a learnt bias for an edge's order, which times cannot give where they are whole days.
- Users unknown to training share a trained vector. Items unknown to training start from zero.
"""

import math
from typing import Final

import torch
from torch import Tensor, nn

from hypernext_engine.encoders.tgsrec import EARLIER_ITEMS
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.graph.state import VISITORS
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings, TGSRecSection
from hypernext_models.encoder import EncoderModel, Freshness, Tables, UserEmbedding, embedding
from hypernext_models.layers import MASKED, Dropout, HarmonicEncoding, NeighbourAttention, feed_forward

_TIME_WIDTH: Final = 16


class CollaborativeLayer(nn.Module):
    """A temporal collaborative transformer layer: attention over a node's edges, then a feed-forward network."""

    def __init__(self, section: TGSRecSection) -> None:
        super().__init__()
        width, self.uniform = section.width, section.pooling == "mean"
        self.attention = NeighbourAttention(width, width + _TIME_WIDTH, width, heads=2)
        most_edges = max(section.neighbours, VISITORS, EARLIER_ITEMS)
        self.order_bias = nn.Parameter(-0.7 * torch.arange(1.0, most_edges + 1).log())
        self.feed, self.dropout = feed_forward(2 * width, 2 * width, width), Dropout(section.dropout)

    def forward(self, node: Tensor, neighbours: Tensor, times: Tensor, ages: Tensor) -> Tensor:
        """[node, width], [node, edge, width], [node, edge, time width], [node, edge] -> [node, width]

        The query's own time encoding is that of a zero difference: a constant, which the query's bias learns.
        """
        bias = (ages < 0).float() * MASKED + self.order_bias[: ages.shape[1]] * float(not self.uniform)
        gathered = self.attention(node, torch.cat([neighbours, times], -1), bias, self.uniform)
        result: Tensor = node + gathered + self.dropout(self.feed(torch.cat([gathered, node], -1)))
        return result


class TGSRec(EncoderModel):
    section: TGSRecSection

    def __init__(self, settings: Settings, profile: Profile, users: int) -> None:
        super().__init__(settings, profile, users)
        self.section = section = settings.tgsrec
        width = section.width
        self.dynamic_width, self.scale = section.layers * width, math.sqrt(width)
        self.users, self.types = UserEmbedding(users, width, unknown_share=0.5), embedding(TYPE_GROUPS, width)
        self.time = HarmonicEncoding(_TIME_WIDTH, fastest=1.0, slowest=1e-9)
        self.user_layers = nn.ModuleList(CollaborativeLayer(section) for _ in range(section.layers))
        self.item_layers = nn.ModuleList(CollaborativeLayer(section) for _ in range(section.layers))
        self.degree, self.freshness = nn.Parameter(torch.zeros(width)), Freshness(width)
        self.output = nn.Linear(width, width)
        nn.init.zeros_(self.output.weight)
        self.dropout, self.norm = Dropout(section.dropout), nn.LayerNorm(width)

    def refresh(
        self,
        tables: Tables,
        items: Tensor,
        degrees: Tensor,
        visitors: Tensor,
        visitor_ages: Tensor,
        users: Tensor,
        earlier_items: Tensor,
        earlier_ages: Tensor,
    ) -> Tensor:
        """What each layer adds to the items' static vectors, side by side."""
        static, user, times = tables.static(items) * self.scale, self.users(users), self._times(visitor_ages)
        x, added = static, []
        for number, layer in enumerate(self.item_layers):
            if number:
                earlier = tables.static(earlier_items) * self.scale
                user = self.user_layers[0](user, earlier, self._times(earlier_ages), earlier_ages)
            x = layer(x, nn.functional.embedding(visitors, user), times, visitor_ages)
            added.append(x - static)
        added[-1] = self.output(added[-1]) / self.scale + degrees.log()[:, None] * self.degree
        return torch.cat(added, -1)

    def encode(
        self, tables: Tables, users: Tensor, items: Tensor, dynamic_rows: Tensor, types: Tensor, ages: Tensor
    ) -> tuple[Tensor]:
        x, times = self.users(users), self._times(ages)
        neighbours = self.dropout(tables.static(items) * self.scale + self.types(types))
        for number, layer in enumerate(self.user_layers):
            if number:
                neighbours = neighbours + tables.dynamic(dynamic_rows)[..., : self.section.width]
            x = layer(x, neighbours, times, ages)
        return (self.norm(x),)

    def items(self, tables: Tables, items: Tensor, dynamic_rows: Tensor, ages: Tensor, heat: Tensor) -> Tensor:
        vectors: Tensor = (
            tables.static(items) + tables.dynamic(dynamic_rows)[:, -self.section.width :] + self.freshness(ages, heat)
        )
        return vectors

    def _times(self, ages: Tensor) -> Tensor:
        times: Tensor = self.time(ages * float(self.section.time_encoding))
        return times
