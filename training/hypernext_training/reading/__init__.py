"""Event files and item files as people have them, read into a `Dataset` with an account of every row."""

from hypernext_training.reading.dataset import Reading, read_dataset
from hypernext_training.reading.options import ReadOptions
from hypernext_training.reading.summary import Summary
from hypernext_training.reading.writing import write_events, write_items, write_table

__all__ = [
    "ReadOptions",
    "Reading",
    "Summary",
    "read_dataset",
    "write_events",
    "write_items",
    "write_table",
]
