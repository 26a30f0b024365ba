"""Streamed events give what a plain computation from scratch gives, for each encoder."""

from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
import torch

from hypernext_engine.encoders.tgsrec import EARLIER_ITEMS, VISITORS
from hypernext_engine.encoders.trajectories import INDEXED
from hypernext_engine.events import DAY, SECOND, Event, pack_history
from hypernext_engine.hashing import user_key
from hypernext_engine.queries import Query
from hypernext_engine.ranking.requests import read_queries
from hypernext_models.encoder import Tables
from tests.worlds import first_visits, log, scattered_places, stream, untrained


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def windows(rows, learner):
    """Each closed window, with the events up to its end."""
    length = learner.profile.window_events
    assert len(rows) // length >= 4
    return [(rows[stop - length : stop], rows[:stop]) for stop in range(length, len(rows) + 1, length)]


def latest_vector(recommender, item):
    rows = recommender.vectors.encoder.latest_rows(recommender.catalogue.items.rows([item]))
    return recommender.vectors.dynamic.host[rows[0]]


def test_hyperrec_embeddings_follow_the_dense_formulas(tmp_path):
    rows = first_visits(200, users=12, items=40)
    learner, recommender = untrained(rows, tmp_path, window_days=3)
    stream(recommender, rows)

    model, row_of, latest = learner.model, recommender.catalogue.items.ids.index, {}
    for window, _ in windows(rows, learner):
        users, items = (sorted({event[field] for event in window}) for field in (0, 1))
        incidence = torch.zeros(len(items), len(users))
        for user, item, _ in window:
            incidence[items.index(item), users.index(user)] = 1
        d, b = incidence.sum(1).rsqrt().diag(), incidence.sum(0).reciprocal().diag()
        static = learner.static[[row_of(item) for item in items]]
        x = model.gate(torch.stack([latest.get(item, static[n]) for n, item in enumerate(items)]), static)
        for layer in model.convolutions:
            x = torch.relu(d @ incidence @ b @ incidence.T @ d @ x @ layer.transform.weight.T)
        latest |= zip(items, x + incidence.sum(1).log()[:, None] * model.degree, strict=True)
    for item, vector in latest.items():
        np.testing.assert_allclose(latest_vector(recommender, item), vector, atol=1e-5)


