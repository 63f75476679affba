"""Every limit of docs/limits.md that bad input can reach, each under a cap on memory and on CPU time."""

import io
import json
import os
import resource
import shutil
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import ROOT, assert_close, opgraft, run_ort
from test_onnx_files import length_prefix

MEBIBYTE = 1 << 20
NEGATE = "graph g(x: f32[1]) opset 21 { emit Neg(x) }"


def capped(*arguments, status=1, mebibytes=1536, **options):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MEBIBYTE,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    return opgraft(*arguments, status=status, preexec_fn=cap, **options)


def with_rules(folder, rules, model=NEGATE, **options):
    (folder / "m.graph").write_text(model)
    (folder / "r.rules").write_text(rules)
    return capped("apply", folder / "m.graph", "-r", folder / "r.rules", "--dry-run", **options)


def rule(body):
    return f"rule r {{ match Neg(x) {body} }}\n"


def endlessly(big, work):
    """A rule that does `work` on a large `big` a million times."""
    return rule(f"let big = {big}  where len([{work} for _ in range(1000000)]) == 0  emit x")


def doubling(item, first, twice, count):
    return item.format(0, first) + "".join(item.format(i + 1, twice.format(i)) for i in range(count))


DOUBLED = "fn doubled(s, n) = s if n == 0 else doubled(s ++ s, n - 1)\n"
# `known` is charged for the whole list, and stops at its first item.
BUSY = "let big = [?] * 10000  where not any([known(big) for _ in range(4000)])"
STEPS = "more than 50000000 steps"
BAD_RULES = {
    "brackets": ("fn f() = " + "[" * 100_000, "nests more than 500 deep"),
    "operators": ("fn f() = 1" + " + 1" * 100_000, "nests more than 500 deep"),
    "named patterns": (
        doubling("pattern p{}(x) = {}\n", "Neg(x)", "p{0}(x) + p{0}(x)", 40) + "rule r { match p40(x) emit x }",
        "more than 20000 parts",
    ),
    "a pattern in itself": ("pattern p(x) = Neg(p(x))  rule r { match p(x) emit x }", "itself"),
    "product": ("rule r { match product(x, x, x, x, x, x) emit x }", "2 to 5 factors"),
    "pipelines": (doubling("pipeline p{} {{ {} }}\n", "dce", "p{0}, p{0}", 17), "pipeline is too large"),
    "recursion": ("fn f(n) = f(n + 1)" + rule("emit x * f(0)"), "nests more than 5000 deep"),
    "recursion through a default": ("fn f(n = f()) = n " + rule("emit x * f()"), "nests more than 5000 deep"),
    "bodies": (
        rule("emit If(IsNaN(x), then_branch = graph () { emit -x }, else_branch = graph () { emit x })"),
        "nest more than 64 deep",
    ),
    "a list": (rule("emit x * len(range(10000000000))"), "more than 8388608 items"),
    "lists in lists": (rule("emit x * len([[0] * 100000] * 100000)"), "more than 8388608 items"),
    "nested lists": ("fn f(xs) = f([xs])" + rule("emit x * f([])"), "nest more than 100 deep"),
    "a string": (DOUBLED + rule('emit x * len(doubled("a", 60))'), "longer than 8388608 bytes"),
    "steps in searching": (DOUBLED + rule('where doubled("a", 20) ++ "b" in doubled("a", 22)  emit x'), STEPS),
    "steps in comparing": (DOUBLED + endlessly('doubled("a", 22)', "big < big"), STEPS),
    "steps in printing": (DOUBLED + endlessly('[doubled("a", 22)]', "str(big) == 0"), STEPS),
    "steps in unpacking": (
        "fn f(xs) { let (a, *_rest) = xs  emit a }" + endlessly("range(10000)", "f(big)"),
        STEPS,
    ),
    "steps of a run": (rule(BUSY + "  emit Neg(x)"), "the run has taken more than"),
    "nodes of a run": (
        rule("emit Neg(Sum(*[Abs(x) for _ in range(1000)]))"),
        "the run has made more than",
    ),
    "rewrites": (rule("emit Neg(x)"), "do not settle"),
    "rounds": ("pipeline main { repeat { opset 20 { dce }, opset 21 { dce } } }", "after 1000 rounds"),
    "a declared constant": (rule("let c: f32[1000000, 1000000] = 1  emit x * c"), "too large"),
}


@pytest.mark.parametrize("name", BAD_RULES)
def test_rules_cannot_hang_or_exhaust_the_process(tmp_path, name):
    rules, message = BAD_RULES[name]
    assert message in with_rules(tmp_path, rules).stderr


def test_backtracking_is_charged(tmp_path):
    model = "graph g(x: f32[2]) opset 21 { emit Concat(" + "x, " * 60 + "axis = 0) }"
    rules = "rule r { match y @ Concat(" + "_ | _, " * 59 + "Neg(_), axis = 0) emit y }"
    assert STEPS in with_rules(tmp_path, rules, model).stderr


