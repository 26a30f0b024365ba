from collections import Counter, defaultdict

import numpy as np
import pytest

from hypernext_engine.catalogue import Catalogue
from hypernext_engine.events import DAY
from hypernext_engine.graph.fold import fold
from hypernext_engine.graph.state import DAYS, LEADERS, WEEKS, Graph
from hypernext_engine.graph.users import erase_users, merge_users
from hypernext_engine.graph.window import describe_window, is_full, open_next_window
from hypernext_engine.hashing import user_key
from hypernext_engine.parsing import parse_log
from hypernext_engine.profile import EventType, Profile
from hypernext_engine.settings import Settings
from tests.worlds import START, first_visits, log

ITEMS = 300


class Live:
    def __init__(self, per_day=1e9, items=ITEMS):
        types = (EventType(name="", weight=1, trained=True),)
        sizes = {"items": items, "users": 10, "window_events": 1000, "longest_gap": DAY, "categories": 1}
        profile = Profile(encoder="hyperrec", events_per_day=per_day, repeats=True, types=types, places=False, **sizes)
        self.shelf = Catalogue("UTC", [f"i{n}" for n in range(ITEMS)]).shelf
        self.graph = Graph.empty(profile, Settings()).with_room(ITEMS)

    def fold(self, rows):
        entries = parse_log(log(rows), self.shelf)
        while len(entries := entries[fold(self.graph, self.shelf, entries, True) :]) or is_full(self.graph):
            open_next_window(self.graph)
        return self.graph

    def links(self, direction):
        return {
            (item, int(self.graph.neighbours[item, place])): float(self.graph.links[direction][item, place])
            for item in range(ITEMS)
            for place in range(self.graph.items["links"][item])
            if self.graph.links[direction][item, place]
        }


def test_a_users_items_in_the_window_are_one_hyperedge():
    rows = [
        ("a", "i0", START),
        ("b", "i0", START),
        ("a", "i1", START),
        ("a", "i2", START),
        ("a", "i0", START + 9 * DAY),
    ]
    graph = Live(per_day=4).fold(rows)
    assert describe_window(graph) == {
        "number": 1,
        "events": 5,
        "length": 1000,
        "hyperedges": 2,
        "nodes": 3,
        "incidences": 4,
    }
    assert graph.nodes[:3].tolist() == [(0, 2), (1, 1), (2, 1)]
    assert graph.hyperedge_degrees[:2].tolist() == [3, 1]


def test_transitions_are_the_plain_counts():
    rows, live, trails, expected = first_visits(1500, users=60, items=50), Live(), defaultdict(list), Counter()
    live.fold(rows)
    for user, item, _ in rows:
        for distance, previous in enumerate(trails[user][::-1][:10], 1):
            expected[previous, int(item[1:])] += 1 / distance
        trails[user].append(int(item[1:]))
    assert live.links("forward") == pytest.approx(expected, rel=1e-4)
    assert live.links("backward") == pytest.approx({pair[::-1]: count for pair, count in expected.items()}, rel=1e-4)


def test_items_are_together_over_a_whole_trail_and_at_once_only_within_moments():
    live = Live()
    live.fold([("a", "i0", START), *(("a", f"i{n}", START + 20_000 * n) for n in range(1, 40))])
    assert {item for first, item in live.links("forward") if first == 0} == set(range(1, 11))
    together, at_once = live.links("together"), live.links("at_once")
    assert {item for first, item in together if first == 0} == set(range(1, 33))
    assert together[0, 25] == together[25, 0] == pytest.approx(0.5)
    assert (at_once[0, 1], at_once[3, 0]) == pytest.approx((1 / 2, 1 / 4))


def test_items_that_only_share_neighbours_come_to_the_same_bearing():
    """Ten groups of items. Every user has one even and one odd item of a group, so no two even ones are linked."""
    random, live = np.random.default_rng(0), Live()
    pairs = random.integers(10, size=(4000, 1)) * 30 + 2 * random.integers(15, size=(4000, 2)) + [0, 1]
    bearings = live.fold([(f"u{n}", f"i{item}", START) for n, pair in enumerate(pairs) for item in pair]).bearings
    cosines, groups = bearings[:ITEMS:2] @ bearings[:ITEMS:2].T, np.arange(0, ITEMS, 2) // 30
    assert not any(a % 2 == b % 2 for a, b in live.links("together"))
    assert cosines[groups[:, None] == groups].mean() > 0.7
    assert abs(cosines[groups[:, None] != groups].mean()) < 0.2


def test_a_full_list_of_neighbours_keeps_the_strong_ones():
    live = Live(items=10**6)
    regulars = [(f"r{n}", item, START) for n in range(5) for item in ("i0", "i1")]
    live.fold(regulars + [(f"u{n}", item, START) for n in range(2, ITEMS) for item in ("i0", f"i{n}")])
    onward = {pair[1]: count for pair, count in live.links("forward").items() if pair[0] == 0}
    assert len(onward) == 16
    assert onward[1] == pytest.approx(5)


def test_popularity_fades_by_the_clock_and_the_leaders_are_exact():
    rows = first_visits(4000, users=100, items=ITEMS)
    graph = Live(per_day=20).fold(rows)
    assert graph.clock["landmark"] > 0
    for leaders, scale, half_life in (graph.leaders[0], DAYS, 20), (graph.leaders[1], WEEKS, 140):
        expected = np.bincount([int(item[1:]) for _, item, _ in rows], 0.5 ** (np.arange(4000)[::-1] / half_life))
        stored = graph.items["popularity"][:ITEMS, scale] * 0.5 ** ((4000 - graph.clock["landmark"]) / half_life)
        np.testing.assert_allclose(stored, expected, rtol=1e-6)
        assert leaders.tolist() == np.argsort(-expected)[:LEADERS].tolist()


@pytest.mark.parametrize("spacing", [1, DAY])
def test_a_repeat_counts_once_however_it_is_dated(spacing):
    assert Live(per_day=100).fold([("a", "i0", START - n * spacing) for n in range(1000)]).clock["now"] == 1


def test_a_repeat_counts_again_on_another_day_once_others_have_been_active():
    others = [(f"u{n}", "i1", START) for n in range(50)]
    rows = [("a", "i0", START), *others, ("a", "i0", START + 1), ("a", "i0", START + DAY)]
    assert Live(per_day=100).fold(rows).clock["now"] == 52


def test_the_table_of_users_gives_way_to_newcomers_without_growing():
    live = Live()
    size = sum(array.nbytes for array in live.graph)
    graph = live.fold([(f"u{n}", f"i{n % ITEMS}", START) for n in range(100_000)])
    assert sum(array.nbytes for array in graph) == size
    assert np.isin([user_key(f"u{n}") for n in range(99_000, 100_000)], graph.user_keys).all()
    assert not live.links("forward")  # Nobody inherited a former owner's trail.


def test_erasure_removes_the_hyperedge_and_the_trail():
    live = Live()
    erase_users(live.fold([("a", "i0", START), ("b", "i0", START), ("a", "i1", START)]), [user_key("a")])
    assert live.graph.nodes["degree"][:2].tolist() == [1, 0]
    live.fold([("a", "i2", START)])
    assert (1, 2) not in live.links("forward")


def test_after_a_merge_the_account_follows_on_from_the_visitor():
    live = Live()
    merge_users(live.fold([("visitor", "i0", START)]), user_key("visitor"), user_key("account"))
    assert live.fold([("account", "i1", START)]).clock["now"] == 2
    assert live.links("forward") == pytest.approx({(0, 1): 1})
