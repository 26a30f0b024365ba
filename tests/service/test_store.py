import asyncio
import gc
import itertools
import secrets
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypernext_engine.errors import HypernextError
from hypernext_engine.events import Event, pack_log, unpack_history, unpack_log
from hypernext_service.archive.rows import to_entries, to_rows
from hypernext_service.errors import StoreError
from hypernext_service.options import Options
from hypernext_service.store import connection, histories, log, people
from hypernext_service.store.log import Entry
from tests.service.harness import Redis, free_port, in_store, on_a_line

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=80)
# Few and overlapping values, so that one field's text often turns up in another.
texts = st.sampled_from(["a", "aa", "\0\0\0\0\0\0\0"])
events = st.builds(Event, texts, st.sampled_from([-1, 0, 1, 127, 128]), texts | st.just(""), texts | st.just(""))


async def nothing(store):
    pass


async def post(store, user_id, *items):
    log = pack_log((user_id, Event(item_id, 0)) for item_id in items)
    await histories.append(store, store.partition_of(user_id), "event", log)


async def items_of(store, user_id):
    [(_, history)] = await histories.read(store, store.partition_of(user_id), [user_id])
    return [event.item_id for event in unpack_history(history)]


def repeats(new, old):
    return new.event_id == old.event_id if new.event_id else new[:3] == old[:3]


@SEEDED
@given(st.lists(st.lists(st.tuples(st.sampled_from("uv"), events), min_size=1, max_size=8), max_size=6))
def test_the_append_script_agrees_with_a_list(redis, batches):
    async def check(store):
        expected, logged = {"u": [], "v": []}, []
        for batch in batches:
            outcomes = b""
            for user_id, event in batch:
                is_new = not any(repeats(event, old) for old in expected[user_id])
                outcomes += b"a" if is_new else b"d"
                expected[user_id] += [event] * is_new
                logged += [(user_id, event)] * is_new
            expected = {user_id: sorted(all_, key=lambda e: e.timestamp)[-6:] for user_id, all_ in expected.items()}
            assert (await histories.append(store, 0, "event", pack_log(batch))).outcomes == outcomes
            assert {user: unpack_history(h) for user, h in await histories.read(store, 0, "uv")} == expected
        assert [pair for entry in await log.read(store, 0, 0) for pair in unpack_log(entry.payload)] == logged
        assert (await log.heads(store))[0].events_so_far == len(logged)

    in_store(Options(redis=redis.url, redis_prefix=secrets.token_hex(6), max_history=6), check)


any_events = st.builds(Event, st.text(min_size=1), st.integers(-(2**46), 2**47), st.text(), st.text())
contents = st.tuples(
    st.sampled_from(log.EVENT_KINDS), st.lists(st.tuples(st.text(min_size=1), any_events), min_size=1).map(pack_log)
) | st.sampled_from([("mark", b""), ("erase", b"-5"), ("merge", b'["a","b"]')])


@SEEDED
@given(st.lists(contents, min_size=1, max_size=5))
def test_entries_survive_the_archive(contents):
    entries = [Entry(position, 0, 0, *content) for position, content in enumerate(contents)]
    assert list(to_entries(to_rows(entries))) == entries


def test_a_user_with_twenty_events_takes_at_most_600_bytes(options, redis):
    async def post_one_at_a_time(store):
        for n in range(20):
            await histories.append(store, 0, "event", pack_log([("u123456", Event(f"i{12345 + n}", n, "view"))]))
        return histories.key_of(store, "u123456")

    assert redis.call("MEMORY USAGE", in_store(options, post_one_at_a_time)) <= 600


def test_prefixes_keep_stores_apart(options):
    in_store(options, lambda store: post(store, "u", "a"))
    other = options.model_copy(update={"redis_prefix": f"{options.redis_prefix}2"})
    assert in_store(other, lambda store: items_of(store, "u")) == []


