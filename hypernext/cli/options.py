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


def _reading(metavar: str, purpose: str) -> Any:
    return Option(metavar=metavar, help=purpose, rich_help_panel="Reading files")


def _column(content: str) -> Any:
    return _reading("COLUMN", f"The column of {content}, by name or position.")


def _training(purpose: str, **details: Any) -> Any:
    return Option(help=purpose, rich_help_panel="Training", **details)


def _listed(values: list[str] | None) -> tuple[str, ...]:
    """Lists come as repeated options or between commas, where a value with a comma of its own is quoted as in CSV."""
    return tuple(value for row in csv.reader(values or (), skipinitialspace=True) for value in row)


Timezone = Annotated[
    str | None,
    _reading("ZONE", "The zone of times, and of places, that name none, such as Europe/Paris. Default: UTC."),
]


def _reader(
    user_column: Annotated[str | None, _column("user ids")] = None,
    item_column: Annotated[str | None, _column("item ids")] = None,
    time_column: Annotated[str | None, _column("times")] = None,
    type_column: Annotated[str | None, _column("event types")] = None,
    event_id_column: Annotated[str | None, _column("event ids")] = None,
    quantity_column: Annotated[str | None, _column("quantities, where a negative one is a return")] = None,
    title_column: Annotated[str | None, _column("titles")] = None,
    category_column: Annotated[str | None, _column("categories")] = None,
    latitude_column: Annotated[str | None, _column("latitudes")] = None,
    longitude_column: Annotated[str | None, _column("longitudes")] = None,
    columns: Annotated[list[str] | None, _reading("A,B,C", "Name the columns of an event file with no header.")] = None,
    items_columns: Annotated[list[str] | None, _reading("A,B,C", "The same for the item file.")] = None,
    delimiter: Annotated[str | None, _reading("TEXT", "What separates the cells, if it is an unusual mark.")] = None,
    encoding: Annotated[str, _reading("NAME", "The encoding of text files, such as latin-1.")] = "utf-8",
    sheet: Annotated[str | None, _reading("NAME", "The sheet of an xlsx file.")] = None,
    timezone: Timezone = None,
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _reading("dmy|mdy|ymd", "For 01/02/03.")] = None,
    time_format: Annotated[
        str | None, _reading("FORMAT", "A strftime pattern, or seconds, milliseconds or excel.")
    ] = None,
    exclude_items: Annotated[list[str] | None, _reading("A,B,C", "Item ids to leave out, such as postage.")] = None,
) -> Reader:
    given = {name: value for name, value in locals().items() if value is not None}
    return Reader({name: _listed(value) if isinstance(value, list) else value for name, value in given.items()})


def _settings(
    config: Annotated[Path | None, _training("Settings in TOML, which options override.", metavar="FILE")] = None,
    blend: Annotated[bool | None, _training("Rank with live evidence (the default), or by the encoder alone.")] = None,
    seed: Annotated[int | None, _training("Seeds the weights and the sampling. Default: 0.")] = None,
    loss: Annotated[Literal["softmax", "bpr", "bce"] | None, _training("Default: softmax.")] = None,
    window_days: Annotated[float | None, _training("The length of a window. Default: chosen from the data.")] = None,
    max_epochs: Annotated[int | None, _training("Stop here even if validation still improves.")] = None,
    target_types: Annotated[list[str] | None, _training("Event types to predict and score.", metavar="A,B")] = None,
    unseen_types: Annotated[list[str] | None, _training("Types that never count as seen.", metavar="A,B")] = None,
    hiding_types: Annotated[list[str] | None, _training("Types that mean never show again.", metavar="A,B")] = None,
    timezone: Timezone = None,
) -> Settings:
    given = {name: _listed(value) if isinstance(value, list) else value for name, value in locals().items()}
    return Settings.load(**given)


SettingsButEncoder = Annotated[Settings, Group(_settings)]


def _settings_with_encoder(
    settings: SettingsButEncoder,
    encoder: Annotated[EncoderName | None, _training("Default: the best for the kind of catalogue.")] = None,
) -> Settings:
    return settings.model_copy(update={"encoder": encoder or settings.encoder})


def _service_options(panel: str, *names: str) -> Group:
    """Options made from the service's own fields. The service reads the environment and checks the values."""

    def parameter(name: str) -> Parameter:
        field = Options.model_fields[name]
        kind = field.annotation if field.annotation in (bool, int, Device) else str
        default = "" if field.default in (None, False, "") else f" Default: {field.default}."
        option = Option(help=f"{field.description}{default}", rich_help_panel=panel)
        return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])

    return Group(declare(lambda **given: given, map(parameter, names)))


Reading = Annotated[Reader, Group(_reader)]
Training = Annotated[Settings, Group(_settings_with_encoder)]
Storing = Annotated[dict[str, Any], _service_options("Redis", "redis", "redis_prefix", "max_history")]
Serving = Annotated[
    dict[str, Any],
    _service_options(
        "Serving (each is also an environment variable, such as HYPERNEXT_PORT)",
        *(name for name in Options.model_fields if name != "data"),
    ),
]
