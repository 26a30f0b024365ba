"""Choosing the candidates: the best eligible items by the encoder and by each kind of evidence."""

import math
from typing import Final

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, dot, helper
from hypernext_engine.geography import squared_chord
from hypernext_engine.graph.popularity import popularity_factor
from hypernext_engine.graph.state import MONTHS, WEEKS, Graph
from hypernext_engine.ranking.eligibility import is_eligible
from hypernext_engine.ranking.workspace import Workspace, keep, start_heap, tally, would_keep

FROM_ENCODER: Final = 32
SPARE_SHORTLIST: Final = 8
FROM_LINKS: Final = 96
FROM_LEADERS: Final = 24
FROM_HISTORY: Final = 96
FROM_NEARBY: Final = 48


@helper
def propose(space: Workspace, shelf: Shelf, rows: Array, limit: int) -> int:
    """Make candidates of the first `limit` eligible rows, and return how many there were."""
    count, progress = 0, space.progress[0]
    for row in rows:
        if count < limit and 0 <= row < shelf.size and is_eligible(space, shelf, row):
            entry, count = tally(space, row), count + 1
            if entry.candidate == 0:
                space.candidates[progress.candidates] = row
                entry.candidate = progress.candidates = progress.candidates + 1
    return count


@helper
def _propose_kept(space: Workspace, shelf: Shelf) -> None:
    propose(space, shelf, space.heap_rows[: space.progress[0].heap], space.progress[0].heap)


@helper
def propose_encoded(space: Workspace, shelf: Shelf, shortlist: Array, vector: Array, table: Array, k: int) -> None:
    """The shortlist ignores the filters. Where they leave too little of it, the eligible items are scored exactly."""
    wanted = max(k, FROM_ENCODER)
    if propose(space, shelf, shortlist[: wanted + SPARE_SHORTLIST], wanted) < max(k, FROM_ENCODER // 2):
        start_heap(space, wanted)
        for row in range(shelf.size):
            if is_eligible(space, shelf, row):
                score = dot(vector, table[row])
                if would_keep(space, score):
                    keep(space, score, row)
        _propose_kept(space, shelf)


@helper
def propose_linked(space: Workspace, shelf: Shelf) -> None:
    start_heap(space, FROM_LINKS)
    for entry in space.tallies[1 : 1 + space.progress[0].tallies]:
        score = entry.forward + 0.5 * entry.backward + entry.recent + 0.2 * entry.wide + entry.peers + entry.fresh_peers
        if score > 0 and would_keep(space, score) and is_eligible(space, shelf, entry.row):
            keep(space, score, entry.row)
    _propose_kept(space, shelf)


@helper
def propose_popular(space: Workspace, shelf: Shelf, graph: Graph, k: int, favoured_category: int) -> None:
    """Leaves at least k candidates, if so many items are eligible."""
    wanted = max(k, FROM_LEADERS)
    found = min(propose(space, shelf, graph.leaders[0], wanted), propose(space, shelf, graph.leaders[1], wanted))
    is_narrow = space.progress[0].by_category or space.progress[0].squared_radius < math.inf
    if space.progress[0].candidates < k or (is_narrow and found < k) or favoured_category:
        start_heap(space, wanted)
        factor = popularity_factor(graph, WEEKS)
        for row in range(shelf.size):
            if is_eligible(space, shelf, row):
                score = math.log1p(graph.items[row].popularity[WEEKS] * factor)
                score += 100 * (favoured_category and shelf.facts[row].category == favoured_category)
                if would_keep(space, score):
                    keep(space, score, row)
        _propose_kept(space, shelf)


@helper
def propose_own(space: Workspace, shelf: Shelf, steps: Array) -> None:
    """The user's most recent items. An item that they often return to is seldom far back."""
    stop = space.progress[0].candidates + FROM_HISTORY
    for position in range(len(steps) - 1, -1, -1):
        row = steps[position].item
        if space.progress[0].candidates == stop:
            break
        if space.tallies[space.tally_of[row]].candidate == 0:
            space.heap_rows[0] = row
            propose(space, shelf, space.heap_rows[:1], 1)


@helper
def propose_nearby(space: Workspace, shelf: Shelf, graph: Graph, wanted: int) -> None:
    start_heap(space, wanted)
    point, factor = space.progress[0].point, popularity_factor(graph, MONTHS)
    for row in range(shelf.size):
        facts = shelf.facts[row]
        score = (1 + graph.items[row].popularity[MONTHS] * factor) / (0.25 + squared_chord(facts.point, point))
        if would_keep(space, score) and facts.placed and is_eligible(space, shelf, row):
            keep(space, score, row)
    _propose_kept(space, shelf)
