"""Posts, retries, merges, erasures, maintenance and restarts, against a plain model."""

import itertools
from collections import defaultdict

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from hypernext_service.bulk import export_events
from hypernext_service.maintenance import maintain
from tests.service.harness import Redis, Server, event, eventually, in_store

users = st.sampled_from("abcd")
# An event with an id has an item of its own, so that which of two events is the duplicate never depends on their order.
visits = st.tuples(st.sampled_from(["p1", "p2"]), st.integers(1, 3), st.just("")) | st.sampled_from(
    [("p3", 1, "e1"), ("p3", 3, "e2"), ("p4", 2, "e3")]
)


class Model:
    def __init__(self):
        self.histories, self.accounts = defaultdict(list), {}

    def account_of(self, user):
        return self.account_of(self.accounts[user]) if user in self.accounts else user

    def post(self, user, visit):
        history = self.histories[self.account_of(user)]
        if visit in history:
            return 0
        history.append(visit)
        history.sort(key=lambda each: each[1])
        return 1

    def merge(self, source, target):
        if (account := self.account_of(target)) != source:
            self.accounts[source] = account
            for visit in self.histories.pop(source, []):
                self.post(account, visit)

    def erase(self, user):
        for member in [user, *(visitor for visitor in self.accounts if self.account_of(visitor) == user)]:
            self.accounts.pop(member, None)
            self.histories.pop(member, None)


def machine(server, redis, restarts):
    runs = itertools.count()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.model, self.batches, self.prefix = Model(), [], f"{next(runs)}:"

        @rule(batch=st.lists(st.tuples(users, visits), min_size=1, max_size=4))
        def post(self, batch):
            self.batches.append(batch)
            accepted = sum(self.model.post(user, visit) for user, visit in batch)
            events = [event(self.prefix + user, item, time, event_id=id_ or None) for user, (item, time, id_) in batch]
            assert server.post(*events) == {"accepted": accepted, "duplicates": len(batch) - accepted}

        @precondition(lambda self: self.batches)
        @rule(index=st.integers(0, 100))
        def retry(self, index):
            self.post(self.batches[index % len(self.batches)])

        @rule(pair=st.lists(users, min_size=2, max_size=2, unique=True))
        def merge(self, pair):
            self.model.merge(*pair)
            server.merge(*(self.prefix + user for user in pair))

        @rule(user=users)
        def erase(self, user):
            self.model.erase(user)
            server.erase(self.prefix + user)

        @rule(with_maintenance=st.booleans())
        def restart(self, with_maintenance):
            """Redis restarts in milliseconds, and does so each time. The service takes seconds, and has a budget."""
            redis.kill()
            redis.start()
            eventually(lambda: server.status()["redis"] == "ok")
            if any(self.model.histories.values()) and self.model.accounts and next(restarts, None):
                if with_maintenance:
                    in_store(server.options, lambda store: maintain(store, sweep=True))
                server.kill()
                server.start()

        @invariant()
        def histories_agree(self):
            for user in "abcd":
                history = server.history(self.prefix + user) or []
                found = [(each["item_id"], each["timestamp"], each.get("event_id", "")) for each in history]
                assert sorted(found) == sorted(self.model.histories[user])
                assert [time for _, time, _ in found] == sorted(time for _, time, _ in found)

        def teardown(self):
            exported = [row for row in export_events(server.options).rows() if row[0].startswith(self.prefix)]
            found = [(user.removeprefix(self.prefix), (item, ms // 1000, id_)) for user, item, ms, _, id_ in exported]
            assert sorted(found) == sorted((user, v) for user, visits in self.model.histories.items() for v in visits)

    return Machine


def test_the_service_behaves_like_a_plain_model(data, tmp_path, thorough):
    examples, restarts = (200, 40) if thorough else (12, 1)
    with Redis(tmp_path / "redis") as redis, Server(data, redis=redis.url) as server:
        run_state_machine_as_test(
            machine(server, redis, iter([True] * restarts)),
            settings=settings(
                derandomize=True, database=None, deadline=None, max_examples=examples, stateful_step_count=20
            ),
        )
