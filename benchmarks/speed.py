"""Time every command and route on a data set. Needs wrk and two cores: the service has one, wrk and Redis the other.

    python -m benchmarks.speed FOLDER [--model DIR] [--quick] [-- OPTIONS FOR hypernext train]

FOLDER holds train.csv.gz and perhaps items.csv, or is a folder of such folders. `benchmarks.generate` makes large ones.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.workloads import WORKLOADS, prepare_heavy_user, run_wrk
from hypernext_service.registry import Registry
from hypernext_training.reading import read_dataset
from tests.service.harness import Redis, Server, data_folder

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]


def command(name: str, *arguments: object, events: int = 0) -> None:
    began, line = time.perf_counter(), [sys.executable, "-m", "hypernext", *name.split(), *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(line, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, seconds = os.waitstatus_to_exitcode(status), time.perf_counter() - began
        if process.returncode not in (0, 3):  # 3 is a retrained model that was no better.
            output.seek(0)
            sys.exit(output.read())
    rate = f", {events / seconds:,.0f} events/s" if events else ""
    print(f"  hypernext {name:34} {seconds:7.1f} s, {usage.ru_maxrss / 1024:,.0f} MB{rate}", flush=True)


def pin(pid: int, core: int) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), {core})


def usage(pid: int) -> tuple[float, float]:
    """Resident megabytes and CPU seconds."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, (int(fields[11]) + int(fields[12])) / os.sysconf(
        "SC_CLK_TCK"
    )


def names_in(events: pl.DataFrame, categories: list[str]) -> dict[str, list[str]]:
    return {
        "users": events["user_id"].unique().sample(5000, with_replacement=True, seed=0).to_list(),
        "items": events["item_id"].sample(5000, with_replacement=True, seed=0).to_list(),
        "hubs": events["item_id"].value_counts(sort=True)["item_id"].head(20).to_list(),
        "categories": categories,
    }


def time_workers(data: Path, redis: Redis, names: dict[str, list[str]]) -> None:
    """Unpinned, and beside wrk and Redis, which matter less under the heavier load."""
    for workers in 1, len(os.sched_getaffinity(0)):
        with Server(data, redis=redis.url, workers=workers) as server:
            for name in "GET recommendations", "explain":
                rate, *_ = run_wrk(server.url, WORKLOADS[name], names, CLIENT_CORE)
                print(f"  {f'{name}, workers: {workers}':44} {rate:7,.0f}/s", flush=True)
            server.stop()


def time_routes(data: Path, redis: Redis, names: dict[str, list[str]]) -> None:
    began = time.perf_counter()
    with Server(data, redis=redis.url) as server:
        ready, pid = time.perf_counter() - began, server.process.pid
        while server.status()["graph_lag_events"]:
            time.sleep(0.2)
        busy = usage(pid)[1]
        time.sleep(3)
        print(f"  ready in {ready:.1f} s, {usage(pid)[0]:.0f} MB, {(usage(pid)[1] - busy) / 3:.1%} of a core when idle")
        pin(pid, SERVER_CORE)
        pin(redis.process.pid, CLIENT_CORE)
        prepare_heavy_user(server, names["items"])
        for name, workload in WORKLOADS.items():
            window = server.status()["window"]["number"]
            rate, median, p99 = run_wrk(server.url, workload, names, CLIENT_CORE)
            while (status := server.status())["graph_lag_events"]:
                time.sleep(0.1)
            closed = f", windows closed: {n}" if (n := status["window"]["number"] - window) else ""
            print(f"  {name:44} {rate:7,.0f}/s, median {median:.2f} ms, p99 {p99:.1f} ms{closed}", flush=True)
        print(f"  {usage(pid)[0]:.0f} MB after all that")


def benchmark(folder: Path, scratch: Path, data: Path, options: list[str], slow: bool) -> None:
    items = folder / "items.csv" if (folder / "items.csv").exists() else None
    files = [folder / "train.csv.gz", *(["--items", items] if items else [])]
    dataset = read_dataset(files[0], items).dataset
    events, categories = dataset.events, sorted({name for item in dataset.items for name in item.categories})
    print(f"{folder.name}: {len(events):,} events, {events['item_id'].n_unique():,} items")
    if not (data / "versions").exists():
        command("train", *files, "--out", data, *options, events=len(events))
    with Redis(scratch / "redis") as redis:
        store = ["--redis", redis.url]
        command("import", *files, *store, events=len(events))
        command("export", data, *store, "--out", scratch / "events.parquet", events=len(events))
        command("embeddings", data, *store, "--out", scratch / "embeddings.parquet")
        command("models list", data)
        if slow:
            command("recommend", data, *store, "--out", scratch / "lists.parquet")
            command("evaluate", *files, *options)
            command("retrain", data, *store, "--force")
        names = names_in(events, categories)
        time_workers(data, redis, names)
        time_routes(data, redis, names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", type=Path, help="a data folder whose active version is timed, in place of training")
    parser.add_argument("--quick", action="store_true", help="leave out recommend, evaluate and retrain")
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_intermixed_args()
    for events in sorted(arguments.folder.rglob("train.csv.gz")):
        with tempfile.TemporaryDirectory() as scratch:
            data = Path(scratch) / "data"
            if arguments.model:
                data_folder(data, Registry(arguments.model).active())
            benchmark(events.parent, Path(scratch), data, arguments.options, not arguments.quick)


if __name__ == "__main__":
    main()
