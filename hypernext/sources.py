"""What `up` can start from: the user's files, or a generated sample."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from hypernext.files import Reader
from hypernext.terminal import say

if TYPE_CHECKING:
    from hypernext_engine.frames import Dataset


class Origin(BaseModel):
    """Where the events come from: a sample, or a file and the options that it is read with."""

    sample: str | None = None
    file: Path | None = None
    reading: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"the {self.sample} sample" if self.sample else f"the events of {self.file or 'a file'}"


@dataclass(frozen=True)
class Files:
    events: Path
    items: Path | None
    reader: Reader

    @property
    def name(self) -> str:
        return self.events.name.lstrip(".").partition(".")[0]

    @property
    def origin(self) -> Origin:
        return Origin(file=self.events.resolve(), reading=to_jsonable_python(self.reader.options))

    def read(self) -> "Dataset":
        return self.reader.read(self.events, self.items)


@dataclass(frozen=True)
class Sample:
    catalogue: str

    @property
    def name(self) -> str:
        return f"sample-{self.catalogue}"

    @property
    def origin(self) -> Origin:
        return Origin(sample=self.catalogue)

    def read(self) -> "Dataset":
        from hypernext_training.samples import DEFAULT_EVENTS, SAMPLES

        dataset = SAMPLES[self.catalogue](DEFAULT_EVENTS)
        say(f"Generated {self.origin}: {len(dataset.events):,} events on {len(dataset.items):,} items.")
        return dataset
