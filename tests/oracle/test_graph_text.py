"""`.graph` files. The unusual ONNX models of test_onnx_round_trip.py make the trip through one too."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ir_support
from support import ROOT, apply, assert_close, node_tests, opgraft, run_ort, through_text

STORED = ROOT / "tests" / "graphs"
GATE = """\
# Größe: a gate written by hand.
graph gate(entrée: f32[batch, 2]) opset 17 {
  let w: f32[2, 2] = [[1, 2], [3, -4]]
  let h = MatMul(entrée, w) + 0.5
  output "y" = h * Clip(h + 3, 0, 6) / 6
}
"""


def convert(source, target):
    target.parent.mkdir(exist_ok=True)
    (target.parent / "none.rules").touch()
    opgraft("apply", source, "-o", target, "-r", target.parent / "none.rules")
    return target


def with_weights(**arrays):
    tensors = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    ends = [helper.make_tensor_value_info(name, 1, [2]) for name in "xy"]
    return helper.make_model(helper.make_graph([helper.make_node("Neg", "x", "y")], "g", ends[:1], ends[1:], tensors))


def test_onnx_node_tests():
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(through_text, (case.model for case in node_tests()))
        assert [case.name for case, result in zip(node_tests(), results) if result != case.model] == []


def test_a_stored_file_keeps_its_meaning_and_its_spelling(tmp_path):
    """Users keep such files, so neither of these two may ever be changed."""
    assert apply(STORED / "everything.graph", "") == onnx.load(STORED / "everything.onnx")
    written = convert(STORED / "everything.onnx", tmp_path / "everything.graph")
    assert written.read_bytes() == (STORED / "everything.graph").read_bytes()


@pytest.mark.parametrize(
    "text",
    [GATE, GATE.replace("\n", "\r\n"), "\ufeff" + GATE, GATE.replace("  ", "\t"), GATE.rstrip()],
    ids=["plain", "CRLF", "BOM", "tabs", "no last newline"],
)
def test_a_file_written_by_hand(tmp_path, text):
    (tmp_path / "modèle 1.graph").write_bytes(text.encode())
    x = np.array([[0.5, -1], [2, 0]], np.float32)
    h = x @ np.array([[1, 2], [3, -4]], np.float32) + np.float32(0.5)
    assert_close(run_ort(apply(tmp_path / "modèle 1.graph", ""), {"entrée": x}), [h * np.clip(h + 3, 0, 6) / 6])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_floats_keep_their_bits(dtype):
    noise = np.frombuffer(np.random.default_rng(0).bytes(100_000), dtype)
    limits = np.finfo(dtype)
    edges = np.array([0, -0.0, np.inf, -np.inf, np.nan, limits.max, limits.smallest_subnormal], dtype)
    rows = np.array_split(noise[np.isfinite(noise)], 500)
    model = with_weights(edges=edges, nans=noise[np.isnan(noise)][:9], **{f"w{i}": row for i, row in enumerate(rows)})
    assert through_text(model).SerializeToString() == model.SerializeToString()


def test_any_text_is_a_name():
    names = ["none", "_", "let", "graph", "with", "f32", "a.0.b", "a..b", "a.", "1", "a b", "`", '"', "\\", "\n", "#"]
    names += ["not", "shared", "named", "data", "opaque", "inf", "if", "output", "\u202e", "é", "\0", "Neg"]
    nodes = [helper.make_node("Neg", [a], [b], a, doc_string=b) for a, b in zip(names, names[1:])]
    ends = [helper.make_tensor_value_info(name, 1, names) for name in (names[0], names[-1])]
    model = helper.make_model(helper.make_graph(nodes, "a b", ends[:1], ends[1:]))
    assert through_text(model) == model


def test_a_diff_shows_only_the_weight_that_changed(tmp_path):
    a, b = np.random.default_rng(0).random((2, 1000), np.float32)
    texts = []
    for folder, model in ("old", with_weights(a=a, b=b)), ("new", with_weights(a=a[:-1], b=b)):
        onnx.save(model, tmp_path / "in.onnx")
        texts.append(convert(tmp_path / "in.onnx", tmp_path / folder / "m.graph").read_text().splitlines())
    assert [new.split(":")[0] for old, new in zip(*texts) if old != new] == ["  let a"]

    shutil.copy(tmp_path / "old/m.graph.data", tmp_path / "new")
    assert "belongs to another model" in opgraft("show", tmp_path / "new/m.graph", status=1).stderr
    (tmp_path / "new/m.graph.data").write_bytes(b"short")
    assert "cut short" in opgraft("show", tmp_path / "new/m.graph", status=1).stderr


@pytest.mark.parametrize(
    ("source", "rules"),
    [
        ("kaldi/lstm.raw", "std/kaldi/streaming"),
        ("kaldi/tdnnf.mdl", "std/kaldi/offline"),
        ("mxnet/tagger-symbol.json", "std/mxnet/to_onnx"),
        ("mxnet/classifier-symbol.json", "std/mxnet/to_onnx"),
    ],
)
def test_kaldi_and_mxnet_convert_alike_from_text(tmp_path, source, rules):
    text = convert(ROOT / "tests" / source, tmp_path / "m.graph")
    assert convert(text, tmp_path / "again" / "m.graph").read_bytes() == text.read_bytes()
    assert apply(text, rules) == apply(ROOT / "tests" / source, rules)


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("source", ["examples/mobile_block.onnx", "tests/graphs/loop.graph"])
def test_openvino_ir(tmp_path, source, compress):
    ir = ir_support.save(ir_support.from_onnx(apply(ROOT / source, "")), tmp_path, compress)
    direct = convert(ir, tmp_path / "direct" / "m.xml")
    by_text = convert(convert(ir, tmp_path / "m.graph"), tmp_path / "text" / "m.xml")
    assert by_text.read_text() == direct.read_text()
    assert by_text.with_suffix(".bin").read_bytes() == direct.with_suffix(".bin").read_bytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("let y = Rellu(x)", "2:11: error: .*Rellu.*did you mean .*`Relu`"),
        ("let y = Relu(xx)", "2:16: error: nothing defines `xx`.*did you mean `x`"),
        ("let y = Softmax(x, axes = 1)", "2:22: error: .*`axes`.*did you mean `axis`"),
        ("let y = Add(x)", "2:11: error: .*Add"),
        ("let y: i8[2] = [1, 300]", "2:22: error: 300 does not fit in i8"),
        ("let y: f32[3] = [1, 2]", r"2:\d+: error: .*shape \[2\]"),
        ("let y: f32[100] = ?", "2:21: error: these elements were left out"),
        ('let y: f32[500] = data("00")', "2:21: error: the graph names no data file"),
        ("let y = Relu(x", r"\d:\d+: error: this `\(` is never closed"),
        ("let y = Neg(z)  let z = Neg(y)", "cycle"),
    ],
)
def test_mistakes(tmp_path, line, message):
    (tmp_path / "m.graph").write_text(f'graph g(x: f32[2]) {{\n  {line}\n  output "y": f32[2] = y\n}}\n')
    assert re.search(message, opgraft("show", tmp_path / "m.graph", status=1).stderr, re.DOTALL)


@pytest.mark.parametrize("location", ["../secret.data", "/secret.data"])
def test_the_data_file_is_within_the_folder(tmp_path, location):
    (tmp_path / "m.graph").write_text(f'graph g(x: f32[2]) with (data = "{location}") {{ emit -x }}')
    assert "the weights are in" in opgraft("show", tmp_path / "m.graph", status=1).stderr


def test_a_failed_test_shows_the_graph(tmp_path):
    rules = 'rule r { match Neg(x) emit x * -1 } test "t" { given (x: f32[2]) { emit -x } apply r expect Abs(x) }'
    (tmp_path / "r.rules").write_text(rules)
    assert "let y: f32[2] = Mul(x, " in opgraft("test", tmp_path / "r.rules", status=1).stderr


def test_a_graph_whose_types_are_wrong_opens_and_names_the_node_when_it_is_used(tmp_path):
    path = tmp_path / "m.graph"
    path.write_text("""graph g(x: f32[1, 1, 4]) opset 21 {
      let y = named(`MaxPool`(x, strides = [2]), "pool")
      output "y" = y
    }""")
    assert "MaxPool" in opgraft("show", path).stdout
    message = opgraft("apply", path, "--dry-run", status=1).stderr
    assert "node 'pool' (MaxPool)" in message and "it lacks `kernel_shape`" in message
