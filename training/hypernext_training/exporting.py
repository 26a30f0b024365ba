"""Writing networks as ONNX graphs. A graph that disagrees with torch on inputs of another shape is an error."""

import copy
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Final, TypeAlias

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from hypernext_engine.arrays import grown
from hypernext_engine.encoders import ENCODERS
from hypernext_engine.errors import ModelError
from hypernext_engine.events import DAY, HOUR
from hypernext_engine.graph.fold import fold
from hypernext_engine.graph.state import Graph
from hypernext_engine.graph.window import open_next_window
from hypernext_engine.parsing import ENTRY
from hypernext_engine.runtime import Inputs, Runtime
from hypernext_models.blend import Blend
from hypernext_models.encoder import Tables
from hypernext_training.learner import Learner

_Outputs: TypeAlias = Tensor | tuple[Tensor, ...]
_OPSET: Final = 20
_TOLERANCE: Final = 2e-3


def export_encoder(learner: Learner, known: int, folder: Path) -> None:
    """The items from row `known` on are unknown to training, and share the static table's last row."""
    static = grown(learner.static[:known].numpy(force=True), known + 1)[: known + 1]
    if not np.isfinite(static).all():
        raise ModelError("Training diverged, and no model was written. Try a lower learning_rate.")
    np.save(folder / "static.npy", static)
    np.save(folder / "users.npy", learner.users)
    _write_table_graphs(folder, static.shape[1])

    model = copy.deepcopy(learner.model).cpu().eval()
    traced, checked = sample_inputs(learner, 40), sample_inputs(learner, 90)
    for name in traced:

        def network(static: Tensor, dynamic: Tensor, _name: str = name, **inputs: Tensor) -> _Outputs:
            lookup = nn.functional.embedding
            tables = Tables(lambda rows: lookup(rows.clamp(max=known), static), lambda rows: lookup(rows, dynamic))
            outputs: _Outputs = getattr(model, _name)(tables, **inputs)
            return outputs

        _export(network, model, folder, name, {"static": static, **traced[name]}, {"static": static, **checked[name]})


def export_blend(blend: Blend, folder: Path) -> None:
    features = np.random.default_rng(0).random((12, len(blend.rule)), np.float32) * 8
    _export(blend.eval(), blend, folder, "blend", {"features": features[:5]}, {"features": features})


def sample_inputs(learner: Learner, size: int) -> dict[str, Inputs]:
    """Inputs for each network, from a small made-up window and real histories, with a random dynamic table."""
    random, examples = np.random.default_rng(size), learner.examples
    profile = learner.profile.model_copy(update={"window_events": size})
    entries = np.zeros(size, ENTRY)
    entries["user"], entries["item"] = 1 + np.arange(size) // 3, random.integers(profile.items, size=size)
    entries["time"], entries["type"] = np.arange(size) // 3 * DAY + np.arange(size) * HOUR, examples.types["key"][0]
    graph = Graph.empty(profile, learner.settings).with_room(profile.items)
    encoder = ENCODERS[profile.encoder](profile, learner.settings, learner.users, graph.types)
    dynamic = random.standard_normal((encoder.dynamic_rows(profile.items), learner.model.dynamic_width), np.float32)
    fold(graph, examples.shelf, entries, False)
    closing = encoder.close(graph, examples.shelf)
    open_next_window(graph)
    encoder.commit(closing)
    events = examples.between(max(0, len(examples.entries) - 10**6), len(examples.entries))
    inputs = {
        "refresh": closing.inputs,
        "encode": encoder.encode_inputs(examples.histories(random.choice(events, size // 8)), examples.shelf),
        "items": encoder.item_inputs(entries["item"].copy(), examples.shelf),
    }
    return {name: {"dynamic": dynamic * 0.1, **arrays} for name, arrays in inputs.items()}


class _Positional(nn.Module):
    def __init__(self, network: Callable[..., _Outputs], weights: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.weights, self.names = network, weights, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        outputs = self.network(**dict(zip(self.names, inputs, strict=True)))
        return outputs if isinstance(outputs, tuple) else (outputs,)


def _export(
    network: Callable[..., _Outputs], weights: nn.Module, folder: Path, name: str, traced: Inputs, checked: Inputs
) -> None:
    module = _Positional(network, weights, list(traced)).eval()
    fixed_last = {"static", "dynamic", "features"}
    axes = {
        key: {axis: f"{key}_{axis}" for axis in range(array.ndim - (key in fixed_last))}
        for key, array in traced.items()
    }
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        expected = [output.numpy() for output in module(*map(torch.from_numpy, checked.values()))]
        outputs = {f"output_{number}": {0: f"rows_{number}"} for number in range(len(expected))}
        # The tracing exporter takes a tenth of the time of the newer one, and the check below guards its weak spot.
        torch.onnx.export(
            module,
            tuple(map(torch.from_numpy, traced.values())),
            folder / f"{name}.onnx",
            input_names=list(traced),
            output_names=list(outputs),
            dynamic_axes=axes | outputs,
            opset_version=_OPSET,
            dynamo=False,
        )
    session = Runtime(folder).session(name)
    found = session.run(None, {entry.name: checked[entry.name] for entry in session.get_inputs()})
    for ours, theirs in zip(found, expected, strict=True):
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise ModelError(f"The exported {name} graph disagrees with torch, so no model was written.")


def _write_table_graphs(folder: Path, width: int) -> None:
    """The graphs that have no weights."""
    graphs = {
        "write_rows": """(float[N, W] table, int64[R, 1] rows, float[R, W] values) => (float[N, W] written) {
            written = ScatterND(table, rows, values)
        }""",
        "shortlist": f"""(float[N, {width}] table, float[B, {width}] queries, int64[1] length) => (int64[B, K] rows) {{
            scores = Gemm<transB = 1>(queries, table)
            best, rows = TopK(scores, length)
        }}""",
    }
    for name, text in graphs.items():
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {_OPSET}]> {name} {text}')
        onnx.save(model, folder / f"{name}.onnx")
