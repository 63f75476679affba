"""Makes NAME.raw and NAME.npz from NAME.config with Kaldi's programs, which must be on the PATH.

Usage: make_fixtures.py [--text] NAME.config...
"""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

FRAMES = 23
Floats = NDArray[np.float32]


def run(*command: str | Path, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=True, timeout=10).stdout


def spelled(array: Floats) -> str:
    return "[ " + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(array)) + " ]"


def initialise(config: Path, model: Path, random: np.random.Generator) -> None:
    """Writes a binary model, with random numbers in the vectors that only training would fill."""

    def filled(found: re.Match[str]) -> str:
        numbers = random.integers(1, 64, len(found[2].split())) / 16
        return f"{found[1]} {spelled(numbers.astype(np.float32))}"

    text = run("nnet3-init", "--srand=1", "--binary=false", config, "-")
    text = re.sub(
        r"(<BlockDim> (\d+) <Epsilon>[^[]*<Count>) 0 <StatsMean>[^]]*]\s*<StatsVar>[^]]*]",
        lambda found: f"{found[1]} 64 <StatsMean> [{' 0' * int(found[2])} ] <StatsVar> [{' 0' * int(found[2])} ]",
        text,
    )
    text = re.sub(r"(<(?:StatsMean|StatsVar|Scales|Offsets)>) +\[([^]]*)]", filled, text)
    run("nnet3-copy", "-", model, given=text)


def compute(model: Path, random: np.random.Generator, frames: int = FRAMES) -> dict[str, NDArray[np.generic]]:
    """Random inputs, with the contexts and the output that Kaldi gives for them as one chunk."""
    info = run("nnet3-info", model)
    widths = {name: int(width) for name, width in re.findall(r"input-node name=(\S+) dim=(\d+)", info)}
    features = random.standard_normal((frames, widths["input"]), np.float32)
    case: dict[str, NDArray[np.generic]] = {"input": features}
    for side, count in re.findall(r"^(left|right)-context: (\d+)", info, re.MULTILINE):
        case[f"{side}_context"] = np.array(int(count))
    with tempfile.NamedTemporaryFile("w") as ivectors:
        options = ["--use-gpu=no", "--frames-per-chunk=1200"]
        if "ivector" in widths:
            case["ivector"] = ivector = random.standard_normal(widths["ivector"], np.float32)
            print("u", spelled(ivector), file=ivectors, flush=True)
            options.append(f"--ivectors=ark,t:{ivectors.name}")
        text = run("nnet3-compute", *options, model, "ark,t:-", "ark,t:-", given=f"u {spelled(features)}\n")
    case["output"] = np.loadtxt(text[text.index("[") + 1 : text.index("]")].splitlines(), np.float32, ndmin=2)
    return case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="+", type=Path)
    parser.add_argument("--text", action="store_true", help="also write the model as NAME.txt")
    arguments = parser.parse_args()
    for config in arguments.configs:
        random = np.random.default_rng(1)
        model = config.with_suffix(".raw")
        initialise(config, model, random)
        np.savez(config.with_suffix(".npz"), allow_pickle=False, **compute(model, random))
        if arguments.text:
            run("nnet3-copy", "--binary=false", model, config.with_suffix(".txt"))


if __name__ == "__main__":
    main()
