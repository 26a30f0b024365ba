"""The values that requests are made of."""

import time
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Any, Final
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, GetPydanticSchema, PlainValidator, WithJsonSchema
from pydantic_core import core_schema

from hypernext_engine.events import HOUR, MAX_ID_LENGTH, SECOND

MAX_BATCH: Final = 1000
MILLISECONDS_FROM: Final = 1e11
"""As seconds this is the year 5138, and as milliseconds 1973."""
EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST: Final = -62_135_596_800 * SECOND
LATEST: Final = 253_402_300_799 * SECOND
TIME_FORMS: Final = "Unix seconds or milliseconds, or ISO 8601 with an offset, such as 2024-05-01T12:00:00Z"


def now() -> int:
    return time.time_ns() // 1_000_000


def _id_schema(*_: Any) -> core_schema.CoreSchema:
    """Built from pydantic's own parts, so that the usual id costs no call into Python."""
    text = core_schema.str_schema(min_length=1, max_length=MAX_ID_LENGTH, strict=True)
    digits = core_schema.no_info_after_validator_function(str, core_schema.int_schema(strict=True))
    return core_schema.union_schema(
        [text, core_schema.chain_schema([digits, text])],
        mode="left_to_right",
        custom_error_type="id",
        custom_error_message=f"Input should be text of 1 to {MAX_ID_LENGTH} characters, or an integer",
    )


def _milliseconds(value: object) -> int:
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _iso_milliseconds(str(value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError(f"Input should be {TIME_FORMS}")
    milliseconds = value if abs(value) >= MILLISECONDS_FROM else value * SECOND
    if not EARLIEST <= milliseconds <= LATEST:
        raise ValueError(f"Input should be a time in the years 1 to 9999: {TIME_FORMS}")
    return round(milliseconds)


def _iso_milliseconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"Input should be {TIME_FORMS}. In a URL, write + as %2B") from None
    if moment.tzinfo is None:
        raise ValueError("The time has no offset: end it with Z or one such as +02:00")
    return (moment - EPOCH) // timedelta(milliseconds=1)


def _past_milliseconds(value: object) -> int:
    milliseconds = _milliseconds(value)
    if milliseconds > now() + HOUR:
        raise ValueError("The time is more than an hour ahead")
    return milliseconds


@cache
def _zones() -> set[str]:
    return available_timezones()


def _known_zone(name: str) -> str:
    if name not in _zones():
        raise ValueError("Input should be an IANA time zone, such as America/New_York")
    return name


ID_TEXT: Final = {"type": "string", "minLength": 1, "maxLength": MAX_ID_LENGTH}
TIME_SCHEMA: Final = WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}], "description": TIME_FORMS})

Id = Annotated[str, GetPydanticSchema(_id_schema), WithJsonSchema({"anyOf": [ID_TEXT, {"type": "integer"}]})]
Ids = Annotated[list[Id], Field(max_length=MAX_BATCH, fail_fast=True)]
EventType = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Time = Annotated[int, PlainValidator(_milliseconds), TIME_SCHEMA]
PastTime = Annotated[int, PlainValidator(_past_milliseconds), TIME_SCHEMA]
Latitude = Annotated[float, Field(ge=-90, le=90, allow_inf_nan=False)]
Longitude = Annotated[float, Field(ge=-180, le=180, allow_inf_nan=False)]
Zone = Annotated[str, AfterValidator(_known_zone)]
Categories = Annotated[
    list[Id],
    Field(max_length=100, description="One or several."),
    BeforeValidator(lambda value: value if isinstance(value, list) else [value], json_schema_input_type=Id | list[Id]),
]
