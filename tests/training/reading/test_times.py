from datetime import UTC, date, datetime, time

import polars as pl
import pytest

from hypernext_engine.errors import InputError


def utc(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


@pytest.fixture
def times(read):
    """The times that the cells are read as, in the order of the cells."""

    def times(*cells, header="timestamp", **options):
        rows = "".join(f"{number}\ta\t{cell}\n" for number, cell in enumerate(cells))
        events = read(f"user\titem\t{header}\n{rows}", **options).dataset.events
        return events.sort("user_id")["timestamp"].to_list()

    return times


@pytest.mark.parametrize(
    "cell",
    [
        "1711379100",
        "1711379100.0",
        "1711379100000",
        "1711379100000000",
        "1711379100000000000",
        "1.7113791e9",
        "20240325150500",
        "20240325T150500Z",
        "2024-03-25T15:05:00Z",
        "2024-03-25T16:05:00+01:00",
        "2024-03-25 10:05:00-0500",
        "2024-03-25 17:05:00+02",
        "2024-03-25T20:35+05:30",
        "2024-03-25 15:05:00 UTC",
        "2024-03-25 10:05:00 -0500",
        "2024-03-25 15:05",
        "2024/3/25 15:05:00",
        "25/03/2024 15:05",
        "25.03.2024, 15:05:00",
        "3/25/2024 3:05 PM",
        "3/25/24 3:05\u202fp.m.",
        "25 Mar 2024 15:05",
        "25-MAR-24 15:05",
        "March 25th, 2024 at 3:05pm",
        "Mon, 25 Mar 2024 15:05:00 GMT",
        "Mon Mar 25 15:05:00 +0000 2024",
        "Mon Mar 25 2024 16:05:00 GMT+0100 (Central European Standard Time)",
        "25/Mar/2024:15:05:00 +0000",
    ],
)
def test_written_forms(times, cell):
    assert times(cell) == [utc(2024, 3, 25, 15, 5)]


def test_fractions_midnight_noon_and_old_times(times):
    assert times("1711379100.25", "2024-03-25 15:05:00.25", "25 Mar 2024 15:05:00,25") == [1711379100250] * 3
    assert times("3/25/2024 12:00 AM", "3/25/2024 12:00 PM") == [utc(2024, 3, 25), utc(2024, 3, 25, 12)]
    assert times("2024-03-25", "1965-01-02") == [utc(2024, 3, 25), utc(1965, 1, 2)]
    assert times("20240325", "20240326") == [utc(2024, 3, 25), utc(2024, 3, 26)]


def test_the_zone_applies_only_to_times_without_one(times):
    cells = "2024-01-10 12:00", "2024-07-10 12:00:00", "2024-07-10T12:00:00Z", "1720612800"
    expected = [utc(2024, 1, 10, 17), utc(2024, 7, 10, 16), utc(2024, 7, 10, 12), utc(2024, 7, 10, 12)]
    assert times(*cells, timezone="America/New_York") == expected


def test_hours_that_the_clocks_skip_or_repeat_are_kept(times):
    cells = "2024-03-10 02:30:00", "2024-11-03 01:30:00"
    assert times(*cells, timezone="America/New_York") == [utc(2024, 3, 10, 7, 30), utc(2024, 11, 3, 5, 30)]


def test_the_summary_says_when_a_zone_was_assumed(read, printed):
    assert "no zone were read as UTC" in printed(read("user,item,time\n1,a,2024-01-10 12:00\n"))
    assert "no zone" not in printed(read("user,item,time\n1,a,2024-01-10T12:00Z\n"))


def test_one_clear_date_settles_the_order_of_all(times):
    assert times("01/02/2024", "13/02/2024") == [utc(2024, 2, 1), utc(2024, 2, 13)]
    assert times("01/02/2024", "02/13/2024") == [utc(2024, 1, 2), utc(2024, 2, 13)]
    assert times("02/02/2024") == [utc(2024, 2, 2)]


@pytest.mark.parametrize(
    ("cells", "order", "first"),
    [
        (["01/02/2024 09:00", "03/04/2024"], "dmy", (2024, 2, 1, 9)),
        (["01/02/2024", "03/04/2024"], "mdy", (2024, 1, 2)),
        (["24-03-15", "24-03-16"], "ymd", (2024, 3, 15)),
        (["13/02/2024", "14/02/2024", "02/15/2024"], "dmy", (2024, 2, 13)),
    ],
)
def test_a_doubtful_order_stops_until_it_is_given(times, cells, order, first):
    with pytest.raises(InputError, match=rf"line 2: .*--date-order {order}"):
        times(*cells)
    assert times(*cells, date_order=order)[0] == utc(*first)


def test_two_columns_that_could_be_the_time(times):
    cells, header = "2024-03-25 15:05\t2024-03-25 10:05", "UTC_time\tlocal_time"
    with pytest.raises(InputError, match=r"'UTC_time', 'local_time'.*--time-column"):
        times(cells, header=header)
    assert times(cells, header=header, time_column="local_time") == [utc(2024, 3, 25, 10, 5)]


def test_a_duration_is_not_the_time(times):
    assert times("37\t2024-03-25", header="dwell_time\torder_date") == [utc(2024, 3, 25)]
    with pytest.raises(InputError, match="too small for a date"):
        times("37", header="dwell_time")


def test_a_date_and_a_clock_in_two_columns(times, read, tmp_path):
    assert times("25/03/2024\t15:05", header="Date\tTime") == [utc(2024, 3, 25, 15, 5)]
    frame = pl.DataFrame({"user": ["1"], "item": ["a"], "Date": [date(2024, 3, 25)], "Time": [time(15, 5)]})
    frame.write_excel(tmp_path / "events.xlsx")
    frame.write_parquet(tmp_path / "events.parquet")
    for path in tmp_path.glob("events.[xp]*"):
        assert read(path).dataset.events["timestamp"].to_list() == [utc(2024, 3, 25, 15, 5)]


def test_what_spreadsheets_do_to_times(times):
    with pytest.raises(InputError, match="--time-format excel"):
        times("45376.6284722222")
    assert times("45376,6284722222", time_format="excel") == [utc(2024, 3, 25, 15, 5)]
    with pytest.raises(InputError, match="has rounded the times"):
        times("1.71138E+12")


def test_a_rare_form_among_unreadable_cells_is_still_read(times):
    assert len(times(*["1711379100"] * 3, "25 Mar 2024", "n/a", "unknown")) == 4


def test_a_format_that_is_given(times):
    with pytest.raises(InputError, match=r"line 2: 'timestamp' is '25/03/2024 15h05'.*--time-format"):
        times("25/03/2024 15h05")
    assert times("25/03/2024 15h05", time_format="%d/%m/%Y %Hh%M") == [utc(2024, 3, 25, 15, 5)]
    assert times("5000", time_format="milliseconds") == [5000]
    with pytest.raises(InputError, match="--time-format"):
        times("25/03/2024", time_format="%Q")


@pytest.mark.parametrize("cell", ["2024-03-25 15:05 EST", "2024-02-30", "2024-03-25 25:00", "soon", "1e400", "15:05"])
def test_an_unreadable_time_is_never_guessed(read, cell):
    reading = read(f"user,item,time\n1,a,2024-03-01\n1,b,{cell}\n1,c,2024-03-02\n")
    assert reading.summary.accounts[0].left_out == [("a time that cannot be read", 1, [3])]
