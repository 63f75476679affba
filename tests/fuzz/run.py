"""Runs the fuzz targets, each for a given CPU time, and carries on past findings."""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from seeds import SEEDS

LONGEST_INPUT = 16_384
SECONDS_AN_INPUT = 60


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def fuzz(program: Path, target: str, folder: Path, seconds: float) -> Counter[str]:
    """Keeps the corpus in `folder`, and beside it each failing input with its report."""
    corpus = folder / "corpus"
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for index, seed in enumerate(SEEDS[target]()):
            (corpus / f"seed-{index}").write_bytes(seed)
    totals: Counter[str] = Counter()
    start = children_seconds()
    while (left := seconds - (children_seconds() - start)) > 0:
        options = [f"-max_total_time={int(left) + 1}", f"-timeout={SECONDS_AN_INPUT}", f"-max_len={LONGEST_INPUT}"]
        with tempfile.TemporaryDirectory() as scratch:
            done = subprocess.run(
                [program, corpus, f"-artifact_prefix={folder}/", "-print_final_stats=1", "-verbosity=0", *options],
                env=os.environ | {"OPGRAFT_FUZZ": target, "TMPDIR": scratch},
                capture_output=True,
                errors="replace",
            )
        totals["inputs"] += sum(map(int, re.findall(r"number_of_executed_units: (\d+)", done.stderr)))
        if done.returncode != 0:
            written = re.findall(r"Test unit written to (.*)", done.stderr)
            if not written:
                sys.exit(done.stderr)
            finding = Path(written[-1])
            finding.with_suffix(".log").write_text(done.stderr)
            print(f"{target}: {finding}", flush=True)
            totals["findings"] += 1
            # It would stop every later start as well.
            for path in corpus.iterdir():
                if path.read_bytes()[:LONGEST_INPUT] == finding.read_bytes():
                    path.unlink()
    totals["CPU seconds"] = int(children_seconds() - start)
    return totals


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"of {', '.join(SEEDS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=600, help="for each target (default: %(default)s)")
    parser.add_argument("--program", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--folder", type=Path, default=Path(".cache/fuzz"), help="for corpora and findings")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(SEEDS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    findings = 0
    for target in arguments.targets or SEEDS:
        totals = fuzz(arguments.program, target, arguments.folder / target, arguments.seconds)
        print(
            f"{target}:", ", ".join(f"{totals[key]} {key}" for key in ("CPU seconds", "inputs", "findings")), flush=True
        )
        findings += totals["findings"]
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main())
