"""A batch's candidates with their features. Training the blend reads the same slates."""

from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper, squash, steady_kernel
from hypernext_engine.encoders.base import Encoding
from hypernext_engine.geography import distance_km
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import YEARS, Graph
from hypernext_engine.parsing import Histories
from hypernext_engine.ranking.candidates import (
    FOR_REGULARS,
    USUAL,
    propose,
    propose_alike,
    propose_encoded,
    propose_linked,
    propose_nearby,
    propose_own,
    propose_popular,
)
from hypernext_engine.ranking.eligibility import clear_filters, locate, set_filters
from hypernext_engine.ranking.item_evidence import prefetch_candidates, read_boosts, read_encoder, read_graph
from hypernext_engine.ranking.own_evidence import count_categories, count_repeats, describe_user, last_strong
from hypernext_engine.ranking.place_evidence import count_places, count_usual_places, pull_of_position
from hypernext_engine.ranking.requests import Requests
from hypernext_engine.ranking.shared_evidence import compare_bearings, compare_eras, count_links, find_sources
from hypernext_engine.ranking.workspace import Workspace, clear_marks

_STRANGER_PENALTY: Final = 10.0


class Recipe(NamedTuple):
    """What goes into a slate."""

    runs: Array
    encoder: bool
    """Whether its vectors are used. For places, its boosts are evidence either way."""
    evidence: bool
    similar: bool
    repeats: bool
    categories: bool
    places: bool
    longest_gap: int
    hop_km: float
    reach_km: float


class Encoded(NamedTuple):
    """The encoder's part. `of_query` leads from a query to its number in the rest, and is -1 without a history."""

    of_query: Array
    encoding: Encoding
    shortlists: Array
    table: Array


class Slate(NamedTuple):
    """Query q's candidates are those from bounds[q] to bounds[q + 1]."""

    bounds: Array
    rows: Array
    features: Array
    """[candidate, column]"""
    pulls: Array
    """What fixed rules add to the scores."""
    distances: Array
    """In kilometres, or -1 where the place or the user's position is unknown."""


