"""Graphs whose shapes make careless algorithms quadratic. Each takes its size and gives a model."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.helper import make_node

FLOAT = onnx.TensorProto.FLOAT


def model(
    nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], constants: Sequence[onnx.TensorProto] = ()
) -> onnx.ModelProto:
    inputs = [
        helper.make_tensor_value_info("x", FLOAT, ["batch", 8]),
        helper.make_tensor_value_info("choice", onnx.TensorProto.BOOL, []),
    ]
    results = [helper.make_tensor_value_info(name, FLOAT, [None, None]) for name in outputs]
    graph = helper.make_graph(nodes, "awkward", inputs, results, constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def floats(name: str, value: object) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(value, np.float32), name)


def ints(name: str, value: object) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(value, np.int64), name)


def hard_sigmoid(x: str, y: str) -> list[onnx.NodeProto]:
    return [
        make_node("Add", [x, "three"], [f"{y}a"]),
        make_node("Clip", [f"{y}a", "zero", "six"], [f"{y}c"]),
        make_node("Div", [f"{y}c", "six"], [y]),
    ]


NUMBERS = [floats("zero", 0), floats("three", 3), floats("six", 6)]


def deep_chain(size: int) -> onnx.ModelProto:
    """Transposes, each of which merges with the one before."""
    names = ["x", *(f"t{i}" for i in range(size))]
    return model([make_node("Transpose", [a], [b], perm=[1, 0]) for a, b in zip(names, names[1:])], names[-1:])


def many_readers(size: int) -> onnx.ModelProto:
    """One value, itself rewritten, that every other node reads."""
    nodes = [*hard_sigmoid("x", "h"), make_node("Identity", ["h"], ["hub"]), make_node("Sin", ["hub"], ["s0"])]
    nodes += [make_node("Sub" if i % 2 else "Mul", [f"s{i}", "hub"], [f"s{i + 1}"]) for i in range(size)]
    return model(nodes, [f"s{size}"], NUMBERS)


def wide_concat(size: int) -> onnx.ModelProto:
    """Each input of the Concat is rewritten."""
    nodes = [make_node("Sin", [f"s{i - 1}" if i else "x"], [f"s{i}"]) for i in range(size)]
    nodes += [node for i in range(size) for node in hard_sigmoid(f"s{i}", f"h{i}")]
    nodes += [make_node("Identity", [f"h{i}"], [f"i{i}"]) for i in range(size)]
    return model([*nodes, make_node("Concat", [f"i{i}" for i in range(size)], ["y"], axis=1)], ["y"], NUMBERS)


def many_bodies(size: int) -> onnx.ModelProto:
    """Each If has a rewrite in a branch, and captures the one before."""

    def body(nodes: list[onnx.NodeProto]) -> onnx.GraphProto:
        name = nodes[-1].output[0]
        return helper.make_graph(nodes, name, [], [helper.make_tensor_value_info(name, FLOAT, None)])

    names = ["x", *(f"y{i}" for i in range(size))]
    nodes = [
        make_node(
            "If",
            ["choice"],
            [y],
            then_branch=body(hard_sigmoid(x, f"{y}h")),
            else_branch=body([make_node("Sin", [x], [f"{y}s"])]),
        )
        for x, y in zip(names, names[1:])
    ]
    return model(nodes, names[-1:], NUMBERS)


def many_siblings(size: int) -> onnx.ModelProto:
    """MatMuls of one input, for a rule with three roots."""
    random = np.random.default_rng(0)
    weights = [floats(f"w{i}", random.normal(size=(8, 2))) for i in range(size)]
    nodes = [make_node("MatMul", ["x", f"w{i}"], [f"m{i}"]) for i in range(size)]
    return model([*nodes, make_node("Sum", [f"m{i}" for i in range(size)], ["y"])], ["y"], weights)


def dependent_shapes(size: int) -> onnx.ModelProto:
    """Each block pads, halves and reshapes by sizes that it reads from the block before."""
    nodes, x = [], "x"
    for i in range(size):
        nodes += [
            make_node("Pad", [x, "pads"], [f"p{i}"]),
            make_node("Slice", [f"p{i}", "first", "end", "first", "two"], [f"h{i}"]),
            make_node("Shape", [f"h{i}"], [f"s{i}"], end=1),
            make_node("Concat", [f"s{i}", "eight"], [f"c{i}"], axis=0),
            make_node("Reshape", [f"h{i}", f"c{i}"], [f"r{i}"]),
            make_node("Concat", [f"r{i}", x], [f"y{i}"], axis=0),
        ]
        x = f"y{i}"
    lists = {"pads": [1, 0, 2, 0], "first": [0], "end": [2**63 - 1], "two": [2], "eight": [8]}
    return model(nodes, [x], [ints(name, value) for name, value in lists.items()])
