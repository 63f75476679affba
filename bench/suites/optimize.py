"""std/optimize beside four other optimisers: ops left, time, memory, equal outputs and the speed of the result.

OPGRAFT_MODELS chooses the models: names from `bench/corpus/` with spaces between, or `all`. The default is the seven
of `export_models.py`.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from bench import harness
from bench.corpus import optimize_peers

Feeds = dict[str, Any]

MOST_OPS = {
    "mobilenet_v3": 140,
    "resnet50": 122,
    "vit_small": 580,
    "bert_base": 660,
    "bilstm": 11,
    "llama_dynamo": 510,
    "llama_80_layers": 5000,
}


@dataclass(frozen=True)
class Result:
    ops: int
    seconds: float
    megabytes: float


def count_ops(graph: onnx.GraphProto) -> int:
    return sum((node.op_type != "Constant") + sum(count_ops(a.g) for a in node.attribute) for node in graph.node)


def ops_in(path: Path) -> int:
    return count_ops(onnx.load(path, load_external_data=False).graph)


def run_peer(peer: str, model: Path) -> Result | None:
    """None if the peer fails on the model."""
    with tempfile.TemporaryDirectory(dir=harness.INPUTS) as folder:
        target = Path(folder, model.name)
        try:
            run = harness.measure(sys.executable, optimize_peers.__file__, peer, model, target)
        except RuntimeError:
            return None
        return Result(ops_in(target), run.seconds, run.megabytes)


def run_peers(model: Path) -> dict[str, Result | None]:
    """The fastest gets as many tries as opgraft."""
    results = {peer: run_peer(peer, model) for peer in optimize_peers.PEERS}
    best = min((result.seconds, peer) for peer, result in results.items() if result)[1]
    tries = [results[best], run_peer(best, model), run_peer(best, model)]
    return results | {best: min(filter(None, tries), key=lambda each: each.seconds)}


def open_session(path: Path, level: Any) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads, options.log_severity_level = level, 1, 4
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def halved(session: ort.InferenceSession, feeds: Feeds) -> Feeds:
    """The same inputs with each dynamic dim at half its size."""
    smaller = {}
    for value in session.get_inputs():
        sizes = zip(value.shape, feeds[value.name].shape)
        kept = tuple(slice(size if isinstance(dim, int) else (size + 1) // 2) for dim, size in sizes)
        smaller[value.name] = feeds[value.name][kept]
    return smaller


def largest_error(found: Sequence[Any], wanted: Sequence[Any]) -> float:
    """Relative where a value exceeds 1."""
    errors = [0.0]
    for one, other in zip(found, wanted, strict=True):
        if one.shape != other.shape:
            return np.inf
        errors.append(np.max(np.abs(one.astype(float) - other) / np.maximum(np.abs(other), 1), initial=0))
    return float(np.max(errors))


def difference(before: Path, after: Path, feeds: Feeds) -> float:
    """The largest at two input sizes, with ONNX Runtime's optimiser off."""
    old, new = (open_session(path, ort.GraphOptimizationLevel.ORT_DISABLE_ALL) for path in (before, after))
    return float(
        np.max([largest_error(new.run(None, each), old.run(None, each)) for each in (feeds, halved(old, feeds))])
    )


def best_seconds(paths: Sequence[Path], level: Any, feeds: Feeds, least_turns: int) -> list[float]:
    """The best inference time of each model, on one thread. They take turns."""
    sessions = [open_session(path, level) for path in paths]
    turns: list[list[float]] = [[] for _ in paths]
    while len(turns[0]) < least_turns or sum(turns[0]) < 0.5:
        for session, seconds in zip(sessions, turns, strict=True):
            start = time.process_time()
            session.run(None, feeds)
            seconds.append(time.process_time() - start)
    return [min(seconds) for seconds in turns]


def inference_ratio(before: Path, after: Path, feeds: Feeds) -> float:
    """The result's time over the input's in ONNX Runtime with its optimiser on."""
    old, new = best_seconds([before, after], ort.GraphOptimizationLevel.ORT_ENABLE_ALL, feeds, least_turns=3)
    return new / old


def check_result(model: Path) -> tuple[int, float, float]:
    """The ops left, the difference of the outputs, and the ratio of the inference times."""
    feeds = dict(np.load(model.with_suffix(".npz")))
    with tempfile.TemporaryDirectory(dir=harness.INPUTS) as folder:
        target = Path(folder, model.name)
        harness.measure(harness.OPGRAFT, "apply", model, "-o", target)
        return ops_in(target), difference(model, target, feeds), inference_ratio(model, target, feeds)


def chosen_models() -> list[str]:
    names = os.environ.get("OPGRAFT_MODELS", "").split()
    return sorted(path.stem for path in harness.CORPUS.glob("*.npz")) if names == ["all"] else names or [*MOST_OPS]


def run() -> None:
    counts, costs, savings, speedups = [], [], [], []
    for name in chosen_models():
        model = harness.corpus_model(name)
        ours = harness.apply(model)
        ops, error, inference = check_result(model)
        peers = run_peers(model)
        finished = [each for each in peers.values() if each]
        fastest, leanest = min(each.seconds for each in finished), min(each.megabytes for each in finished)
        most = min(MOST_OPS.get(name, sys.maxsize), *(each.ops for each in finished))
        speedups.append(fastest / ours.seconds)
        theirs = [each.ops if each else "fails" for each in peers.values()]
        counts.append(
            [name, ops_in(model), *theirs, ops, "yes" if ops <= most else "NO", f"{error:.0e}", f"{inference:.2f}"]
        )
        costs.append(
            [
                name,
                f"{fastest:.2f}",
                f"{ours.seconds:.3f}",
                f"{speedups[-1]:.1f}x",
                f"{leanest:.0f}",
                f"{ours.megabytes:.0f}",
            ]
        )
        savings.append(leanest / ours.megabytes)
    versions = [f"{peer} {version(peer)}" for peer in optimize_peers.PEERS]
    harness.print_table(["ops", "input", *versions, "opgraft", "goal met", "difference", "inference time"], counts)
    harness.print_table(["", "fastest peer (s)", "opgraft (s)", "lead", "leanest peer (MB)", "opgraft (MB)"], costs)
    harness.print_goals(
        harness.at_least("least lead in time", min(speedups), 3, "x"),
        harness.at_least("geometric mean of the leads", statistics.geometric_mean(speedups), 8, "x"),
        *(
            harness.at_least(f"lead on {name}", lead, 50, "x")
            for name, lead in zip(chosen_models(), speedups)
            if name == "llama_80_layers"
        ),
        harness.at_least("least lead in memory", min(savings), 3, "x"),
    )
