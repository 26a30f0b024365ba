"""Small made-up logs, and recommenders with random weights, for tests whose right answer is known exactly."""

import numpy as np
import polars as pl
import torch

from hypernext_engine.events import DAY, HOUR, Event, pack_history, pack_log
from hypernext_engine.frames import EVENT_SCHEMA, Dataset
from hypernext_engine.items import Item
from hypernext_engine.queries import Query
from hypernext_engine.settings import Settings
from hypernext_engine.versions import Manifest
from hypernext_training.trainer import empty_recommender, new_learner

START = 1_700_000_040_000
"""A whole minute."""
NOW = 1_800_000_000_000


def frame(rows):
    """From (user, item, time) or (user, item, time, type)."""
    return pl.DataFrame([(*row, "", "")[:5] for row in rows], schema=EVENT_SCHEMA, orient="row")


def log(rows):
    return pack_log((user, Event(*event)) for user, *event in rows)


def history(*items, at=NOW, kind=""):
    """The items, a minute apart, up to just before `at`."""
    return pack_history(Event(item, at - 60_000 * (len(items) - n), kind) for n, item in enumerate(items))


def ask(recommender, *items, at=NOW, kind="", **fields):
    (answer,) = recommender.recommend([Query(at, stored=history(*items, at=at, kind=kind), **fields)])
    return answer


def ids(answer):
    return [item["item_id"] for item in answer.items]


def first_visits(events, users, items, seed=0):
    """Random events some hours apart, in which no user repeats an item, so that the graph counts them all."""
    random = np.random.default_rng(seed)
    pairs = random.choice(users * items, events, replace=False)
    times = START + np.cumsum(random.integers(1, 4, events)) * HOUR
    return [(f"u{pair // items}", f"i{pair % items}", int(time)) for pair, time in zip(pairs, times, strict=True)]


def markov(events, users, items, follows=0.9, seed=0):
    """After item n comes item n + 1, with the chance `follows`."""
    random, last, rows = np.random.default_rng(seed), {}, []
    for number, user in enumerate(random.integers(users, size=events).tolist()):
        last[user] = (last[user] + 1) % items if user in last and random.random() < follows else random.integers(items)
        rows.append((f"u{user}", f"i{last[user]}", START + number * DAY // 100))
    return Dataset(frame(rows))


def scattered_places(count):
    random = np.random.default_rng(0)
    spots = random.uniform(-0.05, 0.05, (count, 2)) + np.array([48.2, 16.37])
    return [Item(f"i{n}", None, (f"c{n % 3}",), *spot) for n, spot in enumerate(spots.tolist())]


def untrained(rows, folder, items=(), **settings):
    """A learner with random weights, and its export with a graph that has counted nothing."""
    settings, events = Settings(**settings), frame(rows)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        learner = new_learner(events, list(items), len(events), settings).eval()
        for name, weight in learner.named_parameters():
            weight += 0.1 * torch.randn_like(weight) * ("frequencies" not in name)
    manifest = Manifest(created=0, settings=settings, profile=learner.profile.model_dump(), trained_until=0)
    return learner, empty_recommender(learner, manifest, events, list(items), folder)


def stream(recommender, rows, seed=0):
    """Fold the rows in batches of random sizes."""
    random, start = np.random.default_rng(seed), 0
    while start < len(rows):
        size = int(random.integers(1, 40))
        recommender.catch_up(log(rows[start : start + size]))
        start += size
