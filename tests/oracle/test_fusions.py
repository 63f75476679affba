"""std/fuse, std/lower and std/ort in ONNX Runtime."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper

from support import apply, assert_same_outputs, op_counts, opgraft, random_feeds

LOWEST = "-3.4028234663852886e38"


def built(folder, inputs, body, opset):
    """The model of a graph in the rule language."""
    path = folder / "model.graph"
    path.write_text(f"graph main({inputs}) opset {opset} {{ {body} }}", encoding="utf-8")
    return apply(path, "std/none")


def assert_same_at_two_sizes(before, after, **feeds):
    for size in 1, 5:
        noise = {name: value / 4 for name, value in random_feeds(before, n=size, s=size + 2).items()}
        assert_same_outputs(before, after, noise | {name: make(size, size + 2) for name, make in feeds.items()})


LOWERED = [
    ("neg", "Neg(x)"),
    ("reciprocal", "Reciprocal(x)"),
    *(("pow", f"Pow(Abs(x) + 1, {power})") for power in [2, 3, 7, -2, 0.5]),
    *(("cumsum", f"CumSum(x, {rest})") for rest in ["-1", "1, exclusive = 1", "2, reverse = 1, exclusive = 1"]),
    ("gemm", "Gemm(Flatten(x), Flatten(x), [1.5], transA = 1, alpha = 0.5, beta = 2)"),
    ("matmul", "MatMul(x, [[0, 1], [2, 3], [4, 5], [6, 7]])"),
    *(
        ("einsum", f'Einsum(x, Sin(x), equation = "{equation}")')
        for equation in ["bij,bkj->bik", "bij,bik->bkj", "...j,...j->...", "bij,cij->cb", "bij,bij", "bij,ckl->lib"]
    ),
    ("einsum", 'Einsum(x, equation = "bij->jb")'),
]
FUSED = [
    ("hard_sigmoid", "HardSigmoid(x, alpha = 0.25)", False),
    ("hard_swish", "HardSwish(x)", True),
    ("swish", "Swish(x, alpha = 1.5)", True),
    ("mish", "Mish(x)", True),
    ("softplus", "Softplus(x)", True),
    ("gelu", "Gelu(x)", True),
    ("gelu", 'Gelu(x, approximate = "tanh")', True),
    ("log_softmax", "LogSoftmax(x, axis = 1)", True),
    ("layer_norm", "LayerNormalization(x, [1, 2, 3, 4], [4, 3, 2, 1])[0]", True),
    ("rms_norm", "RMSNormalization(x, [1, 2, 3, 4])", True),
    ("group_norm", "GroupNormalization(x, [1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1], num_groups = 2)", False),
    ("attention", "Attention(x, Sin(x), Cos(x), q_num_heads = 2, kv_num_heads = 2)[0]", True),
    ("rotary_embedding", "RotaryEmbedding(Unsqueeze(x, [1]), *[Slice(v, [0], [2], [2]) for v in [Cos(x), x]])", True),
]


@pytest.mark.parametrize(("name", "call", "fuses_again"), [*((*each, False) for each in LOWERED), *FUSED])
def test_a_lowering_removes_its_op(tmp_path, name, call, fuses_again):
    op = call.partition("(")[0]
    model = built(tmp_path, "x: f32[n, 6, 4]", f"emit {call}", 24)
    lowered = apply(model, f"std/lower/{name}")
    assert op not in op_counts(lowered)
    assert_same_at_two_sizes(model, lowered)
    if fuses_again:
        fused = apply(lowered, "std/optimize")
        assert op_counts(fused)[op] == 1
        assert_same_at_two_sizes(model, fused)


def test_pytorchs_group_norm_fuses(tmp_path):
    body = """let normal = InstanceNormalization(Reshape(x, [0, 2, -1]), [1, 1], [0, 0])
              emit Reshape(normal, Shape(x)) * [[1], [2], [3], [4]] + [[4], [3], [2], [1]]"""
    model = built(tmp_path, "x: f32[n, 4, s]", body, 17)
    fused = apply(model, "std/optimize", options=["--opset", 21])
    assert op_counts(fused) == {"GroupNormalization": 1}
    assert_same_at_two_sizes(model, fused)


def layer(key_heads, rotary):
    """A transformer's layer as PyTorch exports it, with four heads of queries."""
    turn = "h * Cos(angles) + Concat(-Slice(h, [2], [4], [3]), Slice(h, [0], [2], [3]), axis = 3) * Sin(angles)"
    repeat = f"Reshape(Expand(Unsqueeze(h, [2]), [1, 1, {4 // key_heads}, 1, 1]), [0, 4, -1, 4])"
    weights = [("wq", 16), ("wk", 4 * key_heads), ("wv", 4 * key_heads), ("wo", 16)]
    return f"""
      {" ".join(f"let {name}: f32[16, {width}] = random({seed})" for seed, (name, width) in enumerate(weights))}
      let row: f32[16] = random(9)
      let half = Unsqueeze(Cast(Range(0, Gather(Shape(x), 1), 1), to = f32), [1]) * [1, 0.1]
      let angles = Concat(half, half, axis = 1)
      let (q0, k0, v0) = [Transpose(Reshape(MatMul(x, w), [0, 0, -1, 4]), perm = [0, 2, 1, 3]) for w in [wq, wk, wv]]
      let (q, k1) = [{turn if rotary else "h"} for h in [q0, k0]]
      let (k, v) = [{repeat if key_heads < 4 else "h"} for h in [k1, v0]]
      let scores = MatMul(q, Transpose(k, perm = [0, 1, 3, 2])) / 2 + Where(seen, 0.0, {LOWEST})
      let y = MatMul(Reshape(Transpose(MatMul(Softmax(scores), v), perm = [0, 2, 1, 3]), [0, 0, 16]), wo) + row + x
      let centred = y - ReduceMean(y, axes = [-1])
      let normal = centred / Sqrt(ReduceMean(Pow(centred, 2), axes = [-1]) + 1e-5) * row + row
      let z = MatMul(normal, wo) + row
      emit z * (Erf(z / sqrt(2)) + 1) * 0.5"""