def test_imports_nest_to_a_limit(tmp_path):
    for i in range(101):
        (tmp_path / f"{i}.rules").write_text(f'import "./{i + 1}.rules"')
    assert "imports nest more than 100 deep" in with_rules(tmp_path, 'import "./0.rules"').stderr


def test_only_rules_files_are_imported(tmp_path):
    (tmp_path / "notes.txt").write_text("private words")
    os.mkfifo(tmp_path / "pipe.rules")
    for name in "notes.txt", "notes.txt\\u0000.rules", "notes.txt\0.rules", "pipe.rules":
        assert "private" not in with_rules(tmp_path, f'import "./{name}"').stderr


def test_errors_are_cut_short(tmp_path):
    assert with_rules(tmp_path, "rule ?\n" * 100_000).stderr.count("error:") == 20
    assert with_rules(tmp_path, rule("emit nothing") * 1000).stderr.count("error:") == 50


def model_of(nodes, *tensors, shape=None):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name in "xy")
    graph = helper.make_graph(nodes, "g", [x], [y], tensors)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def saved(folder, model):
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize("dtype", [onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.STRING])
def test_a_declared_size_is_not_believed(tmp_path, dtype):
    model = model_of([helper.make_node("Add", ["x", "w"], ["y"])], onnx.TensorProto(name="w", data_type=dtype))
    model.graph.initializer[0].dims.extend([2**20, 2**20])
    assert "its type and shape need" in capped("show", saved(tmp_path, model), mebibytes=64).stderr


@pytest.mark.parametrize(("dims", "size"), [([1] * 200_000, 4), ([2**22, 2**22, 0], 0)])
def test_a_tensor_of_an_absurd_shape_is_never_unpacked(tmp_path, dims, size):
    weight = onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=dims, raw_data=bytes(size))
    source = saved(tmp_path, model_of([helper.make_node("Add", ["x", "w"], ["y"])], weight))
    (tmp_path / "r.rules").write_text("rule r { match x + (w: const) where w == [1] emit x }")
    done = capped("apply", source, "-r", tmp_path / "r.rules", "--dry-run", "--json", status=0)
    assert json.loads(done.stdout)["ops"]["after"] == {"Add": 1}


def test_constants_that_a_text_only_describes_take_no_memory(tmp_path):
    lets = "".join(f"let w{i}: f32[8000000] = {f'random({i})' if i % 2 else i}\n" for i in range(1000))
    model = f"graph g() opset 21 {{ {lets} emit Sum({', '.join(f'w{i}' for i in range(1000))}) }}"
    with_rules(tmp_path, "", model, status=0, mebibytes=64)


def test_mxnet_outputs_that_nothing_reads(tmp_path):
    nodes = [{"op": "SliceChannel", "name": f"n{i}", "inputs": [[i - 1, 65535]] if i else []} for i in range(1000)]
    (tmp_path / "m-symbol.json").write_text(json.dumps({"nodes": nodes, "heads": [[999, 0]]}))
    shutil.copy(ROOT / "tests" / "mxnet" / "gru-0000.params", tmp_path / "m-0000.params")
    assert "more than 65536 outputs" in capped("show", tmp_path / "m-symbol.json", mebibytes=64).stderr


def test_folding_does_not_grow_the_model(tmp_path):
    nodes = [helper.make_node("ConstantOfShape", ["s"], ["w"]), helper.make_node("Add", ["x", "w"], ["y"])]
    source = saved(tmp_path, model_of(nodes, numpy_helper.from_array(np.int64([2**20, 2**20]), "s")))
    (tmp_path / "r.rules").write_text("pipeline main { fold }")
    capped("apply", source, "-r", tmp_path / "r.rules", "-o", tmp_path / "out.onnx", status=0, mebibytes=64)
    assert onnx.load(tmp_path / "out.onnx") == onnx.load(source)


@pytest.mark.parametrize(("dtype", "size"), [(np.float32, 1 << 20), (np.int32, 1 << 20), (np.float32, 1 << 13)])
def test_folded_weights_are_never_all_in_memory(tmp_path, dtype, size):
    """Large floats are computed while saving. Integers and small tensors are computed at once, and wait in a file."""
    count = 200 * MEBIBYTE // (4 * size)
    weight = np.arange(size, dtype=dtype)
    nodes = [helper.make_node("Add", ["w", f"c{i}"], [f"v{i}"]) for i in range(count)]
    model = model_of(nodes, *(numpy_helper.from_array(dtype(i), f"c{i}") for i in range(count)))
    model.graph.node.append(helper.make_node("Max", ["x", *(f"v{i}" for i in range(count))], ["y"]))
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    for port in model.graph.input[0], model.graph.output[0]:
        port.type.tensor_type.elem_type = model.graph.initializer[0].data_type
    (tmp_path / "r.rules").write_text("rule r { match (w: const) + (c: const) emit w + c }")
    output = tmp_path / "out.onnx"
    capped("apply", saved(tmp_path, model), "-r", tmp_path / "r.rules", "-o", output, status=0, mebibytes=160)
    assert output.stat().st_size > 200 * MEBIBYTE
    assert_close(run_ort(output, {"x": weight}), [weight + count - 1], 0)
    output.unlink()


