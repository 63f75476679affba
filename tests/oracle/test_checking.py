"""Rules that check themselves: `test`, `test --mutate`, `apply --verify`; and `compare` and `show --summary`."""

import json
import re

import numpy as np
import onnx
import pytest

from support import ROOT, opgraft, random_feeds, run_ort

UNSOUND = ROOT / "tests" / "unsound" / "pitfalls.rules"
HSIGMOID = "match Clip(x + 3, 0, 6) / 6  emit HardSigmoid(x, alpha = {})"


@pytest.fixture
def write(tmp_path):
    def written(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return written


@pytest.fixture
def verify(write, tmp_path):
    """Applies one rule to a graph. Gives the report's part on verification, or the message if it must fail."""

    def run(inputs, body, rule, status=0, heading="rule r"):
        model = write("in.graph", f"graph g({inputs}) {{ {body} }}")
        rules = write("r.rules", f"{heading} {{ {rule} }}")
        done = opgraft("apply", model, "-r", rules, "-o", tmp_path / "out.onnx", "--verify", "--json", status=status)
        assert (tmp_path / "out.onnx").exists() == (status == 0)
        return json.loads(done.stdout)["verify"] if status == 0 else done.stderr

    return run


def test_a_mismatch_names_the_rule_the_node_the_inputs_and_both_results(verify):
    message = verify("x: f32[n, 8]", 'emit named(Div(Clip(x + 3, 0, 6), 6), "gate")', HSIGMOID.format(0.2), status=1)
    for part in ["rule `r` changes the result of node 'gate'", "input 'x': f32[2, 8] [", "before: f32", "after:  f32"]:
        assert part in message
    before, after, x = map(float, re.findall(r"(\S+) against (\S+), where input 'x' is (\S+)", message)[0])
    assert (before, after) == pytest.approx((np.clip(x / 6 + 0.5, 0, 1), np.clip(x * 0.2 + 0.5, 0, 1)), abs=1e-6)


def test_equal_cases_are_run_once(verify):
    body = "emit [Clip(v + 3, 0, 6) / 6 for v in [x, Sin(x), Cos(x), z]]"
    report = verify("x: f32[n, 8], z: f16[3]", body, HSIGMOID.format("1 / 6"))
    assert report == {"checked": 4, "distinct": 2, "unchecked": 0, "reasons": []}


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("emit (x * 2, x * 1)", "match x * (_: number)  emit Identity(x)"),
        (
            "let w: f32[8, 8] = 1  let v: f32[8, 8] = random(1)  emit (MatMul(x, v), MatMul(x, w))",
            "match MatMul(x, w: const)  emit Gemm(x, w, transB = 1)",
        ),
    ],
)
def test_cases_with_other_constants_are_not_equal(verify, body, rule):
    assert "changes the result" in verify("x: f32[2, 8]", body, rule, status=1)


WRONG = {
    "fourth digit": ("f32[8]", "Clip(x + 3, 0, 6) / 6", "HardSigmoid(x, alpha = 0.1667)"),
    "half precision": ("f16[8]", "Clip(x + 3, 0, 6) / 6", "HardSigmoid(x, alpha = 0.17)"),
    "nearly one": ("f32[8]", "x * 1.00001", "Identity(x)"),
    "nearly zero": ("f32[8]", "x + 1e-9", "Identity(x)"),
    "small results": ("f32[8]", "x * 1e-12", "x * 2e-12"),
    "epsilon": ("f32[4, 2]", "LayerNormalization(x, [1.0, 1.0], epsilon = 1e-12)", "LayerNormalization(x, [1.0, 1.0])"),
    "approximation": ("f32[8]", "Gelu(x)", 'Gelu(x, approximate = "tanh")'),
    "rounding by a Cast": ("f32[8]", "Cast(Cast(x, to = f16), to = f32)", "Identity(x)"),
    "large integers": ("i64[8]", "Cast(Cast(x, to = i32), to = i64)", "Identity(x)"),
    "ties": ("f32[8]", "Greater(x + 1, 3)", "GreaterOrEqual(x, 2)"),
    "a far bound": ("f32[8]", "Min(x, 1000)", "Identity(x)"),
    "negative inputs": ("f32[]", "Sqrt(x * x)", "Identity(x)"),
    "no meaning": ("f32[8]", "Exp(Log(x))", "Identity(x)"),
    "truncation": ("i32[8]", "x / 2 * 2", "Identity(x)"),
    "open sizes": ("f32[n]", "ReduceMean(x)", "ReduceSum(x) / 2"),
    "invalid replacement": ("f32[n]", "ReduceMax(x)", "ReduceMax(Reshape(x, [2]))"),
}

