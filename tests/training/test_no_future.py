"""Nothing sees the future, and what is trained is what is served."""

import numpy as np
import polars as pl
import pytest

from hypernext_engine.encoders import ENCODERS
from hypernext_engine.events import DAY, Event, pack_history
from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender
from hypernext_engine.settings import Settings
from hypernext_training.blending import Slates
from hypernext_training.evaluation import evaluate
from hypernext_training.examples import Examples, catalogue_of, shuffle_ties
from hypernext_training.learner import Learner
from hypernext_training.metrics import summarise
from hypernext_training.reading import read_dataset
from hypernext_training.replay import scorable, walk
from hypernext_training.trainer import new_learner
from tests.worlds import NOW, first_visits, frame, log, markov, scattered_places, untrained

ITEMS = 30


def tied_rows():
    """Times are whole days, so that windows close in the middle of ties."""
    return [(user, item, time // DAY * DAY) for user, item, time in first_visits(240, users=10, items=ITEMS)]


def training_vectors(learner):
    """Each example's scores, computed in batches as training does."""
    found = {}
    for start, stop in learner.windows(len(learner.examples.entries)):
        if len(events := learner.examples.between(start, stop)):
            tables, rows = learner.tables(), np.arange(ITEMS)
            queries = learner.encode(tables, learner.examples.histories(events))
            scores = queries.scores(rows, learner.item_vectors(tables, rows))
            found |= zip(events.tolist(), scores.detach().numpy(), strict=True)
    return found


@pytest.fixture(params=ENCODERS, scope="module")
def exported(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    return untrained(tied_rows(), folder, scattered_places(ITEMS), encoder=request.param, window_days=2)


@pytest.mark.parametrize("cut", [101, 170])
def test_changing_later_events_changes_no_earlier_score(exported, cut):
    learner, rows = exported[0], tied_rows()
    catalogue = catalogue_of(frame(rows), scattered_places(ITEMS), learner.settings)
    changed = rows[:cut] + [(user, f"i{(int(item[1:]) + 7) % ITEMS}", time) for user, item, time in rows[cut:]]
    examples = Examples(frame(changed), catalogue, learner.profile, learner.settings)
    other = Learner(examples, learner.users, learner.profile, learner.settings).eval()
    other.load_state_dict(learner.state_dict())
    before, after = training_vectors(learner), training_vectors(other)
    # The event at the cut is included: its own item is no input either.
    assert [event for event in before if event <= cut and not np.allclose(before[event], after[event], atol=1e-4)] == []
    assert not np.allclose(before[239], after[239], atol=1e-2)


def test_the_encoder_is_served_the_inputs_that_it_was_trained_on(exported):
    (learner, recommender), events = exported, frame(tied_rows())
    trained, positions = training_vectors(learner), scorable(recommender, events[:0], events)
    assert sorted(trained) == positions.tolist()
    for position, (query, _) in zip(positions, walk(recommender, events[:0], events, positions), strict=True):
        histories = recommender.ranker.prepare([query], recommender.graph, recommender.default.recipe).histories
        encoding = recommender.vectors.encode(histories, recommender.catalogue.shelf)
        scores = recommender.vectors.items.host[:ITEMS] @ encoding.vectors[0]
        scores[encoding.favourites] += encoding.boosts
        np.testing.assert_allclose(scores, trained[position], atol=5e-3)


@pytest.mark.parametrize("name", ["shop", "city"])
def test_the_blend_is_served_the_features_that_it_was_trained_on(name, request):
    version, past = (request.getfixturevalue(f"{name}_{part}") for part in ("version", "dataset"))
    past, training, serving = past.events, Recommender.load(version), Recommender.load(version)
    test = past.tail(250).with_columns(timestamp=NOW + pl.int_range(250) * 600_000)
    slates = Slates.gather(training, walk(training, past, test, np.arange(250)), training.default.recipe)

    served, everything = [], pl.concat([past, test])
    for number, (user, item, time, kind, _) in enumerate(test.rows()):
        own = everything[: len(past) + number].filter(user_id=user).select("item_id", "timestamp", "type")
        query = Query(time, user, pack_history(Event(*event) for event in own.rows()))
        *_, slate, features = serving.ranker.prepare([query], serving.graph, serving.default.recipe)
        if item in [serving.catalogue.items.ids[row] for row in slate.rows[: len(features)]]:
            served.append(features.astype(np.float16))
        serving.catch_up(log([(user, item, time, kind)]))
    assert len(served) == len(slates.features) > 200
    assert all(map(np.array_equal, served, slates.features))


def test_tgsrec_neighbours_precede_the_query_in_an_unsorted_file(tmp_path):
    rows = first_visits(300, users=12, items=ITEMS)
    frame(rows).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "events.csv")
    events = shuffle_ties(read_dataset(tmp_path / "events.csv").dataset.events)
    learner = new_learner(events, [], len(events), Settings(encoder="tgsrec", window_days=2))
    names, known, checked = events["item_id"].unique(maintain_order=True).to_list(), learner.examples, 0
    for start, stop in learner.windows(len(events)):
        if learner._last:
            inputs, earlier = learner._last.inputs, [item for _, item, _ in rows[:start]]
            visitors = (inputs["visitor_ages"] >= 0).sum(1).tolist()
            assert visitors == [min(8, earlier.count(names[item])) for item in inputs["items"]]
        for event in known.between(start, stop):
            inputs = learner.encoder.encode_inputs(known.histories(np.array([event])), known.shelf)
            own = [item for user, item, _ in rows[:event] if user == rows[event][0]]
            assert [names[item] for item in inputs["items"][0]] == own[::-1][:20]
            checked += 1
    assert checked == 300 - 12


@pytest.mark.parametrize("encoder", ENCODERS)
def test_nothing_beats_chance_on_noise(encoder):
    result = evaluate(markov(4000, users=150, items=100, follows=0), Settings(encoder=encoder, max_epochs=2))
    for method in result.methods:
        assert summarise(result.scored, method)["hit@10"].value < 0.1 + 4 * (0.1 * 0.9 / 400) ** 0.5, method
