"""What the user's own history says of each candidate. Every event counts here, however often it repeats."""

import math
from typing import Final

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, Record, helper
from hypernext_engine.events import DAY, HOUR, SECOND
from hypernext_engine.geography import squared_chord
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import CATEGORY_BUCKETS, MONTHS, YEARS, Graph
from hypernext_engine.parsing import clipped_gap
from hypernext_engine.ranking.shared_evidence import RECENT
from hypernext_engine.ranking.workspace import Workspace
from hypernext_engine.zones import WEEK_MINUTES, closeness, is_weekend, minute_of_week, minutes_apart

_CATEGORY_EVENTS: Final = 200


@helper
def last_strong(steps: Array) -> int:
    """The position of the last strong event, or -1."""
    position = len(steps) - 1
    while position >= 0 and not steps[position].strong:
        position -= 1
    return position


@helper
def describe_user(user: Record, graph: Graph, steps: Array, at: int, longest_gap: int) -> None:
    """Fill the `user_` fields that every catalogue has."""
    last = steps[last_strong(steps)]
    clock, lasting, monthly = graph.clock[0], popularity_factor(graph, YEARS), popularity_factor(graph, MONTHS)
    count, taste, novelty = 0, 0.0, 0.0
    for position in range(len(steps) - 1, -1, -1):
        step = steps[position]
        if step.strong:
            if count < RECENT:
                item = graph.items[step.item]
                taste += math.sqrt(item.popularity[YEARS] * lasting)
                novelty += item.popularity[MONTHS] * monthly / (item.popularity[YEARS] * lasting + 1e-9)
            user.user_session += last.time - step.time < HOUR
            count += 1
    user.user_events, user.user_gap = count, clipped_gap(at - last.time, longest_gap) / SECOND
    user.user_taste, user.user_novelty = taste / min(count, RECENT), 30 * novelty / min(count, RECENT)
    user.user_last_popularity = graph.items[last.item].popularity[YEARS] * lasting
    user.user_type[graph.types[last.type].group] = clock.now > 0


@helper
def count_repeats(space: Workspace, graph: Graph, shelf: Shelf, steps: Array, at: int, longest_gap: int) -> None:
    """Ages run back from the last event through clipped gaps, so a long absence does not wipe the user's habits."""
    last = steps[last_strong(steps)]
    here = shelf.facts[last.item]
    now, gap = minute_of_week(shelf.zones, here.zone, at), clipped_gap(at - last.time, longest_gap)
    age, until, back, by_steps = 0, last.time, 0, 1.0
    repeats = events = at_this_hour = last_count = 0.0
    following = after_following = second_last = following_item = -1
    for position in range(len(steps) - 1, -1, -1):
        step = steps[position]
        if not step.strong:
            continue
        onward = clipped_gap(until - step.time, longest_gap)
        age, until, back = age + onward, step.time, back + 1
        second_last = step.item if back == 2 else second_last
        weekly, hour = 1 / (1 + age / (10 * DAY)) ** 2, closeness(minutes_apart(step.minute, now), 75)
        at_this_hour, by_steps, weight = at_this_hour + hour, by_steps * 0.9, 1.5 + 5 * weekly
        last_count += step.item == last.item
        if following >= 0:
            _count_lead_up(space.evidence[following], step, shelf.facts[step.item], onward, last, here, gap, weight)
        if after_following >= 0:
            own = space.evidence[after_following]
            own.own_soon += 0.5 * weight * (step.item == last.item)
            own.own_second_next += weight * (following_item == last.item and step.item == second_last)
        after_following, following = following, space.marks[step.item] - 1
        if following >= 0:
            own = space.evidence[following]
            if own.own == 0:
                own.since_visit, own.steps_since = (age + gap) / (600 * SECOND), back
            repeats, events = repeats + (own.own > 0), events + 1
            own.own += 1
            own.own_days += 10 / (1 + age / (2 * DAY)) ** 2
            own.own_weeks += 10 * weekly
            own.own_steps += 10 * by_steps
            own.own_back += weight * (following_item == last.item)
            own.own_minutes += 2 * weight * closeness(minutes_apart(step.minute, now), 25)
            own.own_later += weight * closeness(minutes_apart(step.minute, now + 200), 150)
            own.own_hour += 4 * hour
            own.own_recent_hour += 20 * hour * weekly * (1 if is_weekend(step.minute) == is_weekend(now) else 0.2)
            own.own_week_hour += 4 * closeness(minutes_apart(step.minute, now, WEEK_MINUTES), 150)
            own.type_own[graph.types[step.type].group] += 10 * by_steps + weekly
        following_item = step.item
    for own in space.evidence[: space.progress[0].candidates]:
        own.user_repeats, own.user_hour, own.user_last_count = 10 * repeats / (events + 1), at_this_hour, last_count


@helper
def _count_lead_up(
    own: Record, step: Record, there: Record, onward: int, last: Record, here: Record, gap: int, weight: float
) -> None:
    """The user once went from `step` to this candidate, `onward` later. Count each way in which now is like then."""
    shorter, longer = min(onward, gap) + 60 * SECOND, max(onward, gap) + 60 * SECOND
    same_gap, same_hour = shorter / longer, closeness(minutes_apart(step.minute, last.minute), 100)
    from_here = weight * (step.item == last.item)
    own.own_next += 0.5 * from_here
    own.own_next_at_gap += 2 * from_here * same_gap
    own.own_next_at_hour += 2 * from_here * same_hour
    own.own_next_nearby += weight * (here.placed & there.placed) / (1 + 2 * squared_chord(here.point, there.point))
    own.own_next_by_category += weight * ((there.category == here.category) & (here.category != 0))
    own.own_after_hour += weight * same_hour
    own.own_gap += weight * same_gap


@helper
def count_categories(space: Workspace, graph: Graph, shelf: Shelf, steps: Array, at: int) -> None:
    last, shares = shelf.facts[steps[last_strong(steps)].item], space.own_categories
    now, recent = minute_of_week(shelf.zones, last.zone, at), steps[max(0, len(steps) - _CATEGORY_EVENTS) :]
    total = 0.0
    for step in recent:
        weight = 1.0 if step.strong else graph.types[step.type].weight * (not graph.types[step.type].hides)
        share, total = shares[shelf.facts[step.item].category % CATEGORY_BUCKETS], total + weight
        share[0] += weight
        share[1] += weight * closeness(minutes_apart(step.minute, now), 75)
    onward = graph.category_transitions[last.category % CATEGORY_BUCKETS]
    for place in range(space.progress[0].candidates):
        own, category = space.evidence[place], shelf.facts[space.candidates[place]].category
        bucket = category % CATEGORY_BUCKETS
        # As a lift over the category's share of all events, so that large categories gain nothing by their size.
        own.category_next = 4 * (onward[bucket] + 0.1) / (onward[-1] + 10) / _category_share(graph, bucket)
        own.category_own, own.category_own_hour = 100 * shares[bucket, 0] / (total + 1), 4 * shares[bucket, 1]
        own.category_same = np.float32(category != 0 and category == last.category)
    for step in recent:
        share = shares[shelf.facts[step.item].category % CATEGORY_BUCKETS]
        share[0] = share[1] = 0


@helper
def _category_share(graph: Graph, bucket: int) -> float:
    return float((graph.category_hours[bucket, -1] + 1) / (min(graph.clock[0].now, 1e6) + 100))
