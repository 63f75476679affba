"""Rules, type rules and folding on OpenVINO IR, checked against OpenVINO."""

from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov
import openvino.opset15 as ops
import pytest

from ir_support import apply_ir, assert_same_results, compiled, core, from_onnx, layer_counts, save
from support import apply, assert_close, assert_same_outputs, opgraft


def model_of(build, shape=(-1, 4)):
    x = ops.parameter(list(shape), np.float32, name="x")
    x.output(0).set_names({"x"})
    y = build(x)
    y.output(0).set_names({"y"})
    return ov.Model([y], [x])


def number(value):
    return ops.constant(np.float32(value))


def hard_sigmoid(x):
    return ops.divide(ops.clamp(ops.add(x, number(3)), 0, 6), number(6), name="gate")


ACTIVATIONS = {
    "clamp": ("std/hsigmoid", hard_sigmoid, "HSigmoid"),
    "relu": ("std/hsigmoid", lambda x: number(1 / 6) * ops.minimum(ops.relu(x + number(3)), number(6)), "HSigmoid"),
    "max": (
        "std/hsigmoid",
        lambda x: ops.minimum(number(6), ops.maximum(x + number(3), number(0))) / number(6),
        "HSigmoid",
    ),
    "hswish": ("std/hswish", lambda x: x * hard_sigmoid(x), "HSwish"),
    "swish": ("std/fuse", lambda x: x * ops.sigmoid(x), "Swish"),
    "mish": ("std/fuse", lambda x: x * ops.tanh(ops.softplus(x)), "Mish"),
    "gelu": ("std/fuse", lambda x: x * number(0.5) * (ops.erf(x / number(2**0.5)) + number(1)), "Gelu"),
    "own": (
        "rule r { match Relu(x) - Relu(Neg(x)) * 0.25 emit Elu(Relu(x)) - Relu(Neg(x)) / 4 }",
        lambda x: ops.relu(x) - ops.relu(ops.negative(x)) * number(0.25),
        "Elu",
    ),
}


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("case", ACTIVATIONS)
def test_rules_for_onnx_work_on_ir(tmp_path, case, compress):
    rules, build, layer = ACTIVATIONS[case]
    source = save(model_of(build), tmp_path, compress)
    target = apply_ir(source, rules)
    assert layer_counts(target)[layer] == 1
    assert case == "own" or layer_counts(target).total() == 1
    assert_same_results(source, target, tolerance=1e-3)


def test_a_replacement_has_the_old_layer_name(tmp_path):
    target = apply_ir(save(model_of(hard_sigmoid), tmp_path), "std/hsigmoid")
    assert ElementTree.parse(target).find("layers/layer[@name='gate']").attrib["type"] == "HSigmoid"


def test_an_output_that_becomes_an_input_keeps_its_name(tmp_path):
    source = save(model_of(lambda x: ops.negative(ops.negative(x))), tmp_path)
    target = apply_ir(source, "rule r { match Neg(Neg(x)) emit x }")
    assert layer_counts(target) == {}
    assert compiled(target)({"x": np.ones((1, 4), np.float32)})["y"].tolist() == [[1, 1, 1, 1]]


@pytest.mark.parametrize(
    ("build", "rule"),
    [
        (lambda x: ops.reduce_sum(x, np.int64([]), True), "match ReduceSum(x, axes = _) emit Abs(x)"),
        (lambda x: ops.transpose(x, np.int64([])), "match Transpose(x, perm = p) where p == range(len(p)) emit x"),
        (lambda x: ops.matmul(x, x, True, False), "match MatMul(x, x) emit x"),
        (lambda x: ops.prelu(x, np.float32([1, 2, 3, 4])), "match LeakyRelu(x, alpha = _) emit x"),
        (lambda x: ops.gelu(x, "tanh"), "match Gelu(x) emit x"),
        (lambda x: ops.convert(x, np.int32) / ops.constant(np.int32(3)), "match x / 3 emit x"),
    ],
)
def test_a_layer_that_means_something_else_does_not_match(tmp_path, build, rule):
    source = save(model_of(build, (4, 4)), tmp_path)
    assert layer_counts(apply_ir(source, f"rule r {{ {rule} }}")) == layer_counts(source)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize(("kind", "gates"), [("lstm", 4), ("gru", 3), ("rnn", 1)])
