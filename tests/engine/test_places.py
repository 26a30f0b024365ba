from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from hypernext_engine.catalogue import Catalogue
from hypernext_engine.events import DAY, HOUR, Event, pack_history
from hypernext_engine.items import Item
from hypernext_engine.parsing import parse_histories
from hypernext_engine.queries import Query
from tests.worlds import NOW, ask, history, ids, log


def haversine(a, b):
    (north_a, east_a), (north_b, east_b) = np.radians(a), np.radians(b)
    h = np.sin((north_b - north_a) / 2) ** 2 + np.cos(north_a) * np.cos(north_b) * np.sin((east_b - east_a) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(h))


def position(item):
    return item.latitude, item.longitude


@pytest.mark.parametrize("items", [(), ("v1", "v2")])
def test_a_radius_keeps_exactly_the_places_inside_it(city, city_dataset, items):
    city.put_items([Item("nowhere")])
    here = position(city_dataset.items[5])
    distances = {item.item_id: haversine(here, position(item)) for item in city_dataset.items}
    found = {
        item["item_id"]: item["distance_km"] for item in ask(city, *items, position=here, radius_km=1, k=500).items
    }
    assert found == pytest.approx({item: km for item, km in distances.items() if km <= 1}, abs=0.003)
    assert 1 < len(found) < len(distances)


def test_a_radius_crosses_the_180th_meridian(city):
    city.put_items([Item("west", None, (), -16.8, 179.99), Item("east", None, (), -16.8, -179.99)])
    assert sorted(ids(ask(city, position=(-16.8, 180), radius_km=2))) == ["east", "west"]


def test_a_place_without_coordinates_is_served_without_a_distance(city):
    city.put_items([Item("nowhere")])
    (item,) = ask(city, "nowhere", "v1", candidates=["nowhere"]).items
    assert item.keys() == {"item_id", "score"}


def test_the_last_place_is_the_position_only_while_it_is_recent(city):
    soon, later = city.recommend([Query(NOW + wait, stored=history("v1"), radius_km=0.001) for wait in (HOUR, 3 * DAY)])
    assert [(item["item_id"], item["distance_km"]) for item in soon.items] == [("v1", 0)]
    assert len(later.items) == 10
    assert not any("distance_km" in item for item in later.items)


def test_a_tourist_gets_places_here_and_not_at_home(city):
    abroad = [Item(f"porto{n}", None, (), 41.15 + n / 1000, -8.61) for n in range(12)]
    city.put_items(abroad)
    query = Query(NOW, stored=history(*["v1", "v2", "v3"] * 50), position=(41.15, -8.61))
    for method in city.default, city.encoder_alone:
        assert set(ids(city.recommend([query], method)[0])) <= {item.item_id for item in abroad}


def test_a_regular_has_fewer_candidates_but_keeps_where_others_go_next(city):
    city.put_items(Item(f"more{n}", None, (), *position(city.item("v1"))) for n in range(200))
    city.catch_up(log((f"n{n}", item, NOW - DAY) for n in range(6) for item in ("v1", "far")))
    city.catch_up(log((f"m{n}", f"more{place}", NOW - DAY) for n in range(9) for place in range(30)))
    stored = history(*(f"v{n}" for n in range(25, 0, -1)))

    def candidates(**fields):
        prepared = city.ranker.prepare([Query(NOW, stored=stored, **fields)], city.graph, city.default.recipe)
        return {city.catalogue.items.ids[row] for row in prepared.slate.rows[: len(prepared.features)]}

    assert "far" in candidates()
    assert len(candidates()) < len(candidates(seen="exclude"))


def test_a_stranger_gets_what_is_popular_nearby_at_that_hour(city):
    city.put_items([Item(name, None, (), 35.68, 139.77, "Asia/Tokyo") for name in ("cafe", "bar")])
    morning = int(datetime(2027, 1, 5, 8, tzinfo=ZoneInfo("Asia/Tokyo")).timestamp()) * 1000
    hours = {"cafe": morning, "bar": morning + 14 * HOUR}
    city.catch_up(log((f"{name}{n}", name, time) for n in range(30) for name, time in hours.items()))
    for name, time in hours.items():
        answer = ask(city, at=time + DAY, position=(35.68, 139.77))
        assert (answer.source, ids(answer)[0]) == ("trending", name)


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe", "Asia/Kolkata"])
def test_hours_are_local_through_daylight_saving(zone, city):
    catalogue = Catalogue("Europe/Vienna")
    catalogue.put([Item("own zone", timezone=zone), Item("default zone")])
    times = range(1_700_000_000_000, 1_700_000_000_000 + 366 * DAY, 37 * 60_000)
    for item, name in ("own zone", zone), ("default zone", "Europe/Vienna"):
        packed, nobody = pack_history(Event(item, time) for time in times), np.zeros(1, np.int64)
        steps = parse_histories([("", packed)], nobody, catalogue.shelf, city.graph.types).steps
        local = [datetime.fromtimestamp(time // 1000, ZoneInfo(name)) for time in times]
        assert steps["minute"].tolist() == [(t.weekday() * 24 + t.hour) * 60 + t.minute for t in local]


def test_the_next_stop_is_asked_for_as_of_the_last_check_in_and_not_a_lesser_event(city):
    city.catch_up(log([(f"browser{n}", "v3", NOW, "view") for n in range(50)] + [("u", "v3", NOW, "")]))
    stored = pack_history([Event("v1", NOW - 600_000), Event("v2", NOW - 60_000, "view")])
    now, then, told = city.recommend(
        [Query(NOW, stored=stored, is_now=True), Query(NOW - 600_000, stored=stored), Query(NOW, stored=stored)]
    )
    assert ids(now) == ids(then)
    assert now.items[0]["score"] == pytest.approx(then.items[0]["score"], abs=1e-5)
    assert now.items[0]["score"] != pytest.approx(told.items[0]["score"], abs=1e-3)
