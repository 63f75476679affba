"""Many rules against few, and awkward graphs at one size and at ten times that size."""

from collections.abc import Callable
from pathlib import Path

import onnx

from bench import harness
from bench.corpus import awkward
from bench.suites.chain import LARGE, chain_model

MERGE_SIBLINGS = """
rule merge {
  match MatMul(x, a: const)  where shape(a) == [8, 2]
  match MatMul(x, b: const)  where shape(b) == [8, 2]
  match MatMul(x, c: const)  where shape(c) == [8, 2]
  emit Split(MatMul(x, Concat(a, b, c, axis = 1)), split = [2, 2, 2], axis = -1)
}
"""

GRAPHS: list[tuple[Callable[[int], onnx.ModelProto], int]] = [
    (awkward.deep_chain, 100_000),
    (awkward.many_readers, 20_000),
    (awkward.wide_concat, 1_000),
    (awkward.many_bodies, 1_000),
    (awkward.many_siblings, 3_000),
    (awkward.dependent_shapes, 1_000),
]

UNARY = "Abs Ceil Cos Erf Exp Floor Log Neg Sin Tanh".split()
BINARY = "Add Sub Mul Div Min".split()


def rules_file(name: str, text: str) -> Path:
    path = harness.INPUTS / f"{name}.rules"
    path.write_text(text)
    return path


def ten_kinds(blocks: int) -> onnx.ModelProto:
    """A chain of blocks `F(x + 3) * 6`, with ten ops for F in turn."""
    nodes, x = [], "x"
    for i in range(blocks):
        nodes += [
            onnx.helper.make_node("Add", [x, "three"], [f"a{i}"]),
            onnx.helper.make_node(UNARY[i % 10], [f"a{i}"], [f"f{i}"]),
            onnx.helper.make_node("Mul", [f"f{i}", "six"], [f"m{i}"]),
            onnx.helper.make_node("Sub", [f"m{i}", x], [f"y{i}"]),
        ]
        x = f"y{i}"
    return awkward.model(nodes, [x], awkward.NUMBERS)


def many_rules() -> list[str]:
    """The 990 idle rules come first. They have the chain's own ops, and differ in an op or a number."""
    firing = [f"Mul({op}(Add(x, 3)), 6)" for op in UNARY]
    near = [f"{a}({op}({b}(x, {k})), 6)" for k in (3, 4, 5, 7) for a in BINARY for op in UNARY for b in BINARY]
    idle = [pattern for pattern in near if pattern not in firing]
    model = harness.generated("ten_kinds.onnx", lambda path: onnx.save(ten_kinds(100_000), path))
    seconds = []
    for patterns in (firing, idle + firing):
        text = "".join(f"rule r{i} {{ match {pattern}  emit Softsign(x) }}\n" for i, pattern in enumerate(patterns))
        seconds.append(harness.apply(model, "-r", rules_file("many", text)).report["seconds"]["rewrite"])
    print(f"10 rules: {seconds[0]:.3f} s; {len(idle) + len(firing):,} rules: {seconds[1]:.3f} s")
    return harness.at_most("1,000 rules, against the 10 that fire", seconds[1] / seconds[0], 2, "x")


def whole_library() -> list[str]:
    runs = [harness.apply(chain_model(LARGE), "-r", rules) for rules in ("std/hsigmoid", "std/optimize")]
    one, all_of_it = (each.report["seconds"]["rewrite"] for each in runs)
    print(f"1M nodes, rewriting, with std/hsigmoid: {one:.3f} s; with std/optimize: {all_of_it:.3f} s")
    print(f"file to file: {runs[0].seconds:.3f} s and {runs[1].seconds:.3f} s\n")
    return harness.at_most("std/optimize, against one rule", all_of_it / one, 3, "x")


def run_awkward(make: Callable[[int], onnx.ModelProto], size: int) -> harness.Run:
    model = harness.generated(f"{make.__name__}_{size}.onnx", lambda path: onnx.save(make(size), path))
    own = ["-r", rules_file("siblings", MERGE_SIBLINGS)] if make is awkward.many_siblings else []
    return harness.apply(model, *own, "-r", "std/optimize")


def run() -> None:
    harness.print_goals(many_rules(), whole_library())
    rows = []
    for make, size in GRAPHS:
        small, large = run_awkward(make, size), run_awkward(make, 10 * size)
        before, after = (each.report["seconds"]["rewrite"] for each in (small, large))
        rows.append(
            [
                make.__name__,
                f"{10 * size:,}",
                f"{large.seconds:.3f}",
                f"{large.megabytes:.0f}",
                f"{after / before:.1f}x",
                f"{large.megabytes / small.megabytes:.1f}x",
            ]
        )
    header = ["graph", "size", "file to file (s)", "peak (MB)", "rewriting, against a tenth", "memory, against a tenth"]
    harness.print_table(header, rows)
