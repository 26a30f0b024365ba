"""Answering a batch of queries: encode, gather candidates and evidence, score, cut."""

from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.catalogue import Catalogue
from hypernext_engine.compiled import Array
from hypernext_engine.graph.state import Graph
from hypernext_engine.parsing import Histories
from hypernext_engine.profile import Profile
from hypernext_engine.queries import Answer, Cause, Query, Suggestion
from hypernext_engine.ranking.candidates import (
    FROM_ENCODER,
    FROM_HISTORY,
    FROM_LEADERS,
    FROM_LINKS,
    FROM_NEARBY,
    SPARE_SHORTLIST,
)
from hypernext_engine.ranking.cut import cut
from hypernext_engine.ranking.explanation import lifting_events, lifting_signals
from hypernext_engine.ranking.features import Features
from hypernext_engine.ranking.requests import Requests, read_queries
from hypernext_engine.ranking.slate import Encoded, Recipe, Slate, fill_slate, find_personal
from hypernext_engine.ranking.workspace import MOST_CANDIDATES, Workspace
from hypernext_engine.vectors import Vectors

Scorer: TypeAlias = Callable[[Array], Array]
"""From [candidate, feature] to [candidate]."""
_FROM_ALL_SOURCES: Final = FROM_ENCODER + FROM_LINKS + 3 * FROM_LEADERS + FROM_HISTORY + FROM_NEARBY


class Method(NamedTuple):
    """One way to rank."""

    recipe: Recipe
    score: Scorer


class Prepared(NamedTuple):
    """Valid until the ranker's next batch, which reuses the slate's memory."""

    requests: Requests
    histories: Histories
    personal: Array
    slate: Slate


class Ranker:
    def __init__(self, profile: Profile, catalogue: Catalogue, vectors: Vectors) -> None:
        self.profile, self.catalogue, self.vectors = profile, catalogue, vectors
        self.features = Features(profile)
        self._space = Workspace.sized(0, 0)
        self._rows, self._distances, self._pulls = np.empty(0, np.int64), np.empty(0), np.empty(0, np.float32)
        self._features = np.empty((0, len(self.features.columns)), np.float32)

    def method(
        self, score: Scorer | Array, encoder: bool = True, evidence: bool = True, similar: bool = False
    ) -> Method:
        """`score` is a function, or a weight for each feature."""
        groups, profile = self.features.groups, self.profile
        recipe = Recipe(
            self.features.runs,
            *(encoder, evidence, similar),
            *(groups["repeats"], groups["categories"], groups["places"]),
            *(profile.longest_gap, profile.hop_km, profile.reach_km),
        )
        return Method(recipe, score if callable(score) else lambda features: features @ score)

    def prepare(self, queries: Sequence[Query], graph: Graph, recipe: Recipe) -> Prepared:
        requests, histories = read_queries(queries, self.catalogue, graph.types, self.profile)
        of_query = np.empty(len(queries), np.int64)
        everyone = find_personal(histories, of_query) == len(queries)
        personal, table = of_query >= 0, self.vectors.items.host
        vectors, shortlists = table[:0], np.empty((0, 0), np.int64)
        most = max(query.k for query in queries)
        if recipe.encoder and (everyone or personal.any()):
            if recipe.similar:
                vectors = table[histories.steps["item"]]
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6
            else:
                usable = histories.strong()
                vectors = self.vectors.encode(usable if everyone else usable.select(personal), self.catalogue.shelf)
            shortlists = self.vectors.shortlist(vectors, max(most, FROM_ENCODER) + SPARE_SHORTLIST)

        room = len(queries) * min(MOST_CANDIDATES, _FROM_ALL_SOURCES + 5 * most) + len(requests.candidates)
        slate, space = self._empty_slate(len(queries), room), self._workspace(graph)
        encoded = Encoded(of_query, vectors, shortlists, table)
        fill_slate(slate, recipe, requests, histories, encoded, graph, self.catalogue.shelf, space)
        return Prepared(requests, histories, personal, slate._replace(features=slate.features[: slate.bounds[-1]]))

    def answer(self, queries: Sequence[Query], graph: Graph, method: Method) -> list[Answer]:
        requests, histories, personal, slate = self.prepare(queries, graph, method.recipe)
        scores, is_personal = method.score(slate.features), personal.tolist()
        if not all(is_personal):
            anonymous = np.repeat(~personal, np.diff(slate.bounds))
            scores[anonymous] = self._trending(slate.features[anonymous])
        room = sum(query.k for query in queries)
        best, chances, bounds = np.empty(room, np.int64), np.empty(room), np.zeros(len(queries) + 1, np.int64)
        cut(slate, scores, requests.asks, self._space.selection, best, chances, bounds)
        best = best[: bounds[-1]]
        suggestions = self._suggestions(slate.rows[best], chances[: len(best)], slate.distances[best])

        answers, stops, lengths = [], bounds.tolist(), (histories.stops - histories.starts).tolist()
        for number, query in enumerate(queries):
            items, used = suggestions[stops[number] : stops[number + 1]], lengths[number] * is_personal[number]
            answers.append(Answer(items, "model" if is_personal[number] else "trending", used))
            if query.explain and items:
                first, chosen = slate.bounds[number], best[stops[number] : stops[number + 1]]
                values, score = slate.features[first : slate.bounds[number + 1]], method.score
                signals = lifting_signals(self.features, values, chosen - first, score if used else self._trending)
                steps = histories.steps[histories.starts[number] : histories.stops[number]]
                events = lifting_events(graph, self.vectors.items.host, steps, slate.rows[chosen])
                for item, names, rows in zip(items, signals, events, strict=True):
                    item["because"] = {"events": [self._cause(row) for row in rows], "signals": names}
        return answers

    def _trending(self, features: Array) -> Array:
        scores: Array = features @ self.features.trending
        return scores

    def _suggestions(self, rows: Array, chances: Array, distances: Array) -> list[Suggestion]:
        ids, descriptions, listed = self.catalogue.items.ids, self.catalogue.descriptions, rows.tolist()
        suggestions: list[Suggestion] = [
            {"item_id": ids[row], "score": chance}
            for row, chance in zip(listed, chances.round(6).tolist(), strict=True)
        ]
        if descriptions:
            for suggestion, row, distance in zip(suggestions, listed, distances.round(3).tolist(), strict=True):
                if (item := descriptions.get(row)) and item.title is not None:
                    suggestion["title"] = item.title
                if distance >= 0:
                    suggestion["distance_km"] = distance
        return suggestions

    def _cause(self, row: int) -> Cause:
        item = self.catalogue.descriptions.get(row)
        cause: Cause = {"item_id": self.catalogue.items.ids[row]}
        if item and item.title is not None:
            cause["title"] = item.title
        return cause

    def _empty_slate(self, queries: int, room: int) -> Slate:
        if room > len(self._rows):
            self._rows, self._features = grown(self._rows, room), grown(self._features, room)
            self._pulls, self._distances = grown(self._pulls, room), grown(self._distances, room)
        return Slate(np.zeros(queries + 1, np.int64), self._rows, self._features, self._pulls, self._distances)

    def _workspace(self, graph: Graph) -> Workspace:
        items, categories = len(graph.items), len(self.catalogue.categories)
        if items > len(self._space.marks) or categories > len(self._space.wanted_categories):
            self._space = Workspace.sized(items, 2 * categories)
        return self._space
