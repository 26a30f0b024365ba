"""A user's own check-ins as STHGCN reads them: grouped by place, each described by how it resembles the present.

Traits are scaled to lie within a few units of zero. Ages run back through gaps that are clipped to those of training,
so a long absence does not wipe the user's habits.
"""

from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.catalogue import Shelf, trained_category
from hypernext_engine.compiled import Array, Record, helper, squash, steady_kernel
from hypernext_engine.events import DAY, HOUR, SECOND
from hypernext_engine.geography import squared_chord
from hypernext_engine.graph.fold import hour_bin
from hypernext_engine.graph.state import HOUR_BINS
from hypernext_engine.parsing import Histories, clipped_gap
from hypernext_engine.zones import DAY_MINUTES, closeness, is_weekend, minute_of_week, minutes_apart

_OF_ORDER: Final = (
    *("order", "is_here", "stayed", "came_from_here", "came_from_its_category", "went_here"),
    *("same_second_last", "here_before_that", "came_from_second_last"),
)
_OF_TIME_AND_DISTANCE: Final = (
    *("age", "hours_apart", "hours_later", "same_minutes", "same_hour", "same_weekday", "same_kind_of_day"),
    *("left_hours_apart", "left_at_this_hour", "came_from_afar", "gap", "present_gap", "gaps_apart", "is_untold"),
    *("earlier_gaps_apart", "shared_places", "stops_apart", "same_start", "is_recent"),
)
VISIT: Final = np.dtype([(name, "f4") for name in (*_OF_ORDER, *_OF_TIME_AND_DISTANCE)])
PLACE: Final = np.dtype([(name, "f4") for name in ("order", "since", "distance", "present_gap")])
VISIT_TRAITS: Final = VISIT.itemsize // 4
PLACE_TRAITS: Final = PLACE.itemsize // 4
TIMELESS_VISIT_TRAITS: Final = len(_OF_ORDER)
TIMELESS_PLACE_TRAITS: Final = 1
KINDS: Final = 3
_LATEST: Final = 6
"""The check-ins whose places count as recent."""
_OUTING_GAP: Final = 6 * HOUR


class OwnVisits(NamedTuple):
    favourites: Array
    """[place]: each query's own places in turn, the latest first."""
    favoured_by: Array
    place_kinds: Array
    """[place, kind]: rows of one table, for the hour, the place's category, and that of the user's last place."""
    place_traits: Array
    visit_places: Array
    """[check-in]: its position in `favourites`."""
    visit_traits: Array

    @classmethod
    def of(cls, histories: Histories, most: int, shelf: Shelf, categories: int, longest_gap: int) -> Self:
        """From each query's `most` latest check-ins."""
        room = len(histories.stops) * most
        (favourites, favoured_by, visit_places), kinds = (
            np.empty((3, room), np.int64),
            np.empty((room, KINDS), np.int64),
        )
        place_traits, visit_traits = (
            np.empty((room, PLACE_TRAITS), np.float32),
            np.empty((room, VISIT_TRAITS), np.float32),
        )
        out = cls(favourites, favoured_by, kinds, place_traits.view(PLACE), visit_places, visit_traits.view(VISIT))
        places, visits = _describe(histories, shelf, categories, longest_gap, out, np.empty((2, most)))
        by_place = favourites[:places], favoured_by[:places], kinds[:places], place_traits[:places]
        return cls(*by_place, visit_places[:visits], visit_traits[:visits])