def test_a_cluster_gets_sixteen_partitions_spread_evenly(cluster_url, name):
    async def shards(store):
        await store.client.initialize()
        return sorted(store.client.get_node_from_key(store.key(p, "log")).name for p in store.partitions)

    names = in_store(Options(redis=cluster_url, redis_prefix=name), shards)
    assert len(names) == 16
    assert {len(list(group)) for _, group in itertools.groupby(names)} == {5, 6}


@pytest.mark.parametrize("steps", range(1, 7))
def test_a_merge_cut_short_at_any_step_can_be_finished(any_redis_url, name, steps):
    async def check(store):
        await post(store, "visitor", "a", "b")
        await post(store, "account", "b", "c")
        command, calls = store.command, itertools.count()

        async def crashing(*words):
            if next(calls) == steps:
                raise InterruptedError
            return await command(*words)

        store.command = crashing
        with pytest.raises(InterruptedError):
            await people.merge(store, "visitor", "account")
        store.command = command

        for partition in store.partitions:
            await people.finish_merges(store, partition)
        both = [await items_of(store, "visitor"), await items_of(store, "account")]
        assert both in ([["a", "b"], ["b", "c"]], [["b", "c", "a"]] * 2)
        await people.merge(store, "visitor", "account")
        assert await items_of(store, "account") == ["b", "c", "a"]

    in_store(Options(redis=any_redis_url, redis_prefix=name), check)


def test_opposite_merges_at_once_lose_nothing(any_redis_url, name):
    async def check(store):
        await post(store, "a", "1")
        await post(store, "b", "2")
        await asyncio.gather(people.merge(store, "a", "b"), people.merge(store, "b", "a"))
        assert sorted(await items_of(store, "a")) == sorted(await items_of(store, "b")) == ["1", "2"]

    in_store(Options(redis=any_redis_url, redis_prefix=name), check)


def test_an_unknown_format_is_refused(options, redis):
    redis.call("SET", f"{options.redis_prefix}:meta", '{"format": 99}')
    with pytest.raises(StoreError, match="format 99"):
        in_store(options, nothing)


def test_a_redis_that_evicts_is_refused_and_one_that_forgets_is_reported(tmp_path):
    def warnings():
        return " ".join(in_store(Options(redis=server.url), lambda store: connection.inspect(store.client)))

    with Redis(tmp_path) as server:
        assert warnings() == ""
        server.call("CONFIG SET", "appendfsync", "everysec")
        assert "appendfsync" in warnings()
        server.call("CONFIG SET", "appendonly", "no")
        assert "appendonly" in warnings()
        server.call("CONFIG SET", "maxmemory-policy", "allkeys-lru")
        with pytest.raises(StoreError, match="noeviction"):
            warnings()


def test_a_cluster_node_needs_a_cluster_url(cluster_url):
    with pytest.raises(StoreError, match=r"redis\+cluster://"):
        in_store(Options(redis=cluster_url.replace("+cluster", "")), nothing)


# redis-py does not wait for the socket of a refused TLS connection to close, and the loop may end first.
@pytest.mark.filterwarnings("ignore:unclosed:ResourceWarning")
def test_tls_and_a_password(tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    tls = ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with Redis(tmp_path, "--requirepass", "s3cret/", *tls):
        url = f"rediss://:s3cret%2F@127.0.0.1:{port}?ssl_ca_certs={certificate}"
        in_store(Options(redis=url), lambda store: post(store, "u", "a"))
        assert in_store(Options(redis=url), lambda store: items_of(store, "u")) == ["a"]
        assert on_a_line(url, lambda line: line.command("ECHO", "hello")) == b"hello"
        wrong = [url.replace("%2F", "2"), url.replace("%2F", "/"), url.partition("?")[0], f"{url}&colour=red"]
        for each in [*wrong, url.replace("rediss", "https")]:
            with pytest.raises(HypernextError) as refusal:
                in_store(Options(redis=each), nothing)
            assert "s3cret" not in str(refusal.value)
    del refusal
    gc.collect()
