"""Places as points in space, in kilometres from the Earth's centre, where no meridian or pole is special."""

import math
from typing import Final, TypeAlias

from hypernext_engine.compiled import Array, helper

EARTH_RADIUS_KM: Final = 6371.0088
Point: TypeAlias = Array | tuple[float, float, float]


def to_point(latitude: float, longitude: float) -> tuple[float, float, float]:
    north, east = math.radians(latitude), math.radians(longitude)
    from_axis = EARTH_RADIUS_KM * math.cos(north)
    return from_axis * math.cos(east), from_axis * math.sin(east), EARTH_RADIUS_KM * math.sin(north)


@helper
def squared_chord(a: Point, b: Point) -> float:
    """Orders pairs of points as their distance does, at a fraction of the cost."""
    x, y, z = a[0] - b[0], a[1] - b[1], a[2] - b[2]
    return x * x + y * y + z * z


@helper
def distance_km(a: Point, b: Point) -> float:
    """The great-circle distance, as the Haversine formula gives it."""
    return 2 * EARTH_RADIUS_KM * math.asin(min(1.0, math.sqrt(squared_chord(a, b)) / (2 * EARTH_RADIUS_KM)))


def squared_chord_of(distance: float) -> float:
    angle = distance / EARTH_RADIUS_KM
    return (2 * EARTH_RADIUS_KM * math.sin(angle / 2)) ** 2 if angle < math.pi else math.inf