def tgsrec_item_vector(learner, row_of, item, window, earlier):
    """`refresh` for one item, with its two hops found by searching the log."""
    longest, known = learner.profile.longest_gap, learner.users.tolist()
    visits = [place for place, event in enumerate(earlier) if event[1] == item][::-1][:VISITORS]
    items, ages = torch.zeros(len(visits), EARLIER_ITEMS).long(), -torch.ones(len(visits), EARLIER_ITEMS)
    for number, place in enumerate(visits):
        before = [event for event in earlier[:place] if event[0] == earlier[place][0]][::-1][:EARLIER_ITEMS]
        for edge, (_, other, time) in enumerate(before):
            items[number, edge], ages[number, edge] = row_of(other), min(earlier[place][2] - time, longest) // SECOND
    keys = [user_key(earlier[place][0]) for place in visits]
    return learner.model.refresh(
        Tables(lambda rows: learner.static[rows], None),
        items=torch.tensor([row_of(item)]),
        degrees=torch.tensor([float(sum(event[1] == item for event in window))]),
        visitors=torch.arange(len(visits))[None],
        visitor_ages=torch.tensor([[float(min(earlier[-1][2] - earlier[n][2], longest) // SECOND) for n in visits]]),
        users=torch.tensor([known.index(key) + 1 if key in known else 0 for key in keys]),
        earlier_items=items,
        earlier_ages=ages,
    )[0]


def test_tgsrec_vectors_match_a_search_of_the_log(tmp_path):
    rows = first_visits(200, users=20, items=15)
    learner, recommender = untrained(rows, tmp_path, encoder="tgsrec", window_days=3)
    stream(recommender, rows)
    last_windows = {event[1]: pair for pair in windows(rows, learner) for event in pair[0]}
    for item, (window, earlier) in last_windows.items():
        expected = tgsrec_item_vector(learner, recommender.catalogue.items.ids.index, item, window, earlier)
        np.testing.assert_allclose(latest_vector(recommender, item), expected, atol=2e-3)


def test_erasing_a_user_takes_them_out_of_items_neighbours(tmp_path):
    rows = first_visits(60, users=6, items=15)
    _, recommender = untrained(rows, tmp_path, encoder="tgsrec", window_days=100)
    recommender.catch_up(log(rows))
    recommender.erase([user_key("u0")])
    closing = recommender.vectors.encoder.close(recommender.graph, recommender.catalogue.shelf)
    assert (closing.inputs["visitor_ages"] >= 0).sum() == sum(user != "u0" for user, *_ in rows) < len(rows)


def trajectories(rows):
    by_user = defaultdict(list)
    for event in rows:
        by_user[event[0]].append(event)
    found = []
    for events in by_user.values():
        cuts = [0, *(n for n in range(1, len(events)) if events[n][2] - events[n - 1][2] > DAY), len(events)]
        found += [events[start:stop] for start, stop in pairwise(cuts)]
    return sorted(found, key=lambda trajectory: trajectory[-1][2])


def test_sthgcn_trajectories_links_and_scores_match_a_search_of_the_log(tmp_path):
    rows, many_links = first_visits(300, users=14, items=40), {"own_links": 12, "other_links": 8}
    learner, recommender = untrained(rows, tmp_path, scattered_places(40), window_days=2, sthgcn=many_links)
    stream(recommender, rows)
    encoder, shelf = recommender.vectors.encoder, recommender.catalogue.shelf

    def inputs_for(events, at):
        query = Query(at, events[0][0], pack_history(Event(item, time) for _, item, time in events))
        histories = read_queries([query], recommender.catalogue, recommender.graph.types, recommender.profile)[1]
        return histories, encoder.encode_inputs(histories, shelf)

    counted = windows(rows, learner)[-1][1]
    ended = [t for t in trajectories(counted) if len(t) > 1 and counted[-1][2] - t[-1][2] > DAY]
    indexed = encoder.index.summaries[1 : 1 + encoder.index.added[0]]
    assert indexed[["owner", "end", "places"]].tolist() == [(user_key(t[0][0]), t[-1][2], len(t)) for t in ended]

    tables = Tables(lambda rows: learner.static[rows], lambda rows: first_layer[rows])
    first_layer, links = torch.zeros(2 + INDEXED, learner.static.shape[1]), 0
    for number, trajectory in enumerate(ended, 1):
        inputs = inputs_for(trajectory, trajectory[-1][2])[1]
        check_ins = {
            name: array
            for name, array in inputs.items()
            if not name.startswith(("own_", "other_", "ended", "lasts", "visit", "place_", "favour"))
        }
        first_layer[1 + number] = learner.run(learner.model.refresh, tables, check_ins)[0]

    for user in {event[0] for event in rows}:
        own = trajectories([event for event in rows if event[0] == user])
        places = {event[1] for event in own[-1]}
        similarities = [
            (len(places & {e[1] for e in t}) / len(places | {e[1] for e in t}), number)
            for number, t in enumerate(ended, 1)
            if t[0][0] != user and t[-1][2] < own[-1][0][2]
        ]
        expected = [1 + number for similarity, number in sorted(similarities, reverse=True)[:8] if similarity >= 0.01]
        histories, inputs = inputs_for([event for trajectory in own for event in trajectory], own[-1][-1][2])
        assert inputs["other_targets"][inputs["other_hours"] >= 0].tolist() == expected
        assert (inputs["own_hours"] >= 0).sum() == len(own)
        (vectors, boosts), served = (
            learner.run(learner.model.encode, tables, inputs),
            recommender.vectors.encode(histories, shelf),
        )
        np.testing.assert_allclose(served.vectors, vectors, atol=1e-3)
        np.testing.assert_allclose(served.boosts, boosts, atol=1e-3)
        links += len(expected)
    assert links > 20
