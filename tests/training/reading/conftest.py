import io

import pytest
from rich.console import Console

from hypernext_training.reading import ReadOptions, read_dataset


@pytest.fixture
def save(tmp_path):
    def save(content, name="events.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    """Reads an event file and an item file that are given as text, as bytes or as paths."""

    def read(events, items=None, **options):
        paths = (
            save(content, name) if isinstance(content, str | bytes) else content
            for content, name in ((events, "events.csv"), (items, "items.csv"))
        )
        return read_dataset(*paths, ReadOptions(**options))

    return read


@pytest.fixture
def printed():
    def printed(reading):
        console = Console(file=io.StringIO(), width=200)
        console.print(reading.summary)
        return console.file.getvalue()

    return printed
