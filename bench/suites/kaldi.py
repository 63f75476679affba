"""A TDNN-F of the size that Kaldi's LibriSpeech recipe trains, from binary to streaming and to offline ONNX."""

import struct
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from bench import harness

LAYERS, WIDTH, BOTTLENECK, PDFS = 16, 1536, 160, 6016
FEATURES, IVECTOR = 40, 100


def integer(number: int) -> bytes:
    return struct.pack("<bi", 4, number)


def real(number: float) -> bytes:
    return struct.pack("<bf", 4, number)


class Network:
    """A chain of components in Kaldi's binary format, with random weights."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.lines = [f"input-node name=ivector dim={IVECTOR}", f"input-node name=input dim={FEATURES}"]
        self.components: list[bytes] = []

    def array(self, *shape: int) -> bytes:
        numbers = self.random.uniform(0, 0.02, shape).astype("<f4")
        return (b"FV " if len(shape) == 1 else b"FM ") + b"".join(map(integer, shape)) + numbers.tobytes()

    def add(self, kind: str, source: str, **fields: bytes) -> str:
        name = f"n{len(self.components)}"
        self.lines.append(f"component-node name={name} component={name} input={source}")
        body = b"".join(f"<{key}> ".encode() + data for key, data in fields.items())
        self.components.append(
            f"<ComponentName> {name} <{kind}Component> ".encode() + body + f"</{kind}Component> ".encode()
        )
        return name

    def tdnn(self, source: str, offsets: list[int], columns: int, rows: int, bias: int) -> str:
        times = integer(len(offsets)) + struct.pack(f"<{len(offsets)}i", *offsets)
        weights = self.array(rows, columns * len(offsets))
        return self.add("Tdnn", source, TimeOffsets=times, LinearParams=weights, BiasParams=self.array(bias))

    def activate(self, source: str) -> str:
        relu = self.add("RectifiedLinear", source, Dim=integer(WIDTH))
        statistics = {"Count": real(100), "StatsMean": self.array(WIDTH), "StatsVar": self.array(WIDTH)}
        norm = self.add("BatchNorm", relu, Dim=integer(WIDTH), Epsilon=real(0.001), **statistics)
        return self.add("GeneralDropout", norm, Dim=integer(WIDTH))

    def affine(self, source: str, columns: int, rows: int) -> str:
        return self.add("Affine", source, LinearParams=self.array(rows, columns), BiasParams=self.array(rows))


def write_tdnnf(path: Path) -> None:
    net = Network()
    spliced = "Append(Offset(input, -1), input, Offset(input, 1), ReplaceIndex(ivector, t, 0))"
    layer = net.activate(net.affine(spliced, 3 * FEATURES + IVECTOR, WIDTH))
    for stride in [1, 1, 1, 0] + [3] * (LAYERS - 4):
        narrow = net.tdnn(layer, sorted({-stride, 0}), WIDTH, BOTTLENECK, bias=0)
        wide = net.activate(net.tdnn(narrow, sorted({0, stride}), BOTTLENECK, WIDTH, bias=WIDTH))
        layer = net.add("NoOp", f"Sum(Scale(0.75, {layer}), {wide})", Dim=integer(WIDTH))
    output = net.affine(net.affine(layer, WIDTH, 256), 256, PDFS)
    config = "\n".join(["<Nnet3> ", *net.lines, f"output-node name=output input={output}", "", "<NumComponents> "])
    path.write_bytes(b"".join([b"\0B", config.encode(), integer(len(net.components)), *net.components, b"</Nnet3> "]))


def convert(model: Path, rules: str) -> harness.Run:
    with tempfile.TemporaryDirectory(dir=harness.INPUTS) as folder:
        return harness.measure(harness.OPGRAFT, "apply", model, "-r", rules, "-o", Path(folder, "out.onnx"), "--json")


def run() -> None:
    model = harness.generated("tdnnf.raw", write_tdnnf)
    runs = {
        rules: harness.fastest(3, partial(convert, model, rules))
        for rules in ("std/kaldi/streaming", "std/kaldi/offline")
    }
    harness.print_table(
        ["rules", "model (MB)", "file to file (s)", "peak (MB)"],
        [
            [rules, f"{model.stat().st_size / 1e6:.0f}", f"{each.seconds:.3f}", f"{each.megabytes:.0f}"]
            for rules, each in runs.items()
        ],
    )
    harness.print_goals(*(harness.at_most(rules, each.seconds * 1000, 1000, " ms") for rules, each in runs.items()))
