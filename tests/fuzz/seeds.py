"""The inputs that each fuzz target starts from, all made from this repository's samples."""

import io
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

import conftest  # noqa: F401 (it keeps OpenVINO off the network)
import ir_support
import test_onnx_round_trip
import test_openvino_files
from support import ROOT, opgraft


def files(pattern: str) -> list[Path]:
    return sorted(path for folder in ("examples", "stdlib", "tests") for path in (ROOT / folder).rglob(pattern))


def pair(text: Path, weights: Path) -> bytes:
    return text.read_bytes() + (b"\0" + weights.read_bytes() if weights.exists() else b"")


def onnx_models() -> Iterator[onnx.ModelProto]:
    for path in files("*.onnxtxt"):
        yield onnx.parser.parse_model(path.read_text())
    yield from (test_onnx_round_trip.with_everything(), test_onnx_round_trip.annotated())


def rules() -> Iterator[bytes]:
    """Whole files are too long to mutate well, so each is also cut after every run of tests."""
    for path in files("*.rules"):
        text = path.read_bytes()
        imports = b"".join(re.findall(rb'^import "std/.*\n', text, re.MULTILINE))
        yield text
        yield from (imports + piece for piece in re.split(rb"\n\n(?=##|rule |op |extend )", text)[1:])


def graphs() -> Iterator[bytes]:
    yield from (path.read_bytes() for path in files("*.graph"))
    with tempfile.TemporaryDirectory() as name:
        source, text = Path(name, "m.onnx"), Path(name, "m.graph")
        for model in onnx_models():
            onnx.save(model, source)
            opgraft("apply", source, "-o", text, "-r", "std/none")
            yield pair(text, Path(name, "m.graph.data"))
            Path(name, "m.graph.data").unlink(missing_ok=True)


def ir() -> Iterator[bytes]:
    for sample in "affine", "with_bodies", "iterator", "accumulator":
        with tempfile.TemporaryDirectory() as name:
            path = ir_support.save(getattr(test_openvino_files, sample)(), Path(name))
            yield pair(path, path.with_suffix(".bin"))


def kaldi() -> Iterator[bytes]:
    return (path.read_bytes() for path in files("kaldi/*") if path.suffix in (".raw", ".txt", ".mdl"))


def mxnet() -> Iterator[bytes]:
    for path in files("*-symbol.json"):
        both = pair(path, path.with_name(path.name.replace("symbol.json", "0000.params")))
        text, zero, weights = both.partition(b"\0")
        yield re.sub(rb"\n *", b"", text) + zero + weights


def npz() -> Iterator[bytes]:
    for save in np.savez, np.savez_compressed:
        for dtype in "f4", "f2", "i8", "u1", "?", "c8":
            file = io.BytesIO()
            save(file, x=np.ones((2, 3), dtype), y=np.ones((3, 1, 2), dtype, order="F"), z=np.zeros((), dtype))
            yield file.getvalue()


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "onnx": lambda: (model.SerializeToString() for model in onnx_models()),
    "ir": ir,
    "kaldi": kaldi,
    "mxnet": mxnet,
    "npz": npz,
    "rules": rules,
    "graph": graphs,
}
