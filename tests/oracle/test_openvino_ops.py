"""The type rules of OpenVINO's layers and their lowering to ONNX, checked against OpenVINO."""

import re
import subprocess
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov
import openvino.opset10 as opset10
import openvino.opset15 as ops
import pytest

from ir_support import apply_ir, compiled, from_onnx, noise_for, save
from support import OPGRAFT, apply, assert_close, node_tests, opgraft, run_ort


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
    bare = source.with_name("bare.xml")
    bare.write_text(re.sub(r"<dim>-?\d+</dim>", "", source.read_text()))
    bare.with_suffix(".bin").write_bytes(source.with_suffix(".bin").read_bytes())
    return recorded, port_shapes(apply_ir(bare))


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
        opset10.interpolate(x, sizes, scales, axes=np.int64(axes), **common),
        ops.interpolate(x, sizes if mode == "sizes" else scales, axes=np.int64(axes), **common),
    ]
    recorded, inferred = inferred_shapes(save(ov.Model(both, [x]), tmp_path))
    assert list(inferred.values()) == list(recorded.values()) == [expected, expected]


def as_onnx(source):
    """The converted model, or none if a layer has no conversion."""
    target = source.with_suffix(".onnx")
    done = subprocess.run(
        [OPGRAFT, "apply", source, "-r", "std/ov/to_onnx", "-o", target], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "") or "has no conversion" in done.stderr, done.stderr
    return onnx.load(target) if done.returncode == 0 else None


def assert_converts(layers, parameters, folder):
    """The type rules find OpenVINO's shapes, and ONNX Runtime and the evaluator find its results."""
    source = save(ov.Model([each.output(0) for each in layers], parameters), folder)
    recorded, inferred = inferred_shapes(source)
    assert inferred == recorded
    model, original = apply(source, "std/ov/to_onnx"), compiled(source)
    onnx.checker.check_model(model, full_check=True)
    feeds = noise_for(original)
    assert_close(
        run_ort(model, zip([each.name for each in model.graph.input], feeds)), original(feeds).to_tuple(), 1e-3
    )
    onnx.save(model, folder / "out.onnx")
    opgraft("compare", source, folder / "out.onnx")


def test_strided_slices(tmp_path):
    random = np.random.default_rng(0)
    x = ops.parameter([4, 5, 6, 7], np.float32, name="x")
    layers = []
    for _ in range(100):
        begin, end, stride = random.integers(-3, 4, 3), random.integers(-8, 9, 3), random.choice([-2, -1, 1, 3], 3)
        # OpenVINO's CPU plugin misreads a single index that is masked, or that stands beside a new axis.
        kinds = random.permutation([random.choice(["new", "shrink"]), "ellipsis", "", ""])[:3]

        masks = [
            *(random.integers(0, 2, (2, 3)) * (kinds != "shrink")).tolist(),
            *([int(k == kind) for k in kinds] for kind in ("new", "shrink", "ellipsis")),
        ]
        layers.append(ops.strided_slice(x, begin, end, np.where(kinds == "shrink", 1, stride), *masks))
    assert_converts(layers, [x], tmp_path)


def random_windows(count, least_kernel):
    """Strides, pads before and after, a kernel, and how to round and pad."""
    random = np.random.default_rng(0)
    for _ in range(count):
        strides, kernel = random.integers(1, 3, 2).tolist(), random.integers(least_kernel, 5, 2).tolist()
        before, after = random.integers(0, np.minimum(kernel, 2), (2, 2)).tolist()
        rounding = random.choice(["floor", "ceil", "ceil_torch"]).item()
        auto_pad = random.choice(["explicit", "explicit", "valid", "same_upper", "same_lower"]).item()
        yield strides, before, after, kernel, rounding, auto_pad


def test_the_shapes_of_pools(tmp_path):
    image = ops.parameter([1, 2, 9, 10], np.float32)
    layers = [ops.max_pool(image, strides, [1, 2], *rest).output(0) for strides, *rest in random_windows(150, 1)]
    recorded, inferred = inferred_shapes(save(ov.Model(layers, [image]), tmp_path))
    assert inferred == recorded


def test_windows(tmp_path):
    image = ops.parameter([1, 4, 9, 10], np.float32, name="image")
    layers = []
    for strides, before, after, kernel, rounding, auto_pad in random_windows(20, 3):
        weights = np.random.default_rng(0).normal(0, 0.2, [2, 2, 2, *kernel]).astype(np.float32)
        window = {"strides": strides, "pads_begin": before, "pads_end": after, "auto_pad": auto_pad}
        layers += [
            ops.max_pool(image, dilations=[1, 1], kernel_shape=kernel, rounding_type=rounding, **window),
            ops.avg_pool(image, kernel_shape=kernel, exclude_pad=True, rounding_type=rounding, **window),
            ops.avg_pool(image, kernel_shape=kernel, exclude_pad=False, **window),
            ops.convolution(image, weights.reshape(2, 4, *kernel), dilations=[1, 1], **window),
            ops.group_convolution(image, weights, dilations=[1, 1], **window),
            ops.group_convolution_backprop_data(
                image, -weights, dilations=[1, 2], output_padding=[strides[0] - 1, 0], **window
            ),
        ]
    assert_converts(layers, [image], tmp_path)


