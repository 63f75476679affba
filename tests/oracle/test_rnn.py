"""std/rnn_split and std/lower/rnn against ONNX Runtime, on ragged batches and with every optional part."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import ROOT, apply, assert_same_outputs, op_counts, run_ort

STEPS, BATCH, WIDTH, SIZE = 5, 3, 4, 2
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
ACTIVATIONS = {"LSTM": 3, "GRU": 2, "RNN": 1}
TAKE_BETA = ["Affine", "ScaledTanh", "HardSigmoid"]
TAKE_ALPHA = [*TAKE_BETA, "LeakyRelu", "ThresholdedRelu", "Elu"]


def random_attributes(random, op, directions):
    attributes = {"clip": 0.9} if random.random() < 0.3 else {}
    if op != "RNN":
        attributes["input_forget" if op == "LSTM" else "linear_before_reset"] = int(random.integers(2))
    if random.random() < 0.5:
        names = random.choice([*TAKE_ALPHA, "Tanh", "Sigmoid", "Softsign", "Relu"], directions * ACTIVATIONS[op])
        attributes["activations"] = names.tolist()
        for key, takers in [("activation_alpha", TAKE_ALPHA), ("activation_beta", TAKE_BETA)]:
            # ONNX Runtime's plain RNN wants one of each for each direction.
            if count := directions if op == "RNN" else sum(name in takers for name in names):
                attributes[key] = random.uniform(0.1, 0.6, count).tolist()
    return attributes


def random_cell(seed, op, direction, steps="steps"):
    """A model with a random choice of inputs, outputs and attributes, and its feeds."""
    random = np.random.default_rng(seed)
    d, rows = 2 if direction == "bidirectional" else 1, GATES[op] * SIZE
    shapes = {"x": [STEPS, BATCH, WIDTH], "w": [d, rows, WIDTH], "r": [d, rows, SIZE], "b": [d, 2 * rows]}
    shapes |= {"lengths": [BATCH], "h": [d, BATCH, SIZE]}
    results = {"y": [steps, d, BATCH, SIZE], "y_h": [d, BATCH, SIZE]}
    if op == "LSTM":
        shapes |= {"c": [d, BATCH, SIZE], "p": [d, 3 * SIZE]}
        results["y_c"] = [d, BATCH, SIZE]
    inputs = [name if name in ("x", "w", "r") or random.random() < 0.6 else "" for name in shapes]
    surely = random.choice(list(results))
    outputs = [name if name == surely or random.random() < 0.6 else "" for name in results]
    arrays = {name: random.uniform(-1, 1, shapes[name]).astype(np.float32) for name in inputs if name}
    if "lengths" in arrays:
        arrays["lengths"] = np.array([STEPS, seed % 2, 3], np.int32)
    feeds = {name: array for name, array in arrays.items() if name == "x" or random.random() < 0.5}
    shapes["x"][0] = steps
    attributes = random_attributes(random, op, d)
    graph = helper.make_graph(
        [helper.make_node(op, inputs, outputs, "cell", direction=direction, hidden_size=SIZE, **attributes)],
        "cell",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), shapes[n])
            for n, a in feeds.items()
        ],
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, results[name]) for name in outputs if name],
        [numpy_helper.from_array(array, name) for name, array in arrays.items() if name not in feeds],
    )
    opset = helper.make_opsetid("", int(random.choice([11, 13, 14, 22])))
    return helper.make_model(graph, ir_version=10, opset_imports=[opset]), feeds


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("seed", range(12))
def test_the_split_is_exact(op, seed):
    before, feeds = random_cell(seed, op, "bidirectional")
    after = apply(before, "std/rnn_split")
    assert [node.name for node in after.graph.node if node.op_type == op] == [
        "cell/Split/forward",
        "cell/Split/reverse",
    ]
    assert_same_outputs(before, after, feeds, tolerance=0)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("seed", range(4))
def test_a_dynamic_length_leaves_forward_ops(op, seed):
    before, feeds = random_cell(seed, op, "bidirectional")
    after = apply(before, "std/lower/rnn")
    assert op_counts(after)[op] == 2
    assert all(each.s == b"forward" for node in after.graph.node for each in node.attribute if each.name == "direction")
    assert_same_outputs(before, after, feeds, tolerance=1e-6)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("seed", range(12))
def test_a_static_length_is_unrolled(op, seed):
    before, feeds = random_cell(seed, op, ["forward", "reverse", "bidirectional"][seed % 3], steps=STEPS)
    after = apply(before, "std/lower/rnn")
    assert op_counts(after)[op] == 0
    assert_same_outputs(before, after, feeds, tolerance=1e-5)


@pytest.mark.parametrize("op", GATES)
def test_the_batch_may_come_first(op):
    """ONNX Runtime refuses that layout, so it runs the other one on transposed data."""
    plain, feeds = random_cell(1, op, "bidirectional")
    expected = dict(zip([value.name for value in plain.graph.output], run_ort(plain, feeds)))
    model, _ = random_cell(1, op, "bidirectional")
    model.opset_import[0].version = 14
    model.graph.node[0].attribute.append(helper.make_attribute("layout", 1))
    orders = {name: [1, 0, 2] for name in ("x", "h", "c", "y_h", "y_c")} | {"y": [2, 0, 1, 3]}
    for value in (*model.graph.input, *model.graph.output):
        for dim in value.type.tensor_type.shape.dim if value.name in orders else []:
            dim.Clear()
    for tensor in model.graph.initializer:
        if tensor.name in orders:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).swapaxes(0, 1), tensor.name))
    feeds = {name: array.transpose(orders.get(name)) if name in orders else array for name, array in feeds.items()}
    for name, found in zip(expected, run_ort(apply(model, "std/rnn_split", "std/lower/rnn"), feeds), strict=True):
        np.testing.assert_allclose(found, expected[name].transpose(orders[name]), atol=1e-6, strict=True)


def test_the_example_splits_and_unrolls():
    example = ROOT / "examples" / "rnn" / "bidirectional.graph"
    split, unrolled = apply(example, "std/rnn_split"), apply(example, "std/lower/rnn")
    assert (op_counts(split)["GRU"], op_counts(unrolled)["GRU"]) == (2, 0)
    feeds = {"x": np.linspace(-1, 1, 24, dtype=np.float32).reshape(4, 2, 3), "lengths": np.array([4, 2], np.int32)}
    assert_same_outputs(apply(example), split, feeds, tolerance=0)
    assert_same_outputs(apply(example), unrolled, feeds)
