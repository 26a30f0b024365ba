import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

from hypernext_service.registry import Registry
from tests.service.harness import Server, data_folder, event, eventually


def test_what_one_replica_is_told_shapes_the_other(any_redis_url, data, name):
    one, other = (Server(data, redis=any_redis_url, redis_prefix=name) for _ in range(2))
    bystander = {"history": [{"item_id": "p1"}], "at": 1_750_000_000}
    with one, other:
        one.post(event("first", "unheard of"))  # A history's items count once the replica has met them in the log.
        eventually(lambda: other.recommend(user_id="first")["source"] == "model")
        for n in range(40):
            one.post(event(f"new{n}", "p1"), event(f"new{n}", "unheard of"))
            answer = other.recommend(user_id=f"new{n}")
            assert (answer["source"], answer["history_used"]) == ("model", 2)
        eventually(lambda: other.status()["graph_lag_events"] == 0)
        assert "unheard of" in other.recommended(**bystander)
        assert other.recommended(candidates=["unheard of"]) == ["unheard of"]
        if "cluster" not in any_redis_url:
            assert other.recommend(**bystander) == one.recommend(**bystander)

        one.ok("PUT", "/v1/items", {"items": [{"item_id": "p2", "available": False}]})
        eventually(lambda: other.recommended(candidates=["p2", "p3"]) == ["p3"])

        for n in range(1, 8):
            one.merge(f"new{n}", "new0")
            other.post(event(f"new{n}", "p9"))
        assert sum(each["item_id"] == "p9" for each in one.history("new0")) == 7
        other.erase("new0")
        assert one.recommend(user_id="new1")["source"] == "trending"


def test_swaps_under_load_fail_no_request(redis, shop_version, city_version, tmp_path, name, thorough):
    data = data_folder(tmp_path, shop_version, city_version)
    registry, done = Registry(data), threading.Event()

    def load(user):
        posted = 0
        with httpx.Client(base_url=server.url, timeout=30, trust_env=False, verify=False) as http:
            while not done.wait(0.005):
                posted += 1
                http.post("/v1/events", json={"events": [event(user, f"{'pv'[posted % 2]}7")]}).raise_for_status()
                answer = http.get("/v1/recommendations", params={"user_id": user}).raise_for_status().json()
                assert (answer["source"], len(answer["items"])) == ("model", 10)
        return posted

    with Server(data, redis=redis.url, redis_prefix=name) as server, ThreadPoolExecutor(4) as pool:
        server.ok("PUT", "/v1/items", {"items": [{"item_id": "p2", "available": False}]})
        loads = [pool.submit(load, user) for user in "abcd"]
        try:
            for swap in range(20 if thorough else 4):
                wanted = registry.rollback() if swap % 2 else registry.activate(city_version.name)
                eventually(lambda wanted=wanted: server.recommend()["model"] == wanted.name)
                assert server.recommended(candidates=["p2"]) == []

            shutil.copytree(city_version.path, data / "versions" / "damaged")
            next((data / "versions" / "damaged").glob("*.onnx")).write_bytes(b"?")
            (data / "active.json").write_text(json.dumps({"format": 1, "names": [shop_version.name, "damaged"]}))
            assert "checksum" in eventually(lambda: server.status()["warnings"])[0]
            assert server.status()["model"] == shop_version.name
            registry.rollback()
            eventually(lambda: not server.status()["warnings"])
        finally:
            done.set()
        print("Requests:", 2 * sum(each.result() for each in loads))
