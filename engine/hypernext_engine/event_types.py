"""Event types as compiled code sees them: what each weighs, and whether it hides an item or counts as seen.

A type that training never met finds its weight from live traffic: together, its events weigh no more than the
trained ones. So twenty views to a purchase neither drown the purchases nor hurry the graph's clock.
"""

from typing import Final

import numpy as np

from hypernext_engine.compiled import Array, Record, helper
from hypernext_engine.hashing import text_keys
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings

MAX_TYPES: Final = 64
"""Further types share the last place."""
TYPE_GROUPS: Final = 4
"""The models tell apart the first three trained types, and the rest as one."""
EVENT_TYPE: Final = np.dtype(
    [
        ("key", "i8"),
        ("weight", "f4"),
        ("live", "f4"),
        ("group", "i1"),
        ("trained", "?"),
        ("unseen", "?"),
        ("hides", "?"),
    ],
)
_LIVE_MEMORY: Final = 100_000


def new_types(profile: Profile, settings: Settings) -> Array:
    types = np.zeros(MAX_TYPES, EVENT_TYPE)
    types["weight"] = 1
    for place, kind in enumerate(profile.types):
        group = min(place, TYPE_GROUPS - 1) if kind.trained else 0
        unseen, hides = kind.name in settings.unseen_types, kind.name in settings.hiding_types
        types[place] = text_keys([kind.name])[0], kind.weight, 0, group, kind.trained, unseen, hides
    if all(kind.name for kind in profile.types):  # An event with no type is taken for the commonest one.
        types[len(profile.types)] = text_keys([""])[0], profile.types[0].weight, 0, 0, True, False, False
    return types


def restart_live_counts(types: Array) -> None:
    # A shop that named its types in training is expected to go on posting them. One that named none may start to.
    types["live"] = types["trained"] & (types["key"] != text_keys([""])[0])


@helper
def is_strong(kind: Record) -> bool:
    """Whether such an event is a step in a sequence, as those of training were."""
    return bool(not kind.hides and (kind.trained or kind.weight >= 0.5))


@helper
def find_type(types: Array, key: int) -> int:
    """The type's place, or the first free one."""
    place = 0
    while place < MAX_TYPES - 1 and types[place].key != key and types[place].key != 0:
        place += 1
    return place


@helper
def count_type(types: Array, key: int) -> None:
    kind = types[find_type(types, key)]
    kind.key = kind.key or key
    kind.live += 1
    if kind.live > _LIVE_MEMORY:
        for other in types:
            other.live /= 2
    if not kind.trained:
        kind.weight = min(1.0, _yardstick(types) / kind.live)


@helper
def _yardstick(types: Array) -> float:
    """The live count of the trained types or, where those have all but stopped, of the rarest common type."""
    total, trained = 0.0, 0.0
    for kind in types:
        total += kind.live
        trained += kind.live * kind.weight * kind.trained
    if trained >= 0.002 * total:
        return trained
    rarest = total
    for kind in types:
        if kind.live >= 0.02 * total:
            rarest = min(rarest, kind.live)
    return rarest
