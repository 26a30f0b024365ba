"""What the graph and the encoder say of each candidate itself."""

import math

import numpy as np

from hypernext_engine.compiled import Array, dot, helper
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import DAYS, HOURS, MONTHS, SCALES, WEEKS, YEARS, Graph
from hypernext_engine.prefetching import prefetch
from hypernext_engine.ranking.workspace import Workspace


@helper
def prefetch_candidates(space: Workspace, graph: Graph, table: Array) -> None:
    for row in space.candidates[: space.progress[0].candidates]:
        prefetch(graph.items[row : row + 1])
        prefetch(graph.bearings[row])
        prefetch(graph.item_hours[row])
        prefetch(table[row])


@helper
def read_graph(space: Workspace, graph: Graph, is_encoded: bool) -> None:
    clock, best = graph.clock[0], np.float32(0)
    experience = math.log2(2 + space.evidence[0].user_events)
    factors = (
        10 * popularity_factor(graph, HOURS),
        10 * popularity_factor(graph, DAYS),
        4 * popularity_factor(graph, WEEKS),
        2 * popularity_factor(graph, MONTHS),
        popularity_factor(graph, YEARS),
    )
    for place in range(space.progress[0].candidates):
        row, own = space.candidates[place], space.evidence[place]
        item = graph.items[row]
        for scale in range(SCALES):
            own.popularity[scale] = item.popularity[scale] * factors[scale]
        for group in range(TYPE_GROUPS):
            own.type_popularity[group] = item.by_type[group] * factors[WEEKS]
        own.trained = item.trained * is_encoded
        own.age = min((clock.now - item.born) / clock.per_day, 100) * 4
        own.idle = min((clock.now - item.touched) / clock.per_day, 100) * 50
        share = np.float32(0.3) / np.sqrt(own.popularity[YEARS] + np.float32(1))  # Which makes these cosines.
        own.together, own.together_near = own.together * share, own.together_near * share
        own.at_once_near *= share
        own.together_squares *= share * share / np.float32(3)
        own.audience, own.follow_on = item.audience**2, 10 * item.follow_on
        own.audience_gap = 3 * abs(item.audience - experience)
        best = max(best, own.forward + own.backward)
    for own in space.evidence[: space.progress[0].candidates]:
        own.user_best_link = best


@helper
def read_boosts(space: Workspace, favourites: Array, boosts: Array, is_encoded: bool) -> None:
    """A boost is a logarithm already, and the features will take another."""
    for number, row in enumerate(favourites):
        if space.marks[row] > 0:
            own = space.evidence[space.marks[row] - 1]
            own.encoder, own.boost = boosts[number] * is_encoded, 2 ** min(boosts[number], 30) - 1


@helper
def read_encoder(space: Workspace, vector: Array, table: Array) -> None:
    """Scores become log-probabilities among the candidates, which mean the same under any encoder."""
    evidence, best, total = space.evidence[: space.progress[0].candidates], -math.inf, 0.0
    for place, own in enumerate(evidence):
        own.encoder += dot(vector, table[space.candidates[place]])
        best = max(best, own.encoder)
    for own in evidence:
        total += 1 / (1 + (best - own.encoder) / 4) ** 4  # Close enough to an exponential, and far cheaper.
    normaliser = best + math.log(total)
    for own in evidence:
        own.encoder, own.user_confidence = own.encoder - normaliser, 1 + 100 / total
