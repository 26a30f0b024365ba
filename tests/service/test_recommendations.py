import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import Server, data_folder, event

AT = 1_750_000_000


def test_get_and_post_give_the_same_answer(shop):
    fields = {"user_id": "u1", "k": 7, "at": AT, "seen": "exclude", "explain": True, "exclude": ["p1", "p2"]}
    answer = shop.recommend(**fields)
    assert shop.ok("GET", "/v1/recommendations", **fields) == answer
    assert (answer["source"], answer["model"], len(answer["items"])) == ("model", shop.status()["model"], 7)
    assert all("because" in item for item in answer["items"])


def test_a_new_user_is_personalised_from_their_first_event(shop, name):
    before = shop.recommend(user_id=name)
    shop.post(event(name, "p7"))
    after = shop.recommend(user_id=name)
    assert (before["source"], before["history_used"]) == ("trending", 0)
    assert (after["source"], after["history_used"]) == ("model", 1)
    assert after["items"] != before["items"]


def test_a_given_history_is_used_and_not_stored(shop, name):
    answer = shop.recommend(user_id=name, history=[{"item_id": "p7"}, {"item_id": "p8", "timestamp": AT}])
    assert (answer["source"], answer["history_used"]) == ("model", 2)
    assert shop.history(name) is None


def test_filters_reach_the_recommender(shop, shop_dataset):
    category = shop_dataset.items[0].categories[0]
    members = {item.item_id for item in shop_dataset.items if category in item.categories}
    assert set(shop.recommended(user_id="u1", categories=[category], seen="include", k=500)) == members
    chosen = shop.recommended(candidates=["p1", "p2", "p3", "p4"], exclude=["p2"], basket=["p3"])
    assert sorted(chosen) == ["p1", "p4"]
    assert shop.recommended(user_id="u1", candidates=[]) == []


def test_answers_in_a_batch_equal_answers_alone(shop):
    def ask(n):
        """Scores, since rounding differs with the size of a batch and can swap items, or candidates, that tie."""
        return [item["score"] for item in shop.recommend(user_id=f"u{n}", at=AT, k=1 + n * n % 70)["items"]]

    with ThreadPoolExecutor(24) as pool:
        together = list(pool.map(ask, range(1, 49)))
    assert together == [pytest.approx(ask(n), rel=0.02, abs=1e-4) for n in range(1, 49)]


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("k=0", "k"),
        ("k=501", "k"),
        ("k=ten", "k"),
        ("k=1&k=2", "k"),
        ("user=u1", "user"),
        ("user_id=", "user_id"),
        ("user_id=%ff", ""),
        ("seen=maybe", "seen"),
        ("at=2024-01-01", "at"),
        ("latitude=10", "longitude"),
        ("latitude=91&longitude=0", "latitude"),
        ("latitude=nan&longitude=0", "latitude"),
        ("radius_km=0", "radius_km"),
    ],
)
def test_a_bad_parameter_is_named(shop, query, path):
    reply = shop.http.get(f"/v1/recommendations?{query}")
    assert (reply.status_code, reply.json()["error"]["details"][0]["path"]) == (422, path)


def test_similar_items_obey_the_filters(shop):
    first, *rest = (item["item_id"] for item in shop.ok("GET", "/v1/similar", item_id="p5", k=4)["items"])
    without = [item["item_id"] for item in shop.ok("GET", "/v1/similar", item_id="p5", k=4, exclude=first)["items"]]
    assert len(rest) == 3
    assert len(without) == 4
    assert not {first, "p5"} & set(without)
    assert shop.http.get("/v1/similar?item_id=nothing").status_code == 404


def test_an_item_change_leaves_omitted_fields_and_null_clears_one(shop, name):
    item_id = f"{name}/a"
    place = {"latitude": 38.7, "longitude": -9.1, "timezone": "Europe/Lisbon"}
    shop.ok("PUT", "/v1/items", {"items": [{"item_id": item_id, "title": "Kettle", "category": name, **place}]})
    assert shop.recommended(categories=[name]) == [item_id]
    shop.ok("PUT", "/v1/items", {"items": [{"item_id": item_id, "available": False, "timezone": None}]})
    expected = {"item_id": item_id, "title": "Kettle", "category": [name], **place, "timezone": None}
    assert shop.ok("GET", f"/v1/items/{name}%2Fa") == expected | {"available": False}
    assert shop.recommended(candidates=[item_id]) == []


@pytest.mark.parametrize("change", [{"latitude": 1}, {"timezone": "Lisbon"}, {"available": "no"}, {"category": [1.5]}])
def test_one_invalid_item_changes_none(shop, name, change):
    reply = shop.http.put("/v1/items", json={"items": [{"item_id": name}, {"item_id": name, **change}]})
    assert reply.status_code == 422
    assert reply.json()["error"]["details"][0]["path"].startswith("items[1].")
    assert shop.http.get(f"/v1/items/{name}").status_code == 404


def test_places_come_from_within_the_radius(redis, city_version, city_dataset, tmp_path, name):
    here = city_dataset.items[0]
    with Server(data_folder(tmp_path, city_version), redis=redis.url, redis_prefix=name) as city:
        near = city.ok("GET", "/v1/recommendations", latitude=here.latitude, longitude=here.longitude, radius_km=1)
    assert near["items"]
    assert all(place["distance_km"] <= 1 for place in near["items"])


def test_right_after_a_check_in_the_answer_is_for_the_next_stop(redis, city_version, tmp_path, name):
    with Server(data_folder(tmp_path, city_version), redis=redis.url, redis_prefix=name) as city:
        now = int(time.time())
        city.post(event("arrived", "v1", now - 60), event("settled", "v1", now - 3600))
        assert city.recommend(user_id="arrived") == city.recommend(user_id="arrived", at=now - 60)
        assert city.recommend(user_id="arrived") != city.recommend(user_id="arrived", at=now)
        assert city.recommend(user_id="settled") != city.recommend(user_id="settled", at=now - 3600)
