"""A draft loads, is laid out, passes its test and fires on the model that it came from."""

import json
import random

import onnx
import pytest

import ir_support
from support import ROOT, node_tests, opgraft

BLOCK = ROOT / "examples" / "mobile_block.onnx"


def model_of(folder, body, inputs="x: f32[2, 4]", opset=18):
    path = folder / "model.graph"
    path.write_text(f"graph g({inputs}) opset {opset} {{\n{body}\n}}\n", encoding="utf-8")
    return path


def drafted(folder, model, *arguments):
    text = opgraft("draft", model, *arguments).stdout
    rules = folder / "draft.rules"
    rules.write_text(text, encoding="utf-8")
    opgraft("fmt", "--check", rules)
    assert "1 passed" in opgraft("test", rules).stdout
    assert json.loads(opgraft("apply", model, "-r", rules, "--dry-run", "--json").stdout)["rules"]["fuse"] > 0, text
    return text


def matches(text):
    return [line.removeprefix("  match ") for line in text.splitlines() if line.startswith("  match ")]


def test_it_reads_as_a_person_would_write_it(tmp_path):
    text = drafted(tmp_path, BLOCK, "--inputs", "restored", "--outputs", "/gate/act/Mul")
    assert matches(text) == ["Min(Relu(restored + 3), 6) * (1 / 6)"]
    assert opgraft("check", tmp_path / "draft.rules").stderr == ""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("emit x - (x - 1) / (2 * x)", ["x - (x - 1) / (2 * x)"]),
        ("let a = Exp(x)  emit a / (a + 1)", ["a / (a + 1)", "a @ Exp(x)"]),
        ("let w: f32[4, 3] = random(1)  emit Relu(MatMul(x, w))", ["Relu(MatMul(x, w: const))"]),
        ("let c: f32[1, 1] = 2  emit x * c", ["x * 2"]),
        ("let c: f32[1, 1, 1] = 2  emit x * c", ["x * (w: const)"]),
        ("emit ReduceMean(x, axes = [-1], keepdims = 1)", ["ReduceMean(x, axes = [-1])"]),
        ("emit Clip(x, max = 6)", ["Clip(x, max = 6)"]),
        ("emit Cast(Reshape(x, [-1, 2]), to = f16)", ["Cast(Reshape(x, [-1, 2]), to = f16)"]),
        ("emit x / Sqrt(64.0)", ["x / Sqrt(64)"]),
        ("let (a, b) = Split(x, num_outputs = 2)  emit a * b", ["a * b", "(a, b) @ Split(x, num_outputs = 2)"]),
        ("let (_, i) = TopK(x, [1])  emit -i", ["Neg(i)", "(_, i) @ TopK(x, [1])"]),
        ('let a = Exp(x)  output "other" = a  emit Sin(a)', ["Sin(other)", "other @ shared Exp(x)"]),
        ('emit acme.Own(x, mode = "a\\"b")', ['acme.Own(x, mode = "a\\"b")']),
    ],
)
def test_forms(tmp_path, body, expected):
    assert matches(drafted(tmp_path, model_of(tmp_path, body), "--inputs", "x", "--outputs", "y")) == expected


def test_several_outputs_are_several_roots(tmp_path):
    model = model_of(tmp_path, 'let s = Sin(x)  output "p" = Exp(x)  output "q" = s * s')
    assert matches(drafted(tmp_path, model, "--outputs", "q,p")) == ["Exp(x)", "s @ Sin(x) * s"]


def test_the_test_has_small_shapes_unless_the_pattern_names_a_size(tmp_path):
    dense = model_of(tmp_path, "let w: f32[768, 3072] = 1  emit MatMul(x, w)", "x: f32[n, 768]")
    assert "let w: f32[10, 12] = random(1)" in drafted(tmp_path, dense, "--outputs", "y")
    heads = model_of(tmp_path, "emit Reshape(x, [0, 12, 64])", "x: f32[n, 768]")
    assert "given (x: f32[n, 768])" in drafted(tmp_path, heads, "--outputs", "y")


def test_any_two_values_of_a_model(tmp_path):
    names = [node.output[0] for node in onnx.load(BLOCK).graph.node]
    chance = random.Random(0)
    for _ in range(20):
        first, last = sorted(chance.sample(range(len(names)), 2))
        drafted(tmp_path, BLOCK, "--inputs", names[first], "--outputs", names[last])


def test_a_sample_of_every_op(tmp_path):
    plain = [case.model for case in node_tests() if len(case.model.graph.node) == 1]
    by_op = {model.graph.node[0].op_type: model for model in plain}
    for op in random.Random(0).sample(sorted(by_op.keys() - {"Constant", "If", "Loop", "Scan", "SequenceMap"}), 40):
        onnx.save(by_op[op], tmp_path / "op.onnx")
        drafted(tmp_path, tmp_path / "op.onnx", "--outputs", by_op[op].graph.output[0].name)


def test_openvino_ir_drafts_in_the_words_of_onnx(tmp_path):
    ir = ir_support.save(ir_support.from_onnx(onnx.load(BLOCK)), tmp_path)
    assert matches(drafted(tmp_path, ir, "--inputs", "spread", "--outputs", "features")) == ["spread * Sigmoid(spread)"]


def test_names_stay_names(tmp_path):
    model = model_of(tmp_path, 'emit named(`match` + `a\\nb`, "}\\nrule")', "`match`: f32[2], `a\\nb`: f32[`n m`]")
    assert matches(drafted(tmp_path, model, "--outputs", "y")) == ["x + y"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--inputs", "gated", "--outputs", "normal"], "wrong way round"),
        (["--inputs", "normal,gated", "--outputs", "active"], "'gated' does not lead to the outputs"),
        (["--inputs", "normal", "--outputs", "normal"], "both an input and an output"),
        (["--outputs", "image"], "is an input or a constant"),
        (["--outputs", "gatd"], "did you mean"),
    ],
)
def test_mistakes(arguments, message):
    done = opgraft("draft", BLOCK, *arguments, status=1)
    assert message in done.stderr and done.stdout == ""


def test_a_body_cannot_be_drafted(tmp_path):
    body = 'output "z" = If(c, then_branch = graph () { emit -x }, else_branch = graph () { emit x })'
    done = opgraft("draft", model_of(tmp_path, body, "x: f32[2], c: bool[]"), "--outputs", "z", status=1)
    assert "is a body, which a pattern cannot spell out" in done.stderr


def test_the_limit_on_nodes(tmp_path):
    def chain(count):
        return model_of(tmp_path, "\n".join(f"let v{i + 1} = Sin(v{i})" for i in range(count)), "v0: f32[2]")

    drafted(tmp_path, chain(300), "--outputs", "v300")
    assert "at most 300" in opgraft("draft", chain(301), "--outputs", "v301", status=1).stderr
