import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hypernext_engine.compiled import kernel
from hypernext_engine.selection import Flags, Selection, offer, offer_many, rank, start, thin


@kernel
def select(selection, scores, limit, ranked):
    start(selection, limit)
    for row in range(len(scores)):
        offer(selection, scores[row], row)
    return rank(selection) if ranked else thin(selection, 0)


@kernel
def select_many(selection, scores, limit, flags):
    start(selection, limit)
    offer_many(selection, scores, 7, flags)
    return rank(selection)


SPREADS = {
    "normal": lambda random, size: random.standard_normal(size),
    "many ties": lambda random, size: random.integers(-2, 3, size),
    "all equal": lambda random, size: np.zeros(size),
    "rising": lambda random, size: np.arange(size),
    "any magnitude": lambda random, size: random.choice([-1, 1], size) * 10 ** random.uniform(-30, 30, size),
}


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from(list(SPREADS)), st.integers(0, 3000), st.integers(1, 200))
def test_the_selection_is_that_of_a_stable_sort(spread, size, limit):
    scores, selection = SPREADS[spread](np.random.default_rng(size), size).astype(np.float32), Selection.sized(limit)
    expected = np.argsort(-scores, kind="stable")[:limit].tolist()
    assert selection.rows[: select(selection, scores, limit, True)].tolist() == expected
    assert selection.rows[: select(selection, scores, limit, False)].tolist() == sorted(expected)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.sampled_from([np.int16, np.float32]), st.integers(0, 5000), st.integers(1, 100))
def test_passing_over_hopeless_rows_changes_nothing(kind, size, limit):
    scores, selection = np.random.default_rng(size).integers(-3000, 3000, size).astype(kind), Selection.sized(limit)
    count = select_many(selection, scores, limit, Flags.empty())
    assert (selection.rows[:count] - 7).tolist() == np.argsort(-scores, kind="stable")[:limit].tolist()
