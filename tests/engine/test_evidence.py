"""The features of a slate, against plain sums over a small log."""

import numpy as np
import pytest

from hypernext_engine.encoders.own_visits import LEVELS, PLACES, OwnVisits
from hypernext_engine.events import DAY, HOUR, Event, pack_history
from hypernext_engine.queries import Query
from hypernext_engine.ranking.requests import read_queries
from tests.worlds import NOW, first_visits, history, log, markov, scattered_places, untrained


def evidence(recommender, stored, candidates, at=NOW):
    """Each feature's values for the candidates, before their logarithm."""
    ranker, query = recommender.ranker, Query(at, stored=stored, candidates=candidates, seen="include")
    features = ranker.prepare([query], recommender.graph, ranker.method(np.zeros(1)).recipe).slate.features
    whole, part = np.divmod(features, 1)
    return dict(zip(ranker.features.names, (2**whole * (1 + part) - 1).T, strict=True))


@pytest.fixture(scope="module")
def city_of_forty(tmp_path_factory):
    """With repeats, and a graph that has counted nothing."""
    rows = markov(600, users=5, items=40).events.select("user_id", "item_id", "timestamp").rows()
    return untrained(rows, tmp_path_factory.mktemp("city"), scattered_places(40))[1]


def test_links_are_summed_over_the_users_items(tmp_path):
    rows = first_visits(600, users=60, items=30)
    recommender = untrained(rows, tmp_path)[1]
    recommender.catch_up(log(rows))
    graph, ids, own = recommender.graph, recommender.catalogue.items.ids, [3, 7, 3, 11]
    found, shares = evidence(recommender, history(*(ids[row] for row in own)), ids), np.zeros(30)
    np.add.at(shares, own, 0.8 ** np.arange(4)[::-1])
    shares *= 100 / np.sqrt(graph.items["visits"][:30] + 1)
    for name in "forward", "backward":
        matrix = np.zeros((30, 30))
        for row, count in enumerate(graph.items["links"][:30]):
            matrix[row, graph.neighbours[row, :count]] = graph.links[name][row, :count]
        np.testing.assert_allclose(found[name], shares @ matrix, rtol=0.02)


def test_a_place_is_credited_for_each_way_in_which_now_is_like_the_lead_up_to_it(city_of_forty):
    """From i0 the user once went on to i1 within the hour, and once, at another time of day, to i2 much later."""
    past = [("i0", -3 * DAY), ("i1", -3 * DAY + HOUR), ("i0", -2 * DAY - 9 * HOUR), ("i2", -2 * DAY), ("i0", 0)]
    stored = pack_history(Event(item, NOW + offset) for item, offset in past)
    soon, late = (evidence(city_of_forty, stored, ["i1", "i2", "i3"], NOW + wait) for wait in (HOUR, 9 * HOUR))
    assert soon["own"].tolist() == [1, 1, 0]
    assert soon["own_next_at_gap"].argmax() == 0
    assert late["own_next_at_gap"].argmax() == 1
    assert soon["own_next_at_hour"][0] > 100 * soon["own_next_at_hour"][1]
    assert (soon["own_back"] > 0).tolist() == [True, True, False]


def test_own_visits_are_grouped_by_place_and_bounded(city_of_forty):
    city, visited = city_of_forty, [["i1", "i2", "i1", "i3"], [f"i{n}" for n in range(40)]]
    queries = [Query(NOW, stored=history(*items)) for items in visited]
    histories = read_queries(queries, city.catalogue, city.graph.types, city.profile)[1]
    visits, ids = OwnVisits.of(histories, np.array([0, 1]), 128, city.catalogue.shelf), city.catalogue.items.ids
    assert [ids[row] for row in visits.own_places.flat[visits.visit_places]] == (
        visited[0][::-1] + visited[1][::-1][:PLACES]
    )
    assert (visits.place_traits[..., 0] > 0).sum(1).tolist() == [3, PLACES]
    assert max(visits.place_traits.max(), visits.visit_traits.max()) < LEVELS
