"""What `up` does before it serves: read the input, train unless that is done already, and load the histories."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Final, Self

from pydantic import BaseModel
from rich.progress import Progress

from hypernext.files import check_data_folder
from hypernext.sources import Files, Origin, Sample
from hypernext.terminal import describe_version, progress, say
from hypernext_engine.errors import InputError
from hypernext_engine.settings import Settings
from hypernext_engine.versions import ModelVersion, check_format
from hypernext_service.disk import whole_file
from hypernext_service.local_redis import with_redis
from hypernext_service.options import Options
from hypernext_service.registry import Registry

if TYPE_CHECKING:
    from hypernext_engine.frames import Dataset

FORMAT: Final = 1
RECORD: Final = "up.json"


class LastStart(BaseModel):
    """What `up` last trained on. Kept apart from the versions, so that a restart undoes no retraining or rollback."""

    format: int = FORMAT
    origin: Origin = Origin()
    events: str = ""
    """A digest of the events; empty until a model has been trained on them."""
    everything: str = ""
    """A digest of the events, the items and the settings."""

    @classmethod
    def read(cls, data: Path) -> Self:
        try:
            last = cls.model_validate_json((data / RECORD).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValueError as error:
            raise InputError(f"Cannot read {data / RECORD}. Delete it, and `up` will train again.") from error
        check_format(last.format, FORMAT, str(data / RECORD))
        return last

    def write(self, data: Path) -> None:
        with whole_file(data / RECORD) as draft:
            draft.write_text(self.model_dump_json(indent=2), "utf-8")


def load(dataset: "Dataset", options: Options, digest: str = "") -> None:
    from hypernext_service.bulk import import_dataset

    with Progress(console=progress, transient=True, disable=not progress.is_terminal) as bar:
        task = bar.add_task("Loading histories", total=len(dataset.events))
        counts = import_dataset(options, dataset, lambda done: bar.advance(task, done), source=digest)
    erased = f", {counts.erased:,} belong to erased users" if counts.erased else ""
    known = f", {counts.duplicates:,} were there already" if counts.duplicates else ""
    say(f"Stored {counts.accepted:,} new events{known}{erased}.")


def prepare(source: Files | Sample, settings: Settings, options: Options, *, folder_was_named: bool) -> None:
    from hypernext_service.bulk import events_digest, was_imported

    data, registry = options.folder, Registry(options.folder)
    check_data_folder(data)
    dataset = source.read()
    # Digests of the content, so that a file that was only moved, compressed or saved again counts as the same.
    events = events_digest(dataset.events)
    parts = events, sorted(dataset.items), settings.model_dump_json(exclude_defaults=True)
    this = LastStart(origin=source.origin, events=events, everything=hashlib.sha256(repr(parts).encode()).hexdigest())
    last = LastStart.read(data) if registry.names() else LastStart(origin=source.origin)
    if this.events != last.events and (clash := _clash(last, this, data, folder_was_named)):
        raise InputError(clash)

    with with_redis(options) as options:
        loaded = was_imported(options, this.everything)  # Asked first, so that a wrong Redis URL wastes no training.
        if this.everything == last.everything:
            say(f"The input and settings have not changed, so version {registry.active_name()} stays active.")
        else:
            last.write(data)  # So that a sample's folder is known as one even if training is cut short.
            registry.activate(_train(dataset, settings, options, this.everything).name)
        this.write(data)
        if not loaded:
            load(dataset, options, this.everything)


def _clash(last: LastStart, this: LastStart, data: Path, folder_was_named: bool) -> str | None:
    """Stored events cannot be taken back, so other events join them only where the user must have meant it."""
    old, new = last.origin, this.origin
    if old.sample != new.sample:
        return f"{data} holds {old}, and would have {new} mixed in. Choose another folder with --data."
    if last.events and old.file == new.file and old.reading != new.reading:
        return (
            f"{data} holds {old} as read with other options, and would have both readings mixed. "
            "Choose another folder with --data, or delete this one, with all that was posted to it."
        )
    if last.events and old.file != new.file and not folder_was_named:
        return f"{data} holds {old}. Choose another folder with --data, or give --data {data} to have both mixed."
    return None


def _train(dataset: "Dataset", settings: Settings, options: Options, digest: str) -> ModelVersion:
    from hypernext_training.trainer import train

    version = train(dataset, settings, options.folder, device=options.device, source=digest)
    describe_version(version)
    return version
