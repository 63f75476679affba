"""Inference time in ONNX Runtime before and after std/ort, and after the standard fusions of opset 23.

OPGRAFT_MODELS chooses the models, as for the suite `optimize`.
"""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from bench import harness
from bench.suites.optimize import Feeds, best_seconds, difference, ops_in

MODELS = ["vit_small", "bert_base", "llama_dynamo", "llama_80_layers"]
VARIANTS = {"std/ort": ["-r", "std/ort"], "--opset 23": ["--opset", "23"]}
LEVELS = [ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL]


def milliseconds(paths: list[Path], level: Any, feeds: Feeds) -> list[float]:
    return [seconds * 1000 for seconds in best_seconds(paths, level, feeds, least_turns=5)]


def rows_for(model: Path, folder: Path) -> list[list[object]]:
    feeds = dict(np.load(model.with_suffix(".npz")))
    paths = {"input": model}
    for index, (variant, options) in enumerate(VARIANTS.items()):
        paths[variant] = folder / f"{index}.onnx"
        harness.measure(harness.OPGRAFT, "apply", model, "-o", paths[variant], *options)
    times = [milliseconds([*paths.values()], level, feeds) for level in LEVELS]
    return [
        [
            model.stem,
            variant,
            ops_in(path),
            "" if path == model else f"{difference(model, path, feeds):.0e}",
            *(f"{each[index]:.2f}" for each in times),
        ]
        for index, (variant, path) in enumerate(paths.items())
    ]


def run() -> None:
    harness.INPUTS.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in os.environ.get("OPGRAFT_MODELS", "").split() or MODELS:
        with tempfile.TemporaryDirectory(dir=harness.INPUTS) as folder:
            rows += rows_for(harness.corpus_model(name), Path(folder))
    harness.print_table(["model", "", "ops", "difference", "its optimiser off (ms)", "on (ms)"], rows)
