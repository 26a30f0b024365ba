"""Local time for compiled code: each time zone as a table of the moments at which its offset changes."""

from bisect import bisect_left
from datetime import datetime, timedelta
from functools import cache
from typing import Final
from zoneinfo import ZoneInfo

import numpy as np

from hypernext_engine.compiled import Array, helper

DAY_MINUTES: Final = 24 * 60
WEEK_MINUTES: Final = 7 * DAY_MINUTES
MAX_CHANGES: Final = 512
_YEARS: Final = 130


@cache
def offset_changes(name: str) -> Array:
    """Rows of (Unix minute, offset in minutes from then on), from 1970 to 2100, padded with the far future."""
    zone = ZoneInfo(name)

    def offset(minute: int) -> int:
        return (datetime.fromtimestamp(minute * 60, zone).utcoffset() or timedelta()) // timedelta(minutes=1)

    changes = [(-(2**31), offset(0))]
    for week in range(0, _YEARS * 365 * DAY_MINUTES, WEEK_MINUTES):
        if offset(week + WEEK_MINUTES) != changes[-1][1]:
            minute = week + bisect_left(range(week, week + WEEK_MINUTES), 1, key=lambda m: offset(m) != changes[-1][1])
            changes.append((minute, offset(minute)))
    return np.array((changes + [(2**31 - 1, changes[-1][1])] * MAX_CHANGES)[:MAX_CHANGES], np.int32)


@helper
def is_weekend(minute: int) -> bool:
    return minute >= 5 * DAY_MINUTES


@helper
def minute_of_week(zones: Array, zone: int, time: int) -> int:
    """Local minutes since Monday began."""
    return minute_and_change(zones, zone, time, 0)[0]


@helper
def minute_and_change(zones: Array, zone: int, time: int, guess: int) -> tuple[int, int]:
    """The minute of the week, and the change of offset in force. A right `guess` at that saves the search."""
    minute, change = time // 60_000, min(guess, MAX_CHANGES - 2)
    if not zones[zone, change, 0] <= minute < zones[zone, change + 1, 0]:
        change, step = 0, MAX_CHANGES // 2
        while step:
            change += step * (zones[zone, change + step, 0] <= minute)
            step //= 2
    return int(minute + zones[zone, change, 1] + 3 * DAY_MINUTES) % WEEK_MINUTES, change


@helper
def minutes_apart(minute: int, other: int, period: int = DAY_MINUTES) -> float:
    """The shorter way round the clock."""
    apart = np.uint32(abs(minute - other)) % np.uint32(period)
    return np.float32(min(apart, period - apart))  # type: ignore[return-value]


@helper
def closeness(apart: float, width: int) -> float:
    """From 1 down to 0, with a half at `width`."""
    ratio = np.float32(apart) * np.float32(1 / width)
    return np.float32(1) / (np.float32(1) + ratio * ratio * ratio * ratio)  # type: ignore[return-value]
