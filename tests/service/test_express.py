"""A request that arrives whole takes a shorter way through the server than one that arrives in parts."""

import json
import socket
import time
from http.client import HTTPResponse

import pytest

from tests.service.harness import Server

AT = 1_800_000_000


def request(method, target, body="", headers="Content-Type: application/json\r\n"):
    return f"{method} {target} HTTP/1.1\r\n{headers}Content-Length: {len(body.encode())}\r\n\r\n{body}".encode()


def ask(k):
    return request("GET", f"/v1/recommendations?user_id=u1&at={AT}&k={k}")


def connect(server):
    connection = socket.create_connection(("127.0.0.1", server.options.port), timeout=30)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def read_reply(connection):
    class Unbuffered:
        """So that reading one reply takes nothing of the next."""

        def makefile(self, mode):
            return connection.makefile(mode, buffering=0)

    with HTTPResponse(Unbuffered()) as reply:
        reply.begin()
        return reply.status, sorted(name.lower() for name in reply.headers), json.loads(reply.read())


@pytest.mark.parametrize(
    ("data", "status"),
    [
        (ask(3), 200),
        (ask(0), 422),
        (request("GET", "/v1/recommendations#k=0"), 200),
        (request("GET", "/v1/similar?item_id=p1"), 200),
        (request("GET", "/v1/similar?item_id=none"), 404),
        (request("GET", "/v1/recommendations", headers="Origin: https://elsewhere.example\r\n"), 403),
        (request("POST", "/v1/recommendations", f'\ufeff{{"user_id": "u1", "at": {AT}}}'), 200),
        (request("POST", "/v1/recommendations?k=3", "{}"), 422),
        (request("POST", "/v1/recommendations", "{}", headers=""), 422),
        (request("POST", "/v1/events", '{"events": [{}]}'), 422),
    ],
    ids=lambda value: str(value)[:50],
)
def test_both_ways_give_the_same_reply(shop, data, status):
    with connect(shop) as connection:
        connection.sendall(data)
        whole = read_reply(connection)
        connection.sendall(data[:20])
        time.sleep(0.05)
        connection.sendall(data[20:])
        assert read_reply(connection) == whole
    assert whole[0] == status


@pytest.mark.parametrize("pause", [0, 0.0002, 0.002])
def test_pipelined_replies_keep_their_order(shop, pause):
    with connect(shop) as connection:
        for k in range(1, 21):
            connection.sendall(ask(k) if k % 7 else request("GET", "/healthz"))
            time.sleep(pause)
        lengths = [len(read_reply(connection)[2].get("items", ())) for _ in range(20)]
    assert lengths == [k if k % 7 else 0 for k in range(1, 21)]


def test_a_body_that_looks_like_a_request_is_not_taken_for_one(shop):
    inner = ask(3)
    with connect(shop) as connection:
        connection.sendall(request("POST", "/v1/events", inner.decode(), headers="")[: -len(inner)])
        assert read_reply(connection)[0] == 422
        for data in inner, ask(5):
            connection.sendall(data)
            time.sleep(0.05)
        assert len(read_reply(connection)[2]["items"]) == 5


def test_a_request_in_flight_is_answered_before_the_server_stops(redis, data, name):
    with Server(data, redis=redis.url, redis_prefix=name) as server, connect(server) as connection:
        with socket.create_connection(("127.0.0.1", redis.port)) as control:
            control.sendall(b"CLIENT PAUSE 600\r\n")
            control.recv(5)
        connection.sendall(ask(3))
        time.sleep(0.1)
        server.process.terminate()
        status, headers, _ = read_reply(connection)
        assert (status, "connection" in headers, connection.recv(1)) == (200, True, b"")
