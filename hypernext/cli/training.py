"""`train` and `evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Option

from hypernext.cli.options import EventsFile, ItemsFile, Reading, SettingsButEncoder, Training, TrainingDevice
from hypernext.files import check_data_folder, check_writable
from hypernext.terminal import describe_version, results, say
from hypernext_engine.settings import EncoderName
from hypernext_service.registry import Registry


def train(
    events: EventsFile,
    out: Annotated[Path, Option(metavar="DIR", help="The data folder that gets the new version.")],
    settings: Training,
    reader: Reading,
    items: ItemsFile = None,
    device: TrainingDevice = "auto",
    activate: Annotated[bool, Option(help="Make it the version that is served. A folder's first always is.")] = True,
) -> None:
    """Train a new model version on a file of events."""
    check_data_folder(out)
    dataset = reader.in_zone(settings.timezone).read(events, items)

    from hypernext_training import trainer

    registry = Registry(out)
    is_first = not registry.names()
    version = trainer.train(dataset, settings, out, device=device)
    describe_version(version)
    if activate or is_first:
        registry.activate(version.name)
    say(version.name, to=results)


def evaluate(
    events: EventsFile,
    settings: SettingsButEncoder,
    reader: Reading,
    items: ItemsFile = None,
    encoder: Annotated[
        Literal["hyperrec", "tgsrec", "sthgcn", "all"] | None,
        Option(help="The encoder, or all to compare them. Default: the best for the kind of catalogue."),
    ] = None,
    validation: Annotated[Path | None, Option(metavar="FILE", help="Events that follow EVENTS, for tuning.")] = None,
    test: Annotated[Path | None, Option(metavar="FILE", help="The test period. Default: the last tenth.")] = None,
    keep_order: Annotated[bool, Option("--keep-order", help="Keep the file's order of events that tie.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    report: Annotated[Path | None, Option(metavar="FILE", help="Also write an HTML page with plots.")] = None,
    device: TrainingDevice = "auto",
) -> None:
    """Measure the accuracy on a file, beside three baselines.

    It trains on the earlier events, then replays the test period one event at a time.
    """
    if report:
        check_writable(report)
    reader = reader.in_zone(settings.timezone)
    dataset = reader.read(events, items)
    validation_period, test_period = (reader.read(path) if path else None for path in (validation, test))

    from hypernext_training import evaluation
    from hypernext_training.report import write_report

    outcome = evaluation.evaluate(
        dataset,
        settings if encoder in (None, "all") else settings.model_copy(update={"encoder": encoder}),
        validation=validation_period,
        test=test_period,
        keep_order=keep_order,
        device=device,
        encoders=get_args(EncoderName) if encoder == "all" else (),
    )
    if as_json:
        print(json.dumps(outcome.as_json(), indent=2))
    else:
        for table in outcome.tables():
            results.print(table)
    if report:
        write_report(outcome, report)
        say(f"Wrote {report}.")