RIGHT = {
    "cancellation": ("f32[8]", "Elu(x)", "Where(Less(x, 0), Exp(x) - 1, x)"),
    "cancellation in f16": ("f16[]", "Elu(x)", "Where(Less(x, 0), Exp(x) - 1, x)"),
    "overflow": ("f16[8]", "Log(Exp(x) + 1)", "Softplus(x)"),
    "a long sum": ("f32[2, 4096]", "MatMul(x * 0.3, Transpose(x))", "MatMul(x, Transpose(x)) * 0.3"),
    "f64": ("f64[8]", "(x + 0.1) * (x - 0.1)", "x * x - 0.1 * 0.1"),
    "an unknown rank": ("f32", "x + x", "x * 2"),
}


@pytest.mark.parametrize("case", WRONG)
def test_a_small_mistake_is_found(verify, case):
    kind, before, after = WRONG[case]
    assert "changes the result" in verify(f"x: {kind}", f"emit {before}", f"match {before}  emit {after}", status=1)


@pytest.mark.parametrize("case", RIGHT)
def test_rounding_is_no_mistake(verify, case):
    kind, before, after = RIGHT[case]
    assert verify(f"x: {kind}", f"emit {before}", f"match {before}  emit {after}")["checked"] == 1


def test_a_constant_may_be_as_far_off_as_the_pattern_allows(verify):
    assert verify("x: f32[8]", "emit x * 0.33331", "match x * ~(1 / 3)  emit x / 3")["checked"] == 1


HUGE = "x: f32[512, 2, 100000, 100000]"
PAD_INTO_CONV = "match Conv(Pad(x, [0, 0, 1, 0, 0, 0, 0, 0]), w, strides = s)  emit Conv(x, w, strides = s, pads = {})"


@pytest.mark.parametrize(
    ("body", "rule", "right", "wrong"),
    [
        ("emit Clip(x + 3, 0, 6) / 6", HSIGMOID, "1 / 6", "0.2"),
        (
            "let w: f32[3, 2, 2, 2] = random(1)  emit Conv(Pad(x, [0, 0, 1, 0, 0, 0, 0, 0]), w, strides = [2, 2])",
            PAD_INTO_CONV,
            "[1, 0, 0, 0]",
            "[0, 0, 1, 0]",
        ),
        ("emit ReduceMean(x, [1])", "match ReduceMean(x, [1])  emit ReduceSum(x, [1]) / {}", "2", "3"),
    ],
)
def test_a_model_too_large_to_run_is_verified_at_smaller_sizes(verify, body, rule, right, wrong):
    assert "changes the result" in verify(HUGE, body, rule.format(wrong), status=1)
    assert verify(HUGE, body, rule.format(right))["checked"] == 1


def test_a_size_that_matters_is_not_shrunk(verify):
    rule = "match ReduceMax(Slice(x, [0], [4000], [0]))  emit ReduceMax(Slice(x, [0], [100], [0]))"
    assert "f32[5000]" in verify("x: f32[5000]", "emit ReduceMax(Slice(x, [0], [4000], [0]))", rule, status=1)


