"""The scratch space in which one query at a time is worked out. Each query leaves it as it found it."""

from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.compiled import Array, Record, helper
from hypernext_engine.event_types import TYPE_GROUPS
from hypernext_engine.graph.state import CATEGORY_BUCKETS
from hypernext_engine.ranking.features import EVIDENCE

MOST_CANDIDATES: Final = 3072
BANNED: Final = -1
TALLY: Final = np.dtype(
    [
        ("row", "i4"),
        ("candidate", "i4"),  # Its place among the candidates, from 1; or BANNED; or 0.
        *((name, "f4") for name in ("forward", "backward", "recent", "last_forward", "last_backward", "linked")),
        *((name, "f4") for name in ("wide", "strongest", "peers", "fresh_peers")),
        ("type_links", "f4", TYPE_GROUPS),
    ]
)
PROGRESS: Final = np.dtype(
    [
        ("tallies", "i8"),
        ("candidates", "i8"),
        ("heap", "i8"),
        ("heap_limit", "i8"),
        ("squared_radius", "f8"),
        ("point", "f4", 3),
        ("placed", "?"),
        ("by_category", "?"),
    ],
)


class Workspace(NamedTuple):
    progress: Array
    tally_of: Array
    """For each item, its place in `tallies`, or 0. Only the items that a query meets have one."""
    tallies: Array
    blank: Array
    candidates: Array
    evidence: Array
    heap_scores: Array
    heap_rows: Array
    wanted_categories: Array
    own_categories: Array
    similarity: Array
    """For each active user."""
    peers: Array
    usual_points: Array

    @classmethod
    def sized(cls, items: int, categories: int, users: int) -> Self:
        return cls(
            progress=np.zeros(1, PROGRESS),
            tally_of=np.zeros(items, np.int32),
            tallies=np.zeros(items + 1, TALLY),
            blank=np.zeros(1, TALLY),
            candidates=np.zeros(MOST_CANDIDATES, np.int32),
            evidence=np.zeros(MOST_CANDIDATES, EVIDENCE),
            heap_scores=np.zeros(MOST_CANDIDATES, np.float32),
            heap_rows=np.zeros(MOST_CANDIDATES, np.int32),
            wanted_categories=np.zeros(categories, np.bool_),
            own_categories=np.zeros((CATEGORY_BUCKETS, 2), np.float32),
            similarity=np.zeros(users, np.float32),
            peers=np.zeros(users, np.int32),
            usual_points=np.zeros((3, 32), np.float32),
        )


@helper
def tally(space: Workspace, row: int) -> Record:
    place = space.tally_of[row]
    if place == 0:
        progress = space.progress[0]
        place = progress.tallies = space.tally_of[row] = progress.tallies + 1
        space.tallies[place] = space.blank[0]
        space.tallies[place].row = row
    return space.tallies[place]


@helper
def start_heap(space: Workspace, limit: int) -> None:
    """Begin to keep the `limit` best of what is offered."""
    space.progress[0].heap, space.progress[0].heap_limit = 0, limit


@helper
def would_keep(space: Workspace, score: float) -> bool:
    return bool(space.progress[0].heap < space.progress[0].heap_limit or score > space.heap_scores[0])


@helper
def keep(space: Workspace, score: float, row: int) -> None:
    progress, scores, rows = space.progress[0], space.heap_scores, space.heap_rows
    if progress.heap < progress.heap_limit:
        place = progress.heap
        progress.heap += 1
        while place and scores[(place - 1) // 2] > score:
            scores[place], rows[place], place = scores[(place - 1) // 2], rows[(place - 1) // 2], (place - 1) // 2
    else:
        place = 0
        while 2 * place + 1 < progress.heap:
            child = 2 * place + 1
            child += child + 1 < progress.heap and scores[child + 1] < scores[child]
            if scores[child] >= score:
                break
            scores[place], rows[place], place = scores[child], rows[child], child
    scores[place], rows[place] = score, row
