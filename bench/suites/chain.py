"""One rule on a long chain, beside MLIR's PDL interpreter and onnxscript; scaling, memory and start-up."""

import re
import sys
from importlib.metadata import version
from pathlib import Path

import onnx

from bench import harness
from bench.corpus import chain_peers
from bench.corpus.chain import chain

NODES_PER_BLOCK = 5
SMALL, LARGE = 20_000, 200_000


def chain_model(blocks: int) -> Path:
    return harness.generated(f"chain_{blocks}.onnx", lambda path: onnx.save(chain(blocks), path))


def require_fused(engine: str, count: int, blocks: int) -> None:
    if count != blocks - blocks // 4:
        raise RuntimeError(f"{engine} fused {count} of {blocks} blocks")


def run_opgraft(blocks: int, times: int) -> harness.Run:
    expected = f"hsigmoid={blocks - blocks // 4}"
    return harness.apply(chain_model(blocks), "-r", "std/hsigmoid", "--expect", expected, times=times)


def run_onnxscript(blocks: int) -> harness.Run:
    run = harness.measure(sys.executable, chain_peers.__file__, chain_model(blocks), harness.INPUTS / "onnxscript.onnx")
    require_fused("onnxscript", run.report["fused"], blocks)
    return run


def run_pdl(blocks: int) -> tuple[harness.Run, float]:
    """With the seconds of the rewriting pass alone."""
    source = harness.generated(f"chain_{blocks}.mlir", lambda path: path.write_text(chain_peers.mlir_chain(blocks)))
    options = ["--allow-unregistered-dialect", "--test-pdl-bytecode-pass", "--mlir-timing", "--verify-each=false"]
    run = harness.measure("mlir-opt-19", *options, source)
    require_fused("PDL", run.stdout.partition("module @ir")[2].count('"g.hsigmoid"'), blocks)
    return run, float(re.findall(r"([\d.]+) \( *[\d.]+%\) .*TestPDLByteCodePass", run.stderr)[0])


def row(engine: str, blocks: int, rewrite: float, whole: float, megabytes: float) -> list[str]:
    return [engine, f"{blocks * NODES_PER_BLOCK:,}", f"{rewrite:.3f}", f"{whole:.3f}", f"{megabytes:.0f}"]


def run() -> None:
    tiny, small, large = run_opgraft(1, 50), run_opgraft(SMALL, 5), run_opgraft(LARGE, 3)
    script = run_onnxscript(SMALL)
    # Starting Python and importing are left out of onnxscript's time, while opgraft's is that of its whole process.
    script_seconds = sum(script.report["seconds"].values())
    pdl, pdl_rewrite = run_pdl(LARGE)
    small_rewrite, large_rewrite, script_rewrite = (
        each.report["seconds"]["rewrite"] for each in (small, large, script)
    )
    harness.print_table(
        ["engine", "nodes", "rewrite (s)", "file to file (s)", "peak (MB)"],
        [
            row("opgraft", SMALL, small_rewrite, small.seconds, small.megabytes),
            row(f"onnxscript {version('onnxscript')}", SMALL, script_rewrite, script_seconds, script.megabytes),
            row("opgraft", LARGE, large_rewrite, large.seconds, large.megabytes),
            row("MLIR 19 PDL", LARGE, pdl_rewrite, pdl.seconds, pdl.megabytes),
        ],
    )
    harness.print_goals(
        harness.at_least("rewriting, against PDL", pdl_rewrite / large_rewrite, 5, "x"),
        harness.at_least("file to file, against onnxscript", script_seconds / small.seconds, 60, "x"),
        harness.at_most("memory for 1M nodes", large.megabytes, 350, " MB"),
        harness.at_most("time for ten times the nodes", large.seconds / small.seconds, 12, "x"),
        harness.at_most("start-up, on five nodes", tiny.seconds * 1000, 10, " ms"),
    )
