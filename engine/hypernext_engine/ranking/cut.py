"""From a scored slate to each query's list."""

import numpy as np

from hypernext_engine.compiled import Array, kernel
from hypernext_engine.ranking.slate import Slate
from hypernext_engine.selection import Selection, offer, rank, start


@kernel
def cut(
    slate: Slate, scores: Array, asks: Array, selection: Selection, best: Array, chances: Array, bounds: Array
) -> None:
    """Each query's k best candidates in order, with their softmax shares. Ties go to the earlier candidate."""
    for query in range(len(bounds) - 1):
        first, stop = slate.bounds[query], slate.bounds[query + 1]
        start(selection, asks[query + 1].k)
        for candidate in range(first, stop):
            scores[candidate] += slate.pulls[candidate]
            offer(selection, scores[candidate], candidate)
        k, total = rank(selection), np.float32(0)
        bounds[query + 1], top = bounds[query] + k, selection.scores[0]
        for score in scores[first:stop]:
            total += np.exp(score - top)
        for place in range(k):
            best[bounds[query] + place] = selection.rows[place]
            chances[bounds[query] + place] = np.exp(selection.scores[place] - top) / total
