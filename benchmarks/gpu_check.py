"""On a machine with a card: check each graph's provider, node placement and agreement with the CPU, then time it.

    python -m benchmarks.gpu_check [--device cpu]

It trains a small model with each encoder, and needs neither Redis nor the web libraries. With `--device cpu` the same
checks compare the CPU with itself, with and without binding.
"""

import argparse
import json
import sys
import tempfile
import timeit
from collections import Counter
from pathlib import Path

import numpy as np

from hypernext_engine.encoders import ENCODERS
from hypernext_engine.errors import HypernextError
from hypernext_engine.frames import Dataset
from hypernext_engine.queries import Query
from hypernext_engine.recommender import Recommender
from hypernext_engine.runtime import Inputs, Network
from hypernext_engine.settings import Device, Settings
from hypernext_engine.versions import ModelVersion
from hypernext_training.examples import packed_log
from hypernext_training.replay import stored_histories
from hypernext_training.samples import city
from hypernext_training.trainer import train

HEAVY = {"MatMul", "FusedMatMul", "Gemm", "FusedGemm", "Softmax", "TopK", "LayerNormalization", "ScatterElements"}
"""ONNX Runtime rightly keeps arithmetic on shapes on the CPU. These must not be there."""
TOLERANCE = 2e-3


def networks(recommender: Recommender) -> dict[str, Network]:
    return {**recommender.vectors.networks, **({"blend": recommender.blend} if recommender.blend else {})}


def exercise(recommender: Recommender, later: Dataset, queries: list[Query]) -> dict[str, Inputs]:
    """Close some windows and answer a batch. Returns the last inputs of each graph."""
    seen: dict[str, Inputs] = {}

    def recording(name: str, network: Network):
        return lambda inputs: network(seen.update({name: inputs}) or inputs)

    graphs = networks(recommender)
    recommender.vectors.networks = {name: recording(name, graphs[name]) for name in recommender.vectors.networks}
    recommender.blend = recording("blend", graphs["blend"])
    recommender.put_items(later.items)
    for log in packed_log(later.events):
        recommender.catch_up(log)
    recommender.recommend(queries)
    recommender.blend = graphs.pop("blend")
    recommender.vectors.networks = graphs
    return seen


def misplaced(recommender: Recommender, name: str, inputs: Inputs, folder: Path) -> Counter[str]:
    network = networks(recommender)[name]
    profiled = Network(recommender.runtime, name, network.tables, profile=folder / name)
    profiled(inputs)
    events = json.loads(Path(profiled.session.end_profiling()).read_text("utf-8"))
    nodes = [event["args"] for event in events if "provider" in event.get("args", {})]
    return Counter(
        node["op_name"] for node in nodes if node["provider"] != recommender.provider and node["op_name"] in HEAVY
    )


def check(version: ModelVersion, later: Dataset, device: Device, folder: Path) -> bool:
    histories = stored_histories(later.events, later.events["user_id"].unique(maintain_order=True)[:64])
    queries = [Query(time, user, stored) for user, (stored, _, time) in histories.items()]
    on_cpu, on_device = Recommender.load(version), Recommender.load(version, device=device)
    on_device.runtime.binds = True
    inputs = exercise(on_cpu, later, queries)
    exercise(on_device, later, queries)

    table = on_device.vectors.items
    passed = np.allclose(table.value.numpy()[: table.rows], on_cpu.vectors.items.used, atol=TOLERANCE)
    print(f"{on_cpu.profile.encoder} on {on_device.provider}: rows written in place {'agree' if passed else 'DIFFER'}")
    for name, network in networks(on_device).items():
        expected, found = (np.concatenate(run(inputs[name]), axis=None) for run in (networks(on_cpu)[name], network))
        if name == "shortlist":  # Near ties may swap places, so the scores are compared.
            queries = inputs[name]["queries"][..., None]
            expected, found = (table.host[rows.reshape(len(queries), -1)] @ queries for rows in (expected, found))
        difference, wrong = float(np.abs(expected - found).max()), misplaced(on_device, name, inputs[name], folder)
        is_good = difference < TOLERANCE and not wrong and network.session.get_providers()[0] == on_device.provider
        cpu_ms, device_ms = (
            min(timeit.repeat(lambda run=run, given=inputs[name]: run(given), number=10, repeat=3)) * 100
            for run in (networks(on_cpu)[name], network)
        )
        print(
            f"  {name:10} {'ok' if is_good else 'FAILED':6} difference {difference:.1e}, off the device: "
            f"{dict(wrong) or 'none'}, {cpu_ms:.3f} ms on the CPU, {device_ms:.3f} ms on the device"
        )
        passed &= is_good
    return bool(passed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    device, sample, results = parser.parse_args().device, city(), []
    past, later = Dataset(sample.events[:-2000], sample.items), Dataset(sample.events[-2000:], sample.items)
    try:
        for encoder in ENCODERS:
            with tempfile.TemporaryDirectory() as folder:
                version = train(past, Settings(encoder=encoder, max_epochs=1), Path(folder))
                results.append(check(version, later, device, Path(folder)))
    except HypernextError as error:
        sys.exit(str(error))
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
