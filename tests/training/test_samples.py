import polars as pl
import pytest

from hypernext_training.reading import read_dataset, write_events, write_items
from hypernext_training.samples import city, shop


@pytest.mark.parametrize("sample", [shop, city])
def test_the_seed_decides_the_data(sample):
    assert len(sample(500).events) == 500
    assert sample(500).events.equals(sample(500).events)
    assert not sample(500).events.equals(sample(500, seed=1).events)


@pytest.mark.parametrize("name", ["shop_dataset", "city_dataset"])
def test_a_sample_is_a_clean_file(name, request, tmp_path):
    dataset = request.getfixturevalue(name)
    write_events(dataset.events, tmp_path / "events.csv")
    write_items(dataset.items, tmp_path / "items.csv")
    reading = read_dataset(tmp_path / "events.csv", tmp_path / "items.csv")
    assert reading.dataset.events.equals(dataset.events)
    assert reading.dataset.items == dataset.items


def test_in_the_shop_a_sleeping_bag_follows_a_tent(shop_dataset):
    titles = {item.item_id: item.title.split(maxsplit=1)[1] for item in shop_dataset.items}
    views = shop_dataset.events.filter(type="view").with_columns(product=pl.col("item_id").replace_strict(titles))
    after_tent = views.filter(pl.col("product").shift().over("user_id") == "Tent")
    assert (after_tent["product"] == "Sleeping Bag").mean() > 0.4


def test_in_the_city_places_keep_their_local_hours(city_dataset):
    kinds = {item.item_id: item.categories[0] for item in city_dataset.items}
    hour = pl.col("timestamp").cast(pl.Datetime("ms", "UTC")).dt.convert_time_zone("Europe/Lisbon").dt.hour()
    hours = dict(city_dataset.events.group_by(pl.col("item_id").replace_strict(kinds)).agg(hour.median()).rows())
    assert (hours["Office"], hours["Bar"]) == (9, 21)
