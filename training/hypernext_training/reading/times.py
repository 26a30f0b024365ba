"""Times, however they are written, as Unix milliseconds."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Final
from zoneinfo import available_timezones

import polars as pl

from hypernext_engine.errors import InputError
from hypernext_engine.events import DAY, HOUR, SECOND
from hypernext_training.reading.columns import plain
from hypernext_training.reading.options import DateOrder, ReadOptions
from hypernext_training.reading.table import Table

TIME: Final = "timestamp"
MINUTE: Final = 60 * SECOND
SAMPLE: Final = 200
MOST_DATES: Final = 50_000
"""More than a century has. A column with more is in an unknown form, and is not worth parsing to the end."""

SECONDS_BELOW: Final = 10**11
"""As seconds this is the year 5138, and as milliseconds 1973. Each finer unit starts a thousand times higher."""
SPREADSHEET_DAYS: Final = (25_569, 73_050)
"""The years 1970 to 2099, as a spreadsheet counts days."""
UNITS: Final = {"seconds": SECOND, "milliseconds": 1, "excel": DAY}
DIGITS_ONLY: Final = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

ISO_FORMS: Final = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%d %H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%d %H:%M:%S%.f",
)
CLOCK: Final = (
    r"(?i)^(?<before>.*?)(?:^|[\sT_,:])(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?\s*(?:(?<half>[ap])\.?m\.?)?"
    r"\s*(?<utc>Z|UTC|GMT)?(?:(?<sign>[+-])(?<hours>[01]?[0-9]):?(?<minutes>[0-5][0-9])?)?(?<after>(?:[\s,\[].*)?)$"
)
BARE_CLOCK: Final = r"(?i)^\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m)?\s*$"
DAY_ZERO: Final = r"^1899-12-3\d "
"""The date that a workbook gives to a bare time of the day."""
BASIC_ISO: Final = r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)"
FILLER: Final = re.compile(
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of|utc)\b|\(.*\)|\[.*\]"
)
CLEAR_DATES: Final = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
ORDERED_DATES: Final[dict[DateOrder, tuple[str, ...]]] = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
MONTH: Final = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")


def could_be_times(cells: pl.Series) -> bool:
    """Whether a column holds moments, rather than durations, hours of the day or words."""
    if cells.dtype in (pl.Datetime, pl.Date):
        return True
    text = _sample(cells)
    dated = text.str.contains(r"\d[-/. ]+\w+[-/., ]+\d|[A-Za-z]{3}\.? \d+\w*,? \d|\dT\d")
    return bool((dated | (_numbers(text) > 10**7).fill_null(False)).sum() > len(text) / 2)


def are_clocks(cells: pl.Series) -> bool:
    """Whether a column holds bare times of the day."""
    text = _sample(cells)
    return bool(text.str.contains(BARE_CLOCK).sum() > len(text) / 2)


def joined(dates: pl.Series, clocks: pl.Series) -> pl.Series:
    days = dates.cast(pl.String).fill_null("").str.strip_suffix(" 00:00:00")
    return (days + " " + clocks.cast(pl.String).fill_null("").str.replace(DAY_ZERO, "")).str.strip_chars()


def read_times(table: Table, options: ReadOptions) -> pl.Series:
    """The time of each row, or null where it cannot be read."""
    if options.timezone not in available_timezones():
        raise InputError(f"--timezone {options.timezone!r} is not a time zone; give a name such as America/New_York.")
    cells, form = table.rows[TIME], options.time_format
    if cells.dtype in (pl.Datetime, pl.Date):
        return _instants(cells.cast(pl.Datetime("ms")) if cells.dtype == pl.Date else cells, table, options)
    text = cells.cast(pl.String).str.strip_chars()
    if form and form not in UNITS:
        try:
            return _instants(text.str.to_datetime(form, time_unit="ms", strict=False), table, options)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"--time-format {form!r} is not usable: {error}") from error
    times = _from_numbers(text, table, options)
    for iso in ISO_FORMS:
        unread = text.filter(times.is_null())
        if _from_iso(unread.head(SAMPLE), iso).count():
            times = _fill(times, _instants(_from_iso(unread, iso), table, options))
    return _fill(times, _from_words(text.filter(times.is_null()), table, options)) if times.has_nulls() else times


def _sample(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Datetime):
        return pl.Series(dtype=pl.String)
    text = cells.cast(pl.String).str.strip_chars()
    return text.filter(text != "").head(SAMPLE).str.replace(DAY_ZERO, "")


def _fill(times: pl.Series, found: pl.Series) -> pl.Series:
    return times.scatter(times.is_null().arg_true(), found)


def _instants(moments: pl.Series, table: Table, options: ReadOptions) -> pl.Series:
    """A time with no zone is local. One that occurs twice is the earlier; one that the clocks skip is an hour on."""
    if getattr(moments.dtype, "time_zone", None) or not moments.count():
        return moments.dt.epoch("ms")
    note = f"Times with no zone were read as {options.timezone} (--timezone)."
    if note not in table.account.notes:
        table.account.notes.append(note)
    stated, later = (
        local.dt.replace_time_zone(options.timezone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
        for local in (moments, moments + timedelta(hours=1))
    )
    return stated.fill_null(later)


def _numbers(text: pl.Series) -> pl.Series:
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_nan(None)


def _from_numbers(text: pl.Series, table: Table, options: ReadOptions) -> pl.Series:
    numbers, form = _numbers(text), options.time_format
    known = text.filter(numbers.is_not_null())
    if known.is_empty():
        return numbers.cast(pl.Int64)
    if form == "excel":
        local = ((numbers - SPREADSHEET_DAYS[0]) * DAY / SECOND).round() * SECOND
        return _instants(local.cast(pl.Int64, strict=False).cast(pl.Datetime("ms")), table, options)
    if form:
        return (numbers * UNITS[form]).round().cast(pl.Int64, strict=False)
    if numbers.is_between(*SPREADSHEET_DAYS).all():
        cause = "which may be a spreadsheet's count of days. Say so with --time-format excel, or --time-format seconds."
        table.refuse(numbers.is_not_null(), TIME, cause)
    if known.head(SAMPLE).str.contains(r"^\d([.,]\d{1,5})?E\+\d+$").all():
        table.refuse(numbers.is_not_null(), TIME, "so a spreadsheet has rounded the times. Export them again in full.")
    if (digits := DIGITS_ONLY.get(len(known[0]))) and known.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d").all():
        return _instants(text.str.to_datetime(digits, time_unit="ms", strict=False), table, options)
    if (numbers.abs() < 10**8).all():
        if not options.time_column and plain(table.account.columns[TIME]) not in ("timestamp", "time", "ts"):
            table.refuse(
                numbers.is_not_null(), TIME, "which is too small for a date. Name the time with --time-column."
            )
        table.account.notes.append("The times are small numbers. They were read as seconds, which keeps their order.")
    number = pl.first()
    size = number.abs() / SECONDS_BELOW
    milliseconds = (
        pl.when(size < 1)
        .then((number * SECOND).round())
        .when(size < 1e3)
        .then(number)
        .when(size < 1e6)
        .then(number / 1e3)
        .otherwise((number / 1e6).round(3))
    )
    return numbers.to_frame().select(milliseconds.cast(pl.Int64, strict=False)).to_series()


def _from_iso(text: pl.Series, form: str) -> pl.Series:
    """The commonest forms, many times faster than `_from_words`. Polars alone would take 24-03-01 for the year 24."""
    four_digit_year = pl.when(pl.first().str.slice(4, 1) == "-").then(pl.first())
    moments = four_digit_year.str.to_datetime(form, time_unit="ms", strict=False, cache=False)
    return text.to_frame().select(moments).to_series()


def _from_words(text: pl.Series, table: Table, options: ReadOptions) -> pl.Series:
    """Take the clock and the zone out of each text. What remains is a date, and a file has few distinct ones."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    parts = text.str.replace(BASIC_ISO, "$1-$2-$3 $4:$5:$6").str.extract_groups(CLOCK).struct.unnest()
    dates = (parts["before"] + " " + parts["after"]).fill_null(text)
    afternoon = (pl.col("half").str.to_lowercase() == "p").cast(pl.Int64)
    hour = (number("hour") % 12 + 12 * afternoon).fill_null(number("hour"))
    milliseconds = pl.col("fraction").str.pad_end(3, "0").str.head(3).cast(pl.Int64).fill_null(0)
    offset = pl.when(sign="-").then(-1).otherwise(1) * (number("hours") * HOUR + number("minutes") * MINUTE)
    midnight = dates.replace_strict(_read_dates(dates, table, options), default=None, return_dtype=pl.Date)
    clock = hour * HOUR + number("minute") * MINUTE + number("second") * SECOND + milliseconds
    wall = pl.lit(midnight.dt.epoch("ms")) + clock
    zoned = pl.col("utc").is_not_null() | pl.col("sign").is_not_null()
    times = parts.select(stated=pl.when(zoned).then(wall - offset), local=pl.when(~zoned).then(wall))
    return times["stated"].fill_null(_instants(times["local"].cast(pl.Datetime("ms")), table, options))


