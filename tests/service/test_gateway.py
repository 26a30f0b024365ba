import json
import socket
from contextlib import suppress

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.service.harness import Server, data_folder, event, eventually

JSON = {"Content-Type": "application/json"}
KEY = "k3y-that-must-stay-secret"


@pytest.fixture(scope="module")
def guarded(redis, shop_version, tmp_path_factory):
    """With a key, and with two workers."""
    data = data_folder(tmp_path_factory.mktemp("guarded"), shop_version)
    with Server(data, redis=redis.url, redis_prefix="guarded", api_key=KEY, workers=2, max_pending=4) as server:
        eventually(lambda: server.log.read_text().count('"Serving"') == 2)
        yield server


def raw_request(server, head):
    connection = socket.create_connection(("127.0.0.1", server.options.port), timeout=30)
    headers = f"Host: localhost\r\nAuthorization: Bearer {KEY}\r\nContent-Type: application/json"
    connection.sendall(f"POST /v1/events HTTP/1.1\r\n{headers}\r\n{head}\r\n\r\n".encode())
    return connection


@pytest.mark.parametrize(
    ("method", "path", "body", "status"),
    [
        ("GET", "/nowhere", None, 404),
        ("GET", "/console/nothing.js", None, 404),
        ("GET", "/v1/users/nobody", None, 404),
        ("GET", "/v1/events", None, 405),
        ("POST", "/v1/status", b"{}", 405),
        ("GET", "/v1/status?verbose=1", None, 422),
        ("GET", f"/v1/users/{'x' * 257}", None, 422),
        ("GET", "/v1/users/%ff", None, 422),
        ("POST", "/v1/events", b"{", 422),
        ("POST", "/v1/events", b"\xff", 422),
        ("POST", "/v1/events", b'{"events": [{"user_id": "\\ud800", "item_id": "a"}]}', 422),
        ("POST", "/v1/recommendations", b"[" * 100_000, 422),
        ("POST", "/v1/users/merge", b'{"source": "a", "target": "a"}', 422),
        ("PUT", "/v1/items", b"", 422),
        ("PUT", "/v1/items", b" " * (3 << 20), 413),
    ],
    ids=lambda value: str(value)[:20],
)
def test_every_error_has_one_shape(shop, method, path, body, status):
    reply = shop.http.request(method, path, content=body, headers=JSON)
    assert reply.status_code == status
    error = reply.json()["error"]
    assert error.keys() == {"code", "message", "details"}
    assert error["details"][0].keys() == {"path", "cause"}


def test_a_wrong_method_is_told_the_right_ones(shop):
    assert shop.http.delete("/v1/recommendations").headers["allow"] == "GET, POST"
    assert shop.http.patch("/v1/users/u1").headers["allow"] == "GET, DELETE"


def test_a_large_body_is_refused_before_it_is_sent(shop):
    with raw_request(shop, f"Content-Length: {3 << 20}") as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_what_the_parser_refuses_has_the_same_shape(shop):
    for head in ["Content-Length: many", "Cookie: " + "a" * (1 << 20)]:
        with socket.create_connection(("127.0.0.1", shop.options.port), timeout=30) as connection:
            with suppress(ConnectionError):  # The refusal may come before all is sent.
                connection.sendall(f"GET /healthz HTTP/1.1\r\n{head}\r\n".encode())
            reply = connection.recv(4096)
        assert reply.split()[1] == b"400"
        assert json.loads(reply.partition(b"\r\n\r\n")[2])["error"]["code"] == "bad_request"


def test_an_overlong_url_is_told_to_use_post(shop):
    with socket.create_connection(("127.0.0.1", shop.options.port), timeout=30) as connection:
        connection.sendall(b"GET /v1/recommendations?" + b"exclude=p1&" * 6000 + b" HTTP/1.1\r\n\r\n")
        assert b"body of a POST" in connection.recv(4096)


def test_a_reply_with_no_body_is_not_held_back(shop):
    assert shop.http.head("/openapi.json").status_code == 200


def test_a_large_body_of_unstated_length_is_refused(shop):
    assert shop.http.post("/v1/events", content=(b" " * 65536 for _ in range(40)), headers=JSON).status_code == 413


def test_json_may_start_with_a_byte_order_mark(shop):
    assert shop.http.post("/v1/recommendations", content="{}".encode("utf-8-sig"), headers=JSON).status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example"},
        {"Content-Type": "text/plain"},
    ],
)
def test_without_a_key_another_page_cannot_write(shop, name, headers):
    reply = shop.http.post("/v1/events", json={"events": [event(name, "p1")]}, headers=headers)
    assert reply.status_code in (403, 422)
    assert shop.history(name) is None


def test_without_a_key_only_the_console_can_read(shop):
    assert shop.http.get("/v1/users/u1", headers={"Host": "rebound.example"}).status_code == 403
    reply = shop.http.get("/v1/users/u1", headers={"Origin": shop.url, "Sec-Fetch-Site": "same-origin"})
    assert reply.status_code == 200
    assert "access-control-allow-origin" not in reply.headers


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_pages_load_nothing_from_elsewhere(shop, path):
    reply = shop.http.get(path)
    assert reply.headers["content-type"].startswith("text/html")
    assert reply.headers["content-security-policy"].startswith("default-src 'self';")


@pytest.mark.parametrize("authorization", ["", "Bearer", f"Bearer {KEY}x", f"Basic {KEY}", KEY])
def test_every_api_route_needs_the_key(guarded, authorization):
    for path, methods in guarded.ok("GET", "/openapi.json")["paths"].items():
        for method in methods:
            reply = guarded.http.request(method, path, headers={"Authorization": authorization})
            assert reply.status_code == (401 if path.startswith("/v1") else 200), path


def test_overload_is_shed_and_passes(guarded):
    stalled = [raw_request(guarded, "Content-Length: 10") for _ in range(60)]
    reply = eventually(lambda: (r := guarded.http.get("/v1/recommendations")).status_code == 503 and r)
    assert reply.headers["retry-after"] == "1"
    assert guarded.http.get("/healthz").status_code == 200
    for connection in stalled:
        connection.close()
    eventually(lambda: guarded.http.get("/v1/recommendations").status_code == 200)


def test_metrics_add_up_over_workers(guarded):
    def ask(path):
        return guarded.http.get(path, headers={"Connection": "close"})

    def total(name, **labels):
        samples = (s for family in text_string_to_metric_families(ask("/metrics").text) for s in family.samples)
        return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())

    before = total("hypernext_answers_total", source="trending")
    for n in range(30):
        ask(f"/v1/recommendations?user_id=new{n}")
        ask(f"/v1/users/new{n}")
    assert {total("hypernext_answers_total", source="trending") for _ in range(6)} == {before + 30}
    assert total("hypernext_request_seconds_count", route="GET /v1/users/{user_id}", status="404") == 30
    assert 0 < total("hypernext_model_age_seconds") < guarded.status()["model_age_seconds"] + 1

    guarded.post(event("a", "p1"), event("a", "never seen"))
    eventually(lambda: total("hypernext_unknown_item_rate") == 0.5)


def test_logs_are_json_and_hold_no_key(guarded):
    log = guarded.log.read_text()
    assert all({"time", "level", "message"} <= json.loads(line).keys() for line in log.splitlines())
    assert KEY not in log


def test_workers_end_with_their_parent(guarded):
    """Last in the module: it ends the server."""

    def is_gone():
        try:
            return not guarded.http.get("/healthz", headers={"Connection": "close"})
        except httpx.TransportError as error:
            return isinstance(error, httpx.ConnectError)

    guarded.kill()
    eventually(is_gone)
