"""Seeded random ONNX models, made of the short runs of ops that simplifications look for and of their near misses.

Numbers are small multiples of a half, so that most arithmetic is exact and a step function may follow it.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Dim = int | str | None
OPSETS = [9, 10, 11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24]
END = 2**63 - 1
SIZED_AT_RUN_TIME = ("Reshape", "Expand", "ConstantOfShape")
FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL


class Unfit(Exception):
    """The chosen op does not suit the chosen value, or the opset."""


@dataclass(frozen=True)
class Value:
    name: str
    dtype: int
    dims: tuple[Dim, ...]
    exact: bool = True

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def info(self) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(self.name, self.dtype, self.dims)

    def size(self, axis: int) -> int:
        dim = self.dims[axis]
        if not isinstance(dim, int):
            raise Unfit
        return dim


def need(condition: object) -> None:
    if not condition:
        raise Unfit


class Builder:
    """One graph. ONNX's own inference types each node, and refuses those that are not valid."""

    def __init__(self, chance: random.Random, opset: int, values: Sequence[Value], prefix: str = "v") -> None:
        self.chance, self.opset, self.values, self.prefix = chance, opset, list(values), prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, onnx.TensorProto] = {}
        self.count = 0

    def name(self) -> str:
        self.count += 1
        return f"{self.prefix}{self.count}"

    def pick(self, *choices: Any) -> Any:
        return self.chance.choice(choices)

    def axis(self, rank: int) -> int:
        need(rank > 0)
        return self.chance.randrange(-rank if self.opset >= 11 else 0, rank)

    def axes(self, rank: int) -> list[int]:
        need(rank > 0)
        chosen = self.chance.sample(range(rank), self.chance.randint(1, min(rank, 2)))
        return [axis - self.pick(0, rank) for axis in chosen] if self.opset >= 11 else sorted(chosen)

    def constant(self, data: Any, dtype: int = INT64) -> Value:
        tensor = numpy_helper.from_array(np.asarray(data, helper.tensor_dtype_to_np_dtype(dtype)), self.name())
        self.constants[tensor.name] = tensor
        return Value(tensor.name, dtype, tuple(tensor.dims))

    def weights(self, *dims: int, dtype: int = FLOAT) -> Value:
        numbers = self.pick([0], [1], [0.5], [-2, -1, -0.5, 0, 1, 2], [-2, -1, 0.5, 1, 3])
        return self.constant(np.reshape(self.chance.choices(numbers, k=math.prod(dims)), dims), dtype)

    def emit(self, op: str, *inputs: Value | None, outputs: int = 1, **operands: Any) -> list[Value]:
        """Each of `operands` becomes an attribute or an input, whichever the opset wants."""
        need(onnx.defs.has(op, self.opset))
        schema = onnx.defs.get_schema(op, self.opset)
        given = dict(enumerate(inputs))
        places = [each.name for each in schema.inputs]
        operands = {key: data for key, data in operands.items() if data is not None}
        for key in operands.keys() - schema.attributes.keys():
            need(key in places)
        for key in [key for key in operands if key not in schema.attributes]:
            data = operands.pop(key)
            dtype = given[0].dtype if given[0] and isinstance(data, float) else INT64
            given[places.index(key)] = data if isinstance(data, Value) else self.constant(data, dtype)
        need(not any(isinstance(data, Value) or data == [] for data in operands.values()))
        read = [given.get(index) for index in range(max(given) + 1)]
        names = [self.name() for _ in range(outputs)]
        node = helper.make_node(op, [value.name if value else "" for value in read], names, **operands)
        try:
            types = onnx.shape_inference.infer_node_outputs(
                schema, node, {value.name: value.info.type for value in read if value}, self.constants
            )
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            raise Unfit from error
        tensors = [types[name].tensor_type for name in names]
        need(op in SIZED_AT_RUN_TIME or all(tensor.HasField("shape") for tensor in tensors))
        self.nodes.append(node)
        exact = all(value.exact for value in read if value)
        dims = [[d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in t.shape.dim] for t in tensors]
        return [Value(name, t.elem_type, tuple(each), exact) for name, t, each in zip(names, tensors, dims)]

    def op(self, op: str, *inputs: Value | None, **operands: Any) -> Value:
        return self.emit(op, *inputs, **operands)[0]

    def grow(self, steps: int) -> Value:
        """Mostly a chain, with branches that share its values. A step that does not fit leaves dead code."""
        for _ in range(steps):
            x = self.values[-1] if self.chance.random() < 0.8 else self.chance.choice(self.values)
            try:
                y = self.chance.choice(STEPS)(self, x)
            except Unfit:
                continue
            if y.rank <= 5 and math.prod(dim if isinstance(dim, int) else 4 for dim in y.dims) <= 2000:
                self.values.append(y)
        return self.values[-1]

    def graph(self, inputs: Sequence[Value], outputs: Sequence[Value]) -> onnx.GraphProto:
        infos = [[value.info for value in values] for values in (inputs, outputs)]
        return helper.make_graph(self.nodes, self.name(), infos[0], infos[1], list(self.constants.values()))


