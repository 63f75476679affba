"""What the checks against other people's packages share: running opgraft, ONNX Runtime and ONNX's own tests."""

import functools
import os
import pickle
import subprocess
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

ROOT = Path(__file__).resolve().parents[2]
OPGRAFT = Path(os.environ.get("OPGRAFT", ROOT / "build" / "opgraft")).resolve()
BACKEND_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"

Model = onnx.ModelProto | Path
Feeds = Mapping[str, Any]


def opgraft(*arguments: object, status: int = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    """Runs the command and checks its exit status. `options` go to `subprocess.run`."""
    command = [str(OPGRAFT), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=300, **options)
    assert done.returncode == status, f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done


def rule_arguments(folder: Path, rules: Sequence[str | Path]) -> list[str | Path]:
    """`-r` for each of `rules`: a path, `std/NAME`, or the text of a rules file, which is saved in `folder`.
    Without any, the model is left as it is."""
    arguments: list[str | Path] = []
    for index, each in enumerate(rules or ["std/none"]):
        if isinstance(each, str) and not each.startswith("std/"):
            path = folder / f"{index}.rules"
            path.write_text(each, encoding="utf-8")
            each = path
        arguments += ["-r", each]
    return arguments


def apply(model: Model, *rules: str | Path, options: Sequence[object] = ()) -> onnx.ModelProto:
    """The ONNX model that `opgraft apply` makes of a model or of a file in any format. See `rule_arguments`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = model if isinstance(model, Path) else folder / "in.onnx"
        if not isinstance(model, Path):
            source.write_bytes(model.SerializeToString())
        opgraft("apply", source, "-o", folder / "out.onnx", *rule_arguments(folder, rules), *options)
        return onnx.load(folder / "out.onnx")


def through_text(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model after a trip through a `.graph` file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.onnx").write_bytes(model.SerializeToString())
        opgraft("apply", folder / "in.onnx", "-o", folder / "text.graph", "-r", "std/none")
        return apply(folder / "text.graph")


def session(model: Model) -> ort.InferenceSession:
    """ONNX Runtime with its optimiser off, so that it runs the graph as written."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_ort(model: Model, feeds: Feeds) -> list[Any]:
    return session(model).run(None, dict(feeds))


def random_feeds(model: onnx.ModelProto, seed: int = 0, **sizes: int) -> dict[str, Any]:
    """Noise for each input that has no default. A symbolic dim is 3 unless `sizes` names it."""
    random = np.random.default_rng(seed)
    defaults = {tensor.name for tensor in model.graph.initializer}
    feeds = {}
    for value in model.graph.input:
        if value.name not in defaults:
            tensor = value.type.tensor_type
            shape = [d.dim_value if d.HasField("dim_value") else sizes.get(d.dim_param, 3) for d in tensor.shape.dim]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            noise = random.integers(0, 2, shape) if dtype.kind in "bu" else random.normal(0, 4, shape)
            feeds[value.name] = np.asarray(noise).astype(dtype)
    return feeds


def assert_close(found: Sequence[Any], expected: Sequence[Any], tolerance: float = 1e-4) -> None:
    """The same dtypes and shapes; floats within `tolerance`, relative and absolute, and anything else equal."""
    for one, other in zip(found, expected, strict=True):
        if np.asarray(other).dtype.kind == "f":
            np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(one, other, strict=True)


def assert_same_outputs(
    before: onnx.ModelProto, after: onnx.ModelProto, feeds: Feeds | None = None, tolerance: float = 1e-4
) -> None:
    """`after` passes ONNX's checker and agrees with `before` in ONNX Runtime."""
    onnx.checker.check_model(after, full_check=True)
    feeds = random_feeds(before) if feeds is None else feeds
    assert_close(run_ort(after, feeds), run_ort(before, feeds), tolerance)


def all_nodes(*bodies: onnx.GraphProto | onnx.FunctionProto) -> Iterator[onnx.NodeProto]:
    for body in bodies:
        for node in body.node:
            yield node
            yield from all_nodes(*(graph for each in node.attribute for graph in (each.g, *each.graphs)))


def op_counts(model: onnx.ModelProto) -> Counter[str]:
    """In bodies and functions too."""
    return Counter(node.op_type for node in all_nodes(model.graph, *model.functions))


@dataclass(frozen=True)
class NodeTest:
    name: str
    model: onnx.ModelProto
    inputs: Sequence[Any]
    outputs: Sequence[Any]
    rtol: float
    atol: float


@functools.cache
def node_tests() -> list[NodeTest]:
    """ONNX's test of each op. The package takes seconds to generate them, so they are kept in `.cache/`."""
    cache = ROOT / ".cache" / f"node-tests-{onnx.__version__}-{np.__version__}.pickle"
    if not cache.exists():
        with warnings.catch_warnings(action="ignore"):
            from onnx.backend.test.loader import load_model_tests

            cases = load_model_tests(kind="node")
        rows = [(c.name, c.model, *c.data_sets[0], c.rtol, c.atol) for c in cases if c.data_sets]
        cache.parent.mkdir(exist_ok=True)
        partial = cache.with_suffix(f".{os.getpid()}")
        partial.write_bytes(pickle.dumps(rows))
        partial.replace(cache)
    return [NodeTest(*row) for row in pickle.loads(cache.read_bytes())]
