import numpy as np
import polars as pl
import pytest

from hypernext_engine.errors import InputError
from hypernext_engine.events import DAY
from hypernext_engine.frames import Dataset
from hypernext_engine.settings import Settings
from hypernext_training.baselines import score_baselines
from hypernext_training.evaluation import evaluate
from hypernext_training.metrics import summarise
from tests.worlds import START, frame, markov


def test_metrics_on_four_ranks():
    scored = pl.DataFrame({"user_id": ["a", "a", "b", "c"], "rank": [0, 2, 19, None]})
    figures = {name: estimate.value for name, estimate in summarise(scored, "rank").items()}
    assert figures == pytest.approx({"hit@1": 0.25, "hit@5": 0.5, "hit@10": 0.5, "ndcg@10": 0.375, "mrr": 83 / 240})


def test_more_events_of_the_same_users_do_not_narrow_an_interval():
    scored = pl.DataFrame({"user_id": list(map(str, range(100))), "rank": [0, None] * 50})
    assert summarise(pl.concat([scored] * 9), "rank")["hit@1"] == pytest.approx((0.5, 0.402, 0.598))


def test_baselines_on_a_worked_case():
    old = [(f"u{n}", "classic", START) for n in range(9)] + [("v", "a", START), ("v", "b", START)]
    new = [("w", "hot", START + 70 * DAY), ("x", "hot", START + 70 * DAY), ("me", "a", START + 70 * DAY)]
    events = frame([*old, *new, ("me", "b", START + 71 * DAY), ("me", "unmet", START + 71 * DAY)]).with_columns(
        sees=True
    )
    for exclude_seen, ranks in (True, [2, 2, 0]), (False, [3, 3, 0]):
        outcomes = score_baselines(events, np.array([14, 15]), exclude_seen)
        assert [outcome.ranks for outcome in outcomes.values()] == [[rank, None] for rank in ranks]


def test_the_alphabetical_order_of_a_basket_earns_nothing():
    random = np.random.default_rng(0)
    baskets = [sorted(random.choice(100, 12, replace=False)) for _ in range(250)]
    events = frame([(f"u{n % 120}", f"i{item:02}", START + n * DAY) for n, b in enumerate(baskets) for item in b])
    result = evaluate(Dataset(events), Settings(max_epochs=2))
    assert result.as_json().keys() >= {"next_basket", "basket_completion"}
    for method in result.methods:
        assert summarise(result.scored, method)["hit@10"].value < 0.2, method


def test_a_test_period_that_overlaps_training_is_refused():
    dataset = markov(300, users=10, items=20)
    with pytest.raises(InputError, match="overlap in time"):
        evaluate(dataset, Settings(), test=Dataset(dataset.events[100:]))
