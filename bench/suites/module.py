"""The Python module: with a path beside the command, and with a ModelProto beside onnxslim.

OPGRAFT_MODELS chooses the models, as for the suite `optimize`.
"""

import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import onnx
import onnxslim
import opgraft

from bench import harness
from bench.suites.chain import LARGE, chain_model
from bench.suites.optimize import chosen_models


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def file_to_file(model: Path) -> float:
    with tempfile.TemporaryDirectory(dir=harness.INPUTS) as folder:
        return seconds(
            lambda: opgraft.apply(model, opgraft.Rules.load("std/optimize"), output=Path(folder, model.name))
        )


def with_a_path(model: Path) -> tuple[float, float]:
    """The best of the command's turns and of the module's. Each compiles its rules and writes a new file."""
    command, module = [], []
    for _ in range(5):
        command.append(harness.apply(model, times=1).seconds)
        module.append(file_to_file(model))
    return min(command), min(module)


def with_a_proto(model: Path) -> tuple[float, float, float]:
    """The time of onnxslim, ours, and that of only serialising the model and parsing it again."""
    proto = onnx.load(model)
    ours = min(seconds(lambda: opgraft.apply(proto).model) for _ in range(3))
    crossing = min(seconds(lambda: onnx.load_from_string(proto.SerializeToString())) for _ in range(3))
    return seconds(lambda: onnxslim.slim(proto)), ours, crossing


def run() -> None:
    rows, overheads, leads = [], [], []
    for model in [*map(harness.corpus_model, chosen_models()), chain_model(LARGE)]:
        command, module = with_a_path(model)
        overheads.append(module / command)
        rows.append([model.stem, f"{command:.3f}", f"{module:.3f}"])
        if model.stem.startswith("chain"):
            rows[-1] += ["", "", "", ""]
            continue
        theirs, ours, crossing = with_a_proto(model)
        leads.append(theirs / ours)
        rows[-1] += [f"{theirs:.2f}", f"{ours:.3f}", f"{crossing:.3f}", f"{leads[-1]:.1f}x"]
    peer = f"onnxslim {version('onnxslim')} (s)"
    header = ["model", "command (s)", "with a path (s)", peer, "with a ModelProto (s)", "protobuf alone (s)", "lead"]
    harness.print_table(header, rows)
    harness.print_goals(
        harness.at_most("with a path, the most time against the command's", 100 * max(overheads), 110, "%"),
        harness.at_least("with a ModelProto, the least lead", min(leads), 5, "x"),
    )
