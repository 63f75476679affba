"""What the suites share: inputs that are made once, measured runs, and tables in Markdown."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
OPGRAFT = Path(os.environ.get("OPGRAFT", ROOT / "build" / "opgraft")).resolve()
CORPUS = Path(os.environ.get("OPGRAFT_CORPUS", ROOT / ".cache" / "corpus"))
INPUTS = ROOT / ".cache" / "bench"


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    stdout: str
    stderr: str

    @property
    def report(self) -> Any:
        return json.loads(self.stdout)


def generated(name: str, write: Callable[[Path], object]) -> Path:
    """An input that `write` makes the first time that it is needed."""
    path = INPUTS / name
    finished = INPUTS / f"{name}.finished"
    if not (path.exists() and finished.exists()):
        INPUTS.mkdir(parents=True, exist_ok=True)
        write(path)
        finished.touch()
    return path


def corpus_model(name: str) -> Path:
    """A model of `corpus/export_models.py`. Its inputs are beside it, in `NAME.npz`."""
    if not (CORPUS / f"{name}.npz").exists():
        subprocess.run([ROOT / "dev", "corpus", name], check=True)
    return CORPUS / f"{name}.onnx"


def measure(*command: object) -> Run:
    """Wall time and peak memory. GNU time reports the latter, since our own child's would start from ours."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=\n%M", *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    stderr, _, kibibytes = done.stderr.rstrip().rpartition("\n")
    return Run(seconds, int(kibibytes) * 1024 / 1e6, done.stdout, stderr)


def fastest(times: int, run: Callable[[], Run]) -> Run:
    return min((run() for _ in range(times)), key=lambda each: each.seconds)


def apply(model: Path, *options: object, times: int = 3) -> Run:
    """The fastest of several runs of `opgraft apply --json`, each to a new file."""

    def once() -> Run:
        with tempfile.TemporaryDirectory(dir=INPUTS) as folder:
            return measure(OPGRAFT, "apply", model, "-o", Path(folder, model.name), "--json", *options)

    INPUTS.mkdir(parents=True, exist_ok=True)
    return fastest(times, once)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    cells = [list(map(str, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print(flush=True)


def at_least(what: str, found: float, goal: float, unit: str) -> list[str]:
    return [what, f"{found:.1f}{unit}", f"at least {goal}{unit}", "yes" if found >= goal else "NO"]


def at_most(what: str, found: float, goal: float, unit: str) -> list[str]:
    return [what, f"{found:.1f}{unit}", f"at most {goal}{unit}", "yes" if found <= goal else "NO"]


def print_goals(*goals: list[str]) -> None:
    print_table(["", "measured", "goal", "met"], goals)
