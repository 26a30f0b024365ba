import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.harness import event

T = 1_700_000_000


def items(history):
    return [each["item_id"] for each in history]


def test_a_history_is_in_time_order_and_ties_keep_their_arrival(shop, name):
    shop.post(event(name, "c", T + 2), event(name, "z", T), event(name, "a", T))
    shop.post(event(name, "m", T), event(name, "old", 5), event(name, "b", T + 1))
    assert items(shop.history(name)) == ["old", "z", "a", "m", "b", "c"]


def test_an_event_comes_back_as_it_was_posted(shop, name):
    assert shop.post(event(name, "i9", T + 0.25, type="view", event_id="e1")) == {"accepted": 1, "duplicates": 0}
    assert shop.history(name) == [{"item_id": "i9", "timestamp": T + 0.25, "type": "view", "event_id": "e1"}]


@pytest.mark.parametrize("form", [T, T * 1000, float(T), str(T), "2023-11-14T22:13:20Z", "2023-11-15T07:13:20+09:00"])
def test_every_form_of_a_time_means_the_same(shop, name, form):
    shop.post(event(name, "a", form))
    assert shop.history(name)[0]["timestamp"] == T


def test_times_before_1970_sort_first(shop, name):
    shop.post(event(name, "now"), event(name, "zero", 0), event(name, "moon", "1969-07-20T20:17:00Z"))
    assert items(shop.history(name)) == ["moon", "zero", "now"]


def test_duplicates_are_recognised_within_and_across_batches(shop, name):
    with_id, timed = event(name, "a", event_id="e1"), event(name, "b", T, type="view")
    assert shop.post(with_id, timed, with_id, timed) == {"accepted": 2, "duplicates": 2}
    assert shop.post(timed, event(name, "other", T, event_id="e1")) == {"accepted": 0, "duplicates": 2}
    assert shop.post(event(f"{name}-2", "a", event_id="e1"))["accepted"] == 1


def test_other_repeats_are_new_events(shop, name):
    shop.post(event(name, "ab", T, type="view"))
    repeats = [
        event(name, "b", T, type="view"),
        event(name, "ab", T + 1, type="view"),
        event(name, "ab", T, type="cart"),
        event(name, "ab", T, type="view", event_id="view"),
        event(name, "ab"),
        event(name, "ab"),
    ]
    assert shop.post(*repeats) == {"accepted": 6, "duplicates": 0}


def test_ids_are_opaque(shop, name):
    ids = [
        f"{name}{odd}" for odd in ("007", "7", "a/b", "a%2Fb", "NA", "{x}", "東京", "a", "a\n", " a", "\0", "ÿ", "?#")
    ]
    shop.post(*(event(each, each, T) for each in ids))
    for each in ids:
        assert items(shop.history(each)) == [each]
        assert shop.ok("GET", "/v1/recommendations", user_id=each)["history_used"] == 1


def test_an_integer_id_means_its_decimal_text(shop):
    shop.post(event(10**30, -7, T, event_id=0))
    assert shop.history(str(10**30)) == [{"item_id": "-7", "timestamp": T, "event_id": "0"}]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("user_id", ""),
        ("user_id", "x" * 257),
        ("item_id", 1.5),
        ("item_id", True),
        ("item_id", None),
        ("timestamp", "2024-01-01T00:00:00"),
        ("timestamp", "yesterday"),
        ("timestamp", "nan"),
        ("timestamp", True),
        ("timestamp", 10**400),
        ("timestamp", time.time() + 7200),
        ("type", 3),
        ("rating", 5),
    ],
    ids=lambda value: str(value)[:12],
)
def test_one_invalid_event_is_named_and_none_is_stored(shop, name, field, value):
    reply = shop.http.post("/v1/events", json={"events": [event(name, "a"), event(name, "b") | {field: value}]})
    assert reply.status_code == 422
    assert [detail["path"] for detail in reply.json()["error"]["details"]] == [f"events[1].{field}"]
    assert shop.history(name) is None


def test_a_batch_holds_up_to_a_thousand_events(shop, name):
    assert shop.post() == {"accepted": 0, "duplicates": 0}
    assert shop.http.post("/v1/events", json={"events": [event(name, "a")] * 1001}).status_code == 422


def test_a_history_keeps_its_latest_five_thousand_events(shop, name):
    for start in range(0, 5200, 650):
        shop.post(*(event(name, "p1", T + n, event_id=n) for n in range(start, start + 650)))
    assert [each["timestamp"] for each in shop.history(name)] == list(range(T + 200, T + 5200))
    assert shop.post(event(name, "p1", event_id=200), event(name, "p1", T + 201))["duplicates"] == 2


def test_concurrent_requests_each_get_their_own_counts(shop, name):
    def post(n):
        return shop.post(*(event(name, f"{n}-{m}", T) for m in range(n)), event(name, f"{n}-0", T))

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(post, range(1, 33))) == [{"accepted": n, "duplicates": 1} for n in range(1, 33)]