def test_layers_that_onnx_models_do_not_give(tmp_path):
    x, whole = ops.parameter([2, 3, 4, 4], np.float32, name="x"), ops.parameter([3, 4], np.int32, name="whole")
    vector, three = np.float32([0.5, -1, 2]), ops.constant(np.int32(-3))
    flat = ops.reshape(x, [6, 4, 4], False)
    layers = [
        ops.divide(whole, three),
        ops.floor_mod(x, np.float32(-1.5)),
        ops.clamp(ops.floor(whole), -1.5, 1e20),
        ops.squared_difference(x, np.float32(1)),
        ops.not_equal(whole, three),
        ops.swish(x, np.float32(0.5)),
        ops.prelu(x, vector),
        ops.prelu(x, vector[:1]),
        ops.fake_quantize(x, *map(np.float32, [-3, 4, -1, 1]), 16),
        ops.matmul(x, x, True, True),
        ops.scaled_dot_product_attention(x, x, x, causal=True),
        ops.scaled_dot_product_attention(x, x, x, np.tri(4, dtype=bool).T.copy(), np.float32(0.1)),
        ops.mvn(x, np.int32([1, 3]), True, 0.5, "outside_sqrt"),
        ops.normalize_l2(x, np.int32(1), 0.5, "add"),
        ops.reduce_logical_and(ops.less(whole, three), np.int32(1)),
        ops.convert(ops.topk(x, np.int32(2), 1, "min", "value").output(1), np.float32),
        ops.broadcast(whole, np.int32([3, 2, 4]), np.int32([0, 2]), "EXPLICIT"),
        ops.tile(whole, np.int32([2, 1, 2])),
        ops.variadic_split(x, -1, np.int32([-1, 1])),
        ops.gather(x, np.int32([[2, 0], [1, 1]]), 1, 1),
        ops.reshape(whole, ops.shape_of(ops.transpose(whole, [1, 0]), "i32"), False),
        ops.one_hot(whole, 3, np.float32(2), np.float32(-1), 1),
        ops.adaptive_avg_pool(x, [2, 1]),
        ops.cum_sum(flat, np.int32(1), reverse=True),
    ]
    assert_converts(layers, [x, whole], tmp_path)


@pytest.fixture(scope="module")
def node_models(tmp_path_factory):
    """Up to three of ONNX's tests of each op as IR, with every input but the first as a constant."""
    models, taken = [], Counter()
    for case in node_tests():
        if "expanded" in case.name or not all(isinstance(each, np.ndarray | np.generic) for each in case.inputs):
            continue
        taken[op := case.model.graph.node[0].op_type] += 1
        if taken[op] > 3:
            continue
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        for value, data in zip(model.graph.input[1:], case.inputs[1:]):
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(data), value.name))
        del model.graph.input[1:]
        try:
            models.append((case, save(from_onnx(model), tmp_path_factory.mktemp(case.name))))
        except RuntimeError:
            continue
    return models


def test_no_type_rule_contradicts_openvino(node_models):
    wrong, found, total = [], 0, 0
    for case, source in node_models:
        recorded, inferred = inferred_shapes(source)
        for port, dims in recorded.items():
            ours = inferred[port]
            if dims and ours and (len(ours) != len(dims) or any(a != b and min(a, b) >= 0 for a, b in zip(ours, dims))):
                wrong.append((case.name, port, dims, ours))
            found += ours == dims
            total += 1
    assert wrong == []
    assert found > 0.9 * total > 0


def agree(found, expected):
    return all(
        a.shape == b.shape and np.allclose(a, b, 2e-3, 1e-4, equal_nan=True)
        for a, b in zip(found, map(np.asarray, expected), strict=True)
    )


def test_the_way_back_to_onnx_keeps_the_results(node_models):
    wrong, count = [], 0
    for case, source in node_models:
        if any(
            np.asarray(each).dtype.name not in ("float32", "int32", "int64", "bool")
            for each in [*case.inputs, *case.outputs]
        ):
            continue
        if (model := as_onnx(source)) is None:
            continue
        count += 1
        feeds = [np.asarray(each) for each in case.inputs[:1]]
        found = run_ort(model, zip([each.name for each in model.graph.input], feeds))
        # OpenVINO reads a few ops otherwise than ONNX defines them, and then it is the judge.
        if not agree(found, case.outputs) and not agree(found, compiled(source)(feeds).to_tuple()):
            wrong.append(case.name)
    assert wrong == []
    assert count > 200
