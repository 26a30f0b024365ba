"""The evidence about one candidate, which is what the blend reads. A model version depends on this layout.

All but the encoder's score are counts, shares or spans, scaled so that log2(1 + x) spreads them well. Fields that
start with `user` are the same for all of a query's candidates.
"""

from typing import Final

import numpy as np

from hypernext_engine.compiled import Array
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.graph.state import DAYS, HOURS, SCALES, WEEKS
from hypernext_engine.profile import Profile

_GROUPS: Final[dict[str, dict[str, str | None]]] = {
    # group -> field -> the signal that `explain` credits it to
    "base": {
        "encoder": "sequence",
        "trained": None,
        "popularity": "trending",
        "age": "trending",
        "idle": "trending",
        "forward": "transitions",
        "backward": "transitions",
        "recent": "transitions",
        "last_forward": "transitions",
        "last_backward": "transitions",
        "in_session": "transitions",
        "before_session": "transitions",
        "by_time": "transitions",
        "linked": "similar_users",
        "together": "similar_users",
        "together_near": "similar_users",
        "together_squares": "similar_users",
        "at_once": "similar_users",
        "at_once_near": "similar_users",
        "bearing": "similar_users",
        "same_era": None,
        "audience": None,
        "audience_gap": None,
        "follow_on": None,
        "user_events": None,
        "user_gap": None,
        "user_session": None,
        "user_last_popularity": None,
        "user_taste": None,
        "user_novelty": None,
        "user_best_link": None,
        "user_confidence": None,
    },
    "repeats": {
        "own": "repeat",
        "own_days": "repeat",
        "own_weeks": "repeat",
        "own_steps": "repeat",
        "since_visit": "repeat",
        "steps_since": "repeat",
        "own_next": "repeat",
        "own_soon": "repeat",
        "own_back": "repeat",
        "own_second_next": "repeat",
        "own_next_at_gap": "repeat",
        "own_next_at_hour": "habit",
        "own_next_nearby": "repeat",
        "own_next_by_category": "repeat",
        "own_after_hour": "habit",
        "own_gap": "habit",
        "own_minutes": "habit",
        "own_later": "habit",
        "own_hour": "habit",
        "own_recent_hour": "habit",
        "own_week_hour": "habit",
        "user_repeats": None,
        "user_hour": None,
        "user_last_count": None,
    },
    "types": {"type_popularity": "trending", "type_links": "transitions", "type_own": "repeat", "user_type": None},
    "categories": {
        "category_next": "category",
        "category_own": "category",
        "category_own_hour": "category",
        "category_same": "category",
    },
    "places": {
        "boost": "habit",
        "distance": "distance",
        "usual_street": "distance",
        "usual_district": "distance",
        "hour_fit": "time_of_day",
        "category_hour_fit": "time_of_day",
    },
}
_WIDTHS: Final = {"popularity": SCALES} | dict.fromkeys(_GROUPS["types"], TYPE_GROUPS)
EVIDENCE: Final = np.dtype(
    [(name, "f4", (_WIDTHS[name],) if name in _WIDTHS else ()) for group in _GROUPS.values() for name in group]
)


class Features:
    """The fields that a catalogue has data for, as the columns of the blend's input."""

    def __init__(self, profile: Profile) -> None:
        self.groups = {
            "base": True,
            "repeats": profile.repeats,
            "types": sum(kind.trained for kind in profile.types) > 1,
            "categories": profile.categories > 1,
            "places": profile.places,
        }
        every = [(group, name) for group in _GROUPS for name in _GROUPS[group] for _ in range(_WIDTHS.get(name, 1))]
        self.columns = np.array([column for column, (group, _) in enumerate(every) if self.groups[group]])
        edges = np.flatnonzero(np.diff([False, *(self.groups[group] for group, _ in every), False]))
        self.runs = edges.reshape(-1, 2)
        """The columns again, as ranges."""
        self.names = np.array([every[column][1] for column in self.columns])
        self.signals = [_GROUPS[every[column][0]][every[column][1]] for column in self.columns]

        popularity = np.zeros(SCALES)
        popularity[[HOURS, DAYS, WEEKS]] = 0.1, 0.3, 0.6
        local = {"hour_fit": 0.5, "category_hour_fit": 0.5}
        links = {"forward": 0.5, "backward": 0.25, "recent": 0.2, "together": 0.2}
        own = {"own": 0.5, "own_weeks": 0.5, "own_next": 0.3, "own_hour": 0.3, "distance": -0.3}
        self.encoder_alone = self._weights(encoder=1.0)
        self.trending = self._weights(popularity=popularity + 1e-3, **local)
        self.similar = self._weights(encoder=0.5, by_time=0.7, together=0.7, category_same=1.0, distance=-0.3)
        self.rule_of_thumb = self._weights(encoder=0.3, popularity=0.3 * popularity, **links, **own)
        """Where a blend starts from, and all there is to it on a file too small to fit one."""

    def _weights(self, **weights: float | Array) -> Array:
        vector = np.zeros(len(self.columns), np.float32)
        for name in weights.keys() & set(self.names):
            vector[self.names == name] = weights[name]
        return vector