@pytest.mark.parametrize(
    ("heading", "rule", "reason"),
    [
        ("rule r", "match Softmax(x)  emit acme.Softmax(x)", "acme.Softmax has no kernel"),
        ("rule r", 'match v @ Softmax(_)  emit input("cut", type(v))', "a rule changes the interface"),
        ("rule r changes_results", "match Softmax(x)  emit Relu(x)", "a rule is marked `changes_results`"),
        ("rule r", "match Softmax(x)  emit Exp(LogSoftmax(x))", "it is too large to run, and its sizes matter"),
    ],
)
def test_the_report_says_what_was_not_checked(verify, tmp_path, heading, rule, reason):
    inputs = "x: f32[2, 1000000000]" if "large" in reason else "x: f32[2]"
    report = verify(inputs, "emit (Softmax(x), Softmax(-x))", rule, heading=heading)
    assert (report["checked"], report["unchecked"]) == (0, 2)
    assert report["reasons"] == [{"rule": "r", "reason": reason, "count": 2}]
    text = opgraft("apply", tmp_path / "in.graph", "-r", tmp_path / "r.rules", "--dry-run", "--verify").stdout
    assert f"2 could not be checked\n  2 of `r`: {reason}\n" in text


def test_a_rewrite_in_a_body_is_verified(verify):
    body = "emit If(c, then_branch = graph () { emit Clip(x + 3, 0, 6) / 6 }, else_branch = graph () { emit -x })"
    assert "changes the result" in verify("x: f32[8], c: bool[]", body, HSIGMOID.format(0.2), status=1)


def test_a_test_runs_both_graphs(write):
    text = """rule r {} {{ match Abs(x)  emit Relu(x) }}
        test "t" {{ given (x: f32[]) {{ emit Abs(x) }} apply r expect Relu(x) }}"""
    assert "rule `r` changes the result" in opgraft("test", write("a.rules", text.format("")), status=1).stderr
    output = opgraft("test", write("a.rules", text.format("changes_results"))).stdout
    assert "a.rules:2: a rule is marked `changes_results`\n1 passed" in output


def test_mutation_catches_each_unsound_rule_and_prints_a_test_that_shows_it(write):
    source = UNSOUND.read_text(encoding="utf-8")
    rules = re.findall(r"^rule (\w+)", source, re.MULTILINE)
    assert len(rules) >= 10
    assert all((ROOT / "tests" / "pitfalls" / f"{rule}.onnxtxt").exists() for rule in rules)
    assert opgraft("test", UNSOUND).stdout == f"{len(rules)} passed, 0 failed\n"

    hunt = opgraft("test", UNSOUND, "--mutate", status=1)
    assert re.findall(r"rule `(\w+)` changes the result", hunt.stderr) == rules
    printed = re.findall(r"^test .*?^}$", hunt.stdout, re.MULTILINE | re.DOTALL)
    pasted = opgraft("test", write("pasted.rules", "\n".join([source, *printed])), status=1)
    assert re.findall(r"rule `(\w+)` changes the result", pasted.stderr) == rules


def test_the_seed_decides_the_variations():
    first, again, other = (opgraft("test", UNSOUND, "--mutate", "--seed", seed, status=1) for seed in (1, 1, 2))
    assert first.stdout == again.stdout != other.stdout


@pytest.mark.parametrize(
    ("rule", "given", "change"),
    [
        ("match x + Abs(c: const)  emit x + (Abs(c) if readers(c) == 1 else c)", "x + Abs(-2.0)", "a further reader"),
        ("match Softmax(x)  emit Softmax(x * 1, axis = 0)", "Softmax(x)", "another shape"),
        (
            "match a - b | b - a  where not is_const(a)  emit a + Neg(b)",
            "x - 2",
            "the operands of Sub in another order",
        ),
        ("match x / (c: number)  where c == 4  emit x * Cast(0.25, to = dtype(x))", "x / 4", "[iu]\\d+ for f32"),
    ],
)
def test_each_kind_of_variation_finds_its_mistake(write, rule, given, change):
    text = f'rule r {{ {rule} }}\ntest "t" {{ given (x: f32[2]) {{ emit {given} }} apply r expect _ }}'
    assert re.search(f'test "t, with {change}', opgraft("test", write("a.rules", text), "--mutate", status=1).stdout)


