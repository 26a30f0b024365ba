"""A user's own check-ins as STHGCN reads them: grouped by place, each described by how it resembles the present."""

import math
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, Record, helper, kernel
from hypernext_engine.events import DAY, HOUR
from hypernext_engine.geography import squared_chord
from hypernext_engine.parsing import Histories
from hypernext_engine.zones import is_weekend

PLACES: Final = 32
LEVELS: Final = 64
"""Each trait is a number below this."""
VISIT_TRAITS: Final = 4
PLACE_TRAITS: Final = 3
"""Of either kind of trait, only the first is free of time and distance."""


class OwnVisits(NamedTuple):
    own_places: Array
    """[query, PLACES], the latest first."""
    place_traits: Array
    """[query, PLACES, trait]: the check-ins since the last one there, the time since, and the distance from here.
    Zeros where the user has no more places."""
    visit_places: Array
    """[check-in]: its place in the flattened `own_places`."""
    visit_traits: Array
    """[check-in, trait]: its order, its age, where the user came from, and its hour as against the present one."""

    @classmethod
    def of(cls, histories: Histories, ended: Array, most: int, shelf: Shelf) -> Self:
        """`ended` is 1 for each query whose last trajectory is over."""
        queries = len(histories.stops)
        places = np.zeros((queries, PLACES), np.int64), np.zeros((queries, PLACES, PLACE_TRAITS), np.int32)
        visits = np.empty(queries * most, np.int64), np.empty((queries * most, VISIT_TRAITS), np.int32)
        count = _describe(histories, ended, most, shelf.facts, *places, *visits)
        return cls(*places, visits[0][:count], visits[1][:count])


@kernel
def _describe(
    histories: Histories,
    ended: Array,
    most: int,
    facts: Array,
    own_places: Array,
    place_traits: Array,
    visit_places: Array,
    visit_traits: Array,
) -> int:
    count = 0
    for query in range(len(own_places)):
        steps, places, met = histories.steps[histories.starts[query] : histories.stops[query]], own_places[query], 0
        now, has_ended = steps[-1], ended[query]
        for back in range(min(len(steps), most)):
            step, place = steps[-1 - back], met
            for other in range(met):
                place = min(place, other if places[other] == step.item else met)
            if place == PLACES:
                continue
            order, age = _level(back), _level((now.time - step.time) / HOUR)
            if place == met:
                traits, places[place], met = place_traits[query, place], step.item, met + 1
                traits[0], traits[1] = 1 + order + LEVELS // 2 * has_ended, age + LEVELS // 2 * has_ended
                traits[2] = _distance_level(facts[step.item], facts[now.item]) + LEVELS // 2 * has_ended
            before = steps[max(0, len(steps) - 2 - back)]
            began = back == len(steps) - 1 or step.time - before.time > DAY
            if before.item == now.item:
                origin = 15
            else:
                origin = _distance_level(facts[before.item], facts[now.item]) // 4
                origin += 7 * (facts[before.item].category == facts[now.item].category)
            hours_later = (step.minute - now.minute + 30) // 60 % 24
            traits, visit_places[count] = visit_traits[count], query * PLACES + place
            traits[0], traits[1], traits[2] = order, age, origin + 16 * (2 * has_ended + began)
            traits[3] = 48 if has_ended else hours_later + 24 * (is_weekend(step.minute) == is_weekend(now.minute))
            count += 1
    return count


@helper
def _level(value: float) -> int:
    """Two levels to each doubling, from 0 to 27."""
    return min(int(2 * math.log2(np.float32(1 + max(value, 0)))), 27)


@helper
def _distance_level(a: Record, b: Record) -> int:
    return _level(20 * math.sqrt(squared_chord(a.point, b.point))) if a.placed and b.placed else 27
