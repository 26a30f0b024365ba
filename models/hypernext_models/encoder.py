"""The torch half of the encoder interface, which `hypernext_engine.encoders.base` describes."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from torch import Tensor, nn

from hypernext_engine.encoders.item_windows import AGES, HEAT_FADING
from hypernext_engine.profile import Profile
from hypernext_engine.settings import EncoderSection, Settings

Lookup: TypeAlias = Callable[[Tensor], Tensor]


class Tables(NamedTuple):
    """Lookups, so that training can drop rows and route gradients, while an export reads plain graph inputs."""

    static: Lookup
    dynamic: Lookup


class EncoderModel(nn.Module):
    """Each network takes the tables, and then by name the arrays that the engine's half builds."""

    section: EncoderSection
    dynamic_width: int

    encode: Callable[..., tuple[Tensor, ...]]
    """-> [query, width], and perhaps boosts [favourite]"""
    items: Callable[..., Tensor]
    """-> [item, width]"""
    refresh: Callable[..., Tensor]
    """-> [vector, dynamic_width]"""

    def __init__(self, settings: Settings, profile: Profile, users: int) -> None:
        """`users` have a trained vector, if the model keeps any."""
        super().__init__()


def embedding(rows: int, width: int, scale: float = 0.02) -> nn.Embedding:
    table = nn.Embedding(rows, width)
    nn.init.normal_(table.weight, std=scale)
    return table


class Freshness(nn.Module):
    """A vector for how lately, and how much, an item has appeared in windows."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ages, self.heat = embedding(AGES, width), nn.Linear(len(HEAT_FADING), width, bias=False)
        nn.init.zeros_(self.heat.weight)

    def forward(self, ages: Tensor, heat: Tensor) -> Tensor:
        vectors: Tensor = self.ages(ages) + self.heat((heat + 0.5).log())
        return vectors


class UserEmbedding(nn.Module):
    """Row 0 stands for any user unknown to training, and is learnt by putting it in others' place at random."""

    def __init__(self, users: int, width: int, unknown_share: float) -> None:
        super().__init__()
        self.table, self.unknown_share = embedding(users + 1, width), unknown_share

    def forward(self, rows: Tensor) -> Tensor:
        if self.training:
            rows = rows * (torch.rand(self.table.num_embeddings, device=rows.device) >= self.unknown_share)[rows]
        vectors: Tensor = self.table(rows)
        return vectors
