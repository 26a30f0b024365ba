import polars as pl
import pytest

from hypernext_engine.events import Event, pack_log, unpack_history
from hypernext_engine.frames import EVENT_SCHEMA, Dataset
from hypernext_engine.items import Item
from hypernext_service import bulk
from hypernext_service.store import catalogue, histories, people
from tests.service.harness import in_store


def dataset(*rows):
    return Dataset(pl.DataFrame([(*row, "", "") for row in rows], EVENT_SCHEMA, orient="row"))


def exported(options):
    return bulk.export_events(options).select("user_id", "item_id", "timestamp").rows()


def stored(options):
    return {user_id: unpack_history(history) for batch in bulk.histories(options, 50) for user_id, history in batch}


def test_an_import_reaches_histories_and_the_export(options, any_redis_url, shop_dataset):
    options, done = options.model_copy(update={"redis": any_redis_url}), []
    imported = bulk.import_dataset(options, shop_dataset, done.append)
    assert imported.accepted == sum(done) == len(shop_dataset.events)

    by_user = shop_dataset.events.partition_by("user_id", as_dict=True, include_key=False)
    assert stored(options) == {user_id: [*map(Event._make, events.rows())] for (user_id,), events in by_user.items()}
    back, _ = bulk.stored_dataset(options)
    assert back.events["timestamp"].is_sorted()
    assert back.events.sort("user_id", maintain_order=True).equals(
        shop_dataset.events.sort("user_id", maintain_order=True)
    )
    assert sorted(back.items) == sorted(shop_dataset.items)


def test_repeated_and_overlapping_imports_store_nothing_twice(options):
    options = options.model_copy(update={"max_history": 2})
    rows = [("u", "a", time) for time in range(5)]
    assert not bulk.was_imported(options, "file")
    assert bulk.import_dataset(options, dataset(*rows[:4]), source="file").accepted == 4
    assert bulk.was_imported(options, "file")
    assert bulk.import_dataset(options, dataset(*rows[:4])) == bulk.Imported(accepted=0, duplicates=4)
    bulk.import_dataset(options, dataset(*rows))
    assert exported(options) == rows
    assert [event.timestamp for event in stored(options)["u"]] == [3, 4]


def test_an_import_does_not_bring_back_an_erased_user_or_their_visitor(options):
    rows = [("visitor", "a", 1), ("account", "b", 2), ("other", "c", 3)]
    bulk.import_dataset(options, dataset(*rows))
    in_store(options, lambda store: people.merge(store, "visitor", "account"))
    in_store(options, lambda store: people.erase(store, "account"))
    imported = bulk.import_dataset(options, dataset(*rows, ("other", "d", 4)))
    assert imported == bulk.Imported(accepted=1, duplicates=1, erased=2)
    assert stored(options).keys() == {"other"}
    assert exported(options) == [("other", "c", 3), ("other", "d", 4)]


def test_repeats_in_one_millisecond_survive_an_export_and_an_import(options):
    in_store(options, lambda store: histories.append(store, 0, "event", pack_log([("u", Event("a", 5))] * 3), b"111"))
    events = bulk.export_events(options)
    assert events.n_unique() == 3
    elsewhere = options.model_copy(update={"redis_prefix": f"{options.redis_prefix}2"})
    assert bulk.import_dataset(elsewhere, Dataset(events)).accepted == 3


def test_an_empty_store_exports_no_events(options):
    assert bulk.export_events(options).equals(EVENT_SCHEMA.to_frame())


@pytest.mark.parametrize("imported_first", [True, False])
def test_an_import_undoes_an_edit_only_where_the_file_has_changed(options, imported_first):
    def import_item(item):
        bulk.import_dataset(options, Dataset(EVENT_SCHEMA.to_frame(), [item]))
        return bulk.stored_dataset(options)[0].items

    item = Item("a", "Kettle", ("Kitchen",))
    if imported_first:
        import_item(item)
    in_store(options, lambda store: catalogue.edit(store, [{"item_id": "a", "title": "Red", "available": False}]))
    assert import_item(item) == [Item("a", "Red", ("Kitchen",), available=False)]
    assert import_item(Item("a", "Kettle 2")) == [Item("a", "Kettle 2", ("Kitchen",), available=False)]
