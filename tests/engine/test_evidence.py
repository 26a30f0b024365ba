"""The features of a slate, against plain sums over a small log."""

import numpy as np
import pytest

from hypernext_engine.encoders.own_visits import VISIT, OwnVisits
from hypernext_engine.events import DAY, HOUR, Event, pack_history
from hypernext_engine.queries import Query
from hypernext_engine.ranking.requests import read_queries
from tests.worlds import NOW, first_visits, history, log, markov, scattered_places, untrained


def evidence(recommender, stored, candidates, at=NOW):
    """Each feature's values for the candidates, before their logarithm."""
    ranker, query = recommender.ranker, Query(at, stored=stored, candidates=candidates, seen="include")
    features = ranker.prepare([query], recommender.graph, ranker.method(np.zeros(1)).recipe).features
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


def own_visits(city, queries, most=100):
    histories = read_queries(queries, city.catalogue, city.graph.types, city.profile)[1]
    return OwnVisits.of(histories, most, city.catalogue.shelf, city.profile.categories, city.profile.longest_gap)


def test_own_visits_are_grouped_by_place_and_bounded(city_of_forty):
    visited, ids = [["i1", "i2", "i1", "i3"], [f"i{n}" for n in range(40)]], city_of_forty.catalogue.items.ids
    visits = own_visits(city_of_forty, [Query(NOW, stored=history(*items)) for items in visited], most=30)
    assert [ids[row] for row in visits.favourites] == ["i3", "i1", "i2", *visited[1][::-1][:30]]
    assert [ids[row] for row in visits.favourites[visits.visit_places]] == visited[0] + visited[1][-30:]
    assert visits.favoured_by.tolist() == [0] * 3 + [1] * 30


def test_a_check_in_is_described_by_how_its_moment_resembles_the_present(city_of_forty):
    past = [("i0", -7 * DAY), ("i1", -7 * DAY + HOUR), ("i0", -2 * DAY - 9 * HOUR), ("i2", -2 * DAY), ("i0", 0)]
    query = Query(NOW + HOUR, stored=pack_history(Event(item, NOW + offset) for item, offset in past))
    traits = own_visits(city_of_forty, [query]).visit_traits.view(VISIT)[:, 0]
    assert np.flatnonzero(traits["came_from_here"]).tolist() == [1, 3]
    assert np.flatnonzero(traits["is_here"]).tolist() == [0, 2, 4]
    assert traits["same_minutes"].argmax() == traits["gaps_apart"].argmin() == 1
    assert not traits["is_untold"].any()


@pytest.mark.parametrize("at", [-(10**13), NOW, 2 * 10**14])
def test_traits_stay_small_whatever_the_times(city_of_forty, at):
    stored = pack_history(Event(f"i{n % 3}", time) for n, time in enumerate([-(10**13), 0, *[NOW] * 50, 10**14]))
    visits = own_visits(city_of_forty, [Query(at, stored=stored)])
    assert max(np.abs(visits.visit_traits).max(), np.abs(visits.place_traits).max()) < 5


def test_the_encoder_alone_ranks_by_product_plus_boost(city_of_forty):
    city, query = city_of_forty, Query(NOW, stored=history("i1", "i2", "i1", "i39", "i1"), k=3)
    histories = read_queries([query], city.catalogue, city.graph.types, city.profile)[1]
    encoding = city.vectors.encode(histories, city.catalogue.shelf)
    scores = city.vectors.items.used @ encoding.vectors[0]
    unboosted = np.argsort(-scores)[:3]
    scores[encoding.favourites] += encoding.boosts
    (answer,) = city.recommend([query], city.encoder_alone)
    found = city.catalogue.items.rows([item["item_id"] for item in answer.items]).tolist()
    assert found == np.argsort(-scores)[:3].tolist() != unboosted.tolist()
