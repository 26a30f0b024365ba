"""What one event does to the graph."""

import math
from typing import Final

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, Record, helper, kernel
from hypernext_engine.event_types import count_type, find_type, is_strong
from hypernext_engine.events import DAY, SECOND
from hypernext_engine.graph.bearings import turn_bearings
from hypernext_engine.graph.popularity import count_in_histogram, count_popularity
from hypernext_engine.graph.state import CATEGORY_BUCKETS, TRAIL, WAYS, Graph
from hypernext_engine.graph.transitions import count_transitions
from hypernext_engine.graph.users import admit_user
from hypernext_engine.graph.window import join_window
from hypernext_engine.hashing import mix
from hypernext_engine.vocabulary import UNKNOWN
from hypernext_engine.zones import DAY_MINUTES, is_weekend, minute_of_week

_QUIET_DAYS: Final = 0.25
_AUDIENCE_MEMORY: Final = 30


@kernel
def fold(graph: Graph, shelf: Shelf, entries: Array, with_evidence: bool) -> int:
    """Count entries until they end or the window is full, and return how many were read.

    Fitting an encoder replays the log many times, and does without the evidence that only the blend reads.
    """
    clock = graph.clock[0]
    for position in range(len(entries)):
        if clock.window_events >= len(graph.members):
            return position
        entry = entries[position]
        kind = graph.types[find_type(graph.types, entry.type)]
        if entry.item == UNKNOWN or kind.hides or _counted_lately(graph, entry):
            continue
        count_type(graph.types, entry.type)
        clock.now += kind.weight
        slot = admit_user(graph, entry.user)
        if with_evidence:
            count_popularity(graph, entry.item, kind.group, kind.weight)
            count_transitions(graph, slot, entry.item, entry.time, kind.weight)
            turn_bearings(graph, slot, entry.item, kind.weight)
            _count_habits(graph, shelf, slot, entry, kind.weight)
        if is_strong(kind):
            _add_edge(graph, slot, entry)
            join_window(graph, slot, entry.item)
            clock.latest_time = entry.time
    return len(entries)


@helper
def hour_bin(minute: int) -> int:
    return minute % DAY_MINUTES // 60 + 24 * is_weekend(minute)


@helper
def _counted_lately(graph: Graph, entry: Record) -> bool:
    """A user, item and type count once a day. The graph's clock must move on too, as a sender can invent days."""
    clock, key, day = graph.clock[0], mix(entry.user ^ mix(entry.type + entry.item)), entry.time // DAY
    first, tag = key % (len(graph.counted) // WAYS) * WAYS, np.int32(key >> 32 | 1)
    oldest = first
    for place in range(first, first + WAYS):
        last = graph.counted[place]
        if last.key == tag:
            if last.day == day or clock.now - last.clock < _QUIET_DAYS * clock.per_day:
                return True
            oldest = place
            break
        if last.clock < graph.counted[oldest].clock:
            oldest = place
    last = graph.counted[oldest]
    last.key, last.day, last.clock = tag, day, clock.now + 1
    return False


@helper
def _count_habits(graph: Graph, shelf: Shelf, slot: int, entry: Record, weight: float) -> None:
    facts, user = shelf.facts[entry.item], graph.users[slot]
    category, hour = facts.category % CATEGORY_BUCKETS, hour_bin(minute_of_week(shelf.zones, facts.zone, entry.time))
    count_in_histogram(graph.category_hours[category], hour, weight)
    if graph.item_hours.shape[1]:
        count_in_histogram(graph.item_hours[entry.item], hour, weight)
    if user.count > user.first:
        previous = shelf.facts[graph.trails[slot, (user.count - 1) % TRAIL].item].category % CATEGORY_BUCKETS
        count_in_histogram(graph.category_transitions[previous], category, weight)


@helper
def _add_edge(graph: Graph, slot: int, entry: Record) -> None:
    """Add the event to the user's trail and to the item's visitors."""
    user, item, minute = graph.users[slot], graph.items[entry.item], entry.time // 60_000
    follows_on = user.count > user.first and minute - graph.trails[slot, (user.count - 1) % TRAIL].minute < 60
    share = 1 / min(item.visits + 1, _AUDIENCE_MEMORY)
    item.audience += share * (math.log2(2 + user.count - user.first) - item.audience)
    item.follow_on += share * (follows_on - item.follow_on)
    footprint = graph.trails[slot, user.count % TRAIL]
    footprint.item, footprint.minute, footprint.second = entry.item, minute, entry.time // SECOND % 60
    visit = graph.visits[entry.item, item.visits % graph.visits.shape[1]]
    visit.slot, visit.number, visit.minute = slot, user.count, minute
    user.count += 1
    item.visits += 1
