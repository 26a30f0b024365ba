import pytest

from hypernext_engine.frames import EVENT_SCHEMA

SHOP = """\
InvoiceNo,StockCode,Description,Quantity,InvoiceDate,CustomerID
1,85123A,HEART HOLDER,6,2011-01-03 09:00,17850
1,POST,POSTAGE,1,2011-01-03 09:00,17850
1,85123A,HEART HOLDER,2,2011-01-03 09:00,17850
2,85123A,heart (old label),1,2011-01-04 09:00,13047
3,85123A,HEART HOLDER,1,2011-01-05 09:00,17850
C4,85123A,damaged,-1,2011-01-06 09:00,17850
5,22423,CAKESTAND,1,2011-01-07 09:00,
6,,,1,2011-01-07 09:00,13047
7,22423,CAKESTAND,1,,13047
8,22423,CAKESTAND, 3 TIER,1,2011-01-07 09:00,13047
9,22423,CAKESTAND,1,2999-01-01 09:00,13047
"""


def test_every_row_is_an_event_or_is_accounted_for(read):
    reading = read(SHOP, exclude_items=("POST",))
    assert reading.dataset.events.schema == EVENT_SCHEMA
    assert reading.dataset.events["user_id"].to_list() == ["17850", "13047", "17850"]
    assert [(item.item_id, item.title) for item in reading.dataset.items] == [("85123A", "HEART HOLDER")]
    assert {lines[0]: reason for reason, _, lines in reading.summary.accounts[0].left_out} == {
        3: "named by --exclude-items",
        4: "a duplicate of an earlier row",
        7: "a return (negative quantity)",
        8: "no user",
        9: "no item",
        10: "no time",
        11: "more cells than the header; is a delimiter unquoted?",
        12: "a time in the future",
    }


def test_the_summary(read, printed):
    text = " ".join(printed(read(SHOP, exclude_items=("PSOT",))).split())
    for part in (
        "user_id = CustomerID, item_id = StockCode, timestamp = InvoiceDate",
        "4 by 2 users on 2 items",
        "2011-01-03 09:00 to 2011-01-05 09:00 UTC",
        "25% of events return",
        "3 85123A HEART HOLDER 1 POST POSTAGE",
        "1 row: no user (line 8)",
        "--exclude-items names 'PSOT', which no event has",
    ):
        assert part in text


def test_the_summary_shows_a_files_text_as_text(read, printed):
    text = printed(read("user,item,time,title\n1,\x1b]0;x\x07,1700000000,[red]Pan[/bold] :fire:\n"))
    assert "[red]Pan[/bold] :fire:" in text
    assert "\x1b" not in text


@pytest.mark.parametrize(
    ("quantity", "kept"),
    [("-1", 1), ("\u22121", 1), ("(2)", 1), ("2-", 1), ("-0,5", 1), ("0", 2), ("-", 2), ("", 2), ("1.200,5", 2)],
)
def test_returns(read, quantity, kept):
    assert len(read(f"user;item;time;qty\n1;a;1700000000;1\n1;b;1700000000;{quantity}\n").dataset.events) == kept


def test_duplicates_follow_the_rule_of_the_api(read):
    rows = [
        ("u,a,1700000000,view,", True),
        ("u,a,1700000000,view,", False),
        ("u,a,1700000000,cart,", True),
        ("u,a,1700000001,view,", True),
        ("v,a,1700000000,view,", True),
        ("u,b,1700000002,view,e1", True),
        ("u,c,1700000003,cart,e1", False),
        ("u,b,1700000002,view,e2", True),
        ("v,b,1700000002,view,e1", True),
    ]
    reading = read("user_id,item_id,timestamp,type,event_id\n" + "\n".join(row for row, _ in rows))
    assert reading.summary.accounts[0].left_out == [("a duplicate of an earlier row", 2, [3, 8])]
    assert len(reading.dataset.events) == sum(kept for _, kept in rows)


def test_ties_keep_the_order_of_the_file(read):
    reading = read("user,item,time\n1,z,1700000009\n1,c,1700000000\n1,a,1700000000\n1,b,1700000000\n")
    assert reading.dataset.events["item_id"].to_list() == ["c", "a", "b", "z"]


def test_ids_stay_text(read, printed):
    ids = ["007", "7", "7.0", "1e3", "NA", "null", "a/b", "{x}", "true", "A", "a", "x" * 256]
    reading = read("user,item,time\n" + "".join(f"{name},{name},1700000000\n" for name in [*ids, "x" * 257]))
    assert reading.dataset.events["user_id"].to_list() == reading.dataset.events["item_id"].to_list() == ids
    assert "'NA', 'null' was read as a user's id" in printed(reading)
    assert "longer than 256" in printed(reading)


def test_ids_that_were_saved_as_numbers(read):
    reading = read("user,item,time\n17850.0,a,1700000000\n,a,1700000000\n13047.0,4.00638E+12,1700000000\n")
    assert reading.dataset.events["user_id"].to_list() == ["17850"]
    assert "spreadsheet has rounded" in reading.summary.accounts[0].left_out[1].reason


def test_a_type_in_another_letter_case_is_the_same_type(read):
    reading = read("user,item,time,event\n1,a,1700000000,view\n1,b,1700000001,View\n1,c,1700000002,view\n")
    assert reading.dataset.events["type"].to_list() == ["view"] * 3
    assert reading.summary.accounts[0].notes == ["Read 'View' as the commoner 'view'."]
