"""Boosts for a user's own places, learnt from their check-ins there."""

from typing import Final

import torch
from torch import Tensor, nn

from hypernext_engine.encoders.own_visits import (
    KINDS,
    PLACE_TRAITS,
    TIMELESS_PLACE_TRAITS,
    TIMELESS_VISIT_TRAITS,
    VISIT_TRAITS,
)
from hypernext_engine.graph.state import HOUR_BINS
from hypernext_engine.settings import STHGCNSection
from hypernext_models.encoder import embedding
from hypernext_models.layers import sum_into

_HIDDEN: Final = 32
_WAYS: Final = 8
_PACE: Final = 3
"""Scaling these few weights up makes them learn faster than the many that could memorise the log."""


class _Layer(nn.Linear):
    def __init__(self, width_in: int, width_out: int, used: int | None = None) -> None:
        """Reads only the first `used` columns, if that is given."""
        super().__init__(width_in, width_out)
        self.weight.data /= _PACE
        self.bias.data /= _PACE
        self.pace = nn.Buffer(float(_PACE) * (torch.arange(width_in) < (used or width_in)))

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.linear(x, self.weight * self.pace, self.bias * _PACE)


class OwnPlaces(nn.Module):
    """Weighs each check-in in several ways, sums the weights for each place, and turns those sums into a boost."""

    def __init__(self, section: STHGCNSection, categories: int) -> None:
        super().__init__()
        used = (None, None) if section.time_and_distance else (TIMELESS_VISIT_TRAITS, TIMELESS_PLACE_TRAITS)
        self.weigh = nn.Sequential(_Layer(VISIT_TRAITS, _HIDDEN, used[0]), nn.ReLU(), _Layer(_HIDDEN, _WAYS))
        self.sums, self.traits = _Layer(_WAYS, _HIDDEN), _Layer(PLACE_TRAITS, _HIDDEN, used[1])
        self.kinds, self.first_kind = embedding(HOUR_BINS + 2 * categories, _HIDDEN), int(not section.time_and_distance)
        self.boost, self.plain_boost = _Layer(_HIDDEN, 1), nn.Parameter(torch.full((_WAYS, 1), 1 / _WAYS))
        self.boost.bias.data += 4 / _PACE

    def forward(
        self,
        place_kinds: Tensor,
        place_traits: Tensor,
        visit_places: Tensor,
        visit_traits: Tensor,
    ) -> Tensor:
        """The arrays of `OwnVisits` -> [place], never below zero."""
        sums = (sum_into(self.weigh(visit_traits).clamp(max=20).exp(), visit_places, place_traits) + 0.1).log()
        hidden = self.sums(sums) + self.traits(place_traits)
        for kind in range(self.first_kind, KINDS):
            hidden = hidden + self.kinds(place_kinds[:, kind])
        boosts: Tensor = (self.boost(hidden.relu()) + sums @ self.plain_boost).relu()
        return boosts.reshape(-1)