def padding(batch, steps):
    """The first sequence is all padding, so that its queries see no key."""
    return np.arange(steps) < np.arange(batch).reshape(-1, 1, 1, 1)


LAYER_INPUTS = "x: f32[n, s, 16], seen: bool[n, 1, 1, s]"


@pytest.mark.parametrize(("key_heads", "rotary"), [(4, False), (2, True)])
def test_a_layer_fuses_in_opset_23(tmp_path, key_heads, rotary):
    model = built(tmp_path, LAYER_INPUTS, layer(key_heads, rotary), 14)
    fused = apply(model, "std/optimize", options=["--opset", 23])
    counts = op_counts(fused)
    assert [counts[op] for op in ["Attention", "RotaryEmbedding", "Transpose", "Reshape"]] == [1, 2 * rotary, 0, 0]
    attention = next(node for node in fused.graph.node if node.op_type == "Attention")
    assert helper.get_node_attr_value(attention, "kv_num_heads") == key_heads
    assert_same_at_two_sizes(model, fused, seen=padding)
    assert_same_at_two_sizes(model, apply(fused, "std/none", options=["--opset", 11]), seen=padding)


@pytest.mark.parametrize(
    ("key_heads", "product"), [(4, "MultiHeadAttention"), (2, "FusedMatMul")], ids=["plain", "grouped"]
)
def test_a_layer_fuses_for_onnx_runtime(tmp_path, key_heads, product):
    model = built(tmp_path, LAYER_INPUTS, layer(key_heads, False), 14)
    fused = apply(model, "std/ort")
    assert {node.op_type for node in fused.graph.node if node.domain} == {product, "SkipLayerNormalization", "BiasGelu"}
    assert_same_at_two_sizes(model, fused, seen=padding)


def test_the_report_names_what_a_newer_opset_would_fuse(tmp_path):
    onnx.save(built(tmp_path, LAYER_INPUTS, layer(2, True), 14), tmp_path / "in.onnx")
    report = json.loads(opgraft("apply", tmp_path / "in.onnx", "--dry-run", "--json").stdout)
    assert [(each["opset"], each["op"], each["count"]) for each in report["blocked"]] == [
        (17, "LayerNormalization", 1),
        (20, "Gelu", 1),
        (23, "Attention", 1),
        (23, "RotaryEmbedding", 2),
    ]
