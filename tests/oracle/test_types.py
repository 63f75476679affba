"""Type inference against ONNX's own test of each op, `onnx.shape_inference` and ONNX Runtime."""

import contextlib
from collections import Counter, defaultdict

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.parser import parse_model

from support import NodeTest, all_nodes, apply, assert_same_outputs, node_tests, op_counts, opgraft, random_feeds
from type_support import Type, contradicts, dtype_name, inferred_types, wrong_types


def undeclared(case: NodeTest, constant_inputs: bool) -> onnx.ModelProto:
    """The test's model without the types of its outputs, and perhaps with its inputs as constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    del model.graph.value_info[:]
    for port in model.graph.output:
        port.ClearField("type")
    for port, value in zip(list(model.graph.input), case.inputs if constant_inputs else [], strict=False):
        if port.type.HasField("tensor_type") and isinstance(value, np.ndarray | np.generic):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
            model.graph.input.remove(port)
    return model


def from_onnx(proto: onnx.TypeProto) -> Type:
    kind = proto.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        item = from_onnx(getattr(proto, kind).elem_type)
        return Type((kind.removesuffix("_type"), *item.containers), item.dtype, item.dims)
    tensor = proto.tensor_type
    dims = tuple(str(dim.dim_value) if dim.HasField("dim_value") else "?" for dim in tensor.shape.dim)
    return Type(
        (), dtype_name(tensor.elem_type) if tensor.elem_type else "?", dims if tensor.HasField("shape") else None
    )


def facts(inferred: Type) -> set[object]:
    """What is known: `dtype`, `rank`, and each axis whose size is a number."""
    known = {"dtype": inferred.dtype != "?", "rank": inferred.dims is not None}
    known |= {axis: dim.isdigit() for axis, dim in enumerate(inferred.dims or ())}
    return {fact for fact, holds in known.items() if holds}


def is_complete(inferred: Type) -> bool:
    return len(facts(inferred)) == 2 + len(inferred.dims or ())


def prefixed(graph: onnx.GraphProto, prefix: str) -> onnx.GraphProto:
    copy = onnx.GraphProto()
    copy.CopyFrom(graph)
    graphs = [copy]
    for node in all_nodes(copy):
        graphs += [each.g for each in node.attribute if each.HasField("g")]
        for names in (node.input, node.output):
            names[:] = [name and prefix + name for name in names]
    for each in graphs:
        for named in (*each.input, *each.output, *each.initializer, *each.value_info):
            named.name = prefix + named.name
    return copy


def infer_together(models: dict[str, onnx.ModelProto]) -> dict[str, Type]:
    """Runs opgraft once for each set of opsets, on the models side by side. Values are called `MODEL/VALUE`."""
    wholes = defaultdict(onnx.ModelProto)
    for name, model in models.items():
        whole = wholes[str(model.opset_import), name if model.functions else ""]
        whole.MergeFrom(onnx.ModelProto(graph=prefixed(model.graph, f"{name}/"), functions=model.functions))
        whole.ir_version = max(model.ir_version, 4)
        whole.ClearField("opset_import")
        whole.opset_import.extend(model.opset_import)
    return {name: each for whole in wholes.values() for name, each in inferred_types(whole).items()}


@pytest.mark.parametrize("constant_inputs", [False, True])
def test_node_tests(constant_inputs):
    """`pytest -s` prints the counts."""
    models = {case.name: undeclared(case, constant_inputs) for case in node_tests()}
    ours = infer_together(models)
    counts, wrong, weaker = Counter(cases=len(models)), [], []
    for case in node_tests():
        model = models[case.name]
        with contextlib.suppress(onnx.shape_inference.InferenceError):
            model = onnx.shape_inference.infer_shapes(model, data_prop=True)
        for port, value in zip(model.graph.output, case.outputs, strict=True):
            mine, theirs = ours[f"{case.name}/{port.name}"], from_onnx(port.type)
            counts.update(outputs=1, opgraft_complete=is_complete(mine), onnx_complete=is_complete(theirs))
            if contradicts(mine, value, {}):
                wrong.append(f"{case.name}: {port.name} is {mine}")
            if not contradicts(theirs, value, {}) and not facts(mine) >= facts(theirs):
                weaker.append(f"{case.name}: {port.name} is {mine}, and ONNX infers {theirs}")
    print(dict(counts))
    assert (wrong, weaker) == ([], [])


def model_of(text: str) -> onnx.ModelProto:
    return parse_model('<ir_version: 10, opset_import: ["": 18, "local": 1, "acme": 1]>' + text)


def failure(model, tmp_path) -> str:
    onnx.save(model, tmp_path / "model.onnx")
    return opgraft("show", tmp_path / "model.onnx", "--types", status=1).stderr


CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] second = {1}, int64[1] rest = {-1},
    int64[1] two = {2}, int64[1] end = {9223372036854775807}, float start = {0}, float step = {1}>"""

