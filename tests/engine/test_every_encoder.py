"""The suite that every encoder passes."""

import numpy as np
import polars as pl
import pytest

from benchmarks.gpu_check import check
from hypernext_engine.encoders import ENCODERS
from hypernext_engine.events import HOUR, MAX_HISTORY
from hypernext_engine.frames import Dataset
from hypernext_engine.hashing import user_key
from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender
from tests.worlds import NOW, ask, history, ids, log, stream

VERSIONS = {"hyperrec": "shop_version", "tgsrec": "tgsrec_version", "sthgcn": "city_version"}


@pytest.fixture(params=ENCODERS)
def version(request):
    version = request.getfixturevalue(VERSIONS[request.param])
    assert version.manifest.profile["encoder"] == request.param
    return version


@pytest.fixture
def recommender(version):
    return Recommender.load(version)


@pytest.fixture
def items(recommender):
    return list(recommender.catalogue.items.ids)


def traffic(items, events=900):
    """Enough to close several windows, with new users and new items."""
    random, items = np.random.default_rng(0), [*items, "new-1", "new-2"]
    return [(f"x{random.integers(40)}", str(random.choice(items)), NOW + n * HOUR // 4) for n in range(events)]


def queries(items):
    return [Query(NOW, f"u{n}", history(*items[n : 2 * n])) for n in range(0, 40, 3)]


def test_an_empty_history_gets_a_full_trending_list(recommender):
    answer = ask(recommender)
    assert (answer.source, answer.history_used, len(set(ids(answer)))) == ("trending", 0, 10)


def test_a_history_of_unknown_items_is_an_empty_one(recommender):
    assert ask(recommender, "never-heard-of") == ask(recommender)


def test_an_unknown_user_is_answered_personally_after_one_event(recommender, items):
    for method in recommender.default, recommender.encoder_alone:
        answers = recommender.recommend([Query(NOW, "stranger", history(item)) for item in items[:8]], method)
        assert {(answer.source, answer.history_used) for answer in answers} == {("model", 1)}
        assert len({tuple(ids(answer)) for answer in answers}) > 4


def test_a_batch_is_answered_as_its_queries_would_be_alone(recommender, items):
    for query, together in zip(queries(items), recommender.recommend(queries(items)), strict=True):
        (alone,) = recommender.recommend([query])
        assert ids(alone) == ids(together)
        assert [item["score"] for item in alone.items] == pytest.approx([i["score"] for i in together.items], abs=1e-4)


def test_the_encoder_alone_returns_the_exact_best_of_the_eligible_items(recommender, items):
    query = Query(NOW, stored=history(*items[:3]), seen="include", k=len(items))
    ranked = ids(recommender.recommend([query], recommender.encoder_alone)[0])
    query.k, query.exclude = 5, ranked[:60]
    assert ids(recommender.recommend([query], recommender.encoder_alone)[0]) == ranked[60:65]


def test_the_longest_history_and_the_longest_list(recommender, items):
    answer = ask(recommender, *(items * MAX_HISTORY)[:MAX_HISTORY], k=500, seen="include", explain=True)
    scores = [item["score"] for item in answer.items]
    assert (answer.history_used, len(set(ids(answer)))) == (MAX_HISTORY, min(500, len(items)))
    assert scores == sorted(scores, reverse=True)


def test_replicas_agree_whatever_their_batches_and_across_a_restart(version, recommender, items, tmp_path):
    rows, first_window = traffic(items), recommender.status()["window"]["number"]
    recommender.catch_up(log(rows))
    assert recommender.status()["window"]["number"] >= first_window + 3

    streamed, stopped = Recommender.load(version), Recommender.load(version)
    stream(streamed, rows)
    stream(stopped, rows[:333], seed=1)
    stopped.save(tmp_path)
    restarted = Recommender.load(version, tmp_path)
    stream(restarted, rows[333:], seed=2)
    asked = [*queries(items), Query(NOW, "x1", history("new-1", "new-2"))]
    assert recommender.recommend(asked) == streamed.recommend(asked) == restarted.recommend(asked)


def test_queries_are_answered_while_a_window_closes(recommender, items):
    closed = 0
    for job in recommender.fold(log(traffic(items))):
        before = recommender.recommend(queries(items))
        job()
        assert recommender.recommend(queries(items)) == before
        closed += 1
    assert closed >= 3


def test_an_erased_user_leaves_no_key_in_a_snapshot(recommender, items, tmp_path):
    recommender.catch_up(log(traffic(items)))

    def files_with_key(name):
        (tmp_path / name).mkdir()
        recommender.save(tmp_path / name)
        key = np.int64(user_key("x7")).tobytes()
        return [path.name for path in (tmp_path / name).iterdir() if key in path.read_bytes()]

    assert files_with_key("before")
    recommender.erase([user_key("x7")])
    assert not files_with_key("after")
    recommender.catch_up(log([(f"z{user}", item, time + 10**11) for user, item, time in traffic(items)]))
    assert np.isfinite(recommender.embeddings()[2]).all()


def test_the_gpu_check_passes_on_the_device_that_is_here(version, shop_dataset, city_dataset, tmp_path):
    dataset = city_dataset if version.manifest.profile["places"] else shop_dataset
    events = dataset.events[-1000:].with_columns(pl.col("timestamp") + NOW // 10, pl.col("user_id") + "-new")
    assert check(version, Dataset(events, dataset.items), "auto", tmp_path)
