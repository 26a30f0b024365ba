"""Why an item is on the list: the signals that lifted it most, and the user's own events behind them."""

from collections.abc import Callable
from typing import Final

import numpy as np

from hypernext_engine.compiled import Array
from hypernext_engine.graph.state import YEARS, Graph
from hypernext_engine.ranking.features import Features
from hypernext_engine.ranking.shared_evidence import RECENT

_MOST: Final = 3


def lifting_signals(
    features: Features, values: Array, chosen: Array, score: Callable[[Array], Array]
) -> list[list[str]]:
    """A signal's lift is what the item's score loses when that signal is set to the candidates' median."""
    names = sorted({signal for signal in features.signals if signal})
    silenced = np.array([[signal == name for signal in features.signals] for name in names])
    variants = np.where(silenced[:, None], np.median(values, axis=0), values[chosen])
    lifts = score(values[chosen]) - score(variants.reshape(-1, values.shape[1])).reshape(len(names), -1)
    return [
        [names[signal] for signal in np.argsort(-lift)[:_MOST] if lift[signal] >= min(0.1, lift.max()) > 0]
        for lift in lifts.T
    ]


def lifting_events(graph: Graph, table: Array, steps: Array, rows: Array) -> list[list[int]]:
    """For each row, items of the history: itself, those most strongly linked to it, or else the most alike."""
    history = steps["item"][steps["strong"]][::-1]
    recent = np.array(list(dict.fromkeys(history[:RECENT].tolist())), np.int64)
    if not len(recent):
        return [[] for _ in rows]
    strengths = np.zeros((len(rows), len(recent)))
    for age, item in enumerate(recent):
        count = graph.items["links"][item]
        links = graph.links[item, :count]
        matches = rows[:, None] == graph.neighbours[item, :count]
        strengths[:, age] = matches @ (links["forward"] + 0.5 * links["backward"] + 0.1 * links["together"]) * 0.8**age
    popularity = graph.items["popularity"][recent, YEARS]
    strengths /= np.sqrt(popularity / (popularity.max() or 1) + 0.01)
    alike = recent[(table[rows] @ table[recent].T).argmax(axis=1)]
    causes = []
    for row, strength, nearest, is_repeat in zip(rows, strengths, alike, np.isin(rows, history), strict=True):
        linked = [int(recent[age]) for age in np.argsort(-strength)[:_MOST] if strength[age] > 0.2 * strength.max()]
        causes.append(list(dict.fromkeys([int(row)] * int(is_repeat) + linked))[:_MOST] or [int(nearest)])
    return causes