def nested(*numbers, inside=b""):
    for number in reversed(numbers):
        inside = length_prefix(number, len(inside)) + inside
    return inside


def onnx_bodies(depth):
    graph = b""
    for _ in range(depth):
        graph = nested(1, inside=b"\x22\x01N" + nested(5, inside=b"\x0a\x01g\xa0\x01\x05" + nested(6, inside=graph)))
    return ONNX + nested(7, inside=graph)


def ir_bodies(depth):
    body = '<layer id="0" name="l" type="Loop" version="opset5"><body><layers>'
    return f'<net version="11"><layers>{body * depth}{"</layers></body></layer>" * depth}</layers></net>'


def text_bodies(depth):
    nested = "my.Op(x, body = graph () { emit " * depth + "x" + " })" * depth
    return f"graph g(x: f32[2]) opset 21 opset my 1 {{ emit {nested} }}"


ONNX = model_of([helper.make_node("Neg", ["x"], ["y"])]).SerializeToString()
KALDI = (ROOT / "examples" / "kaldi" / "recurrent.txt").read_text()
BAD_MODELS = {
    "bodies.onnx": (onnx_bodies(65), "graphs nest more than 64 deep"),
    "types.onnx": (ONNX + nested(7, 13, 2, *[4, 1] * 33), "types nest more than 32 deep"),
    "groups.onnx": (ONNX + b"\x7b" * 1_000_000, "group"),
    "bodies.xml": (ir_bodies(65), "bodies nest more than 64 deep"),
    "elements.xml": (
        '<net version="11"><rt_info>' + "<a>" * 200_000 + "</a>" * 200_000 + "</rt_info><layers/></net>",
        "nest more than 256",
    ),
    "bodies.graph": (text_bodies(65), "graphs nest more than 64 deep"),
    "constant.graph": ("graph g() opset 21 { let w: f32[1000000, 1000000] = 1  emit w }", "too large"),
    "descriptors.txt": (KALDI.replace("input=mix", "input=" + "Sum(" * 100_000), "nest more than 200"),
    "width.txt": (KALDI.replace("dim=2", "dim=16777217"), "from 1 to 16777216"),
    "word.txt": ("x" * 100_000, "longer than 1024 bytes"),
    "lists-symbol.json": ('{"nodes": [' + "[" * 200_000 + "]" * 200_000 + '], "heads": []}', "node 0"),
}


@pytest.mark.parametrize("name", BAD_MODELS)
def test_models_cannot_hang_or_exhaust_the_process(tmp_path, name):
    content, message = BAD_MODELS[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in capped("show", tmp_path / name, mebibytes=128).stderr


def test_the_deepest_bodies_pass_through_text(tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_bodies(64))
    for source, target in ("m.onnx", "m.graph"), ("m.graph", "back.onnx"):
        capped("apply", tmp_path / source, "-o", tmp_path / target, "-r", "std/none", status=0, mebibytes=128)
    assert capped("show", tmp_path / "back.onnx", status=0).stdout.count("graph ()") == 64


def test_an_archive_may_not_unpack_past_the_limit(tmp_path):
    file = io.BytesIO()
    np.savez(file, **{name: np.zeros(2, np.float32) for name in "vwxyz"})
    with zipfile.ZipFile(file) as honest, zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        for name in honest.namelist():
            archive.writestr(name, data := honest.read(name))
    sizes, declared = (struct.pack("<II", len(data), size) for size in (len(data), 2**31))
    (tmp_path / "x.npz").write_bytes((tmp_path / "x.npz").read_bytes().replace(sizes, declared))
    source = saved(tmp_path, model_of([helper.make_node("Neg", ["x"], ["y"])], shape=[2]))
    assert "over 8589934592 bytes" in capped("compare", source, source, "--inputs", tmp_path / "x.npz").stderr


def test_running_out_of_memory_is_an_error(tmp_path):
    assert "out of memory" in with_rules(tmp_path, rule("emit x * len(range(8000000))"), mebibytes=64).stderr


def test_a_test_does_not_compute_a_huge_result(tmp_path):
    (tmp_path / "r.rules").write_text(
        rule("emit 0 - x")
        + 'test "t" { given (x: f32[1]) { emit Expand(-x, [1000000000]) } apply r expect Expand(_, _) }'
    )
    assert "too large to check" in capped("test", tmp_path / "r.rules", status=0, mebibytes=256).stdout
