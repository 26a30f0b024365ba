"""STHGCN: Yan, Song, Jiao, He, Wang, Li and Chu, Spatio-Temporal Hypergraph Learning for Next POI Recommendation,
SIGIR 2023.

Departures from the paper:
- Links are chosen from the check-ins so far, by similarity and recency, and only to trajectories that have ended.
- A check-in's embeddings are added rather than joined, and the output layer shares the place and category embeddings.
  That makes the model far smaller, and gives a new place a vector.
- Places' vectors have unit length, so that a busy place does not drown the user's own.
- The feed-forward networks are residual, and the open trajectory is among its own neighbours.
- The query also holds the last check-in, and `OwnPlaces` boosts the scores of the user's own places.
- The query says whether the trajectory has ended, as a request may come days after the last check-in.
- The loss spends less on targets far from the top.
- Users unknown to training share a trained vector.
"""

import math
from typing import Final

import torch
from torch import Tensor, nn

from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings, STHGCNSection
from hypernext_models.encoder import EncoderModel, Tables, UserEmbedding, embedding
from hypernext_models.layers import MASKED, Dropout, HarmonicEncoding, NeighbourAttention, feed_forward
from hypernext_models.own_places import OwnPlaces

_HEADS: Final = 4
_ENCODING_WIDTH: Final = 12
_BOOSTS_ALONE: Final = 0.6
"""The share of examples that the boosts must answer without the query vector, which is better on the log than later."""


def _unit(vectors: Tensor) -> Tensor:
    """Centred too, which makes it one operator of ONNX."""
    width = int(vectors.shape[-1])
    return nn.functional.layer_norm(
        vectors, (width,), torch.full((width,), width**-0.5, device=vectors.device), eps=1e-8
    )


class Relation(nn.Module):
    """φ(h, r): composes vectors with the learnt vector of one kind of edge."""

    def __init__(self, section: STHGCNSection) -> None:
        super().__init__()
        self.composition, places = section.composition, torch.arange(section.width)
        neutral = {"multiply": torch.ones(section.width), "correlate": (places == 0).float()}
        self.vector = nn.Parameter(neutral.get(self.composition, torch.zeros(section.width)))
        self.shifts = nn.Buffer((places[:, None] + places) % section.width)

    def forward(self, h: Tensor) -> Tensor:
        match self.composition:
            case "add":
                return h + self.vector
            case "subtract":
                return h - self.vector
            case "multiply":
                return h * self.vector
            case "correlate":
                return h @ self.vector[self.shifts]


class SpaceTime(nn.Module):
    """The time vector plus the distance vector of an edge."""

    def __init__(self, section: STHGCNSection, reach_km: float) -> None:
        super().__init__()
        self.kind, self.reach_km, self.weight = section.distance_encoder, reach_km, float(section.time_and_distance)
        self.time = HarmonicEncoding(_ENCODING_WIDTH, fastest=10.0, slowest=1e-3)
        self.distance = HarmonicEncoding(_ENCODING_WIDTH, fastest=3.0, slowest=1e-2)
        distance_width = {"cosine": _ENCODING_WIDTH, "linear": 1, "interpolated": 2}[self.kind]
        self.project = nn.Linear(_ENCODING_WIDTH + distance_width, section.width, bias=False)

    def forward(self, hours: Tensor, kilometres: Tensor) -> Tensor:
        """[...], [...] -> [..., width]"""
        share = (kilometres / self.reach_km).clamp(max=1)[..., None]
        match self.kind:
            case "cosine":
                distance = self.distance(kilometres)
            case "linear":
                distance = share
            case "interpolated":
                distance = torch.cat([1 - share, share], -1)
        vectors: Tensor = self.project(torch.cat([self.time(hours), distance], -1) * self.weight)
        return vectors


