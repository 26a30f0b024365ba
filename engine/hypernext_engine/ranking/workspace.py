"""The scratch space in which one query at a time is worked out. Each query leaves it as it found it."""

from typing import Final, NamedTuple, Self

import numpy as np

from hypernext_engine.compiled import Array, helper
from hypernext_engine.graph.state import CATEGORY_BUCKETS, MOST_NEIGHBOURS
from hypernext_engine.ranking.features import EVIDENCE
from hypernext_engine.selection import Flags, Selection

MOST_CANDIDATES: Final = 3584
MOST_SOURCES: Final = 48
BANNED: Final = -1
SOURCE: Final = np.dtype(
    [
        ("row", "i4"),
        ("group", "i4"),
        *((name, "f4") for name in ("any", "near", "recent", "last", "in_session", "before_session", "by_time")),
        *((name, "f4") for name in ("just_now", "slowly")),
    ]
)
"""An item of the user's that evidence spreads from, with what its links weigh in each kind of evidence."""
PROGRESS: Final = np.dtype(
    [
        ("marked", "i8"),
        ("banned", "i8"),  # The first so many of those marked.
        ("candidates", "i8"),
        ("sources", "i8"),
        ("squared_radius", "f8"),
        ("point", "f4", 3),
        ("placed", "?"),
        ("by_category", "?"),
        ("has_sites", "?"),
    ],
)


class Workspace(NamedTuple):
    progress: Array
    marks: Array
    """For each item: its place among the candidates, from 1; or BANNED; or 0."""
    marked: Array
    eligible: Array
    candidates: Array
    evidence: Array
    sheet: Array
    """The evidence, seen as a matrix."""
    columns: Array
    """[number, candidate]: for sums that are vectorised across the candidates."""
    selection: Selection
    flags: Flags
    sources: Array
    link_scores: Array
    """For each item."""
    met: Array
    sites: Array
    """[number, item]: the places' coordinates and popularity, laid out once for a batch."""
    wanted_categories: Array
    own_categories: Array

    @classmethod
    def sized(cls, items: int, categories: int) -> Self:
        evidence = np.zeros(MOST_CANDIDATES, EVIDENCE)
        return cls(
            progress=np.zeros(1, PROGRESS),
            marks=np.zeros(items, np.int32),
            marked=np.zeros(items, np.int32),
            eligible=np.zeros(items, np.int32),
            candidates=np.zeros(MOST_CANDIDATES, np.int32),
            evidence=evidence,
            sheet=evidence.view(np.float32).reshape(MOST_CANDIDATES, -1),
            columns=np.zeros((5, MOST_CANDIDATES), np.float32),
            selection=Selection.sized(MOST_CANDIDATES),
            flags=Flags.empty(),
            sources=np.zeros(MOST_SOURCES, SOURCE),
            link_scores=np.zeros(items, np.float32),
            met=np.zeros(MOST_SOURCES * MOST_NEIGHBOURS + 1, np.uint32),
            sites=np.zeros((5, items), np.float32),
            wanted_categories=np.zeros(categories, np.bool_),
            own_categories=np.zeros((CATEGORY_BUCKETS, 2), np.float32),
        )


@helper
def mark(space: Workspace, row: int, value: int) -> None:
    if space.marks[row] == 0:
        progress = space.progress[0]
        space.marked[progress.marked] = row
        progress.marked += 1
    space.marks[row] = value


@helper
def clear_marks(space: Workspace) -> None:
    progress = space.progress[0]
    for row in space.marked[: progress.marked]:
        space.marks[row] = 0
    progress.marked = progress.candidates = 0
