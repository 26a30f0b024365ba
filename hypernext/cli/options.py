"""The arguments and options that several commands take."""

import csv
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from hypernext.cli.groups import Group, declare
from hypernext.files import Reader
from hypernext_engine.settings import Device, EncoderName, Settings
from hypernext_service.options import Options

EventsFile = Annotated[
    Path,
    Argument(metavar="EVENTS", help="Who did what to which item, and when: CSV, TSV, Parquet, JSON Lines or xlsx."),
]
ItemsFile = Annotated[Path | None, Option(metavar="FILE", help="Titles, categories and coordinates of the items.")]
DataFolder = Annotated[
    Path, Argument(metavar="DIR", help="The data folder: model versions, snapshots and the archive.")
]
TrainingDevice = Annotated[Device, Option(help="Where the model runs; auto takes a GPU if there is one.")]


def _option(metavar: str, purpose: str) -> Any:
    return Option(metavar=metavar, help=purpose)


def _column(content: str) -> Any:
    return _option("COLUMN", f"The column of {content}.")


def _given(values: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in values.items() if value is not None}
    return given | {name: _listed(value) for name, value in given.items() if isinstance(value, list)}


def _listed(values: list[str]) -> tuple[str, ...]:
    """Lists come as repeated options or between commas, where a value with a comma of its own is quoted as in CSV."""
    return tuple(value for row in csv.reader(values, skipinitialspace=True) for value in row)


Timezone = Annotated[
    str | None,
    _option("ZONE", "The zone of times, and of places, that name none, such as Europe/Paris. Default: UTC."),
]


def _reader(
    user_column: Annotated[str | None, _column("user ids, if its name is not a usual one")] = None,
    item_column: Annotated[str | None, _column("item ids")] = None,
    time_column: Annotated[str | None, _column("times")] = None,
    type_column: Annotated[str | None, _column("event types")] = None,
    event_id_column: Annotated[str | None, _column("event ids")] = None,
    quantity_column: Annotated[str | None, _column("quantities, where a negative one is a return")] = None,
    title_column: Annotated[str | None, _column("titles")] = None,
    category_column: Annotated[str | None, _column("categories")] = None,
    latitude_column: Annotated[str | None, _column("latitudes")] = None,
    longitude_column: Annotated[str | None, _column("longitudes")] = None,
    columns: Annotated[list[str] | None, _option("A,B,C", "Name the columns of an event file with no header.")] = None,
    items_columns: Annotated[list[str] | None, _option("A,B,C", "The same for the item file.")] = None,
    delimiter: Annotated[str | None, _option("TEXT", "What separates the cells, if it is an unusual mark.")] = None,
    encoding: Annotated[str, _option("NAME", "The encoding of text files, such as latin-1.")] = "utf-8",
    sheet: Annotated[str | None, _option("NAME", "The sheet of an xlsx file.")] = None,
    timezone: Timezone = None,
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _option("dmy|mdy|ymd", "For 01/02/03.")] = None,
    time_format: Annotated[
        str | None, _option("FORMAT", "A strftime pattern, or seconds, milliseconds or excel.")
    ] = None,
    exclude_items: Annotated[list[str] | None, _option("A,B,C", "Item ids to leave out, such as postage.")] = None,
) -> Reader:
    return Reader(_given(locals()))


def _settings(
    config: Annotated[Path | None, _option("FILE", "Settings in TOML, which options override.")] = None,
    blend: Annotated[
        bool | None, Option(help="Rank with live evidence (the default), or by the encoder alone.")
    ] = None,
    seed: Annotated[int | None, Option(help="Seeds the weights and the sampling. Default: 0.")] = None,
    loss: Annotated[Literal["softmax", "bpr", "bce"] | None, Option(help="Default: softmax.")] = None,
    window_days: Annotated[float | None, Option(help="The length of a window. Default: chosen from the data.")] = None,
    max_epochs: Annotated[int | None, Option(help="Stop here even if validation still improves.")] = None,
    target_types: Annotated[list[str] | None, _option("A,B", "Event types to predict and score.")] = None,
    unseen_types: Annotated[list[str] | None, _option("A,B", "Types that never count as seen.")] = None,
    hiding_types: Annotated[list[str] | None, _option("A,B", "Types that mean never show again.")] = None,
    timezone: Timezone = None,
) -> Settings:
    return Settings.load(**_given(locals()))


SettingsButEncoder = Annotated[Settings, Group(_settings)]


def _settings_with_encoder(
    settings: SettingsButEncoder,
    encoder: Annotated[EncoderName | None, Option(help="Default: the best for the kind of catalogue.")] = None,
) -> Settings:
    return settings.model_copy(update={"encoder": encoder or settings.encoder})


def _service_options(*names: str) -> Group:
    """Options made from the service's own fields. They stay text: the service checks them, with the environment's."""

    def parameter(name: str) -> Parameter:
        field = Options.model_fields[name]
        purpose = f"{field.description} Default: {field.default}." if field.default else str(field.description)
        option = _option("VALUE", purpose)
        annotation = Annotated[bool | None, option] if field.annotation is bool else Annotated[str | None, option]
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)

    return Group(declare(lambda **given: given, map(parameter, names)))


Reading = Annotated[Reader, Group(_reader)]
Training = Annotated[Settings, Group(_settings_with_encoder)]
Storing = Annotated[dict[str, Any], _service_options("redis", "redis_prefix", "max_history")]
Serving = Annotated[dict[str, Any], _service_options(*(name for name in Options.model_fields if name != "data"))]