Step = Callable[[Builder, Value], Value]
STEPS: list[Step] = []


def step(weight: int) -> Callable[[Step], Step]:
    def add(function: Step) -> Step:
        STEPS.extend([function] * weight)
        return function

    return add


def shaped(x: Value, dims: Sequence[Dim]) -> Value:
    return Value(x.name, x.dtype, tuple(dims), x.exact)


def rounded(x: Value) -> Value:
    return Value(x.name, x.dtype, x.dims, exact=False)


def partner(b: Builder, x: Value) -> Value:
    """An earlier value or a constant that broadcasts with x, and may enlarge it."""
    if b.chance.random() < 0.35:
        return b.pick(*[v for v in b.values if v.dtype == x.dtype and v.dims == x.dims[x.rank - v.rank :]], x)
    dims = [b.pick(1, 1, dim if dim != 1 else b.pick(1, 2)) if isinstance(dim, int) else 1 for dim in (1, *x.dims)]
    return b.weights(*dims[b.pick(0, 1, 2, *[len(dims)] * 2, b.chance.randint(0, len(dims))) :], dtype=x.dtype)


def size_of(b: Builder, x: Value, axis: int) -> Value:
    """One dim as a list of one, in one of the ways that exporters have."""
    way = b.pick("gather", "slice", "scalar", "range" if b.opset >= 15 else "gather")
    if way == "range":
        return b.op("Shape", x, start=axis, end=axis + 1)
    if way == "slice":
        return b.op("Slice", b.op("Shape", x), starts=[axis], ends=[axis + 1])
    if way == "gather":
        return b.op("Gather", b.op("Shape", x), indices=[axis])
    return b.op("Unsqueeze", b.op("Gather", b.op("Shape", x), indices=axis), axes=[0])


@step(4)
def unary(b: Builder, x: Value) -> Value:
    op = b.pick("Relu", "Relu", "Neg", "Neg", "Abs", "Floor", "Sign", "Identity", "Dropout", "Sigmoid", "Tanh", "Not")
    need(x.exact or op not in ("Floor", "Sign"))
    return rounded(b.op(op, x)) if op in ("Sigmoid", "Tanh") else b.op(op, x)


@step(8)
def binary(b: Builder, x: Value) -> Value:
    other = partner(b, x)
    if x.rank and b.chance.random() < 0.2:
        other = shaped(b.op("Expand", other, b.op("Shape", x)), [*other.dims[: -x.rank], *x.dims])
        need(all(dim == 1 for dim in other.dims[: -x.rank]))
    op = b.pick("And", "Or") if x.dtype == BOOL else b.pick("Add", "Add", "Mul", "Mul", "Sub", "Min", "Max")
    return b.op(op, *b.pick((x, other), (x, other), (other, x)))


