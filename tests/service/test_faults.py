import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.chaos import run_chaos
from hypernext_service.bulk import export_events
from hypernext_service.maintenance import maintain
from tests.service.harness import Redis, Server, data_folder, event, eventually, in_store


@pytest.fixture(scope="module")
def pair(shop_version, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    with Redis(folder / "redis") as redis, Server(data_folder(folder, shop_version), redis=redis.url) as server:
        server.post(event("u", "p1"))
        server.ok("PUT", "/v1/items", {"items": [{"item_id": "p2", "available": False}]})
        yield redis, server


def assert_writes_are_refused(server):
    for method, path, body in [
        ("POST", "/v1/events", {"events": [event("refused", "p1")]}),
        ("PUT", "/v1/items", {"items": [{"item_id": "refused"}]}),
        ("POST", "/v1/users/merge", {"source": "u", "target": "refused"}),
    ]:
        reply = server.http.request(method, path, json=body)
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")


def assert_reads_are_degraded(server):
    answer = server.recommend(user_id="u", candidates=["p2", "p3", "p4"], exclude=["p3"])
    assert (answer["source"], [item["item_id"] for item in answer["items"]]) == ("degraded", ["p4"])


def test_with_redis_down_reads_degrade_and_all_recovers(pair):
    redis, server = pair
    redis.kill()
    assert_writes_are_refused(server)
    assert_reads_are_degraded(server)
    assert (server.status()["redis"], server.ok("GET", "/readyz")["status"]) == ("unreachable", "degraded")
    redis.start()
    eventually(lambda: server.recommend(user_id="u")["source"] == "model")
    assert server.post(event("u", "p3"))["accepted"] == 1
    eventually(lambda: server.status()["graph_lag_events"] == 0)


def test_with_redis_stalled_reads_degrade(pair):
    redis, server = pair
    redis.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(3):
            assert_reads_are_degraded(server)
    finally:
        redis.process.send_signal(signal.SIGCONT)
    eventually(lambda: server.recommend(user_id="u")["source"] == "model")


def test_with_redis_full_reads_and_erasure_go_on(pair):
    redis, server = pair
    server.post(event("leaving", "p1"))
    redis.call("CONFIG SET", "maxmemory", 1)
    try:
        assert_writes_are_refused(server)
        assert server.recommend(user_id="u")["source"] == "model"
        server.erase("leaving")
        in_store(server.options, maintain)
    finally:
        redis.call("CONFIG SET", "maxmemory", 0)
    assert server.history("leaving") is server.history("refused") is None
    assert server.post(event("u", "p4"))["accepted"] == 1


def test_sigterm_finishes_what_is_in_flight(pair):
    """Last of those that share the server: it ends it."""
    redis, server = pair
    redis.call("CLIENT PAUSE", 30_000, "WRITE")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(server.post, event("last", "p1"))
        eventually(lambda: any("b" in c["flags"] and c["cmd"] == "evalsha" for c in redis.call("CLIENT LIST")))
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: not server.is_ready())
        redis.call("CLIENT UNPAUSE")
        assert reply.result()["accepted"] == 1
    assert server.process.wait(30) == 0
    assert "last" in export_events(server.options)["user_id"]


def test_kill_9_loses_and_doubles_nothing(data):
    outcome = run_chaos(data, rounds=3)
    assert outcome.acknowledged > 0
    assert outcome.retries > 0
    assert outcome.faults == []
