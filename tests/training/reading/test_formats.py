"""One small log, saved in the ways that people save it. Each must read as the clean file does."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from datetime import UTC, date, datetime

import polars as pl
import pytest
import xlsxwriter

from hypernext_engine.errors import InputError
from hypernext_training.reading.delimited import BLOCK_LINES
from hypernext_training.reading.formats import zstd

HEADER = "user_id,item_id,timestamp\n"
BODY = "17,007,1700000000\nNA,7,1700000060\n17,東京,1700000120\n"
CLEAN = HEADER + BODY
EXPECTED = [("17", "007", 1700000000000), ("NA", "7", 1700000060000), ("17", "東京", 1700000120000)]
RECORDS = [{"user_id": user, "item_id": item, "timestamp": time // 1000} for user, item, time in EXPECTED]
LINES = BODY.splitlines(keepends=True)


def events(reading):
    return reading.dataset.events.select("user_id", "item_id", "timestamp").rows()


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yy hh:mm", "remove_timezone": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
MOMENTS = [datetime.fromtimestamp(time / 1000, UTC) for *_, time in EXPECTED]
SHEET = [["User", "Item", "Date"], [17, "007", MOMENTS[0]], ["NA", 7, MOMENTS[1]], [17, "東京", MOMENTS[2]]]
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "pipes": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": HEADER + "\n" + LINES[0] + "  \n,,\n" + LINES[1] + LINES[2] + "\n\n",
    "a title above": "Orders, March; all shops\n\n" + CLEAN,
    "a title above semicolons": "Orders, by user, item, date\n" + CLEAN.replace(",", ";"),
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "a totals row": CLEAN + "Total,,\n",
    "two files joined": HEADER + LINES[0] + HEADER + LINES[1] + LINES[2],
    "unsorted": HEADER + "".join(reversed(LINES)),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",007", ', "007"'),
    "a last empty column": CLEAN.replace("\n", ",\n"),
    "an inch mark": CLEAN.replace("\n", ',12" pan\n'),
    "a line break in a cell": CLEAN.replace("\n", ',"a,\nb"\n'),
    "a quote that opens a tabbed cell": CLEAN.replace(",", "\t").replace("\n", '\t"Big" pan\n'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": zstd.compress(CLEAN.encode()),
    "zip": zipped(**{"events.csv": CLEAN, "__MACOSX/._events.csv": ""}),
    "JSON Lines": JSON_LINES,
    "JSON Lines with blank lines": "\ufeff\n" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON Lines with numbers for ids": JSON_LINES.replace('"17"', "17.0").replace('"7"', "7"),
    "nested JSON": JSON_LINES.replace('"user_id": "17"', '"user": {"id": 17}').replace("user_id", "user.id"),
    "gzipped JSON Lines": gzip.compress(JSON_LINES.encode()),
    "a JSON array": json.dumps(RECORDS, indent=2),
    "Parquet": parquet(pl.DataFrame(RECORDS)),
    "gzipped Parquet": gzip.compress(parquet(pl.DataFrame(RECORDS))),
    "Parquet with types": parquet(
        pl.DataFrame(RECORDS).with_columns(pl.col("item_id").cast(pl.Categorical), timestamp=pl.Series(MOMENTS))
    ),
    "xlsx": workbook(Orders=SHEET),
    "xlsx behind a cover": workbook(Cover=[["Sales"]], Empty=[], Orders=[["March"], [], *SHEET]),
}


@pytest.mark.parametrize("form", SAME)
def test_reads_as_the_clean_file(read, form):
    assert events(read(SAME[form])) == EXPECTED


@pytest.mark.parametrize(
    "header",
    [
        "CustomerID,StockCode,InvoiceDate",
        "userId,movieId,timestamp",
        "USER_ID,ITEM_ID,TIMESTAMP",
        "user_id:token,item_id:token,timestamp:float",
        "user_id,POI_id,UTC_time",
        "Customer No.,Product Code,Order Date (UTC)",
        "visitorid,itemid,created_at",
        "reviewerID,asin,unixReviewTime",
    ],
)
def test_knows_the_usual_names(read, header):
    assert events(read(f"{header}\n{BODY}")) == EXPECTED


def test_options_name_other_columns(read):
    reading = read(f"Kunde,Artikel,Datum\n{BODY}", user_column="kunde", item_column="Artikel", time_column="Datum")
    assert events(reading) == EXPECTED


def test_a_file_with_no_header(read):
    with pytest.raises(InputError, match="--columns"):
        read(BODY)
    assert events(read(BODY.replace("\n", ",5\n"), columns=("user_id", "item_id", "timestamp"))) == EXPECTED


def test_a_delimiter_that_is_given(read):
    assert events(read(CLEAN.replace(",", "   "), delimiter=" ")) == EXPECTED
    assert events(read(CLEAN.replace(",", "\t"), delimiter="\\t")) == EXPECTED


def test_the_surest_name_wins(read):
    reading = read("session_id,product,customer_id,product_id,timestamp,updated_at\ns,Pan,c,p,1700000000,1800000000\n")
    assert events(reading) == [("c", "p", 1700000000000)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(read, encoding):
    content = (HEADER + "1,a,1700000000\n1,café,1700000001\n").encode(encoding)
    with pytest.raises(InputError, match=f"line {1 if encoding == 'utf-16' else 3}: .*--encoding"):
        read(content)
    assert events(read(content, encoding=encoding))[1][1] == "café"


def test_quotes_in_tabbed_titles_swallow_no_rows(read):
    rows = ['1\ta\t1700000000\t"Heroes', "1\tb\t1700000001\tLow", '1\tc\t1700000002\tMix 12"']
    reading = read("\n".join(["user\titem\ttime\ttitle", *rows]))
    assert [item.title for item in reading.dataset.items] == ['"Heroes', "Low", 'Mix 12"']


def test_line_numbers_hold_across_blocks_and_line_breaks_in_cells(read):
    plain = [f"{number},a,1700000000,\n" for number in range(2 * BLOCK_LINES)]
    plain[BLOCK_LINES - 2] = 'x,a,1700000000,"two\nlines"\n'
    content = "user,item,time,note\n" + "".join(plain) + ",a,1700000000,\n"
    reading = read(content)
    assert len(reading.dataset.events) == len(plain)
    assert reading.summary.accounts[0].left_out == [("no user", 1, [content.count("\n")])]


def test_rows_of_a_workbook_keep_their_numbers(read):
    reading = read(workbook(Orders=[[], [], *SHEET, [None, "a", MOMENTS[0]]]))
    assert ("no user", 1, [7]) in reading.summary.accounts[0].left_out


def test_sheets_that_are_alike_need_a_choice(read):
    book = workbook(March=SHEET, April=SHEET[:2])
    with pytest.raises(InputError, match=r"'March', 'April'.*--sheet"):
        read(book)
    assert events(read(book, sheet="April")) == EXPECTED[:1]


def test_parquet_ids_that_became_floats(read):
    frame = pl.DataFrame(
        {"user": [17850.0, float("nan")], "item": [1, 2], "date": date(2024, 1, 2), "wait_time": [[1], [2]]}
    )
    assert events(read(parquet(frame))) == [("17850", "1", 1704153600000)]
    with pytest.raises(InputError, match="rounded"):
        read(parquet(frame.with_columns(user=1e17)))


def test_long_json_numbers_are_not_rounded(read):
    reading = read('{"user": 123456789012345678901234567890, "item": 1, "time": 1700000000}')
    assert events(reading)[0][0] == "123456789012345678901234567890"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (workbook(Empty=[]), "is empty"),
        (HEADER, "no events"),
        ("user_id,timestamp\n1,2\n", "no item_id column among 'user_id', 'timestamp'.*--item-column"),
        ("user_id,product_id,article_id,time\n1,2,3,4\n", "'product_id', 'article_id'.*--item-column"),
        (CLEAN + '1,"open,1700000000\n' + BODY, "line 5: a cell opens with a quotation mark"),
        (CLEAN + "," * 5000, "5,001 cells"),
        (JSON_LINES + '{"user_id": ', "line 4: not valid JSON"),
        (JSON_LINES + "[1]", "line 4: each record must be a JSON object"),
        (JSON_LINES.replace("NA", "\\ud83d"), "half of a character"),
        ("// an export\n" + JSON_LINES, "line 1: not valid JSON"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (zstd.compress((CLEAN + "".join(f"{n},a,{n}\n" for n in range(40_000))).encode())[:-9], "cut short"),
        (SAME["Parquet"][:-20], "damaged"),
        (SAME["xlsx"][:-200], "damaged"),
        (zipped(a=CLEAN, b=CLEAN), "one file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_an_unusable_file_names_the_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


def test_a_missing_file_a_folder_and_mistaken_options(read, tmp_path):
    for source, options, cause in [
        (tmp_path / "absent.csv", {}, "No such file"),
        (tmp_path, {}, "not a file"),
        (CLEAN, {"encoding": "klingon"}, "not an encoding"),
        (CLEAN, {"timezone": "Mars/Olympus"}, "not a time zone"),
        (CLEAN, {"time_column": "bought"}, "--time-column 'bought' is not a column"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(source, **options)