class STHGCN(EncoderModel):
    section: STHGCNSection

    def __init__(self, settings: Settings, profile: Profile, users: int) -> None:
        super().__init__(settings, profile, users)
        self.section = section = settings.sthgcn
        self.dynamic_width = width = section.width
        self.scale = math.sqrt(width)
        self.users, self.categories = (
            UserEmbedding(users, width, unknown_share=0.1),
            embedding(profile.categories, width),
        )
        self.hours, self.weekdays, self.ended = embedding(24, width, 0.1), embedding(7, width, 0.1), embedding(2, width)
        self.member, self.own, self.other = Relation(section), Relation(section), Relation(section)
        self.within, self.between = SpaceTime(section, profile.reach_km), SpaceTime(section, profile.reach_km)
        # Every trajectory starts from the same θ, so θᵀ W_K is one learnt vector for each head.
        self.theta, self.logits = nn.Parameter(torch.zeros(width)), nn.Linear(width, _HEADS, bias=False)
        self.first_norm, self.first_feed = nn.LayerNorm(width), feed_forward(width, width, width)
        self.last_norm, self.own_places = nn.LayerNorm(width), OwnPlaces(section, profile.categories)
        self.attention = NeighbourAttention(width, width, width, _HEADS)
        self.residual, self.second_feed = nn.Linear(width, width), feed_forward(width, 2 * width, width)
        self.dropout, self.gain = Dropout(section.dropout), nn.Parameter(torch.full((width,), self.scale))

    def refresh(self, tables: Tables, **check_ins: Tensor) -> Tensor:
        return self._first_layer(tables, **check_ins)[0]

    def _first_layer(
        self,
        tables: Tables,
        places: Tensor,
        categories: Tensor,
        week_hours: Tensor,
        users: Tensor,
        trajectories: Tensor,
        hours: Tensor,
        kilometres: Tensor,
        firsts: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """From packed check-ins [row, check-in] to a vector for each trajectory, and each check-in's message."""
        week = (self.weekdays.weight[:, None] + self.hours.weight).flatten(0, 1)
        x = self.items(tables, places, categories) + nn.functional.embedding(week_hours, week / self.scale)
        messages = self.member(self.dropout(x * self.scale))
        messages = messages + self.within(hours, kilometres)
        # A softmax within each trajectory. The clamp stands in for subtracting each one's maximum.
        weights = self.logits(messages).clamp(-20, 20).exp()
        together = (trajectories[:, :, None] == trajectories[:, None]).float()
        weighted = (messages.unflatten(-1, (_HEADS, -1)) * weights[..., None]).flatten(2)
        sums, totals = ((together @ part).flatten(0, 1).index_select(0, firsts) for part in (weighted, weights))
        pooled = (sums.unflatten(-1, (_HEADS, -1)) / totals[..., None]).flatten(1)
        # A trajectory's check-ins share their user, whose embedding is therefore added once, after the pooling.
        h = self.first_norm(self.theta + pooled + self.users(users) * self.scale)
        return _unit(h + self.first_feed(h)) * self.scale, messages.flatten(0, 1)

    def encode(
        self,
        tables: Tables,
        own_targets: Tensor,
        own_hours: Tensor,
        own_kilometres: Tensor,
        other_targets: Tensor,
        other_hours: Tensor,
        other_kilometres: Tensor,
        favourites: Tensor,
        favoured_by: Tensor,
        place_kinds: Tensor,
        place_traits: Tensor,
        visit_places: Tensor,
        visit_traits: Tensor,
        lasts: Tensor,
        ended: Tensor,
        **check_ins: Tensor,
    ) -> tuple[Tensor, ...]:
        """The second layer: the open trajectory, which is the first of the user's own, attends to its links."""
        trajectories, members = self._first_layer(tables, **check_ins)
        own = nn.functional.embedding(own_targets, trajectories)
        h = own[:, 0] + self.last_norm(members.index_select(0, lasts)) + self.ended(ended)
        messages, hours, kilometres = self.own(own), own_hours, own_kilometres
        if self.section.links:
            messages = torch.cat([messages, self.other(tables.dynamic(other_targets))], 1)
            hours, kilometres = torch.cat([hours, other_hours], 1), torch.cat([kilometres, other_kilometres], 1)
        gathered = self.attention(h, messages + self.between(hours, kilometres), (hours < 0) * MASKED)
        beta = self.section.residual_weight
        h = self.dropout(beta * self.residual(h) + (1 - beta) * gathered)
        query: Tensor = _unit(h + self.second_feed(h)) * self.gain
        if not self.section.own_places:
            return (query,)
        boosts = self.own_places(place_kinds, place_traits, visit_places, visit_traits)
        kept = torch.rand_like(query[:, :1]) >= _BOOSTS_ALONE if self.training else 1 - _BOOSTS_ALONE
        return query * kept, boosts

    def items(self, tables: Tables, places: Tensor, categories: Tensor) -> Tensor:
        vectors: Tensor = _unit(tables.static(places)) + self.categories(categories)
        return vectors
