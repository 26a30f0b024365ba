"""Which items a query may be answered with."""

import math

from hypernext_engine.catalogue import Shelf
from hypernext_engine.compiled import Array, helper
from hypernext_engine.event_types import is_strong
from hypernext_engine.events import DAY
from hypernext_engine.geography import squared_chord
from hypernext_engine.listings import row_of, span_of
from hypernext_engine.ranking.requests import EXCLUDE_SEEN, EXCLUDE_STRONG, Requests
from hypernext_engine.ranking.workspace import BANNED, Workspace, mark
from hypernext_engine.vocabulary import UNKNOWN


@helper
def set_filters(space: Workspace, requests: Requests, query: int, steps: Array, types: Array) -> None:
    before, ask = requests.asks[query], requests.asks[query + 1]
    for row in requests.excluded[before.excluded_stop : ask.excluded_stop]:
        if row != UNKNOWN:
            mark(space, row, BANNED)
    for step in steps:
        kind = types[step.type]
        is_seen = ask.seen == EXCLUDE_SEEN or (ask.seen == EXCLUDE_STRONG and is_strong(kind))
        if kind.hides or (is_seen and not kind.unseen):
            mark(space, step.item, BANNED)
    space.progress[0].banned = space.progress[0].marked
    space.progress[0].by_category = ask.categories_stop > before.categories_stop
    for category in requests.categories[before.categories_stop : ask.categories_stop]:
        if category > 0:
            space.wanted_categories[category] = True


@helper
def clear_filters(space: Workspace, requests: Requests, query: int) -> None:
    for category in requests.categories[
        requests.asks[query].categories_stop : requests.asks[query + 1].categories_stop
    ]:
        space.wanted_categories[max(category, 0)] = False


@helper
def locate(space: Workspace, requests: Requests, query: int, steps: Array, at: int, shelf: Shelf) -> bool:
    """Settle where the user is, or last was. Returns whether that is known well enough for a radius and distances."""
    ask, progress = requests.asks[query + 1], space.progress[0]
    progress.placed = is_known = ask.positioned
    point = ask.point
    for back in range(0 if ask.positioned else min(len(steps), 32)):
        step = steps[-1 - back]
        if shelf.facts[step.item].placed:
            point, progress.placed, is_known = shelf.facts[step.item].point, True, at - step.time <= DAY
            break
    for axis in range(3):
        progress.point[axis] = point[axis]
    progress.squared_radius = ask.squared_radius if is_known else math.inf
    return bool(is_known)


@helper
def is_narrow(space: Workspace) -> bool:
    """Whether a filter may rule out most of the catalogue."""
    return bool(space.progress[0].by_category or space.progress[0].squared_radius < math.inf)


@helper
def is_eligible(space: Workspace, shelf: Shelf, row: int) -> bool:
    facts, progress = shelf.facts[row], space.progress[0]
    if progress.by_category and not _wanted_under(space, shelf, row):
        return False
    if progress.squared_radius < math.inf and not (
        facts.placed and squared_chord(facts.point, progress.point) <= progress.squared_radius
    ):
        return False
    return bool(not facts.hidden and space.marks[row] != BANNED)


@helper
def list_eligible(space: Workspace, shelf: Shelf) -> int:
    """Put each eligible row in `eligible` once, and return their number."""
    count = 0
    if space.progress[0].by_category:
        for category, is_wanted in enumerate(space.wanted_categories):
            if is_wanted:
                for listing in shelf.listings[span_of(shelf.listings, category)]:
                    row = row_of(listing)
                    if _wanted_under(space, shelf, row) == category and is_eligible(space, shelf, row):
                        space.eligible[count], count = row, count + 1
    else:
        for row in range(shelf.size):
            if is_eligible(space, shelf, row):
                space.eligible[count], count = row, count + 1
    return count


@helper
def _wanted_under(space: Workspace, shelf: Shelf, row: int) -> int:
    """The highest of the item's categories that the filter names, or 0."""
    found = 0
    for place in range(shelf.categories.shape[1]):
        category = shelf.categories[row, place]
        found = max(found, category * space.wanted_categories[category])
    return found