MODEL = """graph g(x: f32[batch, 4], ids: i64[3]) {{
  let table: f32[5, 4] = random(1)
  output "y" = Tanh(x) + {}
  output "rows" = Gather(table, ids)
}}"""


def test_compare_reports_each_outputs_largest_difference(write):
    first, second = write("a.graph", MODEL.format(1)), write("b.graph", MODEL.format(1.25))
    assert opgraft("compare", first, first).stdout.endswith("largest difference 0\nthe models agree\n")
    assert (
        "output y: f32[2, 4], largest difference 0.25\n  MISMATCH" in opgraft("compare", first, second, status=1).stdout
    )
    report = json.loads(opgraft("compare", first, second, "--json", status=1).stdout)
    assert not report["agrees"]
    assert [(each["name"], each["largest_difference"]) for each in report["outputs"]] == [
        ("y", pytest.approx(0.25)),
        ("rows", 0),
    ]
    opgraft("compare", first, second, "--tolerance", "0.3")


def test_compare_does_not_take_small_outputs_for_equal(write):
    first, second = (write(f"{n}.graph", f"graph g(x: f32[4]) {{ emit x * {n}e-9 }}") for n in (1, 2))
    opgraft("compare", first, second, status=1)


def test_compare_on_given_inputs_finds_the_difference_that_onnx_runtime_does(write, tmp_path):
    first, second = ROOT / "examples" / "mobile_block.onnx", tmp_path / "b.onnx"
    rules = write(
        "r.rules",
        "rule r { match Conv(x, w: const, *rest, **more)  emit Conv(x, w * 1.5, *rest, **more) }\npipeline main { r }",
    )
    opgraft("apply", first, "-r", rules, "-o", second)
    feeds = random_feeds(onnx.load(first))
    np.savez(tmp_path / "in.npz", **feeds)
    report = json.loads(opgraft("compare", first, second, "--inputs", tmp_path / "in.npz", "--json", status=1).stdout)
    expected = np.abs(run_ort(first, feeds)[0] - run_ort(second, feeds)[0]).max()
    assert report["outputs"][0]["largest_difference"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("arrays", "second", "message"),
    [
        ({"idz": np.zeros(3, np.int64)}, MODEL.format(1), "did you mean `ids`"),
        ({"x": np.zeros((2, 5), np.float32)}, MODEL.format(1), "'x' is f32[batch, 4], but is given f32[2, 5]"),
        ({"ids": np.array([0, 1, 5])}, MODEL.format(1), "an index is out of range"),
        ({"ids": np.arange(3)}, "graph g(x: f32[batch, 4]) { emit (-x, -x) }", "the number of inputs is 1"),
        ({"ids": np.arange(3)}, MODEL.format("RandomUniformLike(x)"), "RandomUniformLike has no kernel"),
    ],
)
def test_compare_says_why_it_cannot(write, tmp_path, arrays, second, message):
    np.savez(tmp_path / "in.npz", **arrays)
    models = write("a.graph", MODEL.format(1)), write("b.graph", second)
    assert message in opgraft("compare", *models, "--inputs", tmp_path / "in.npz", status=1).stderr


def test_a_summary_has_the_interface_the_ops_the_weights_and_the_connections(write):
    lines = [
        " ".join(line.split())
        for line in opgraft("show", write("a.graph", MODEL.format(1)), "--summary").stdout.splitlines()
    ]
    for line in ["x f32[batch, 4]", "rows f32[3, 4]", "ops: 3", "Tanh 1", "weights: 84 B", "table f32[5, 4], 80 B"]:
        assert line in lines
    assert lines[-2:] == ["x x.", "ids .x"]