@step(2)
def compound(b: Builder, x: Value) -> Value:
    need(x.dtype == FLOAT)
    one, three, six = (b.constant(number, FLOAT) for number in (1, 3, 6))
    kind = b.pick("divide", "reciprocal", "gate", "hard", "fill", "softmax")
    if kind == "divide":
        return b.op("Div", x, b.constant(b.pick(1, 2, -0.5), FLOAT))
    if kind == "reciprocal":
        return rounded(b.op("Mul", partner(b, x), b.op("Reciprocal", b.op("Add", b.op("Abs", x), one))))
    if kind == "gate":
        return rounded(b.op("Mul", x, b.op("Sigmoid", x)))
    if kind == "hard":
        return rounded(b.op("Div", b.op("Clip", b.op("Add", x, three), min=0.0, max=6.0), six))
    if kind == "softmax":
        return rounded(b.op("Softmax", x, axis=b.axis(x.rank)))
    fill = numpy_helper.from_array(np.array([b.pick(0, 1, 2)], np.float32))
    filled = shaped(b.op("ConstantOfShape", b.op("Shape", x), value=fill), x.dims)
    return b.op(b.pick("Add", "Mul"), x, b.op("Mul", filled, three) if b.pick(True, False) else filled)


@step(2)
def clip(b: Builder, x: Value) -> Value:
    need(x.dtype == FLOAT)
    return b.op("Clip", x, min=b.pick(None, -2.0, 0.0, 1.0), max=b.pick(None, -1.0, 1.0, 6.0))


@step(2)
def cast(b: Builder, x: Value) -> Value:
    to = b.pick(FLOAT, FLOAT, FLOAT, INT64, TensorProto.DOUBLE, TensorProto.INT32, BOOL)
    need(x.exact or to in (FLOAT, TensorProto.DOUBLE))
    # ONNX Runtime skips a stop that loses something, even with its optimiser off, unless an op stands between.
    stop = b.op("Cast", x, to=to)
    return b.op("Cast", stop if to == TensorProto.DOUBLE else b.op("Not" if to == BOOL else "Neg", stop), to=FLOAT)


@step(1)
def where(b: Builder, x: Value) -> Value:
    need(x.exact)
    test = b.pick(b.op("Greater", x, partner(b, x)), b.weights(dtype=BOOL))
    need(test.exact)
    return b.op("Where", b.pick(test, b.op("Not", test)), *b.pick((x, partner(b, x)), (partner(b, x), x)))


@step(7)
def transpose(b: Builder, x: Value) -> Value:
    need(x.rank > 1)
    return b.op("Transpose", x, perm=b.pick(None, *[b.chance.sample(range(x.rank), x.rank)] * 5))


@step(5)
def view(b: Builder, x: Value) -> Value:
    kind = b.pick("Flatten", "Squeeze", "Squeeze", "Unsqueeze", "Unsqueeze")
    if kind == "Flatten":
        return b.op(kind, x, axis=b.chance.randint(0, x.rank))
    if kind == "Unsqueeze":
        return b.op(kind, x, axes=b.axes(x.rank + 2)[:1])
    ones = [axis for axis, dim in enumerate(x.dims) if dim == 1]
    need(ones)
    return b.op(kind, x, axes=b.pick(ones, [b.pick(*ones)]))


@step(5)
def reshape(b: Builder, x: Value) -> Value:
    """To x's own dims in another order, with a 1 added or two of them merged."""
    need(x.rank > 0)
    order = b.pick(list(range(x.rank)), b.chance.sample(range(x.rank), x.rank))
    dims: list[Dim] = [x.dims[axis] for axis in order]
    copy = b.pick(True, False)
    entries: list[int | Value] = [
        0 if copy and axis == place else dim if isinstance(dim, int) and b.pick(True, False) else size_of(b, x, axis)
        for place, (axis, dim) in enumerate(zip(order, dims))
    ]
    change = b.pick("none", "add", "merge", "solve")
    if change == "add":
        dims.append(1)
        entries.append(1)
    elif change == "merge" and x.rank > 1:
        left, right = dims[-2:]
        dims[-2:], entries[-2:] = [left * right if isinstance(left, int) and isinstance(right, int) else None], [-1]
    elif change == "solve":
        entries[b.chance.randrange(x.rank)] = -1
    target = b.op("Concat", *[b.constant([each]) if isinstance(each, int) else each for each in entries], axis=0)
    literal = b.opset >= 14 and 0 not in entries and -1 not in entries and b.pick(True, False)
    # A computed size that turns out to be 0 would copy another dim, and -1 cannot be solved beside a 0.
    moved = [dim for place, (axis, dim) in enumerate(zip(order, dims)) if axis != place]
    need(literal or all(dim not in (0, "n", None) for dim in (dims if -1 in entries else moved)))
    return shaped(b.op("Reshape", x, target, allowzero=1 if literal else None), dims)


