import asyncio
import shutil
import threading
import time

import polars as pl
import pytest

from hypernext_engine.events import Event, pack_history, pack_log
from hypernext_engine.frames import log_records
from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender
from hypernext_engine.versions import MANIFEST
from hypernext_service import snapshots
from hypernext_service.archive import purging
from hypernext_service.archive.files import Archive
from hypernext_service.bulk import export_events, import_dataset
from hypernext_service.errors import StoreError
from hypernext_service.maintenance import maintain
from hypernext_service.registry import Registry
from hypernext_service.replica import Replica, current_recommender
from hypernext_service.store import catalogue, histories, log, people
from tests.service.harness import Redis, Server, event, eventually, in_store

T = 1_750_000_000_000


async def post(store, count, user="u"):
    """Events of many users, in batches of every size."""
    events = [(f"{user}{n % 37}", Event(f"p{1 + n * n % 59}", T + n * 60_000)) for n in range(count)]
    for size in range(1, count):
        if batch := events[size * (size - 1) // 2 : size * (size + 1) // 2]:
            await histories.append(store, 0, "event", pack_log(batch))


def answers(recommender):
    queries = [Query(T, stored=pack_history([Event(f"p{n}", T - 1)] if n else [])) for n in range(12)]
    return recommender.recommend(queries), recommender.status()


def sweep(store):
    return maintain(store, sweep=True)


def test_the_graph_is_the_same_from_the_log_from_a_snapshot_and_from_the_archive(options, shop_dataset):
    async def change_everything(store):
        await post(store, 1500)
        await people.merge(store, "u1", "u2")
        await people.erase(store, "u3")
        await catalogue.edit(store, [{"item_id": "p2", "available": False}, {"item_id": "new", "title": "New"}])
        await post(store, 100, "v")

    untouched = answers(current_recommender(options))
    import_dataset(options, shop_dataset)
    assert answers(current_recommender(options)) == untouched, "events that were trained on must not count again"

    in_store(options, change_everything)
    from_log = answers(current_recommender(options))
    assert from_log != untouched
    in_store(options, maintain)
    assert [entry.kind for entry in in_store(options, lambda store: log.read(store, 0, 0))] == ["mark"]
    assert answers(current_recommender(options)) == from_log

    [snapshot] = snapshots.newest_first(options.data, Registry(options.data).active_name())
    next(path for path in snapshot.rglob("*") if path.is_file() and path.name != snapshots.POSITION).write_bytes(b"?")
    assert answers(current_recommender(options)) == from_log


def test_a_replica_that_fell_behind_the_trim_recovers(options):
    async def check(store):
        version = Registry(options.data).active()
        behind = await Replica.open(store, version)
        await post(store, 300)
        await maintain(store)
        await post(store, 20, "v")
        following = asyncio.create_task(behind.follow())
        [head] = await log.heads(store)
        await behind.reach({0: head.position}, patience=30)
        following.cancel()
        assert behind.events_so_far == [320]
        assert answers(behind.recommender) == answers((await Replica.open(store, version)).recommender)

    in_store(options, check)


def test_the_thread_that_a_gpu_gets_gives_the_same_answers(options):
    async def check(store):
        version = Registry(options.data).active()
        recommender = Recommender.load(version)
        recommender.provider = "CUDAExecutionProvider"
        threaded = Replica(store, recommender, [store.created])
        await post(store, 1500)
        await threaded.catch_up()
        assert await threaded.call(threading.get_ident) != threading.get_ident()
        assert await threaded.call(answers, recommender) == answers((await Replica.open(store, version)).recommender)

    in_store(options, check)


def test_posted_events_that_a_version_was_trained_on_count_once(options, shop_dataset, shop_version):
    untouched = answers(current_recommender(options))
    in_store(options, lambda store: histories.append(store, 0, "event", b"".join(log_records(shop_dataset.events))))
    assert answers(current_recommender(options)) != untouched

    manifest = options.data / "versions" / shop_version.name / MANIFEST
    trained_later = shop_version.manifest.model_copy(update={"created": time.time_ns() // 1_000_000})
    manifest.write_text(trained_later.model_dump_json())
    assert answers(current_recommender(options)) == untouched


def test_a_running_service_maintains_itself(options):
    with Server(options.data, redis=options.redis, redis_prefix=options.redis_prefix, log_limit=5) as server:
        server.post(*(event("u", "p1", n) for n in range(10)))
        eventually(lambda: "Maintenance done" in server.log.read_text(), 120)
        assert [entry.kind for entry in in_store(options, lambda store: log.read(store, 0, 0))] == ["mark"]
        assert len(server.history("u")) == len(export_events(options)) == 10


def test_a_sweep_leaves_no_trace_of_an_erased_user(options, tmp_path):
    def traces():
        archived = "".join(segment.read().write_csv() for segment in Archive(options.data).segments()).encode()
        files = b"".join(path.read_bytes() for path in server.folder.rglob("*.*"))
        return [b"secret" in archived, b"secret" in files]

    async def arrive(store):
        await post(store, 40, "secret-visitor")
        await post(store, 40)
        for n in range(37):
            await people.merge(store, f"secret-visitor{n}", "secret-account")
        await maintain(store)

    with Redis(tmp_path / "redis", "--rdbcompression", "no") as server:
        options = options.model_copy(update={"redis": server.url})
        in_store(options, arrive)
        earlier = {*options.data.glob("snapshots/*/*")}
        in_store(options, lambda store: people.erase(store, "secret-account"))
        assert traces() == [True, True]
        before = export_events(options)

        in_store(options, sweep)
        eventually(lambda: not server.call("INFO")["aof_rewrite_in_progress"] and server.call("DBSIZE"))
        eventually(lambda: len([*server.folder.rglob("*.*")]) == 3)
        assert traces() == [False, False]
        assert earlier
        assert not any(path.exists() for path in earlier)
        assert len(before) == 40
        assert export_events(options).equals(before)


def test_retention_deletes_old_events_and_keeps_item_changes(options, caplog):
    in_store(options, lambda store: post(store, 30))
    in_store(options, lambda store: catalogue.edit(store, [{"item_id": "p2", "available": False}]))
    in_store(options, maintain)
    in_store(options.model_copy(update={"archive_retention": 3600}), sweep)
    assert len(export_events(options)) == 30

    purging.expire(Archive(options.data), before=time.time_ns() // 1000)
    in_store(options, lambda store: post(store, 5, "v"))
    assert len(export_events(options)) == 5
    assert "missing" not in caplog.text
    shutil.rmtree(options.data / "snapshots")
    assert not current_recommender(options).item("p2").available


def test_an_export_from_a_folder_without_the_archive_says_so(options, tmp_path, caplog):
    in_store(options, lambda store: post(store, 30))
    in_store(options, maintain)
    assert export_events(options.model_copy(update={"data": tmp_path / "other"})).is_empty()
    assert "missing" in caplog.text


def test_the_archive_outlives_a_lost_redis(options):
    in_store(options, lambda store: post(store, 30))
    in_store(options, maintain)
    new = options.model_copy(update={"redis_prefix": f"{options.redis_prefix}2"})
    in_store(new, lambda store: post(store, 7, "v"))
    assert export_events(new).select(pl.col("user_id").str.head(1)).to_series().to_list().count("u") == 30
    assert len(export_events(new)) == 37


def test_idle_histories_leave_redis_and_stay_in_the_export(options, redis):
    def lifetime(user_id):
        return redis.call("TTL", f"{options.redis_prefix}:{{0}}:h:{user_id}")

    with_ttl = options.model_copy(update={"user_ttl": 1000})
    in_store(options, lambda store: post(store, 3, "before"))
    in_store(with_ttl, lambda store: post(store, 3, "after"))
    assert lifetime("before0") == -1
    assert 0 < lifetime("after0") <= 1000
    in_store(with_ttl, sweep)
    assert 0 < lifetime("before0") <= 1000

    redis.call("PEXPIRE", f"{options.redis_prefix}:{{0}}:h:before0", 0)
    assert len(export_events(options)) == 6
    in_store(options, sweep)
    assert lifetime("after0") == -1


def test_nothing_is_trimmed_while_the_archive_cannot_be_used(options):
    in_store(options, lambda store: post(store, 3))
    (options.data / "archive").mkdir()
    (options.data / "archive" / "archive.json").write_text('{"format": 99}')
    with pytest.raises(StoreError, match="format 99"):
        in_store(options, maintain)
    assert in_store(options, lambda store: log.read(store, 0, 0))[0].kind == "event"