@steady_kernel
def fill_slate(
    slate: Slate,
    recipe: Recipe,
    requests: Requests,
    histories: Histories,
    encoded: Encoded,
    graph: Graph,
    shelf: Shelf,
    space: Workspace,
) -> int:
    """Returns the number of candidates."""
    space.progress[0].has_sites = False
    for query in range(len(histories.stops)):
        steps, at = histories.steps[histories.starts[query] : histories.stops[query]], histories.at[query]
        before, ask, vector = requests.asks[query], requests.asks[query + 1], encoded.of_query[query]
        is_personal, is_encoded = vector >= 0, recipe.encoder and vector >= 0
        has_evidence, encoding = recipe.evidence and is_personal, encoded.encoding
        own = slice(np.searchsorted(encoding.favoured_by, vector), np.searchsorted(encoding.favoured_by, vector + 1))
        favourites, boosts = encoding.favourites[own], encoding.boosts[own]
        set_filters(space, requests, query, steps, graph.types)
        is_located = locate(space, requests, query, steps, at, shelf)
        if has_evidence:
            find_sources(space, graph, steps, at)

        if ask.limited:
            listed = requests.candidates[before.candidates_stop : ask.candidates_stop]
            propose(space, shelf, listed, len(listed))
        else:
            own_places = propose(space, shelf, favourites, len(favourites))
            quota = FOR_REGULARS if recipe.places and own_places >= 2 * ask.k and not ask.positioned else USUAL
            if is_encoded:
                shortlist = encoded.shortlists[vector]
                propose_encoded(space, shelf, shortlist, encoding.vectors[vector], encoded.table, ask.k, quota)
            if has_evidence:
                propose_linked(space, shelf, graph, quota)
                if recipe.repeats:
                    propose_own(space, shelf, steps)
            if has_evidence or not is_encoded:
                propose_popular(space, shelf, graph, ask.k, quota)
            if recipe.similar:
                propose_alike(space, shelf, graph, ask.k, shelf.facts[steps[-1].item].category)
            if ask.positioned or (has_evidence and space.progress[0].placed):
                propose_nearby(space, shelf, graph, max(quota.nearby, ask.k * ask.positioned))

        count, first = space.progress[0].candidates, slate.bounds[query]
        prefetch_candidates(space, graph, encoded.table)
        for column in range(space.sheet.shape[1]):
            space.sheet[0, column] = 0
        if has_evidence:
            describe_user(space.evidence[0], graph, steps, at, recipe.longest_gap)
        for place in range(1, count):
            space.evidence[place] = space.evidence[0]
        if has_evidence:
            count_links(space, graph)
            compare_bearings(space, graph)
            compare_eras(space, graph)
        read_graph(space, graph, is_encoded)
        read_boosts(space, favourites, boosts, is_encoded)
        if is_encoded:
            read_encoder(space, encoding.vectors[vector], encoded.table)
        if has_evidence and recipe.repeats:
            count_repeats(space, graph, shelf, steps, at, recipe.longest_gap)
        if has_evidence and recipe.categories:
            count_categories(space, graph, shelf, steps, at)
        if recipe.places:
            count_places(space, graph, shelf, at, recipe.reach_km)
        if has_evidence and recipe.places:
            count_usual_places(space, shelf)

        _write_features(space, recipe.runs, slate.features[first : first + count])
        for place in range(count):
            row = space.candidates[place]
            facts, distance, pull = shelf.facts[row], -1.0, 0.0
            if is_located and facts.placed:
                distance = distance_km(facts.point, space.progress[0].point)
            if ask.positioned:
                pull = pull_of_position(distance if facts.placed else recipe.reach_km, recipe.hop_km, recipe.reach_km)
            if (has_evidence or not is_personal) and _rests_on_a_stranger(space, graph, place):
                pull -= _STRANGER_PENALTY
            slate.rows[first + place], slate.distances[first + place], slate.pulls[first + place] = row, distance, pull
        slate.bounds[query + 1] = first + count
        clear_filters(space, requests, query)
        clear_marks(space)
    return int(slate.bounds[-1])


@steady_kernel
def find_personal(histories: Histories, of_query: Array, lengths: Array) -> tuple[int, bool]:
    """Number the queries that have a usable history, and give those their lengths.

    Returns how many there are, and whether all the events are strong.
    """
    count, all_strong = 0, True
    for query in range(len(of_query)):
        steps = histories.steps[histories.starts[query] : histories.stops[query]]
        is_personal = last_strong(steps) >= 0
        of_query[query], lengths[query] = count if is_personal else -1, len(steps) * is_personal
        count += is_personal
        for step in steps:
            all_strong &= step.strong
    return count, all_strong


@helper
def _rests_on_a_stranger(space: Workspace, graph: Graph, place: int) -> bool:
    """Whether the item is new, has had one visitor, and nothing ties that visitor to this user.

    Brand-new items do well in honest logs, so the blend would let anyone put one in everyone's list.
    """
    row, own = space.candidates[place], space.evidence[place]
    item = graph.items[row]
    if item.trained or not item.visits or own.linked + own.own:
        return False
    for visit in graph.visits[row, : min(item.visits, graph.visits.shape[1])]:
        if visit.slot != graph.visits[row, 0].slot:
            return False
    return bool(item.popularity[YEARS] * popularity_factor(graph, YEARS) < item.visits + 1)


@helper
def _write_features(space: Workspace, runs: Array, features: Array) -> None:
    written = 0
    for run in range(len(runs)):
        first, stop = runs[run, 0], runs[run, 1]
        for place in range(len(features)):
            values, squashed = space.sheet[place, first:stop], features[place, written:]
            for column in range(len(values)):
                squashed[column] = squash(values[column])
        written += stop - first
    for place in range(len(features)):
        features[place, 0] = space.evidence[place].encoder