@step(5)
def cut(b: Builder, x: Value) -> Value:
    axes = b.axes(x.rank)
    starts, ends = ([b.pick(*choices) for _ in axes] for choices in ([0, 0, 1, -1, -2, -9], [END, END, 2, 3, -1, 9]))
    steps = b.pick(None, None, [1] * len(axes), [2] * len(axes), [-1] * len(axes))
    if steps and steps[0] < 0:
        starts, ends = [-1] * len(axes), [-END] * len(axes)
    return b.op("Slice", x, starts=starts, ends=ends, axes=axes, steps=steps)


@step(3)
def share_out(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    size = x.size(axis)
    need(size > 1)
    bounds = [0, *sorted(b.chance.sample(range(1, size), b.chance.randint(1, min(size - 1, 3)))), size]
    spans = list(zip(bounds, bounds[1:]))
    way = b.pick("Slice", "Slice", "Gather", "Split", "unstack")
    if way == "unstack":
        return b.op("Sum", *[b.op("Gather", x, indices=index, axis=axis) for index in range(size)])
    if way == "Split":
        parts = b.emit(way, x, outputs=len(spans), split=[end - start for start, end in spans], axis=axis)
    elif way == "Gather":
        parts = [b.op(way, x, indices=list(range(start, end)), axis=axis) for start, end in spans]
    else:
        parts = [b.op(way, x, starts=[start], ends=[end + b.pick(0, 0, 0, 1)], axes=[axis]) for start, end in spans]
    b.values += parts[: b.pick(0, 1)]
    return b.op("Concat", *b.pick(parts, parts[::-1]), axis=axis)


@step(2)
def gather(b: Builder, x: Value) -> Value:
    axis = b.axis(x.rank)
    need(x.size(axis) > 0)
    index = b.chance.randrange(-x.size(axis) if b.opset >= 11 else 0, x.size(axis))
    return b.op("Gather", x, indices=b.pick(index, [index], [0, index]), axis=axis)


@step(2)
def concat(b: Builder, x: Value) -> Value:
    alike = [v for v in b.values if (v.dtype, v.dims) == (x.dtype, x.dims) and None not in v.dims] or [x]
    return b.op("Concat", x, *b.chance.choices(alike, k=b.pick(0, 1, 1, 2)), axis=b.axis(x.rank))


@step(2)
def pad(b: Builder, x: Value) -> Value:
    need(x.rank > 0 and x.dtype == FLOAT)
    pads = [b.pick(0, 1) if axis % x.rank >= b.pick(0, 2, 2, 2) else 0 for axis in range(2 * x.rank)]
    fill = {"value" if b.opset < 11 else "constant_value": b.pick(None, 0.0, 1.0)}
    return b.op("Pad", x, pads=pads, **fill)


@step(3)
def reduce(b: Builder, x: Value) -> Value:
    op, axes = b.pick("ReduceSum", "ReduceMean", "ReduceMax"), b.axes(x.rank)
    need(op == "ReduceSum" or all(x.size(axis) > 0 for axis in axes))
    y = b.op(op, x, axes=b.pick(axes, axes, axes, None if op == "ReduceSum" else axes), keepdims=b.pick(0, 1))
    y = b.pick(y, b.op("Squeeze" if y.rank == x.rank else "Unsqueeze", y, axes=axes))
    return rounded(y) if op == "ReduceMean" else y


@step(4)
def convolve(b: Builder, x: Value) -> Value:
    need(x.rank in (3, 4) and x.dtype == FLOAT and x.size(1) > 0)
    spatial, channels = x.rank - 2, x.size(1)
    op = b.pick("Conv", "Conv", "ConvTranspose", "AveragePool", "MaxPool")
    kernel = [b.pick(1, 2) for _ in range(spatial)]
    x = b.pick(x, pad(b, x))
    need(x.size(1) == channels and all(x.size(2 + axis) >= size for axis, size in enumerate(kernel)))
    window = {
        "strides": b.pick(None, [2] * spatial),
        "pads": b.pick(None, [size - 1 for size in kernel] + [0] * spatial),
    }
    if op.endswith("Pool"):
        return rounded(b.op(op, x, kernel_shape=kernel, **window))
    group, each = b.pick(1, channels), b.pick(1, 2)
    w = b.weights(*((group * each, channels // group) if op == "Conv" else (channels, each)), *kernel)
    if not window["pads"]:
        window["auto_pad"] = b.pick(None, None, "VALID", "SAME_UPPER" if op == "Conv" else None)
    return b.op(op, x, w, b.pick(None, b.weights(group * each)), group=group, **window)


@step(3)
def normalise(b: Builder, x: Value) -> Value:
    need(x.rank > 1 and x.dtype == FLOAT)
    variance = b.constant(b.chance.choices([0.75, 3.75], k=x.size(1)), FLOAT)
    return rounded(b.op("BatchNormalization", x, *[b.weights(x.size(1)) for _ in range(3)], variance, epsilon=0.25))


@step(4)
def multiply(b: Builder, x: Value) -> Value:
    need(x.rank > 0 and x.dtype == FLOAT)
    columns, flip_a, flip_b = b.pick(1, 2, 3), b.pick(0, 1), b.pick(0, 1)
    if x.rank != 2 or b.pick(True, False):
        return b.op("MatMul", x, b.pick(b.weights(x.size(-1), columns), b.weights(x.size(-1))))
    w = b.weights(*[x.size(1 - flip_a), columns][:: -1 if flip_b else 1])
    addend = b.pick(None, b.weights(), b.weights(columns), b.weights(1, columns))
    return b.op("Gemm", x, w, addend, transA=flip_a, transB=flip_b, alpha=b.pick(None, 2.0), beta=b.pick(None, 0.5))


@step(2)
def branch(b: Builder, x: Value) -> Value:
    """An If or a Loop whose bodies read outer values. It gives the sum of what they compute, which has one shape."""
    need(len(b.prefix) < 8 and x.dtype == FLOAT)

    def body(inputs: list[Value]) -> onnx.GraphProto:
        inner = Builder(b.chance, b.opset, [*b.values, x], b.name() + "_")
        y = inner.op("ReduceSum", inner.op("Cast", inner.grow(4), to=FLOAT), keepdims=0)
        return inner.graph(inputs, [inner.op("Identity", each) for each in inputs[1:]] + [y])

    y = Value(b.name(), FLOAT, (), exact=False)
    if b.pick(True, True, b.opset < 11):
        test = b.pick(b.weights(dtype=BOOL), Value("flag", BOOL, ()), b.op("Not", Value("flag", BOOL, ())))
        b.nodes.append(helper.make_node("If", [test.name], [y.name], then_branch=body([]), else_branch=body([])))
        return y
    carried = [Value(b.name(), INT64, ()), Value(b.name(), BOOL, ())]
    b.nodes.append(helper.make_node("Loop", [b.constant(2).name, ""], [y.name], body=body(carried)))
    return shaped(y, [2])


def random_model(seed: int) -> onnx.ModelProto:
    """Its symbolic dims are `n`, which may be 0, and `m`, which may not."""
    chance = random.Random(seed)
    sizes: list[Dim] = [1, 1, 2, 2, 3, 3, 4, 6, *chance.choice([[], ["n", "n", "m"], ["n", "m", "m", 0]])]
    inputs = [Value(name, FLOAT, tuple(chance.choices(sizes, k=chance.randint(2, 4)))) for name in "xz"]
    builder = Builder(chance, chance.choice(OPSETS), inputs)
    last = builder.grow(chance.randint(4, 24))
    outputs = {value.name: value for value in [last, *chance.choices(builder.values, k=chance.randint(0, 2))]}
    ends = [builder.op("Identity", value) if value in inputs else value for value in outputs.values()]
    # Only ranks are declared: a name for a dim would be a claim, and an empty Reshape does not always keep it.
    graph = builder.graph([*inputs, Value("flag", BOOL, ())], [shaped(end, [None] * end.rank) for end in ends])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", builder.opset)], ir_version=10)
