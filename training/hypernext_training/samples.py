"""A generated shop and a generated city, for a first try and for tests. The same size and seed give the same data."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice, product
from random import Random
from typing import Final
from zoneinfo import ZoneInfo

import polars as pl

from hypernext_engine.events import DAY, HOUR, SECOND
from hypernext_engine.frames import EVENT_SCHEMA, Dataset
from hypernext_engine.items import Item

DEFAULT_EVENTS: Final = 20_000
START: Final = datetime(2024, 3, 1, tzinfo=UTC)
DAYS: Final = 120

Row = tuple[str, str, int, str]
"""User, item, time and type."""

# Within a department, people tend to look at each product after the one before it.
DEPARTMENTS: Final = {
    "Camping": ["Tent", "Sleeping Bag", "Sleeping Mat", "Camp Stove", "Cook Set", "Head Torch", "Dry Bag"],
    "Coffee": ["Coffee Grinder", "Pour-Over Kettle", "Dripper", "Paper Filters", "Coffee Beans", "Mug", "Milk Jug"],
    "Running": ["Trail Shoes", "Running Socks", "Shorts", "Wind Jacket", "Sports Watch", "Soft Flask", "Foam Roller"],
    "Baking": ["Stand Mixer", "Mixing Bowl", "Kitchen Scale", "Bread Flour", "Proving Basket", "Loaf Tin", "Apron"],
    "Garden": ["Raised Bed", "Compost", "Tomato Seeds", "Trowel", "Watering Can", "Pruning Shears", "Garden Gloves"],
    "Cycling": ["Gravel Bike", "Helmet", "Bike Lights", "Bike Lock", "Floor Pump", "Inner Tube", "Saddle Bag"],
    "Office": ["Standing Desk", "Desk Chair", "Monitor Arm", "Keyboard", "Mouse", "Desk Lamp", "Notebook"],
    "Music": ["Turntable", "Amplifier", "Speakers", "Speaker Cable", "Record Brush", "Record Crate", "Headphones"],
    "Painting": ["Easel", "Canvas", "Oil Paints", "Brush Set", "Palette", "Linseed Oil", "Picture Frame"],
    "Pets": ["Dog Bed", "Collar", "Lead", "Food Bowl", "Dog Food", "Chew Toy", "Grooming Brush"],
}
RANGES: Final = ("Classic", "Compact", "Pro")

# A kind of place, the local hour at which people go there, and the chance of going on a weekday and at the weekend.
ROUTINE: Final = (
    ("Café", 8.0, 0.6, 0.3),
    ("Office", 9.5, 0.7, 0.0),
    ("Market", 10.5, 0.05, 0.5),
    ("Restaurant", 13.0, 0.5, 0.5),
    ("Museum", 15.0, 0.03, 0.4),
    ("Park", 16.5, 0.1, 0.5),
    ("Gym", 18.5, 0.3, 0.1),
    ("Bar", 21.5, 0.2, 0.5),
)
DISTRICTS: Final = {
    "Harbour": (38.708, -9.146),
    "Old Town": (38.713, -9.131),
    "Hillside": (38.718, -9.165),
    "Central": (38.729, -9.147),
    "University": (38.750, -9.156),
    "East Docks": (38.741, -9.112),
}
PLACE_NAMES: Final = ("Lantern", "Olive", "Swallow", "Compass")
CITY_ZONE: Final = ZoneInfo("Europe/Lisbon")
KM_PER_DEGREE: Final = 111.2


def shop(events: int = DEFAULT_EVENTS, seed: int = 0) -> Dataset:
    """Shoppers with two favourite departments and a favourite range, who view, fill a cart and sometimes buy."""
    rng, numbers = Random(seed), count(1)
    shelves = [
        [[Item(f"p{next(numbers)}", f"{line} {name}", (department,)) for line in RANGES] for name in names]
        for department, names in DEPARTMENTS.items()
    ]
    rows = (row for user in count(1) for row in _shopper(f"u{user}", shelves, rng))
    return _dataset(rows, events, [item for shelf in shelves for choices in shelf for item in choices])


def city(events: int = DEFAULT_EVENTS, seed: int = 0) -> Dataset:
    """Residents who keep to a daily routine, return to their favourites, and otherwise try what is close by."""
    rng = Random(seed)
    places = [
        Item(
            f"v{number}",
            f"{district} {name} {kind}",
            (kind,),
            round(rng.gauss(DISTRICTS[district][0], 0.003), 5),
            round(rng.gauss(DISTRICTS[district][1], 0.006), 5),
            CITY_ZONE.key,
        )
        for number, (district, (kind, *_), name) in enumerate(product(DISTRICTS, ROUTINE, PLACE_NAMES), 1)
    ]
    rows = (row for user in count(1) for row in _resident(f"u{user}", places, rng))
    return _dataset(rows, events, places)


SAMPLES: Final[dict[str, Callable[[int], Dataset]]] = {"shop": shop, "city": city}


def _shopper(user: str, shelves: list[list[list[Item]]], rng: Random) -> Iterator[Row]:
    favourites = rng.choices(shelves, [1 / math.sqrt(rank) for rank in range(1, len(shelves) + 1)], k=2)
    usual_range = rng.randrange(len(RANGES))
    for day in sorted(rng.sample(range(DAYS), rng.randint(1, 7))):
        time = _milliseconds(START) + day * DAY + rng.randrange(8 * 3600, 22 * 3600) * SECOND
        shelf = rng.choice(favourites if rng.random() < 0.8 else shelves)
        place, cart = int(rng.triangular(0, len(shelf), 0)), []
        for _ in range(rng.randint(2, 6)):
            item = shelf[place][usual_range] if rng.random() < 0.75 else rng.choice(shelf[place])
            time += _pause(rng)
            yield user, item.item_id, time, "view"
            if rng.random() < 0.12:
                cart.append(item)
                time += _pause(rng)
                yield user, item.item_id, time, "cart"
            place = (place + rng.choices((1, 2, rng.randrange(len(shelf))), (7, 2, 1))[0]) % len(shelf)
        if rng.random() < 0.6:
            time += _pause(rng)
            yield from ((user, item.item_id, time, "purchase") for item in dict.fromkeys(cart))


def _pause(rng: Random) -> int:
    """From a second to a few minutes before every kind of step, so that the pause does not give the step away."""
    return round(math.pow(240, rng.random())) * SECOND


def _resident(user: str, places: list[Item], rng: Random) -> Iterator[Row]:
    home = rng.choice(places)
    favourites: dict[str, list[Item]] = {kind: [] for kind, *_ in ROUTINE}
    for day in sorted(rng.sample(range(DAYS), rng.randint(6, 40))):
        midnight, here = (START + timedelta(day)).replace(tzinfo=CITY_ZONE), home
        for kind, hour, on_weekdays, at_weekends in ROUTINE:
            if rng.random() >= (at_weekends if midnight.weekday() >= 5 else on_weekdays):
                continue
            if favourites[kind] and rng.random() < (0.97 if kind == "Office" else 0.55):
                here = rng.choice(favourites[kind])
            else:
                choices = [place for place in places if kind in place.categories]
                here = rng.choices(choices, [math.exp(-_kilometres(here, place) / 0.6) for place in choices])[0]
            favourites[kind].append(here)
            moment = midnight + timedelta(seconds=round(rng.gauss(hour, 0.3) * HOUR / SECOND))
            yield user, here.item_id, _milliseconds(moment), "checkin"


def _kilometres(a: Item, b: Item) -> float:
    """On a flat map, which is close enough inside one city."""
    north, east = (a.latitude or 0) - (b.latitude or 0), (a.longitude or 0) - (b.longitude or 0)
    return KM_PER_DEGREE * math.hypot(north, east * math.cos(math.radians(a.latitude or 0)))


def _milliseconds(moment: datetime) -> int:
    return int(moment.timestamp()) * SECOND


def _dataset(rows: Iterator[Row], events: int, items: list[Item]) -> Dataset:
    frame = pl.DataFrame([(*row, "") for row in islice(rows, events)], EVENT_SCHEMA, orient="row")
    return Dataset(frame.sort("timestamp", maintain_order=True), items)
