"""Packed events (see `events`) read straight into arrays."""

from collections.abc import Sequence
from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper, kernel, steady_kernel
from hypernext_engine.event_types import find_type, is_strong
from hypernext_engine.events import RECORD_END, TIME_BYTES, TIME_ORIGIN
from hypernext_engine.hashing import read_key
from hypernext_engine.vocabulary import UNKNOWN, find_row
from hypernext_engine.zones import minute_and_change

ENTRY: Final = np.dtype([("user", "i8"), ("type", "i8"), ("time", "i8"), ("item", "i8"), ("id_at", "i8")])
"""An event of the log. The user and the type are keys, and `id_at` is where the item's id starts in the bytes."""
STEP: Final = np.dtype([("time", "i8"), ("item", "i4"), ("minute", "i2"), ("type", "i1"), ("strong", "?")])
"""An event of a history. `minute` is the local minute of the week, and `type` a place in the table of types."""
_SHORTEST_RECORD: Final = TIME_BYTES + 4


class Histories(NamedTuple):
    """Query q's history is steps[starts[q]:stops[q]], oldest first. Queries with the same start are one user's."""

    steps: Array
    starts: Array
    stops: Array
    at: Array
    users: Array
    """Keys."""

    def strong(self) -> Self:
        """Without the events that no encoder was trained on."""
        keep = self.steps["strong"]
        before = np.concatenate([[0], np.cumsum(keep)])
        return self._replace(steps=self.steps[keep], starts=before[self.starts], stops=before[self.stops])

    def select(self, queries: Array) -> Self:
        return type(self)(self.steps, self.starts[queries], self.stops[queries], self.at[queries], self.users[queries])


@helper
def clipped_gap(elapsed: int, longest: int) -> int:
    """Within the range that training met."""
    return min(max(0, elapsed), longest)


def parse_log(packed: bytes, shelf: Shelf) -> Array:
    """Items that the catalogue lacks are `UNKNOWN`."""
    entries = np.empty(packed.count(RECORD_END), ENTRY)
    _parse_log(np.frombuffer(packed, np.uint8), shelf, entries)
    return entries


def parse_histories(histories: Sequence[tuple[str, bytes]], at: Array, shelf: Shelf, types: Array) -> Histories:
    """From pairs of a user's id and their packed events. Events whose items the catalogue lacks are left out."""
    joined = b"".join([b"%b\xfd%b\xfd" % (user_id.encode(), packed) for user_id, packed in histories])
    steps, numbers = np.empty(len(joined) // _SHORTEST_RECORD, STEP), np.empty((3, len(at)), np.int64)
    count = _parse_histories(joined, shelf, types, steps, numbers)
    return Histories(steps[:count], numbers[0], numbers[1], at, numbers[2])


@helper
def _read_record(packed: Array | bytes, position: int, shelf: Shelf) -> tuple[int, int, int, int]:
    """The item's row, the type's key, the time, and the position of the next record."""
    item, position = read_key(packed, position)
    kind, position = read_key(packed, position)
    while packed[position] < 0xFD:
        position += 1
    time = 0
    for digit in range(1, TIME_BYTES + 1):
        time = time << 7 | packed[position + digit]
    return find_row(shelf.rows, item), kind, time - TIME_ORIGIN, position + TIME_BYTES + 2


@kernel
def _parse_log(packed: Array, shelf: Shelf, entries: Array) -> None:
    position = 0
    for entry in entries:
        entry.user, entry.id_at = read_key(packed, position)
        entry.item, entry.type, entry.time, position = _read_record(packed, entry.id_at, shelf)


@steady_kernel
def _parse_histories(packed: bytes, shelf: Shelf, types: Array, steps: Array, numbers: Array) -> int:
    """Each user's id and each history ends with `USER_END`. Returns the number of steps."""
    starts, stops, users, position, count, change = numbers[0], numbers[1], numbers[2], 0, 0, 0
    for history in range(len(users)):
        users[history], position = read_key(packed, position)
        starts[history], any_strong = count, False
        while packed[position] != 0xFD:
            item, kind, time, position = _read_record(packed, position, shelf)
            if item != UNKNOWN:
                step = steps[count]
                step.item, step.time, step.type = item, time, find_type(types, kind)
                step.minute, change = minute_and_change(shelf.zones, shelf.facts[item].zone, time, change)
                step.strong = is_strong(types[step.type])
                any_strong |= step.strong
                count += 1
        if not any_strong:  # A visitor who has only browsed is still owed a personal answer.
            for step in steps[starts[history] : count]:
                step.strong = not types[step.type].hides
        stops[history], position = count, position + 1
    return count