@steady_kernel
def _describe(
    histories: Histories, shelf: Shelf, categories: int, longest_gap: int, out: OwnVisits, scratch: Array
) -> tuple[int, int]:
    """Returns the numbers of places and of check-ins."""
    places, visits, ages, recency = 0, 0, scratch[0], scratch[1]
    for query in range(len(histories.stops)):
        stop = histories.stops[query]
        steps = histories.steps[max(histories.starts[query], stop - len(recency)) : stop]
        last, here = steps[-1], shelf.facts[steps[-1].item]
        gap = clipped_gap(histories.at[query] - last.time, longest_gap)
        now = minute_of_week(shelf.zones, here.zone, histories.at[query])
        met, own, numbers, age, until = 0, out.favourites[places:], out.visit_places[visits:], 0, last.time
        for position in range(len(steps) - 1, -1, -1):
            step, number = steps[position], met
            age, until = age + clipped_gap(until - step.time, longest_gap), step.time
            for other in range(met):
                number = min(number, other if own[other] == step.item else met)
            if number == met:
                facts, traits, back = shelf.facts[step.item], out.place_traits[places + met, 0], len(steps) - position
                traits.order, traits.since = squash(back) / 2 - 2, _span(age + gap)
                traits.distance, traits.present_gap = _distance(facts, here), _span(gap)
                kinds, out.favoured_by[places + met] = out.place_kinds[places + met], query
                kinds[0] = 2 * (hour_bin(now) // 2) + (gap == 0)
                kinds[1] = HOUR_BINS + trained_category(facts.category, categories)
                kinds[2] = HOUR_BINS + categories + trained_category(here.category, categories)
                recency[met] = (back <= _LATEST) / (1 + age / (8 * HOUR))
                own[met], met = step.item, met + 1
            numbers[position], ages[position] = places + number, age
        _compare(steps, shelf.facts, gap, now, numbers, places, scratch, out.visit_traits[visits:])
        places, visits = places + met, visits + len(steps)
    return places, visits


@helper
def _compare(
    steps: Array, facts: Array, gap: int, now: int, numbers: Array, first: int, scratch: Array, out: Array
) -> None:
    """Each check-in stands to the one before it as the next will stand to the last."""
    end, ages, recency = len(steps) - 1, scratch[0], scratch[1]
    last, second_last, here = steps[end], steps[max(0, end - 1)], facts[steps[end].item]
    present_gap, earlier_gap, outing, began = _span(gap), _span(ages[max(0, end - 1)]), end, 0
    while outing and steps[outing].time - steps[outing - 1].time < _OUTING_GAP:
        outing -= 1
    shared = np.float32(0)
    for position in range(len(steps)):
        step, left, earlier = steps[position], steps[max(0, position - 1)], steps[max(0, position - 2)]
        travelled, travelled_before = (
            ages[max(0, position - 1)] - ages[position],
            ages[max(0, position - 2)] - ages[max(0, position - 1)],
        )
        traits, origin, has_origin = out[position, 0], facts[left.item], position > 0
        began = position - 1 if left.time - earlier.time >= _OUTING_GAP else began
        traits.order, traits.age = 0.7 * squash(end - position) - 3, 0.7 * squash(ages[position] / DAY) - 2
        traits.is_here, traits.stayed = 2 * (step.item == last.item), 2 * (has_origin & (step.item == left.item))
        traits.came_from_here = 3 * (has_origin & (left.item == last.item))
        traits.came_from_its_category = 2 * (has_origin & (origin.category == here.category))
        traits.went_here = 2 * ((position < end) & (steps[min(end, position + 1)].item == last.item))
        traits.same_second_last = 3 * (has_origin & (earlier.item == second_last.item))
        traits.here_before_that = 2 * (has_origin & (earlier.item == last.item))
        traits.came_from_second_last = 2 * (has_origin & (left.item == second_last.item))

        apart, left_apart = minutes_apart(step.minute, now), minutes_apart(left.minute, last.minute)
        traits.hours_apart, traits.hours_later = apart / 360 - 1, minutes_apart(step.minute, now + 360) / 360 - 1
        traits.same_minutes, traits.same_hour = 3 * closeness(apart, 25), 3 * closeness(apart, 90)
        traits.same_weekday = 2 * (step.minute // DAY_MINUTES == now // DAY_MINUTES)
        traits.same_kind_of_day = is_weekend(step.minute) == is_weekend(now)
        traits.left_hours_apart, traits.left_at_this_hour = left_apart / 360 - 1, 3 * closeness(left_apart, 70)
        traits.came_from_afar = _distance(origin, here)
        traits.gap, traits.present_gap, traits.is_untold = _span(travelled), present_gap, 2 * (gap == 0)
        traits.gaps_apart = min(abs(traits.gap - present_gap), 2) * (gap > 0)
        traits.earlier_gaps_apart = min(abs(_span(travelled_before) - earlier_gap), 2)
        traits.stops_apart = min(abs(position - 1 - began - (end - outing)), 4) / 2
        traits.same_start = 2 * (steps[began].item == steps[outing].item)
        recent = recency[numbers[position] - first]
        traits.shared_places, traits.is_recent = shared, 2 * recent
        shared = shared * np.float32(0.7 / (1 + travelled / (14 * HOUR))) + recent


@helper
def _span(elapsed: float) -> float:
    return 0.3 * squash(elapsed / (60 * SECOND)) - 2


@helper
def _distance(a: Record, b: Record) -> float:
    return 0.25 * squash(50 * min(squared_chord(a.point, b.point), 1e4) if a.placed & b.placed else 5e3) - 1.5
