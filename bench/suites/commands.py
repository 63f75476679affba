"""Every command on every format, for a small model and a large one."""

import sys
from pathlib import Path

from bench import harness
from bench.suites.chain import SMALL, chain_model

BLOCK = harness.ROOT / "examples" / "mobile_block.onnx"
TO_IR = "import sys; sys.modules['openvino_telemetry'] = None; import openvino as ov; " + (
    "ov.save_model(ov.Core().read_model(sys.argv[1]), sys.argv[2], compress_to_fp16=sys.argv[3] == 'True')"
)


def convert_to_ir(model: Path, target: Path, compress: bool = False) -> None:
    harness.measure(sys.executable, "-c", TO_IR, model, target, compress)


def in_format(model: Path, ending: str) -> Path:
    def write(path: Path) -> None:
        if ending == ".xml":
            convert_to_ir(model, path)
        else:
            harness.measure(harness.OPGRAFT, "apply", model, "-o", path, "-r", "std/hswish")

    return model if ending == ".onnx" else harness.generated(model.stem + ending, write)


def milliseconds(*arguments: object) -> str:
    return f"{harness.fastest(3, lambda: harness.measure(harness.OPGRAFT, *arguments)).seconds * 1000:.0f}"


def run() -> None:
    models = [BLOCK, harness.corpus_model("resnet50"), chain_model(SMALL)]
    rows = []
    for model in (in_format(each, ending) for each in models for ending in (".onnx", ".graph", ".xml")):
        output = harness.INPUTS / f"output{model.suffix}"
        commands: list[list[object]] = [
            ["apply", model, "-o", output, "-r", "std/hsigmoid"],
            ["apply", model, "-o", output],
            ["apply", model, "--dry-run", "--verify"],
            ["show", model, "--types"],
            ["show", model, "--summary"],
            ["find", model, "Relu(x)", "--count"],
            ["explain", model, "-r", "std/hsigmoid"],
        ]
        rows.append([model.name, *(milliseconds(*command) for command in commands)])
    header = ["ms", "one rule", "std/optimize", "--verify", "show --types", "show --summary", "find", "explain"]
    harness.print_table(header, rows)

    library = harness.ROOT / "stdlib"
    on_rules: dict[str, list[object]] = {"check": [library], "fmt": ["--check", library], "test": [library], "list": []}
    times = [milliseconds(command, *arguments) for command, arguments in on_rules.items()]
    harness.print_table(["ms", *on_rules], [["all of stdlib/", *times]])
