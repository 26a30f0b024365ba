"""A log laid out for training: in time order for the graph, and user by user for histories."""

from collections.abc import Iterator
from typing import Final

import numpy as np
import polars as pl

from hypernext_engine.catalogue import Catalogue
from hypernext_engine.compiled import Array
from hypernext_engine.event_types import new_types
from hypernext_engine.events import DAY, MAX_HISTORY
from hypernext_engine.frames import history_records, log_records
from hypernext_engine.hashing import text_keys
from hypernext_engine.items import Item
from hypernext_engine.parsing import Histories, parse_histories, parse_log
from hypernext_engine.profile import Profile
from hypernext_engine.settings import Settings
from hypernext_training.profiling import is_target

_CHUNK: Final = 200_000
_MOST_USERS: Final = 50_000
_FEWEST_USER_EVENTS: Final = 5
_UNTOLD_SHARE: Final = 0.45


def shuffle_ties(events: pl.DataFrame) -> pl.DataFrame:
    """In time order, with ties ordered by a hash of the event, since a file's own order of them means nothing."""
    text = pl.concat_str("user_id", "item_id", "type", "event_id", "timestamp", separator="\x1f")
    keys = [text_keys(chunk.select(text).to_series().to_list()) for chunk in events.iter_slices(_CHUNK)]
    return events.sort("timestamp", pl.lit(np.concatenate(keys))) if keys else events


def catalogue_of(events: pl.DataFrame, items: list[Item], settings: Settings) -> Catalogue:
    """Rows follow first appearance, so the items known at any moment are the rows up to some number."""
    catalogue = Catalogue(settings.timezone, events["item_id"].unique(maintain_order=True))
    catalogue.put(items)
    return catalogue


def packed_log(events: pl.DataFrame) -> Iterator[bytes]:
    return (b"".join(log_records(chunk).to_list()) for chunk in events.iter_slices(_CHUNK))


def draw_untold(gaps: Array, random: np.random.Generator) -> Array:
    """Which check-ins to ask for as of the one before, given the time between the two.

    A city guide also asks right at a check-in, for the next stop of that outing, whose time is unknown.
    """
    return (gaps <= DAY) & (random.random(len(gaps)) < _UNTOLD_SHARE)


class Examples:
    """Each event after a user's first is an example: its history is the user's earlier events, and nothing else."""

    def __init__(self, events: pl.DataFrame, catalogue: Catalogue, profile: Profile, settings: Settings) -> None:
        self.shelf, self.types = catalogue.shelf, new_types(profile, settings)
        self.entries = np.concatenate([parse_log(log, self.shelf) for log in packed_log(events)])
        self.known = np.maximum.accumulate(self.entries["item"]) + 1
        """How many items have appeared, up to and including each event."""

        no_time = np.zeros(1, np.int64)
        records = (b"".join(history_records(chunk).to_list()) for chunk in events.iter_slices(_CHUNK))
        steps = np.concatenate(
            [parse_histories([("", part)], no_time, self.shelf, self.types).steps for part in records]
        )
        strong = np.flatnonzero(steps["strong"])
        by_user = strong[np.argsort(self.entries["user"][strong], kind="stable")]
        users, firsts, counts = np.unique(self.entries["user"][by_user], return_index=True, return_counts=True)
        starts, stops = np.zeros((2, len(events)), np.int64)
        starts[by_user], stops[by_user] = np.repeat(firsts, counts), np.arange(len(by_user))
        self._histories = Histories(steps[by_user], starts, stops, self.entries["time"], self.entries["user"])
        self._is_example = (stops > starts) & events.select(is_target(settings)).to_series().to_numpy()

        busiest = np.argsort(-counts, kind="stable")[:_MOST_USERS]
        self._busy_users = users[busiest[counts[busiest] >= _FEWEST_USER_EVENTS]]
        self._second_event = by_user[np.minimum(firsts + 1, len(by_user) - 1)][np.searchsorted(users, self._busy_users)]

    def users_before(self, stop: int) -> Array:
        """The keys of the users who are worth a trained vector, and have an example before `stop` to train it."""
        keys: Array = self._busy_users[self._second_event < stop]
        return keys

    def new_item_share(self) -> float:
        """How often a model meets an item that it was not trained on: the last tenth's share, within bounds."""
        cut = len(self.entries) * 9 // 10
        return float(np.clip((self.entries["item"][cut:] >= self.known[cut - 1]).mean(), 0.02, 0.15))

    def between(self, start: int, stop: int) -> Array:
        """The examples among these events, user by user."""
        events = start + np.flatnonzero(self._is_example[start:stop])
        return events[np.argsort(self._histories.stops[events])]

    def histories(self, events: Array) -> Histories:
        return self._histories.select(events)

    def seen(self, histories: Histories) -> tuple[Array, Array]:
        """Pairs of a query and an item that its user has seen."""
        lengths = np.minimum(histories.stops - histories.starts, MAX_HISTORY)
        queries = np.repeat(np.arange(len(lengths)), lengths)
        steps = histories.steps[np.arange(len(queries)) + (histories.stops - np.cumsum(lengths))[queries]]
        counts = ~self.types["unseen"][steps["type"]]
        return queries[counts], steps["item"][counts].astype(np.int64)
