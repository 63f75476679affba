"""Real models against ONNX Runtime and OpenVINO: inferred types, --verify, opset 23, half precision and IR.

OPGRAFT_MODELS chooses the models, as for the suite `optimize`.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.capi import onnxruntime_pybind11_state as failures

import support
import type_support
from bench import harness
from bench.suites.commands import convert_to_ir
from bench.suites.optimize import Feeds, chosen_models, difference, halved, largest_error, ops_in


def type_counts(model: Path, feeds: Feeds) -> list[int]:
    """The main graph's values, those without a rank, and those that ONNX Runtime contradicts at one of two sizes."""
    loaded = onnx.load(model)
    types = type_support.inferred_types(loaded)
    names = [name for node in loaded.graph.node for name in node.output if name]
    wrong = type_support.wrong_types(loaded, types, feeds, halved(support.session(model), feeds))
    return [len(names), sum(types[name].dims is None for name in names), len(wrong)]


def variant(model: Path, feeds: Feeds, folder: Path, *options: object) -> str:
    target = folder / "variant.onnx"
    harness.measure(harness.OPGRAFT, "apply", model, "-o", target, *options)
    try:
        return f"{ops_in(target)} ops, {difference(model, target, feeds):.0e}"
    except failures.NotImplemented:
        return f"{ops_in(target)} ops; ONNX Runtime lacks a kernel"


def through_ir(model: Path, feeds: Feeds, folder: Path, compress: bool) -> str:
    """OpenVINO's conversion of the model, before and after std/optimize."""
    # OpenVINO reports its use over the network, unless this import fails.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import ir_support

    before, after = folder / "before.xml", folder / "after.xml"
    try:
        convert_to_ir(model, before, compress)
    except RuntimeError:
        return "OpenVINO cannot convert it"
    nodes = harness.measure(harness.OPGRAFT, "apply", before, "-o", after, "--json").report["nodes"]
    wanted, found = (ir_support.compiled(path)(feeds).to_tuple() for path in (before, after))
    return f"{nodes['before']} to {nodes['after']}, {largest_error(found, wanted):.0e}"


def run() -> None:
    header = [
        "model",
        "values",
        "no rank",
        "wrong",
        "--verify (s)",
        "checked",
        "not",
        "--opset 23",
        "f16",
        "IR",
        "IR, f16",
    ]
    rows = []
    for name in chosen_models():
        model = harness.corpus_model(name)
        feeds = dict(np.load(model.with_suffix(".npz")))
        verified = harness.apply(model, "--verify", times=1)
        counts = verified.report["verify"]
        with tempfile.TemporaryDirectory(dir=harness.INPUTS) as scratch:
            folder = Path(scratch)
            rows.append(
                [
                    name,
                    *type_counts(model, feeds),
                    *(f"{verified.seconds:.2f}", counts["checked"], counts["unchecked"]),
                    variant(model, feeds, folder, "--opset", 23),
                    variant(model, feeds, folder, "-r", "std/optimize", "-r", "std/precision/f16"),
                    *(through_ir(model, feeds, folder, compress) for compress in (False, True)),
                ]
            )
    harness.print_table(header, rows)
