"""Events, and the packed form in which they travel from Redis to the kernels without becoming Python objects.

    record      item_id FE type FE event_id FE time FF
    history     a user's records, oldest first
    log         user_id FD record, repeated

The marks never occur in UTF-8, and a time is seven bytes of seven bits, so any id can be stored as it is and a plain
substring search finds a record. This layout is stored data: changing it needs a new store format and a migration.
"""

from collections.abc import Iterable
from typing import Final, NamedTuple

USER_END: Final = b"\xfd"
FIELD_END: Final = b"\xfe"
RECORD_END: Final = b"\xff"
TIME_BYTES: Final = 7
TIME_ORIGIN: Final = 1 << 48
"""Added to a time before packing, so that times before 1970 sort properly too."""

MAX_ID_LENGTH: Final = 256
MAX_HISTORY: Final = 5000
SECOND: Final = 1000
HOUR: Final = 3600 * SECOND
DAY: Final = 24 * HOUR


class Event(NamedTuple):
    """One interaction in a user's history. Times are Unix milliseconds throughout; an absent text is empty."""

    item_id: str
    timestamp: int
    type: str = ""
    event_id: str = ""


def pack_time(timestamp: int) -> bytes:
    t = timestamp + TIME_ORIGIN
    return bytes((t >> 42, t >> 35 & 127, t >> 28 & 127, t >> 21 & 127, t >> 14 & 127, t >> 7 & 127, t & 127))


def unpack_time(packed: bytes) -> int:
    a, b, c, d, e, f, g = packed
    return (a << 42 | b << 35 | c << 28 | d << 21 | e << 14 | f << 7 | g) - TIME_ORIGIN


def pack_event(event: Event) -> bytes:
    item_id, timestamp, kind, event_id = event
    return FIELD_END.join((item_id.encode(), kind.encode(), event_id.encode(), pack_time(timestamp))) + RECORD_END


def pack_history(events: Iterable[Event]) -> bytes:
    return b"".join(map(pack_event, events))


def pack_log(entries: Iterable[tuple[str, Event]]) -> bytes:
    """Pack (user id, event) pairs."""
    return b"".join(user_id.encode() + USER_END + pack_event(event) for user_id, event in entries)


def unpack_history(packed: bytes) -> list[Event]:
    return [_unpack_record(record) for record in packed.split(RECORD_END)[:-1]]


def unpack_log(packed: bytes) -> list[tuple[str, Event]]:
    parts = (record.partition(USER_END) for record in packed.split(RECORD_END)[:-1])
    return [(user_id.decode(), _unpack_record(record)) for user_id, _, record in parts]


def _unpack_record(record: bytes) -> Event:
    item_id, kind, event_id, time = record.split(FIELD_END)
    return Event(item_id.decode(), unpack_time(time), kind.decode(), event_id.decode())
