"""A model with 8 GB of external data: copied beside `cp`, and with every weight folded. Needs 17 GB of disk.

OPGRAFT_BENCH_GIGABYTES sets another size.
"""

import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench import harness

WIDTH = 4096
TENSOR_BYTES = WIDTH * WIDTH * 4
GAIN = np.linspace(0.5, 1.5, WIDTH, dtype=np.float32)


@dataclass(frozen=True)
class Job:
    name: str
    # What each weight passes through on the way to its MatMul, and the same in NumPy.
    ops: list[str]
    expected: Callable[[Any], Any]


JOBS = [
    Job("untouched", [], lambda w: w),
    Job("scaled", ["Mul"], lambda w: w * GAIN),
    Job("transposed", ["Transpose"], lambda w: w.T),
    Job("scaled, transposed, shifted", ["Mul", "Transpose", "Add"], lambda w: (w * GAIN).T + GAIN),
]


def write_data(path: Path, layers: int) -> None:
    weight = np.random.default_rng(0).random((WIDTH, WIDTH), np.float32)
    with path.open("wb") as file:
        for _ in range(layers):
            weight += 1
            weight.tofile(file)


def write_model(path: Path, data: Path, layers: int, ops: list[str]) -> None:
    nodes, weights = [], [numpy_helper.from_array(GAIN, "gain")]
    for layer in range(layers):
        name = f"w{layer}"
        weight = onnx.TensorProto(name=name, data_type=onnx.TensorProto.FLOAT, dims=[WIDTH, WIDTH])
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in ("location", data.name), ("offset", layer * TENSOR_BYTES), ("length", TENSOR_BYTES):
            weight.external_data.add(key=key, value=str(value))
        weights.append(weight)
        for op in ops:
            nodes.append(helper.make_node(op, [name] if op == "Transpose" else [name, "gain"], [name := name + op]))
        nodes.append(helper.make_node("MatMul", [f"x{layer}", name], [f"x{layer + 1}"]))
    first, last = (helper.make_tensor_value_info(f"x{i}", onnx.TensorProto.FLOAT, ["n", WIDTH]) for i in (0, layers))
    graph = helper.make_graph(nodes, "layers", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)


def check(output: Path, data: Path, layers: int, job: Job) -> None:
    graph = onnx.load(output, load_external_data=False).graph
    if [node.op_type for node in graph.node] != ["MatMul"] * layers:
        raise RuntimeError(f"{job.name}: some weights were not folded")
    tensor = next(each for each in graph.initializer if each.name == graph.node[-1].input[1])
    last = np.fromfile(data, np.float32, offset=(layers - 1) * TENSOR_BYTES).reshape(WIDTH, WIDTH)
    np.testing.assert_array_equal(numpy_helper.to_array(tensor, str(output.parent)), job.expected(last))


def into_new(folder: Path, *command: object) -> harness.Run:
    """Starts with no writes pending, so that no run pays for the one before."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.sync()
    return harness.measure(*command)


def run() -> None:
    layers = -int(-float(os.environ.get("OPGRAFT_BENCH_GIGABYTES", 8)) * 1e9 // TENSOR_BYTES)
    harness.INPUTS.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=harness.INPUTS) as name:
        model, data, output = Path(name, "m.onnx"), Path(name, "m.data"), Path(name, "out", "m.onnx")
        write_data(data, layers)
        runs = {"cp": harness.fastest(2, lambda: into_new(output.parent, "cp", data, output.parent))}
        command = [harness.OPGRAFT, "apply", model, "-o", output, "-r", "std/optimize"]
        for job in JOBS:
            write_model(model, data, layers, job.ops)
            runs[job.name] = harness.fastest(1 if job.ops else 2, lambda: into_new(output.parent, *command))
            check(output, data, layers, job)
    harness.print_table(
        [f"{layers} weights, {layers * TENSOR_BYTES / 1e9:.1f} GB, std/optimize", "file to file (s)", "peak (MB)"],
        [[name, f"{each.seconds:.2f}", f"{each.megabytes:.0f}"] for name, each in runs.items()],
    )
    folded = max(runs[job.name].megabytes for job in JOBS if job.ops)
    harness.print_goals(
        harness.at_most("memory, untouched", runs["untouched"].megabytes, 100, " MB"),
        harness.at_most("time, untouched, against cp", runs["untouched"].seconds / runs["cp"].seconds, 1.5, "x"),
        harness.at_most("memory, every weight folded", folded, 200 + 3 * TENSOR_BYTES // 10**6, " MB"),
    )