def test_bidirectional_sequences_split(tmp_path, kind, gates, compress):
    random = np.random.default_rng(1)
    x = ops.parameter([3, 5, 4], np.float32, name="x")
    states = [ops.parameter([3, 2, 6], np.float32, name=name) for name in ("hc" if kind == "lstm" else "h")]
    shapes = [(2, gates * 6, 4), (2, gates * 6, 6), (2, 24 if kind == "gru" else gates * 6)]
    weights = [random.normal(0, 0.3, shape).astype(np.float32) for shape in shapes]
    options = {"linear_before_reset": True} if kind == "gru" else {}
    cell = getattr(ops, f"{kind}_sequence")(x, *states, np.int32([5, 2, 4]), *weights, 6, "bidirectional", **options)
    source = save(ov.Model(cell.outputs(), [x, *states]), tmp_path, compress)
    target = apply_ir(source, "std/rnn_split")
    assert layer_counts(target)[cell.get_type_name()] == 2 and "bidirectional" not in target.read_text()
    assert_same_results(source, target)


@pytest.mark.parametrize("count", [4, 400])
@pytest.mark.parametrize(("floors", "expected"), [("true", [-4, -4, 3, -1]), ("false", [-3, -3, 3, 0])])
def test_integer_division_folds_as_its_attribute_says(tmp_path, count, floors, expected):
    a, b = (np.resize(np.int32(numbers), count) for numbers in ([-7, 7, -7, -1], [2, -2, -2, 3]))
    source = save(ov.Model([ops.divide(a, b)], []), tmp_path)
    source.write_text(source.read_text().replace('m_pythondiv="true"', f'm_pythondiv="{floors}"'))
    target = apply_ir(source, "pipeline main { fold }")
    assert layer_counts(target) == {}
    assert_close(compiled(target)().to_tuple(), [np.resize(np.int32(expected), count)])
    assert_same_results(source, target)


@pytest.mark.parametrize("index_type", ["i32", "i64"])
def test_the_indices_of_top_k_stay_its_second_output(tmp_path, index_type):
    x = ops.parameter([3, 9], np.float32, name="x")
    source = save(ov.Model([ops.topk(ops.negative(x), 2, -1, "max", "value", index_type).output(1)], [x]), tmp_path)
    rule = """rule r {
      match (_, indices) @ ov.TopK(Neg(x), k, mode = "max", **attrs)
      let (top, chosen) = ov.TopK(x, k, mode = "min", **attrs)
      emit [Neg(top), chosen]
    }"""
    target = apply_ir(source, rule)
    assert layer_counts(target) == {"TopK": 1}
    assert_same_results(source, target)


def test_annotations_are_read_set_and_carried_over(tmp_path):
    model = model_of(lambda x: ops.exp(ops.relu(x)), (1, 3, 4))
    model.get_parameters()[0].set_layout(ov.Layout("NCW"))
    mark = """rule mark {
      match y @ Exp(Relu(x))
      where annotation(x, "layout") == "[N,C,W]" and annotation(y, "layout") == none
      emit annotated(annotated(Exp(Abs(x)), "layout", annotation(x, "layout")), "precision_sensitive", "", 0)
    }"""
    replace = 'rule replace { match y @ Exp(x) where annotation(y, "precision_sensitive", 0) == "" emit Sin(x) }'
    target = apply_ir(save(model, tmp_path), mark, replace)
    assert core().read_model(target).get_results()[0].layout == ov.Layout("NCW")
    entry = ElementTree.parse(target).find("layers/layer[@type='Sin']/input/port/rt_info/attribute")
    assert entry.attrib["name"] == "precision_sensitive"


def test_only_a_new_value_can_be_annotated(tmp_path):
    (tmp_path / "r.rules").write_text('rule r { match Relu(x) emit Abs(annotated(x, "layout", "[N,C]")) }')
    source = save(model_of(ops.relu), tmp_path)
    done = opgraft("apply", source, "-o", tmp_path / "out.xml", "-r", tmp_path / "r.rules", status=1)
    assert "only a value that this rule builds" in done.stderr


