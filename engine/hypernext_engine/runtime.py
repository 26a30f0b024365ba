"""ONNX Runtime: the device, the graphs, and the tables that stay on the device between runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final, TypeAlias

import numpy as np

from hypernext_engine.arrays import grown
from hypernext_engine.compiled import Array
from hypernext_engine.errors import DeviceError
from hypernext_engine.settings import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at the first import.

import onnxruntime

Inputs: TypeAlias = dict[str, Array]
CPU: Final = "CPUExecutionProvider"
CUDA: Final = "CUDAExecutionProvider"


class Runtime:
    """Opens a folder's graphs, all on one device."""

    def __init__(self, folder: Path, device: Device = "cpu", threads: int = 1) -> None:
        self.folder, self._threads = folder, threads
        self.provider = CUDA if device != "cpu" and CUDA in onnxruntime.get_available_providers() else CPU
        if self.provider == CUDA:
            onnxruntime.preload_dlls()
            # Without a usable card ONNX Runtime falls back in silence, so only a session can tell.
            self.provider = self.session("write_rows").get_providers()[0]
        if device == "cuda" and self.provider != CUDA:
            raise DeviceError(
                "CUDA was asked for, but ONNX Runtime cannot use it. It needs an NVIDIA card and its driver, and "
                "hypernext[gpu] installed in place of hypernext[cpu]. Use --device cpu to serve without a card."
            )
        self.device = "cuda" if self.provider == CUDA else "cpu"
        self.binds = self.device != "cpu"
        """Whether tables are bound to graphs. On a CPU it is quicker to pass them, and only tests bind them."""
        self.row_writer = self.session("write_rows")

    def session(self, name: str, profile: Path | None = None) -> Any:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.inter_op_num_threads = self._threads, 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # Shapes differ from run to run, and each would keep a plan.
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 3
        options.enable_profiling, options.profile_file_prefix = profile is not None, str(profile)
        # TF32 would round scores enough to reorder them.
        providers = [(CUDA, {"use_tf32": 0}), CPU] if self.provider == CUDA else [CPU]
        return onnxruntime.InferenceSession(self.folder / f"{name}.onnx", options, providers=providers)


class Table:
    """A matrix on the device, with a copy that compiled code reads. On a CPU the two are the same memory."""

    def __init__(self, runtime: Runtime, values: Array) -> None:
        self._runtime = runtime
        self._upload(np.asarray(values))
        self.resize(len(values))

    def resize(self, rows: int) -> None:
        if rows > len(self.host):
            self._upload(grown(self.host, rows))
        self.rows, self.used = rows, self.host[:rows]

    def write(self, rows: Array, values: Array) -> None:
        """Change rows in place: the table is both the input and the output of the graph."""
        binding = self._runtime.row_writer.io_binding()
        binding.bind_ortvalue_input("table", self.value)
        binding.bind_cpu_input("rows", rows.astype(np.int64)[:, None])
        binding.bind_cpu_input("values", values)
        binding.bind_ortvalue_output("written", self.value)
        self._runtime.row_writer.run_with_iobinding(binding)
        if self._runtime.device != "cpu":
            self.host[rows] = values

    def _upload(self, values: Array) -> None:
        self.host = values
        self.value = onnxruntime.OrtValue.ortvalue_from_numpy(values, self._runtime.device, 0)


class Network:
    """One graph, some of whose inputs are tables. One thread runs it at a time."""

    def __init__(
        self, runtime: Runtime, name: str, tables: Mapping[str, Table] = {}, profile: Path | None = None
    ) -> None:
        self.session = session = runtime.session(name, profile)
        self._runtime, self._binding = runtime, session.io_binding()
        # The exporter drops the inputs that a model's settings leave unused.
        names = [entry.name for entry in session.get_inputs()]
        self.tables = {name: tables[name] for name in names if name in tables}
        self._inputs = [name for name in names if name not in tables]
        self._outputs = [entry.name for entry in session.get_outputs()]
        self._bound: dict[str, tuple[Any, int]] = {}

    def __call__(self, inputs: Inputs) -> list[Array]:
        if self._runtime.binds and self.tables:
            return self._run_bound(inputs)
        given = {name: inputs[name] for name in self._inputs}
        for name, table in self.tables.items():
            given[name] = table.used
        # The public `run` checks the inputs in Python first, which takes half as long again as a small graph.
        outputs: list[Array] = self.session._sess.run(self._outputs, given, None)
        return outputs

    def _run_bound(self, inputs: Inputs) -> list[Array]:
        binding = self._binding
        for name, table in self.tables.items():
            value, rows = current = table.value, table.rows
            if self._bound.get(name) != current:
                binding.bind_input(
                    name, self._runtime.device, 0, np.float32, (rows, table.host.shape[1]), value.data_ptr()
                )
                self._bound[name] = current  # Also keeps the memory alive while it is bound.
        for name in self._inputs:
            binding.bind_cpu_input(name, inputs[name])
        for name in self._outputs:
            binding.bind_output(name)
        self.session.run_with_iobinding(binding)
        return list(binding.copy_outputs_to_cpu())
