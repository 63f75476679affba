"""Rules, type rules and folding on OpenVINO IR, checked against OpenVINO."""

import re
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov
import openvino.opset4 as opset4
import openvino.opset15 as ops
import pytest

from ir_support import apply_ir, assert_same_results, compiled, core, from_onnx, layer_counts, save
from support import assert_close, node_tests, opgraft


def model_of(build, shape=(-1, 4)):
    x = ops.parameter(list(shape), np.float32, name="x")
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
    "swish": ("std/optimize", lambda x: x * ops.sigmoid(x), "Swish"),
    "mish": ("std/optimize", lambda x: x * ops.tanh(ops.softplus(x)), "Mish"),
    "gelu": ("std/optimize", lambda x: x * number(0.5) * (ops.erf(x / number(2**0.5)) + number(1)), "Gelu"),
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
    target = apply_ir(source, "std/optimize")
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
        model_of(lambda x: ops.abs(ops.space_to_depth(ops.relu(x), "blocks_first", 2)), (1, 1, 4, 4)), tmp_path
    )
    rule = "rule r { match Abs(x) where shape(x) == [1, 4, 2, 2] emit x }"
    assert layer_counts(apply_ir(source, rule))["Abs"] == 0

    opgraft("apply", source, "-o", tmp_path / "text.graph")
    text = (tmp_path / "text.graph").read_text()
    (tmp_path / "text.graph").write_text(text.replace("f32[1, 1, 4, 4]", "f32[2, 1, 4, 4]", 1))
    message = opgraft("apply", tmp_path / "text.graph", "-o", tmp_path / "stale.xml", status=1).stderr
    assert "ov.SpaceToDepth" in message and "has no type rule" in message


def port_shapes(path):
    layers = ElementTree.parse(path).findall("layers/layer")
    return {
        (layer.attrib["name"], layer.attrib["type"], index): [int(dim.text) for dim in port.findall("dim")]
        for layer in layers
        for index, port in enumerate(layer.findall("output/port"))
        if layer.attrib["type"] not in ("Parameter", "Const")
    }


def inferred_shapes(source):
    """OpenVINO's shapes, and those that the type rules find when the file records none."""
    recorded = port_shapes(source)
    source.write_text(re.sub(r"<dim>-?\d+</dim>", "", source.read_text()))
    return recorded, port_shapes(apply_ir(source))


INTERPOLATIONS = [
    ([1, 3, 100, 200], [0], [0], [2, 3], [3.5, 0.75], [1, 3, 350, 150]),
    ([16, 7, 190, 400], [0, 3, 10, 10], [0], [0, 2, 3], [0.5, 390 / 200, 600 / 410], [8, 10, 390, 600]),
    ([4, 33, 1024, 8000], [10, 5, 0, 10], [0, 4, 16, 18], [0, 2], [4, 0.5], [56, 42, 520, 8028]),
    ([1, 16, 85, 470, 690], [0], [0], [0, 2, 4], [20, 40 / 85, 2], [20, 16, 40, 470, 1380]),
    (
        [1, 16, 85, 470, 690],
        [4, 3, 11, 22, 5],
        [1, 3, 4, 8, 5],
        [0, 2, 4],
        [10, 4.3, 345 / 700],
        [60, 22, 430, 500, 345],
    ),
    ([5, 77, 444, 88, 6050], [0], [0], [0, 1, 2, 3], [20, 4, 10, 0.5], [100, 308, 4440, 44, 6050]),
    ([1, 100, 200], [0], [0], [1, 2], [3.5, 0.75], [1, 350, 150]),
    ([16, 7, 190], [0, 3, 10], [0], [0, 2], [0.5, 390 / 200], [8, 10, 390]),
    ([4, 1024, 8000], [10, 0, 10], [0, 16, 18], [0, 1], [4, 0.5], [56, 520, 8028]),
    ([1, 690], [0], [0], [0, 1], [20, 2], [20, 1380]),
    (
        [1, 16, 85, 470, 690, 349],
        [4, 3, 11, 22, 5, 0],
        [1, 3, 4, 8, 5, 0],
        [0, 2, 4],
        [10, 4.3, 345 / 700],
        [60, 22, 430, 500, 345, 349],
    ),
    *(
        (
            [1, 16, 85, 470, 690, 349, 3],
            [4, 3, 11, 22, 5, 0, 0],
            [1, 3, 4, 8, 5, 0, 0],
            [0, 2, 4, 6],
            [10, 4.3, 345 / 700, third],
            [60, 22, 430, 500, 345, 349, 1],
        )
        for third in (1 / 3, 0.3333333)
    ),
]


