"""Answering a batch of queries: encode, gather candidates and evidence, score, cut."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.catalogue import Catalogue
from hypernext_engine.compiled import Array
from hypernext_engine.encoders.base import Encoding
from hypernext_engine.graph.state import Graph
from hypernext_engine.parsing import Histories
from hypernext_engine.profile import Profile
from hypernext_engine.queries import Answer, Cause, Query, Suggestion
from hypernext_engine.ranking.candidates import FROM_HISTORY, SPARE_SHORTLIST, USUAL
from hypernext_engine.ranking.cut import cut
from hypernext_engine.ranking.explanation import lifting_events, lifting_signals
from hypernext_engine.ranking.features import Features
from hypernext_engine.ranking.requests import Requests, read_queries
from hypernext_engine.ranking.slate import Encoded, Recipe, Slate, fill_slate, find_personal
from hypernext_engine.ranking.workspace import MOST_CANDIDATES, Workspace
from hypernext_engine.vectors import Vectors

Scorer: TypeAlias = Callable[[Array], Array]
"""From [candidate, feature] to [candidate]."""
_FROM_ALL_SOURCES: Final = USUAL.encoded + USUAL.linked + 3 * USUAL.popular + USUAL.nearby + FROM_HISTORY
_k_of: Final = attrgetter("k")
_NO_SHORTLISTS: Final = np.empty((0, 0), np.int64)


class Method(NamedTuple):
    """One way to rank."""

    recipe: Recipe
    score: Scorer


class Prepared(NamedTuple):
    """Valid until the ranker's next batch, which reuses the slate's memory."""

    requests: Requests
    histories: Histories
    used: list[int]
    """The length of each history, or 0 if it is of no use."""
    slate: Slate
    features: Array
    """The part of the slate's that is filled."""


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
        of_query, lengths = np.empty(len(queries), np.int64), np.empty(len(queries), np.int64)
        personal, all_strong = find_personal(histories, of_query, lengths)
        table, shortlists, most = self.vectors.items.host, _NO_SHORTLISTS, max(map(_k_of, queries))
        if not (personal and (recipe.encoder or recipe.places)):
            encoding = Encoding.of({}, table[:0])
        elif recipe.similar:
            vectors = table[histories.steps["item"]]
            encoding = Encoding.of({}, vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6))
        else:
            usable = histories if all_strong else histories.strong()
            usable = usable if personal == len(queries) else usable.select(of_query >= 0)
            encoding = self.vectors.encode(usable, self.catalogue.shelf)
        if personal and recipe.encoder:
            shortlists = self.vectors.shortlist(encoding.vectors, max(most, USUAL.encoded) + SPARE_SHORTLIST)

        room = len(queries) * min(MOST_CANDIDATES, _FROM_ALL_SOURCES + 5 * most)
        slate = self._empty_slate(len(queries), room + len(requests.candidates) + len(encoding.favourites))
        encoded, space = Encoded(of_query, encoding, shortlists, table), self._workspace(graph)
        count = fill_slate(slate, recipe, requests, histories, encoded, graph, self.catalogue.shelf, space)
        return Prepared(requests, histories, lengths.tolist(), slate, slate.features[:count])

    def answer(self, queries: Sequence[Query], graph: Graph, method: Method) -> list[Answer]:
        requests, histories, used, slate, features = self.prepare(queries, graph, method.recipe)
        scores = method.score(features)
        if not all(used):
            anonymous = np.repeat(np.equal(used, 0), np.diff(slate.bounds))
            scores[anonymous] = self._trending(features[anonymous])
        picks, stops = np.empty((sum(map(_k_of, queries)), 4), np.int64), np.empty(len(queries), np.int64)
        count = cut(slate, scores, requests.asks, self._space.selection, picks, stops)
        suggestions, answers, start = self._suggestions(picks[:count].tolist()), [], 0
        for number, stop in enumerate(stops.tolist()):
            items = suggestions[start:stop]
            answers.append(Answer(items, "model" if used[number] else "trending", used[number]))
            if queries[number].explain and items:
                values, score = features[slate.bounds[number] : slate.bounds[number + 1]], method.score
                rows, _, _, chosen = picks[start:stop].T
                signals = lifting_signals(self.features, values, chosen, score if used[number] else self._trending)
                steps = histories.steps[histories.starts[number] : histories.stops[number]]
                events = lifting_events(graph, self.vectors.items.host, steps, rows)
                for item, names, causes in zip(items, signals, events, strict=True):
                    item["because"] = {"events": [self._cause(row) for row in causes], "signals": names}
            start = stop
        return answers

    def _trending(self, features: Array) -> Array:
        scores: Array = features @ self.features.trending
        return scores

    def _suggestions(self, picks: list[list[int]]) -> list[Suggestion]:
        ids, descriptions = self.catalogue.items.ids, self.catalogue.descriptions
        suggestions: list[Suggestion] = [{"item_id": ids[row], "score": share / 1e6} for row, share, _, _ in picks]
        if descriptions:
            for suggestion, (row, _, metres, _) in zip(suggestions, picks, strict=True):
                if (item := descriptions.get(row)) and item.title is not None:
                    suggestion["title"] = item.title
                if metres >= 0:
                    suggestion["distance_km"] = metres / 1e3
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
