import random
import shutil
from dataclasses import replace

import pytest

from hypernext_engine.errors import DeviceError, ModelError
from hypernext_engine.events import DAY, Event
from hypernext_engine.items import Item
from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender
from hypernext_engine.versions import ModelVersion
from tests.worlds import NOW, ask, history, ids, log

HISTORIES = [(), ("p1", "p2")]


@pytest.mark.parametrize("items", HISTORIES)
def test_filters_apply_before_the_cut(shop, shop_dataset, items):
    category = shop_dataset.items[-1].categories[0]
    inside = [item.item_id for item in shop_dataset.items if category in item.categories]
    shop.put_items([shop.item(inside[0])._replace(available=False)])
    answer = ask(shop, *items, categories=[category, "no such"], exclude=[inside[1], "no such"], k=500, seen="include")
    assert sorted(ids(answer)) == sorted(inside[2:])
    assert ask(shop, *items, categories=["no such"]).items == []


@pytest.mark.parametrize("items", HISTORIES)
def test_every_available_item_is_eligible_even_with_no_events(shop, items):
    shop.put_items([Item("cold", "A kite", ("Toys", "Outdoors")), Item("gone", available=False)])
    assert sorted(ids(ask(shop, *items, k=500, seen="include"))) == sorted(set(shop.catalogue.items.ids) - {"gone"})
    assert ask(shop, *items, categories=["Outdoors"]).items == [{"item_id": "cold", "score": 1.0, "title": "A kite"}]
    assert sorted(ids(ask(shop, *items, candidates=["cold", "p9", "cold", "gone", "no such"]))) == ["cold", "p9"]


@pytest.mark.parametrize("items", HISTORIES)
def test_a_category_filter_follows_items_as_their_categories_change(shop, items):
    draw, names = random.Random(0), "ABCDE"
    pool, categories = [*shop.catalogue.items.ids[:40], *(f"new{n}" for n in range(20))], {}
    for _ in range(20):
        changes = {item: tuple(draw.choices(names, k=draw.randrange(4))) for item in draw.sample(pool, 15)}
        shop.put_items(Item(item, categories=listed) for item, listed in changes.items())
        categories |= changes
        wanted = draw.sample(names, draw.randint(1, 3))
        inside = sorted(item for item, listed in categories.items() if set(listed) & set(wanted))
        assert sorted(ids(ask(shop, *items, categories=wanted, k=len(inside), seen="include"))) == inside


def test_seen_items_are_left_out_on_request(shop):
    assert "p1" in ids(ask(shop, "p1", kind="view", seen="include"))
    assert "p1" not in ids(ask(shop, "p1", kind="view", seen="exclude", k=500))


def test_a_history_in_the_request_joins_the_stored_one_in_time_order(shop):
    split = Query(NOW, stored=history("p3"), history=[Event("p2", NOW - 120_000), Event("p1", NOW - 180_000)])
    assert shop.recommend([split]) == [ask(shop, "p1", "p2", "p3")]


def test_a_basket_is_context_with_no_order_and_is_never_returned(shop):
    answer = ask(shop, basket=["p1", "p30", "p7"], k=500)
    assert answer == ask(shop, basket=["p7", "p1", "p30"], k=500)
    assert answer.source == "model"
    assert not {"p1", "p30", "p7"} & set(ids(answer))


def test_a_new_item_is_recommended_after_its_first_few_events(shop):
    shop.catch_up(log((f"n{n}", item, NOW - DAY, "view") for n in range(6) for item in ("p1", "new")))
    (found,) = [item for item in ask(shop, "p1", kind="view", explain=True).items if item["item_id"] == "new"]
    assert found["because"]["events"] == [{"item_id": "p1", "title": shop.item("p1").title}]
    assert {"transitions", "similar_users", "trending"} & set(found["because"]["signals"])
    assert ids(*shop.similar([("new", Query(NOW))]))[:1] == ["p1"]


@pytest.mark.parametrize("spacing", [1, DAY])
def test_one_user_cannot_push_an_item_into_other_lists(shop, spacing):
    shop.catch_up(log(("bot", "spam", NOW - n * spacing, "view") for n in range(1000)))
    answers = shop.recommend(
        [Query(NOW), *(Query(NOW, stored=history(item)) for item in shop.catalogue.items.ids[:80])]
    )
    assert not [answer for answer in answers if "spam" in ids(answer)]


def test_similar_items_share_a_category_when_nothing_else_is_known(shop, shop_dataset):
    category = shop_dataset.items[0].categories[0]
    shop.put_items([Item("cold", categories=(category,))])
    unknown, cold, warm = shop.similar([(item, Query(NOW, k=3)) for item in ("no such", "cold", "p1")])
    similar = ids(cold)
    assert [shop.item(item).categories[0] for item in similar] == [category] * 3
    assert "cold" not in similar
    assert unknown is None
    assert ids(warm) == ids(*shop.similar([("p1", Query(NOW, k=3))]))


def test_imported_events_that_training_counted_are_not_counted_again(shop):
    until, before = shop.version.manifest.trained_until, shop.graph.clock["now"][0]
    list(shop.fold(log([("a", "p1", until, "view"), ("a", "old", until - DAY, "view")]), imported=True))
    assert shop.graph.clock["now"][0] == before
    assert shop.item("old") == Item("old")
    list(shop.fold(log([("a", "p1", until + 1, "view")]), imported=True))
    assert shop.graph.clock["now"][0] == before + 1


def test_explaining_changes_no_answer(shop):
    query = Query(NOW, stored=history("p1", "p40"))
    plain, explained = shop.recommend([query, replace(query, explain=True)])
    assert ids(plain) == ids(explained)
    assert {cause["item_id"] for item in explained.items for cause in item["because"]["events"]} <= {"p1", "p40"}


@pytest.mark.parametrize("name", ["encode.onnx", "static.npy", "start/graph.links.npy", "manifest.json"])
def test_a_damaged_version_is_refused_by_name(shop_version, tmp_path, name):
    path = shutil.copytree(shop_version.path, tmp_path / "version")
    (path / name).write_bytes((path / name).read_bytes()[:-9])
    with pytest.raises(ModelError, match=f"damaged.*{name}"):
        Recommender.load(ModelVersion.open(path))


def test_cuda_is_used_or_refused_and_never_faked(shop_version):
    if Recommender.load(shop_version, device="auto").provider == "CPUExecutionProvider":
        with pytest.raises(DeviceError, match="CUDA was asked for"):
            Recommender.load(shop_version, device="cuda")
    else:
        assert Recommender.load(shop_version, device="cuda").provider == "CUDAExecutionProvider"


def test_rows_of_a_bound_table_change_in_place(shop):
    table = shop.vectors.items
    address, before = table.value.data_ptr(), table.value.numpy().copy()
    table.write(shop.catalogue.items.rows(["p5"]), before[:1] * 0 + 100)
    assert table.value.data_ptr() == address
    assert (table.value.numpy() != before).any(axis=1).sum() == 1
    assert shop.catalogue.items.ids[shop.vectors.shortlist(before[:1] * 0 + 1, 1)[0, 0]] == "p5"