@pytest.mark.parametrize("mode", ["sizes", "scales"])
@pytest.mark.parametrize(("shape", "before", "after", "axes", "scales", "expected"), INTERPOLATIONS)
def test_interpolate(tmp_path, mode, shape, before, after, axes, scales, expected):
    x = ops.parameter(shape, np.float32)
    sizes, scales = np.int64([expected[axis] for axis in axes]), np.float32(scales)
    common = {"mode": "nearest", "shape_calculation_mode": mode, "pads_begin": before, "pads_end": after}
    both = [
        opset4.interpolate(x, sizes, scales, axes=np.int64(axes), **common),
        ops.interpolate(x, sizes if mode == "sizes" else scales, axes=np.int64(axes), **common),
    ]
    recorded, inferred = inferred_shapes(save(ov.Model(both, [x]), tmp_path))
    assert list(inferred.values()) == list(recorded.values()) == [expected, expected]


def test_strided_slices_and_pools(tmp_path):
    random = np.random.default_rng(0)
    x, image = ops.parameter([4, 5, 6, 7], np.float32), ops.parameter([1, 2, 9, 10], np.float32)
    layers = []
    for _ in range(150):
        begin, end, stride = random.integers(-3, 4, 3), random.integers(-8, 9, 3), random.choice([-2, -1, 1, 3], 3)
        kinds = random.permutation(["new", "shrink", "ellipsis", "", "", ""])[:3]
        masks = [
            *random.integers(0, 2, (2, 3)).tolist(),
            *([int(k == kind) for k in kinds] for kind in ("new", "shrink", "ellipsis")),
        ]
        layers.append(ops.strided_slice(x, begin, end, stride, *masks))
        strides, kernel = random.integers(1, 4, (2, 2)).tolist()
        before, after = random.integers(0, kernel, (2, 2)).tolist()
        ways = {
            "rounding_type": random.choice(["floor", "ceil", "ceil_torch"]).item(),
            "auto_pad": random.choice(["explicit", "explicit", "valid", "same_upper"]).item(),
        }
        layers.append(ops.max_pool(image, strides, [1, 2], before, after, kernel, **ways))
    recorded, inferred = inferred_shapes(save(ov.Model([each.output(0) for each in layers], [x, image]), tmp_path))
    assert inferred == recorded


@pytest.fixture(scope="module")
def converted():
    """Those of ONNX's node tests that OpenVINO converts, with every input but the first as a constant."""
    models = {}
    for case in node_tests():
        if "expanded" in case.name or not all(isinstance(each, np.ndarray | np.generic) for each in case.inputs):
            continue
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        for value, data in zip(model.graph.input[1:], case.inputs[1:]):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(data), value.name))
        del model.graph.input[1:]
        try:
            models[case.name] = from_onnx(model)
        except RuntimeError:
            continue
    return models


def test_no_type_rule_contradicts_openvino(tmp_path, converted):
    wrong, found, total = [], 0, 0
    for name, model in converted.items():
        recorded, inferred = inferred_shapes(save(model, tmp_path))
        for port, dims in recorded.items():
            ours = inferred[port]
            if dims and ours and (len(ours) != len(dims) or any(a != b and min(a, b) >= 0 for a, b in zip(ours, dims))):
                wrong.append((name, port, dims, ours))
            found += ours == dims
            total += 1
    assert wrong == []
    assert found > 0.9 * total > 0
