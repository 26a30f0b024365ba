import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hypernext_engine.compiled import kernel
from hypernext_engine.selection import Selection, offer, rank, start, thin


@kernel
def select(selection, scores, limit, ranked):
    start(selection, limit)
    for row in range(len(scores)):
        offer(selection, scores[row], row)
    return rank(selection) if ranked else thin(selection, 0)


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
