import csv

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hypernext_engine.errors import InputError
from hypernext_engine.frames import EVENT_SCHEMA
from hypernext_engine.items import Item
from hypernext_training.reading import read_dataset, write_events, write_items, write_table

AWKWARD = [
    " a ",
    "007",
    "NA",
    "7.0",
    "1.2E+11",
    "=1+1",
    "'=1+1",
    "-1",
    "-x",
    "a\r\n\tb",
    '"',
    ",",
    "\0",
    "user_id",
    " ",
]
IDS = st.sampled_from(AWKWARD) | st.text(min_size=1, max_size=8)
LABELS = st.sampled_from(["", "view", "View"]) | IDS
EVENT = st.tuples(IDS, IDS, st.integers(-(10**12), 1_700_000_000_000), LABELS, LABELS)


@pytest.mark.parametrize("name", ["events.csv", "events.tsv.gz", "events.jsonl", "events.parquet"])
@settings(max_examples=20, derandomize=True, deadline=None, database=None)
@given(st.lists(EVENT, min_size=1, max_size=8, unique_by=(lambda row: row[2], lambda row: (row[0], row[4]))))
@example([(text, text, time, text, text) for time, text in enumerate(AWKWARD)])
def test_events_read_back_exactly(tmp_path_factory, name, rows):
    path = tmp_path_factory.getbasetemp() / name
    events = pl.DataFrame(rows, EVENT_SCHEMA, orient="row").sort("timestamp")
    write_events(events, path)
    assert read_dataset(path).dataset.events.rows() == events.rows()


@pytest.mark.parametrize("name", ["items.csv", "items.jsonl", "items.parquet"])
def test_items_read_back(read, tmp_path, name):
    items = [Item("007", "Café", ("a|b", "c"), 38.5, -9.25, "Europe/Lisbon", False), Item("NA", None, ("x", "y"))]
    items.append(Item("@home", "=SUM(A1)"))
    write_items(items, tmp_path / name)
    assert read("user,item,time\n1,a,1700000000\n", tmp_path / name).dataset.items == items


def test_a_spreadsheet_is_given_no_formulas(tmp_path):
    cells = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "-1", "a=b"]
    write_table(pl.DataFrame({"title": cells, "score": -0.5}), tmp_path / "list.csv")
    with (tmp_path / "list.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    assert rows == [[f"'{cell}" if index < 5 else cell, "-0.5"] for index, cell in enumerate(cells)]


def test_a_failed_write_leaves_nothing(tmp_path):
    (tmp_path / "taken.csv").mkdir()
    for name, cause in [("list.doc", "Cannot tell the format"), ("taken.csv", "Cannot write"), ("no/a.csv", "No such")]:
        with pytest.raises(InputError, match=cause):
            write_table(pl.DataFrame({"a": [1]}), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["taken.csv"]