def test_a_layer_without_a_type_rule_keeps_its_shapes_while_its_inputs_do(tmp_path):
    source = save(
        model_of(
            lambda x: ops.abs(ops.extract_image_patches(ops.relu(x), [2, 2], [2, 2], [1, 1], "valid")), (1, 1, 4, 4)
        ),
        tmp_path,
    )
    rule = "rule r { match Abs(x) where shape(x) == [1, 4, 2, 2] emit x }"
    assert layer_counts(apply_ir(source, rule))["Abs"] == 0

    opgraft("apply", source, "-r", "std/none", "-o", tmp_path / "text.graph")
    text = (tmp_path / "text.graph").read_text()
    (tmp_path / "text.graph").write_text(text.replace("f32[1, 1, 4, 4]", "f32[2, 1, 4, 4]", 1))
    message = opgraft("apply", tmp_path / "text.graph", "-o", tmp_path / "stale.xml", status=1).stderr
    assert "ov.ExtractImagePatches" in message and "has no type rule" in message


EXTENSION = """op acme.Twice(x; gain: float) -> y { emit dtype(x)[*shape(x)] }
rule plug { match Relu(x) * (gain: number) emit acme.Twice(x, gain = gain) }"""


def test_an_op_of_another_domain_is_an_extension(tmp_path):
    source = save(model_of(lambda x: ops.relu(x) * number(2.5)), tmp_path)
    plugged = apply_ir(source, EXTENSION).rename(tmp_path / "plugged.xml")
    layer = ElementTree.parse(plugged).find("layers/layer[@type='Twice']")
    assert (layer.attrib["version"], layer.find("data").attrib) == ("acme", {"gain": "2.5"})
    assert_same_results(source, apply_ir(plugged, "rule r { match acme.Twice(x, gain = g) emit Relu(x) * g }"))


@pytest.mark.parametrize("rank", [1, 2])
def test_windows_match_and_are_emitted_with_their_pads(tmp_path, rank):
    ones, weights = [1] * rank, np.random.default_rng(0).normal(size=[4, 3] + [3] * rank).astype(np.float32)

    def block(x):
        conv = ops.convolution(x, weights, [2] * rank, ones, [2] * rank, ones)
        return ops.max_pool(ops.relu(conv * number(2)), ones, ones, ones, [0] * rank, [2] * rank)

    rules = """rule scale { match Conv(x, w: const, **attrs) * (s: number) emit Conv(x, w * s, **attrs) }
    rule pool_first {
      match MaxPool(Relu(x), pads = [1, *rest], **attrs)
      emit Relu(MaxPool(x, pads = [1, *rest], **attrs))
    }"""
    source = save(model_of(block, [1, 3] + [7] * rank), tmp_path)
    target = apply_ir(source, rules, options=["--expect", "scale=1", "--expect", "pool_first=1"])
    assert_same_results(source, target, tolerance=1e-4)


def test_enumerators_match_in_either_case(tmp_path):
    source = save(model_of(hard_sigmoid), tmp_path)
    source.write_text(source.read_text().replace('"numpy"', '"NUMPY"'))
    assert 'auto_broadcast="NUMPY"' in apply_ir(source).read_text()
    assert layer_counts(apply_ir(source, "std/hsigmoid")) == {"HSigmoid": 1}


def test_no_layer_comes_back_after_the_conversion_to_onnx(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { s = Sigmoid(x) y = Mul(x, s) }'
    model = onnx.parser.parse_model(text)
    result = apply(save(from_onnx(model), tmp_path), "std/ov/to_onnx", "std/optimize")
    assert_same_outputs(model, result)


def test_half_precision_adds_no_name_to_an_input(tmp_path):
    source = save(model_of(ops.tanh), tmp_path)
    half = apply_ir(source, "std/precision/f16")
    assert layer_counts(half)["Convert"] == 2 and compiled(half).input(0).names == {"x"}
    assert_same_results(source, half, tolerance=2e-3)