CHAINS = {
    "batch * seq, 8": """s = Shape(x) b = Gather(s, first) n = Gather(s, second) m = Mul(b, n)
        t = Concat<axis = 0>(m, rest) y = Reshape(x, t)""",
    "batch, (seq + 1) // 2, 8": "y = Slice(x, first, end, second, two)",
    "batch, 2 * seq, 8": "y = Concat<axis = 1>(x, x)",
    "batch, seq": """s = Shape(x) n = Gather(s, one) r = Range(zero, n, one) b = Gather(s, first)
        t = Concat<axis = 0>(b, rest) free = Equal(t, rest) u = Where(free, second, t) y = Expand(r, u)""",
    "seq": """s = Shape(x) n = Gather(s, one) a = CastLike(start, n) d = CastLike(step, n) y = Range(a, n, d)""",
    "batch, seq, 16": """total = ReduceSum<keepdims = 0>(x) c = Less(total, start) y = If(c) <
        then_branch = yes () => (a) { a = Concat<axis = 2>(x, x) },
        else_branch = no () => (b) { n = Neg(x) b = Concat<axis = -1>(n, x) }>""",
    "batch, batch, seq, 8": """s = Shape(x) b = Gather(s, zero) last, y = Loop(b, , x) <
        body = turn (int64 i, bool c, float[?, ?, ?] v) => (bool d, w, each) {
          d = Identity(c) w = Neg(v) each = Relu(w) }>""",
    "seq, batch, 8": """state = ReduceSum<keepdims = 0>(x, second) last, y = Scan(state, x) <
        num_scan_inputs = 1, scan_input_axes = [1],
        body = turn (float[?, 8] h, float[?, 8] e) => (g, each) { g = Add(h, e) each = Tanh(g) }>""",
    "batch, seq, seq": 'y = Einsum<equation = "bik,bjk->bij">(x, x)',
    "batch, 3 * seq, 8": "a = local.Join<axis = 1>(x, x) y = local.Join<axis = 1>(a, x)",
    "batch, seq, 1": "parts = SplitToSequence<axis = 2>(x) y = SequenceAt(parts, one)",
}
JOIN = '<domain: "local", opset_import: ["": 18]> Join <axis> (a, b) => (c) { c = Concat<axis: int = @axis>(a, b) }'


@pytest.mark.parametrize("dims", CHAINS)
def test_dims_are_formulas_that_onnx_runtime_agrees_with(dims):
    model = model_of(f"g (float[batch, seq, 8] x) => (y) {CONSTANTS} {{ {CHAINS[dims]} }} {JOIN}")
    types = inferred_types(model)
    assert ", ".join(types["y"].dims) == dims
    assert not wrong_types(model, types, random_feeds(model, batch=2, seq=5), random_feeds(model, batch=3, seq=8))


def test_a_contradiction_names_the_node(tmp_path):
    message = failure(
        model_of("g (float[n, 3] a, float[4, 2] b) => (y) { r = Relu(a) [head] y = MatMul(r, b) }"), tmp_path
    )
    assert "node 'head' (MatMul)" in message
    assert "'r' is f32[n, 3], 'b' is f32[4, 2]" in message


def test_a_contradiction_in_a_function_names_the_call_and_the_node(tmp_path):
    text = f"g (float[2, 3] a, float[4, 5] b) => (y) {{ [call] y = local.Join<axis = 0>(a, b) }} {JOIN}"
    message = failure(model_of(text), tmp_path)
    assert "node 'call'" in message
    assert "Concat node that gives 'c'" in message