def _read_dates(dates: pl.Series, table: Table, options: ReadOptions) -> dict[str, date]:
    """Dates of digits alone are read in the one order that fits them all."""
    distinct = dates.drop_nulls().unique(maintain_order=True).head(MOST_DATES).to_list()
    clear = {text: day for text in distinct if (day := _parse_date(text, CLEAR_DATES))}
    readings = {
        order: {text: day for text in distinct if (day := _parse_date(text, forms))}
        for order, forms in ORDERED_DATES.items()
    }
    if options.date_order:
        return clear | readings[options.date_order]
    # Year first is rare, and with two digits it fits most dates. It counts only if it fits all and none is yet to come.
    numeric = readings["dmy"].keys() | readings["mdy"].keys()
    if not all(readings["ymd"].get(text, date.max) <= date.today() for text in numeric):
        del readings["ymd"]
    fitting = [reading for reading in readings.values() if reading.keys() >= numeric]
    if (fitting and all(reading == fitting[0] for reading in fitting)) or not numeric:
        return clear | fitting[-1]
    doubtful = next(text for text in distinct if len({reading.get(text) for reading in readings.values()}) > 1)
    orders = " or ".join(f"--date-order {order}" for order in readings)
    cause = "and day and month could be swapped" if fitting else "and other rows have day and month the other way round"
    table.refuse(pl.col(TIME).str.contains(doubtful.strip(), literal=True), TIME, f"{cause}. Settle it with {orders}.")
    raise table.error(f"Day and month could be swapped. Settle it with {orders}.")


def _parse_date(text: str, forms: tuple[str, ...]) -> date | None:
    words = re.findall(r"[0-9]+|[a-z]+", MONTH.sub(r"\1", FILLER.sub(" ", text.lower())))
    for form in forms if len(words) == 3 else ():
        with suppress(ValueError):
            return datetime.strptime(" ".join(words), form).date()
    return None
