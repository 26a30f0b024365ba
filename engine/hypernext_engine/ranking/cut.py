"""From a scored slate to each query's list."""

import numpy as np

from hypernext_engine.compiled import Array, steady_kernel
from hypernext_engine.ranking.slate import Slate
from hypernext_engine.selection import Selection, offer, rank, start


@steady_kernel
def cut(slate: Slate, scores: Array, asks: Array, selection: Selection, picks: Array, stops: Array) -> int:
    """Each query's k best candidates in order, up to its stop in `picks`. Ties go to the earlier candidate.

    A pick is the item's row, its softmax share in millionths, its distance in metres, and its number among the query's
    candidates. Returns how many there are.
    """
    count = 0
    for query in range(len(stops)):
        first, stop = slate.bounds[query], slate.bounds[query + 1]
        start(selection, asks[query + 1].k)
        for candidate in range(first, stop):
            scores[candidate] += slate.pulls[candidate]
            offer(selection, scores[candidate], candidate)
        k, total = rank(selection), np.float32(0)
        top = selection.scores[0]
        for score in scores[first:stop]:
            total += np.exp(score - top)
        for place in range(k):
            candidate, pick, share = selection.rows[place], picks[count], np.exp(selection.scores[place] - top) / total
            pick[0], pick[1] = slate.rows[candidate], np.rint(1e6 * share)
            pick[2], pick[3], count = np.rint(1e3 * slate.distances[candidate]), candidate - first, count + 1
        stops[query] = count
    return count
