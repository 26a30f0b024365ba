"""The Python client against a real service, and through a relay that fails as networks do."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from hypernext import Client, RefusedError, UnavailableError
from hypernext.client import PastEvent
from tests.service.harness import eventually, free_port

NEVER = 3600


@pytest.fixture
def client(shop):
    with Client(shop.url, flush_seconds=NEVER) as client:
        yield client


@pytest.fixture
def relay(shop):
    """Passes POSTs on to the service. Each post of events first meets the next of `faults`, while there are any."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.seen.append((self.path, self.headers["Authorization"]))
            fault = server.faults.pop(0) if server.faults and self.path == "/v1/events" else None
            if fault in (401, 502):
                return self.send_error(fault)
            reply = shop.http.post(self.path, content=body, headers={"Content-Type": "application/json"})
            if fault != "lose the reply":
                self.send_response(reply.status_code)
                self.end_headers()
                self.wfile.write(reply.content)
            return None

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.faults, server.seen, server.url = [], [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def stored(shop, user):
    return [event["item_id"] for event in shop.history(user) or []]


def test_a_tracked_event_shapes_the_next_answer(client, name):
    assert client.recommend(name).source == "trending"
    client.track(name, "p1", "view")
    answer = client.recommend(name, k=3, explain=True, exclude=["p4"], categories=["Camping"], at=datetime.now(UTC))
    assert (answer.source, answer.history_used, len(answer.items)) == ("model", 1, 3)
    assert "p4" not in answer.item_ids
    assert answer.items[0].because.events[0].title == "Classic Tent"


def test_events_go_in_batches_and_keep_their_order(relay, shop, name):
    items = [f"p{number % 7 + 1}" for number in range(600)]
    with Client(relay.url, "secret", flush_seconds=NEVER) as client:
        for item in items:
            client.track(name, item)
        assert client.pending == 600
    assert stored(shop, name) == items
    assert relay.seen == [("/v1/events", "Bearer secret")] * 3


def test_a_lost_reply_doubles_nothing(relay, shop, name):
    relay.faults += ["lose the reply", 502]
    with Client(relay.url, flush_seconds=NEVER) as client:
        client.track(name, "p1")
    assert len(relay.seen) == 3
    assert stored(shop, name) == ["p1"]


def test_the_background_goes_on_trying(relay, shop, name, caplog):
    relay.faults += [502, "lose the reply", 401]
    with Client(relay.url, flush_seconds=0.01) as client:
        client.track(name, "p1")
        eventually(lambda: client.pending == 0)
    assert stored(shop, name) == ["p1"]
    assert "wait to be sent again" in caplog.text


def test_while_writes_fail_answers_still_come_and_the_queue_is_bounded(relay, shop, name):
    relay.faults += [502] * 3
    with Client(relay.url, retries=0, flush_seconds=NEVER, max_pending=2) as client:
        client.track(name, "p1")
        client.track(name, "p2")
        assert client.recommend(name).source == "trending"
        with pytest.raises(UnavailableError):
            client.track(name, "p3")
        with pytest.raises(UnavailableError):
            client.close()
    assert stored(shop, name) == ["p1", "p2"]


def test_an_invalid_event_holds_up_no_other(client, shop, name):
    client.track(name, "p1")
    client.track(name, "p2", timestamp=datetime.now(UTC) + timedelta(days=1))
    client.track(name, "p3")
    assert [event.item_id for event in client.history(name)] == ["p1", "p3"]
    with pytest.raises(RefusedError, match="more than an hour ahead") as refusal:
        client.flush()
    assert (refusal.value.status, list(refusal.value.causes)) == (422, ["events[1].timestamp"])


def test_threads_share_one_client(shop, name):
    with Client(shop.url, flush_seconds=0.001, max_pending=20) as client, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: client.track(name, "p1", event_id=number), range(300)))
    assert sorted(int(event["event_id"]) for event in shop.history(name)) == list(range(300))


@pytest.mark.parametrize("form", ["007{}", "a/b?c#{}", "{}/../..", "%2F{}", " 東京{} "])
def test_any_id_and_time_find_their_way(client, name, form):
    odd, moment = form.format(name), datetime(1971, 2, 3, 4, 5, 6, 789000, UTC)
    client.track(odd, "p1", "view", timestamp=moment, event_id=odd)
    assert client.history(odd) == [PastEvent(item_id="p1", timestamp=moment, type="view", event_id=odd)]


def test_an_id_of_dots_is_not_a_path(client):
    client.put_items([{"item_id": "..", "title": "Dots", "available": False}])
    assert client.item("..").title == "Dots"


def test_merge_and_erase_leave_no_event_behind(client, name):
    client.track(f"{name}-visitor", "p1", timestamp=1_700_000_000.5)
    client.merge(f"{name}-visitor", name)
    assert [event.timestamp.timestamp() for event in client.history(name)] == [1_700_000_000.5]
    client.track(name, "p2")
    client.erase(name)
    assert client.history(name) == []


def test_items_similar_and_status(client, shop, name):
    assert (client.item(name), client.similar(name)) == (None, None)
    client.put_items([{"item_id": name, "title": "Old", "category": "Tests", "available": False}])
    client.put_items([{"item_id": name, "title": "New"}])
    item = client.item(name)
    assert (item.title, item.category, item.available) == ("New", ["Tests"], False)
    assert sorted(client.similar("p1", candidates=["p4", "p5", "p6"], exclude=["p5"]).item_ids) == ["p4", "p6"]
    assert client.status()["model"] == shop.status()["model"]


def test_mistakes_are_told_at_once(client):
    for arguments in ({"user_id": ""}, {"item_id": "x" * 257}, {"item_id": "\ud800"}, {"timestamp": datetime.now()}):
        with pytest.raises(ValueError, match=next(iter(arguments))):
            client.track(**{"user_id": "u", "item_id": "i"} | arguments)
    with pytest.raises(TypeError, match="user_id"):
        client.track(None, "i")
    assert client.pending == 0
    with pytest.raises(RefusedError, match=r"^k: "):
        client.recommend(k=0)
    with Client(f"http://127.0.0.1:{free_port()}", retries=1) as absent, pytest.raises(UnavailableError, match="reach"):
        absent.status()


def test_the_examples_in_the_docs_run_light_and_events_are_sent_at_exit(shop, name):
    page = (Path(__file__).parents[2] / "docs" / "client.md").read_text("utf-8")
    examples = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    script = examples.replace("http://127.0.0.1:8000", shop.url).replace('"u1"', repr(f"{name}-reader")) + (
        f"Client({shop.url!r}, flush_seconds={NEVER}).track({name!r}, 'p1')\n"
        "import sys; assert not {'torch', 'onnxruntime', 'numba', 'polars'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
    assert stored(shop, f"{name}-reader") == ["p1", "p4", "p7"]
    assert stored(shop, name) == ["p1"]
