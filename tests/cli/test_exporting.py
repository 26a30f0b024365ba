import csv

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hypernext_training.reading import read_dataset


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_an_export_reads_back_as_what_was_imported_twice(
    hypernext, stocked, shop_files, shop_dataset, tmp_path, suffix
):
    assert "Stored 0 new events" in hypernext("import", shop_files[0], "--data", stocked).err
    events, items = tmp_path / f"events.{suffix}", tmp_path / f"items.{suffix}"

    assert hypernext("export", stocked, "--out", events, "--items-out", items).code == 0

    exported = read_dataset(events, items).dataset
    assert_frame_equal(exported.events, shop_dataset.events, check_row_order=False)
    assert sorted(exported.items) == sorted(shop_dataset.items)


def test_every_user_gets_a_list_of_their_own(hypernext, stocked, shop_dataset):
    assert hypernext("recommend", stocked, "--out", "top.parquet", "-k", 3, "--seen", "exclude").code == 0

    top = pl.read_parquet("top.parquet")
    lists = top.group_by("user_id").agg("rank", "item_id")
    assert set(lists["user_id"]) == set(shop_dataset.events["user_id"])
    assert lists["rank"].unique().to_list() == [[1, 2, 3]]
    assert lists["item_id"].n_unique() > len(lists) / 10
    assert top.join(shop_dataset.events, ["user_id", "item_id"]).is_empty()


def test_a_spreadsheet_runs_nothing_in_the_lists(hypernext, data, tmp_path):
    (tmp_path / "events.csv").write_text("user_id,item_id,timestamp\n=1+1,p1,1700000000\n")
    hypernext("import", "events.csv", "--data", data)
    hypernext("recommend", data, "--out", "top.csv", "--category", "Coffee")

    rows = list(csv.DictReader((tmp_path / "top.csv").read_text().splitlines()))
    assert [row["user_id"] for row in rows] == ["'=1+1"] * 10


def test_embeddings_hold_both_vectors_of_every_item(hypernext, data, shop_dataset):
    assert hypernext("embeddings", data, "--out", "vectors.parquet").code == 0

    vectors = pl.read_parquet("vectors.parquet")
    assert sorted(vectors["item_id"]) == sorted(item.item_id for item in shop_dataset.items)
    static, dynamic = vectors["static"].to_numpy(), vectors["dynamic"].to_numpy()
    assert static.shape == dynamic.shape
    assert dynamic.any()
    assert (static != dynamic).any()
