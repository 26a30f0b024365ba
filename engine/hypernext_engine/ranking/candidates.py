"""Choosing the candidates: the best eligible items by the encoder and by each kind of evidence."""

from typing import Final, NamedTuple

import numpy as np

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, dot, helper
from hypernext_engine.geography import squared_chord
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import MONTHS, WEEKS, Graph
from hypernext_engine.listings import row_of, span_of
from hypernext_engine.ranking.eligibility import is_eligible, is_narrow, list_eligible
from hypernext_engine.ranking.shared_evidence import score_links
from hypernext_engine.ranking.workspace import MOST_SOURCES, Workspace, mark
from hypernext_engine.selection import offer, offer_many, start, thin

SPARE_SHORTLIST: Final = 8
FROM_HISTORY: Final = 96


class Quota(NamedTuple):
    """How many candidates each kind of evidence proposes for a short list."""

    encoded: int
    popular: int
    nearby: int
    linked: int
    linked_from: int
    """How many of the user's latest items have their links searched."""


USUAL: Final = Quota(encoded=32, popular=24, nearby=48, linked=96, linked_from=MOST_SOURCES)
FOR_REGULARS: Final = Quota(encoded=16, popular=8, nearby=32, linked=16, linked_from=1)
"""Someone with twice as many eligible places of their own as the list holds is shown few others."""


@helper
def _admit(space: Workspace, row: int) -> None:
    if space.marks[row] == 0:
        progress = space.progress[0]
        space.candidates[progress.candidates] = row
        progress.candidates += 1
        mark(space, row, progress.candidates)


@helper
def _admit_selected(space: Workspace) -> None:
    for row in space.selection.rows[: thin(space.selection, 0)]:
        _admit(space, row)


@helper
def propose(space: Workspace, shelf: Shelf, rows: Array, limit: int) -> int:
    """Make candidates of the first `limit` eligible rows, and return how many there were."""
    count = 0
    for row in rows:
        if count == limit:
            break
        if 0 <= row < shelf.size and is_eligible(space, shelf, row):
            _admit(space, row)
            count += 1
    return count


@helper
def propose_encoded(
    space: Workspace, shelf: Shelf, shortlist: Array, vector: Array, table: Array, k: int, quota: Quota
) -> None:
    """The shortlist ignores the filters. Where they leave too little of it, the eligible items are scored exactly."""
    wanted = max(k, quota.encoded)
    if propose(space, shelf, shortlist[: wanted + SPARE_SHORTLIST], wanted) < max(k, quota.encoded // 2):
        start(space.selection, wanted)
        for row in space.eligible[: list_eligible(space, shelf)]:
            offer(space.selection, dot(vector, table[row]), row)
        _admit_selected(space)


@helper
def propose_linked(space: Workspace, shelf: Shelf, graph: Graph, quota: Quota) -> None:
    start(space.selection, quota.linked)
    for row in space.met[: score_links(space, graph, quota.linked_from)]:
        if is_eligible(space, shelf, row):
            offer(space.selection, space.link_scores[row], row)
        space.link_scores[row] = 0
    _admit_selected(space)


@helper
def propose_popular(space: Workspace, shelf: Shelf, graph: Graph, k: int, quota: Quota) -> None:
    """Leaves at least k candidates, if so many items are eligible."""
    wanted = max(k, quota.popular)
    found = min(propose(space, shelf, graph.leaders[0], wanted), propose(space, shelf, graph.leaders[1], wanted))
    if space.progress[0].candidates < k or (is_narrow(space) and found < k):
        start(space.selection, wanted)
        for row in space.eligible[: list_eligible(space, shelf)]:
            offer(space.selection, graph.items[row].popularity[WEEKS], row)
        _admit_selected(space)


@helper
def propose_alike(space: Workspace, shelf: Shelf, graph: Graph, k: int, category: int) -> None:
    """The most popular of the items that have this as their first category."""
    start(space.selection, max(k, USUAL.popular))
    for listing in shelf.listings[span_of(shelf.listings, category)]:
        row = row_of(listing)
        if shelf.facts[row].category == category and is_eligible(space, shelf, row):
            offer(space.selection, graph.items[row].popularity[WEEKS], row)
    _admit_selected(space)


@helper
def propose_own(space: Workspace, shelf: Shelf, steps: Array) -> None:
    """The user's most recent items. An item that they often return to is seldom far back."""
    stop = space.progress[0].candidates + FROM_HISTORY
    for position in range(len(steps) - 1, -1, -1):
        row = steps[position].item
        if space.progress[0].candidates == stop:
            break
        if space.marks[row] == 0 and is_eligible(space, shelf, row):
            _admit(space, row)


@helper
def propose_nearby(space: Workspace, shelf: Shelf, graph: Graph, wanted: int) -> None:
    """By popularity over the squared distance."""
    progress, size = space.progress[0], shelf.size
    xs, ys, zs, draws, scores = space.sites[0], space.sites[1], space.sites[2], space.sites[3], space.sites[4]
    if not progress.has_sites:
        progress.has_sites, factor = True, popularity_factor(graph, MONTHS)
        for row in range(size):
            facts = shelf.facts[row]
            xs[row], ys[row], zs[row] = facts.point[0], facts.point[1], facts.point[2]
            draws[row] = (facts.placed and not facts.hidden) * (1 + graph.items[row].popularity[MONTHS] * factor)
    here = progress.point[0], progress.point[1], progress.point[2]
    for row in range(size):
        scores[row] = draws[row] / (np.float32(0.25) + squared_chord((xs[row], ys[row], zs[row]), here))
    if is_narrow(space):
        for row in range(size):
            scores[row] *= is_eligible(space, shelf, row)
    for row in space.marked[: progress.banned]:
        scores[row] = 0
    start(space.selection, wanted)
    space.selection.standing[0].bar = 0
    offer_many(space.selection, scores[:size], 0, space.flags)
    _admit_selected(space)
