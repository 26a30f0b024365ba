"""The arrays that make up the live hypergraph. Their sizes follow from the profile and the catalogue, never the log.

Time in the graph is its clock: the weight of the events that it has counted.
"""

from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.compiled import Array
from hypernext_engine.event_types import TYPE_GROUPS, new_types
from hypernext_engine.hashing import table_length
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings

HALF_LIFE_DAYS: Final = (0.15, 1.0, 7.0, 30.0, 2000.0)
HOURS, DAYS, WEEKS, MONTHS, YEARS = range(SCALES := len(HALF_LIFE_DAYS))
LEADERS: Final = 128
MOST_NEIGHBOURS: Final = 400
TRAIL: Final = 32
"""Latest events kept for each active user."""
VISITORS: Final = 8
"""Latest visitors kept for each item."""
BEARING_WIDTH: Final = 32
WAYS: Final = 8
"""The places that a key may take in a table that forgets its oldest entries."""
CATEGORY_BUCKETS: Final = 512
HOUR_BINS: Final = 48
"""The hours of a weekday, then those of a day at the weekend."""

CLOCK: Final = np.dtype(
    [
        ("now", "f8"),
        ("per_day", "f8"),
        ("landmark", "f8"),  # Popularity is stored as of this moment, so that an event touches one item alone.
        ("window", "i8"),
        ("window_events", "i8"),
        ("hyperedges", "i8"),
        ("nodes", "i8"),
        ("incidences", "i8"),
        ("latest_time", "i8"),
    ]
)
ITEM: Final = np.dtype(
    [
        ("popularity", "f8", SCALES),
        ("born", "f8"),
        ("touched", "f8"),
        ("trained", "f4"),  # How much of the item the encoder has seen.
        ("links", "i4"),
        ("link_landmark", "f8"),
        ("hand", "i4"),  # Where the next search for a weak link begins.
        ("visits", "i8"),
        ("audience", "f4"),  # The running mean, over its visitors, of log2 of their history's length.
        ("follow_on", "f4"),  # The running share of its visits that came within an hour of the user's last event.
        ("inertia", "f4"),  # The length of the sum whose direction is its bearing.
        ("window", "i4"),
        ("node", "i4"),
        ("by_type", "f8", TYPE_GROUPS),
    ]
)
USER: Final = np.dtype(
    [
        ("touched", "f8"),
        ("first", "i8"),  # Events are numbered for the slot, not the user, so a former owner's are recognised.
        ("count", "i8"),
        ("indexed", "i8"),  # The events before this one have been handed over as closed trajectories.
        ("window", "i4"),
        ("hyperedge", "i4"),
    ]
)
FOOTPRINT: Final = np.dtype([("item", "i4"), ("minute", "i4"), ("second", "i1")])
VISIT: Final = np.dtype([("number", "i8"), ("slot", "i4"), ("minute", "i4")])
LINK: Final = np.dtype([(name, "f4") for name in ("forward", "backward", "recent", "together", "at_once")])
"""`recent` counts both directions and fades in weeks. `together` counts the users who had both items in their trail,
and `at_once` those who had them within moments."""
COUNTED: Final = np.dtype([("key", "i4"), ("day", "i4"), ("clock", "f8")])
MEMBER: Final = np.dtype([("hyperedge", "i4"), ("node", "i4")])
NODE: Final = np.dtype([("item", "i4"), ("degree", "i4")])


class Graph(NamedTuple):
    clock: Array
    types: Array
    counted: Array
    """Recently counted (user, item, type) triples."""

    items: Array
    leaders: Array
    """The most popular items over a day and over a week, best first."""
    neighbours: Array
    links: Array
    """links[i, n] holds the counts between item i and neighbours[i, n]."""
    bearings: Array
    mean_bearing: Array
    visits: Array
    """Each item's latest visitors, as a ring."""
    item_hours: Array
    category_hours: Array
    category_transitions: Array

    user_keys: Array
    users: Array
    trails: Array
    """Each active user's latest events, as a ring."""

    members: Array
    """The open window's incidence: a user's items in the window are one hyperedge."""
    member_keys: Array
    nodes: Array
    hyperedge_degrees: Array

    @classmethod
    def empty(cls, profile: Profile, settings: Settings) -> Self:
        clock = np.zeros(1, CLOCK)
        clock["per_day"], clock["window"] = profile.events_per_day, 1
        # Places are found by distance too, and lose little by shorter lists.
        neighbours = int(np.clip(1_200_000 // profile.items, 16, 96 if profile.places else MOST_NEIGHBOURS))
        slots = WAYS * int(np.clip(profile.users * 1.5, 2**15, 2**19) // WAYS)
        window = profile.window_events
        return cls(
            clock=clock,
            types=new_types(profile, settings),
            counted=np.zeros(table_length(int(np.clip(profile.events_per_day, 2**15, 2**21))), COUNTED),
            items=np.zeros(0, ITEM),
            leaders=np.full((2, LEADERS), -1, np.int32),
            neighbours=np.zeros((0, neighbours), np.int32),
            links=np.zeros((0, neighbours), LINK),
            bearings=np.zeros((0, BEARING_WIDTH), np.float32),
            mean_bearing=np.zeros(BEARING_WIDTH, np.float32),
            visits=np.zeros((0, VISITORS), VISIT),
            item_hours=np.zeros((0, HOUR_BINS + 1 if profile.places else 0), np.float32),
            category_hours=np.zeros((CATEGORY_BUCKETS, HOUR_BINS + 1), np.float32),
            category_transitions=np.zeros((CATEGORY_BUCKETS, CATEGORY_BUCKETS + 1), np.float32),
            user_keys=np.zeros(slots, np.int64),
            users=np.zeros(slots, USER),
            trails=np.zeros((slots, TRAIL), FOOTPRINT),
            members=np.zeros(window, MEMBER),
            member_keys=np.zeros(table_length(window), np.int64),
            nodes=np.zeros(window, NODE),
            hyperedge_degrees=np.zeros(window, np.int32),
        )

    def with_room(self, items: int) -> Self:
        per_item = ("items", "neighbours", "links", "bearings", "visits", "item_hours")
        return self._replace(**{name: grown(getattr(self, name), items) for name in per_item})
