"""A batch of queries as arrays."""

import math
import struct
from collections.abc import Sequence
from operator import attrgetter
from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.catalogue import Catalogue
from hypernext_engine.compiled import Array, steady_kernel
from hypernext_engine.events import HOUR, Event, pack_history, unpack_history
from hypernext_engine.geography import squared_chord_of, to_point
from hypernext_engine.parsing import Histories, parse_histories
from hypernext_engine.profile import Profile
from hypernext_engine.queries import Query
from hypernext_engine.ranking.own_evidence import last_strong

INCLUDE_SEEN, EXCLUDE_STRONG, EXCLUDE_SEEN = range(3)
"""By default an event of a plentiful new type, such as a view, does not count as having seen the item."""
ASK: Final = np.dtype(
    [
        ("point", "f4", 3),
        ("positioned", "?"),
        ("squared_radius", "f8"),
        ("k", "i4"),
        ("seen", "i1"),
        ("limited", "?"),
        ("is_now", "?"),
        ("excluded_stop", "i4"),
        ("candidates_stop", "i4"),
        ("categories_stop", "i4"),
    ],
)
_pack_ask: Final = struct.Struct(
    "=" + "".join(ASK[name].base.char * math.prod(ASK[name].shape) for name in ASK.names or ())
).pack
_SEEN: Final = {"include": INCLUDE_SEEN, "exclude": EXCLUDE_SEEN}
_JUST_ARRIVED: Final = HOUR // 4
_NO_ROWS: Final = np.empty(0, np.int64)


class Requests(NamedTuple):
    """Query q's part of each list ends at the stop in asks[q + 1], and starts at that in asks[q]."""

    asks: Array
    excluded: Array
    candidates: Array
    categories: Array


def read_queries(
    queries: Sequence[Query], catalogue: Catalogue, types: Array, profile: Profile
) -> tuple[Requests, Histories]:
    excluded: list[str] = []
    candidates: list[str] = []
    categories: list[str] = []
    asks, histories, times = [bytes(ASK.itemsize)], [], []
    for query in queries:
        excluded += *query.exclude, *query.basket
        candidates += query.candidates or ()
        categories += query.categories or ()
        position, radius = query.position, query.radius_km
        x, y, z = to_point(*position) if position else (0.0, 0.0, 0.0)
        squared_radius = math.inf if radius is None else squared_chord_of(radius)
        seen = _SEEN[query.seen] if query.seen else INCLUDE_SEEN if profile.repeats else EXCLUDE_STRONG
        flags, stops = (query.candidates is not None, query.is_now), (len(excluded), len(candidates), len(categories))
        asks.append(_pack_ask(x, y, z, position is not None, squared_radius, query.k, seen, *flags, *stops))
        packed = _whole_history(query, profile) if query.history or query.basket else query.stored
        histories.append((query.user_id, packed))
        times.append(query.at)
    requests = Requests(
        np.frombuffer(bytearray().join(asks), ASK),
        catalogue.items.rows(excluded) if excluded else _NO_ROWS,
        catalogue.items.rows(candidates) if candidates else _NO_ROWS,
        catalogue.categories.rows(categories) if categories else _NO_ROWS,
    )
    parsed = parse_histories(histories, np.array(times, np.int64), catalogue.shelf, types)
    if profile.places:
        _ask_as_of_check_ins(parsed, requests.asks)
    return requests, parsed


@steady_kernel
def _ask_as_of_check_ins(histories: Histories, asks: Array) -> None:
    """Someone who has just checked in is asking for their next stop, not for one that they will reach this minute."""
    for query in range(len(histories.at)):
        steps = histories.steps[histories.starts[query] : histories.stops[query]]
        last = last_strong(steps)
        if asks[query + 1].is_now and last >= 0 and 0 <= histories.at[query] - steps[last].time < _JUST_ARRIVED:
            histories.at[query] = steps[last].time


def _whole_history(query: Query, profile: Profile) -> bytes:
    packed = query.stored
    if query.history:
        packed = pack_history(sorted([*unpack_history(packed), *query.history], key=attrgetter("timestamp")))
    # A basket has no order, so any fixed one will do.
    return packed + pack_history(Event(item, query.at, profile.types[0].name) for item in sorted(set(query.basket)))
