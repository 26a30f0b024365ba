"""What `up` does before it serves: read the input, train unless that is done already, and load the histories."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Final, Self

from pydantic import BaseModel
from rich.progress import Progress

from hypernext.files import Reader, check_data_folder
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


@dataclass(frozen=True)
class Files:
    events: Path
    items: Path | None
    reader: Reader
    kind = "your own events"

    @property
    def name(self) -> str:
        return self.events.name.lstrip(".").partition(".")[0]

    def read(self) -> "Dataset":
        return self.reader.read(self.events, self.items)


@dataclass(frozen=True)
class Sample:
    catalogue: str

    @property
    def name(self) -> str:
        return f"sample-{self.catalogue}"

    @property
    def kind(self) -> str:
        return f"the {self.catalogue} sample"

    def read(self) -> "Dataset":
        from hypernext_training.samples import DEFAULT_EVENTS, SAMPLES

        dataset = SAMPLES[self.catalogue](DEFAULT_EVENTS)
        say(f"Generated {self.kind}: {len(dataset.events):,} events on {len(dataset.items):,} items.")
        return dataset


class LastStart(BaseModel):
    """What `up` last trained on. Kept apart from the versions, so that a restart undoes no retraining or rollback."""

    format: int = FORMAT
    kind: str = Files.kind
    digest: str = ""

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


def prepare(source: Files | Sample, settings: Settings, options: Options) -> None:
    from hypernext_service.bulk import was_imported

    data, registry = options.folder, Registry(options.folder)
    check_data_folder(data)
    last = LastStart.read(data)
    if registry.names() and last.kind != source.kind:
        raise InputError(
            f"{data} holds {last.kind}, which {source.kind} would be mixed into. "
            f"Choose another folder with --data, or serve this one with: hypernext serve {data}"
        )
    dataset = source.read()
    digest = _digest(dataset, settings)
    with with_redis(options) as options:
        loaded = was_imported(options, digest)  # Asked first, so that a wrong Redis URL wastes no training.
        if registry.names() and digest == last.digest:
            say(f"The input and settings have not changed, so version {registry.active_name()} stays active.")
        else:
            LastStart(kind=source.kind, digest=last.digest).write(data)  # In case training is cut short.
            registry.activate(_train(dataset, settings, options, digest).name)
            LastStart(kind=source.kind, digest=digest).write(data)
        if not loaded:
            load(dataset, options, digest)


def _train(dataset: "Dataset", settings: Settings, options: Options, digest: str) -> ModelVersion:
    from hypernext_engine.recommender import Recommender
    from hypernext_training.trainer import train

    version = train(dataset, settings, options.folder, device=options.device, source=digest)
    describe_version(version)
    # Warming up compiles the kernels that only serving uses. Done here, the compiler's memory ends with this process.
    Recommender.load(version)
    return version


def _digest(dataset: "Dataset", settings: Settings) -> str:
    """Of the content, so that a file that was only moved, compressed or saved again counts as the same."""
    from hypernext_service.bulk import events_digest

    parts = events_digest(dataset.events), sorted(dataset.items), settings.model_dump_json(exclude_defaults=True)
    return hashlib.sha256(repr(parts).encode()).hexdigest()
