import polars as pl
import pytest

from hypernext_engine.errors import InputError
from hypernext_engine.items import Item

EVENTS = "user,item,time\n1,a,1700000000\n1,b,1700000001\n"


@pytest.fixture
def items(read):
    return lambda content, **options: read(EVENTS, content, **options).dataset.items


def test_every_field_with_decimal_commas(items):
    content = "ID;Name;Category;Lat;Lng;Timezone;In stock\n007;Café;Food|Drink;38,71;-9,14;Europe/Lisbon;No\nNA;;;;;;\n"
    assert items(content) == [Item("007", "Café", ("Food", "Drink"), 38.71, -9.14, "Europe/Lisbon", False), Item("NA")]


@pytest.mark.parametrize("footer", ["Total,", "(2 rows)", "```"])
def test_a_footer_is_not_an_item(items, footer):
    assert items(f"id,title\nTotal,Yoghurt\nb,Ball\n{footer}\n\n") == [Item("Total", "Yoghurt"), Item("b", "Ball")]


def test_a_headerless_latin_1_file(items):
    content = "1|Cité, La (1995)|01-Jan-1995|0\n2|Up, Down, Out (1996)|01-Jan-1996|1\n".encode("latin-1")
    found = items(content, items_columns=("item_id", "title"), encoding="latin-1")
    assert found == [Item("1", "Cité, La (1995)"), Item("2", "Up, Down, Out (1996)")]


@pytest.mark.parametrize(
    "content",
    [
        "item_id,genres\na,Arts & Crafts|Toys\n",
        "item_id,category\na, Arts & Crafts ; Toys\n",
        'item_id,categories\na,"[""Arts & Crafts"", ""Toys""]"\n',
        "item_id,categories\na,\"[['Arts & Crafts', 'Toys']]\"\n",
        '{"item_id": "a", "category": ["Arts & Crafts", "Toys"]}',
    ],
)
def test_several_categories(items, content):
    assert items(content) == [Item("a", None, ("Arts & Crafts", "Toys"))]


def test_categories_in_parquet_and_recbole_files(items, tmp_path):
    pl.DataFrame({"item_id": ["a", "b"], "category": [["x", "y"], None]}).write_parquet(tmp_path / "items.parquet")
    assert items(tmp_path / "items.parquet") == [Item("a", None, ("x", "y")), Item("b")]
    recbole = "item_id:token\tmovie_title:token_seq\tclass:token_seq\n1\tToy Story\tAnimation Comedy\n"
    assert items(recbole) == [Item("1", "Toy Story", ("Animation", "Comedy"))]


def test_titles_and_categories_have_one_spelling(items):
    found = items('id,title,category\na,"Cafe\u0301\u00a0au\nlait\0",Caf\u00e9\nb,,Cafe\u0301\nc,,CAFÉ\n')
    assert found[0].title == "Café au lait"
    assert {item.categories for item in found} == {("Café",)}


def test_the_item_file_overrules_columns_beside_the_events(read):
    events = "user,item,time,title,category\n1,a,1700000000,Old,Toys\n1,b,1700000001,Ball,Toys\n"
    reading = read(events, "item_id,title\na,New\nc,Unsold\nPOST,Postage\n", exclude_items=("POST",))
    assert reading.dataset.items == [Item("a", "New", ("Toys",)), Item("b", "Ball", ("Toys",)), Item("c", "Unsold")]
    assert reading.summary.accounts[1].notes == ["It lacks 1 of the items with events: 'b'."]


def test_a_name_beside_the_events_is_not_taken_for_the_title(read):
    assert read("id,name,user,item,time\n9,A Customer,1,a,1700000000\n").dataset.items == []


def test_beside_events_a_place_has_its_commonest_position_and_latest_availability(read):
    rows = ["1700000002,1.5,2.5,false", "1700000000,1.5,2.5,true", "1700000001,1.6,2.4,true"]
    reading = read("user,item,time,lat,lon,available\n" + "".join(f"1,a,{row}\n" for row in rows))
    assert reading.dataset.items == [Item("a", None, (), 1.5, 2.5, None, False)]


def test_an_option_may_name_a_column_of_either_file_or_none(read):
    reading = read(
        EVENTS,
        "Nummer,Bezeichnung,lat\na,Topf,3\n",
        item_column="Nummer",
        title_column="Bezeichnung",
        latitude_column="",
    )
    assert reading.dataset.items == [Item("a", "Topf")]


def test_offsets_are_not_zones(read):
    reading = read("user,item,time,timezone\n1,a,1700000000,-300\n")
    assert reading.dataset.items == []
    assert "local hours follow --timezone" in reading.summary.accounts[0].notes[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("id,lat,lon\na,1,2\nb,91,2\n", "line 3: 'lat' is '91', but a latitude lies between -90 and 90"),
        ("id,lat,lon\na,1,-181\n", "line 2: 'lon' is '-181'"),
        ("id,lat,lon\na,1,\n", "line 2: 'lon' is empty, but the row has a latitude"),
        ("id,lat,lon\na,north,2\n", "not a number"),
        ("id,lat\na,1\n", "no longitude column"),
        ("id,timezone\na,Lisbon\n", "'Lisbon', which is not a time zone"),
        ("id,available\na,soon\n", "neither true nor false"),
        ("title\nPan\n", "no item_id column"),
    ],
)
def test_a_bad_description_names_the_cause(items, content, cause):
    with pytest.raises(InputError, match=cause):
        items(content)