def test_a_contradiction_in_a_branch_that_may_not_run_is_a_warning(tmp_path):
    model = model_of("""g (bool c, float[3] a, float[4] b) => (y) { y = If(c) <
        then_branch = yes () => (p) { [sum] p = Add(a, b) }, else_branch = no () => (q) { q = Neg(a) }> }""")
    onnx.save(model, tmp_path / "model.onnx")
    assert "warning: node 'sum' (Add)" in opgraft("show", tmp_path / "model.onnx", "--types").stderr


FOLD = "pipeline main { fold, cse }"


@pytest.mark.parametrize(
    ("record", "nodes"),
    [
        ("float[1, 4] v", "v = Relu(x)"),
        ("float[7, 7, 7] v", "v = Relu(x)"),
        ("int64[2, 5] v", "v = NonZero(x)"),
        ("int64[2, n] v", "v = NonZero(x)"),
        ("float[1, 4] v", "k = Shape(x) t = Abs(k) v = Reshape(x, t)"),
    ],
)
def test_a_stale_record_folds_nothing(record, nodes):
    model = model_of(
        f"g (float[n, 4] x) => (int64[2] y, int64[2] z) <{record}> {{ {nodes} y = Shape(v) z = Shape(x) }}"
    )
    folded = apply(model, FOLD)
    del model.graph.value_info[:], folded.graph.value_info[:]
    assert_same_outputs(model, folded, random_feeds(model, n=3))


def test_a_stale_record_is_reported_and_not_written_after_a_rewrite(tmp_path):
    model = model_of("g (float[2] x) => (y) <float[3] v> { v = Relu(x) k = Shape(v) y = Reshape(v, k) }")
    onnx.save(model, tmp_path / "model.onnx")
    assert "f32[2], but the file records f32[3]" in opgraft("show", tmp_path / "model.onnx", "--types").stderr
    assert not apply(model, FOLD).graph.value_info


@pytest.mark.parametrize(
    ("records", "dims"),
    [
        ("float[n, 6] v", ("n", "6")),
        ("float[boxes, 6] v", ("?", "6")),
        ("float[1, 6] v", ("?", "?")),
        ("float[1, 4] r, float[n, 6] v", ("?", "?")),
    ],
)
def test_an_unknown_op_keeps_its_record_unless_the_file_is_stale(records, dims):
    model = model_of(f"g (float[n, 4] x) => (y) <{records}> {{ r = Relu(x) v = acme.Op(r) y = Neg(v) }}")
    assert inferred_types(model)["y"].dims == dims


@pytest.mark.parametrize("name", ["?", "unk", "unk__7", "None", "-1", "dynamic"])
def test_dims_that_share_a_placeholder_are_not_equal(name):
    model = model_of(
        "g (float[n] a, float[n] b) => (int64[2] y) { p = Shape(a) q = Shape(b) y = Concat<axis = 0>(p, q) }"
    )
    assert op_counts(apply(model, FOLD))["Shape"] == 1
    for port in model.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = name
    assert apply(model, FOLD) == model


@pytest.mark.parametrize(
    "block",
    [
        "u = Concat<axis = 0>(v, x) w = Slice(u, second, end, first, two)",
        "u = Concat<axis = 0>(v, v) w = Slice(u, second, rest)",
    ],
)
def test_ten_thousand_blocks_that_each_depend_on_the_last_keep_short_dims(block):
    model = model_of(f"g (float[n] x) => (y) {CONSTANTS} {{ {block} }}")
    nodes = [helper.make_node("Identity", ["x"], ["w0"])]
    for i in range(10_000):
        names = {"v": f"w{i}", "u": f"u{i}", "w": f"w{i + 1}"}
        for node in model.graph.node:
            nodes.append(helper.make_node(node.op_type, [names.get(n, n) for n in node.input], [names[node.output[0]]]))
            nodes[-1].attribute.extend(node.attribute)
    del model.graph.node[:]
    model.graph.node.extend([*nodes, helper.make_node("Identity", ["w10000"], ["y"])])
    assert max(len(each.dims[0]) for each in inferred_types(model).values() if each.dims) < 2000
