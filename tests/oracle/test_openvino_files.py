"""OpenVINO IR comes back with nothing lost, and bad files are refused."""

import re

import numpy as np
import onnx
import openvino as ov
import openvino.opset15 as ops
import pytest

from ir_support import apply_ir, assert_same_results, compiled, contents, core, from_onnx, layer_counts, save
from support import opgraft


def affine(scale=2.0):
    x = ops.parameter([-1, 300], np.float32, name="x")
    weights = np.linspace(0, scale, 300, dtype=np.float32)
    return ov.Model([ops.relu(ops.add(ops.multiply(x, weights), weights.copy(), name="sum"))], [x])


def with_bodies():
    return from_onnx(
        onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[n, 2] x, int64 k, bool c) => (float[?, ?] y, float[?, ?, ?] s, float[?, ?] z) {
          y, s = Loop(k, , x) <body = b (int64 i, bool d, float[n, 2] v) => (bool e, float[n, 2] w, float[n, 2] u) {
            e = Identity(d)  w = Add(v, x)  u = Neg(v) }>
          z = If(c) <then_branch = t () => (float[n, 2] r) { r = Abs(x) },
                     else_branch = e () => (float[n, 2] r) { r = Exp(x) }>
        }""")
    )


def iterator():
    x, start = ops.parameter([4, 2], np.float32, name="x"), ops.parameter([1, 2], np.float32, name="start")
    row, total = ops.parameter([1, 2], np.float32), ops.parameter([1, 2], np.float32)
    result = ops.result(ops.add(row, total))
    loop = ops.tensor_iterator()
    loop.set_body(ov.Model([result], [total, row]))
    loop.set_sliced_input(row, x.output(0), 0, 1, 1, -1, 0)
    loop.set_merged_input(total, start.output(0), result.output(0))
    outputs = [
        loop.get_iter_value(result.output(0), -1),
        loop.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 0),
    ]
    return ov.Model(outputs, [x, start])


def accumulator():
    x = ops.parameter([2], np.float32, name="x")
    state = ops.read_value(ops.constant(np.zeros(2, np.float32)), "7", np.float32, [2])
    return ov.Model([ops.result(ops.negative(state))], [ops.assign(ops.add(state, x), "7")], [x])


def edited(path, *replacements):
    text = path.read_text()
    for old, new in replacements:
        assert re.search(old, text), old
        text = re.sub(old, new, text)
    path.write_text(text)
    return path


def through_text(source):
    opgraft("apply", source, "-o", source.with_name("text.graph"), "-r", "std/none")
    return apply_ir(source.with_name("text.graph"))


@pytest.fixture(params=[apply_ir, through_text])
def copy(request):
    def checked(source):
        target = request.param(source)
        assert contents(target) == contents(source)
        return target

    return checked


@pytest.mark.parametrize("compress", [False, True])
def test_equal_constants_still_share_their_bytes(tmp_path, copy, compress):
    source = save(affine(), tmp_path, compress)
    assert_same_results(source, copy(source))
    assert (tmp_path / "out.bin").stat().st_size == (600 if compress else 1200)


@pytest.mark.parametrize("condition", [False, True])
def test_loop_and_if(tmp_path, copy, condition):
    source = save(with_bodies(), tmp_path)
    assert_same_results(source, copy(source), [np.ones((3, 2), np.float32), np.array(4), np.array(condition)])


def test_tensor_iterator(tmp_path, copy):
    source = save(iterator(), tmp_path)
    assert_same_results(source, copy(source))


def test_state_outlives_the_optimiser(tmp_path, copy):
    source = save(accumulator(), tmp_path)
    copy(source)
    request = compiled(apply_ir(source, "std/optimize")).create_infer_request()
    assert [request.infer([np.float32([1, 2])])[0].tolist() for _ in range(3)] == [[0, 0], [-1, -2], [-2, -4]]


def test_names_layouts_bounds_and_run_time_information(tmp_path, copy):
    x = ops.parameter(ov.PartialShape("[1..8,..4,2..]"), np.float32, name="layer <x>")
    x.output(0).set_names({"a,b", "é & c"})
    x.set_layout(ov.Layout("NCW"))
    anything = ops.parameter(ov.PartialShape.dynamic(), np.float32, name="anything")
    y = ops.relu(x)
    results = [ops.result(value) for value in (y, y, x, ops.exp(anything))]
    for result, names in zip(results, [{"one", "uno"}, {"two"}, {"three"}]):
        result.output(0).set_names(names)
    model = ov.Model(results, [x, anything])
    model.set_rt_info("some <text>", ["outer", "inner key"])
    source = edited(
        save(model, tmp_path),
        (
            '(type="Exp" version="opset1")>',
            r'\1 extra="1"><rt_info><user_data name="a"><b /></user_data>'
            r'<attribute name="fused_names" version="0" value="p, q" /></rt_info><future />',
        ),
        ('type="Relu"|type="ReLU" version="opset1"', 'type="ReLU" version="opset13"'),
    )
    old, new = core().read_model(source), core().read_model(copy(source))
    for was, now in zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True):
        assert (now.names, now.partial_shape) == (was.names, was.partial_shape)
    assert new.get_parameters()[0].layout == ov.Layout("NCW")


def test_constants_of_every_type(tmp_path, copy):
    kinds = "boolean bf16 f16 f32 f64 i4 i8 i16 i32 i64 u1 u2 u3 u4 u6 u8 u16 u32 u64 nf4 f8e4m3 f8e5m2 f8e8m0 f4e2m1"
    constants = [ops.constant([1, 1, 1, 0, 1], getattr(ov.Type, kind)) for kind in kinds.split()]
    constants += [ops.constant(np.array(["a", "bc"])), ops.constant(np.zeros((0, 2), np.float32))]
    core().read_model(copy(save(ov.Model(constants, []), tmp_path)))


def test_an_extension_is_not_taken_for_the_standard_op(tmp_path, copy):
    source = edited(save(affine(), tmp_path), ('type="ReLU" version="opset1"', 'type="ReLU" version="extension"'))
    copy(source)
    assert layer_counts(apply_ir(source, "rule r { match Relu(x) emit Abs(x) }"))["ReLU"] == 1


VERSION_10 = """<?xml version="1.0" ?>
<net name="old" version="10">
  <layers>
    <layer id="9" name="end" type="Result" version="opset1">
      <input><port id="0"><dim>1</dim><dim>1</dim><dim>2</dim></port></input>
    </layer>
    <layer id="5" name="pool" type="MaxPool" version="opset1">
      <data kernel="2" strides="2" pads_begin="0" pads_end="0" />
      <input><port id="0"><dim>1</dim><dim>1</dim><dim>4</dim></port></input>
      <output><port id="4" precision="FP32"><dim>1</dim><dim>1</dim><dim>2</dim></port></output>
    </layer>
    <layer id="3" name="clamp" type="Clamp" version="opset1">
      <data min="0.0" max="6.0" />
      <input><port id="0"><dim>1</dim><dim>1</dim><dim>4</dim></port></input>
      <output><port id="1" precision="FP32"><dim>1</dim><dim>1</dim><dim>4</dim></port></output>
    </layer>
    <layer id="1" name="x" type="Parameter" version="opset1">
      <data shape="1, 1, 4" element_type="f32" />
      <output><port id="1" precision="FP32"><dim>1</dim><dim>1</dim><dim>4</dim></port></output>
    </layer>
  </layers>
  <edges>
    <edge from-layer="5" from-port="4" to-layer="9" to-port="0" />
    <edge from-layer="3" from-port="1" to-layer="5" to-port="0" />
    <edge from-layer="1" from-port="1" to-layer="3" to-port="0" />
  </edges>
  <meta_data><MO_version value="2021.4" /></meta_data>
</net>
"""


def test_version_10_without_weights_or_tensor_names(tmp_path):
    source = tmp_path / "in.xml"
    source.write_bytes(VERSION_10.replace("\n", "\r\n").encode("utf-8-sig"))
    target = apply_ir(source)
    assert_same_results(source, target)
    text = target.read_text()
    assert 'version="10"' in text and 'max="6.0"' in text and "MO_version" in text and "names=" not in text


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</net>", "", "not well-formed XML"),
        ("(</?)net", r"\1html", "not an OpenVINO model"),
        ('version="11"', 'version="7"', "IR version '7' is not supported"),
        ('offset="0"', 'offset="18446744073709551615"', "which has only 1200"),
        ('offset="0"', 'offset="-1"', "`offset` of <data> is '-1'"),
        ('size="1200"', 'size="8"', "8 bytes are too few"),
        ('shape="300"', 'shape="4611686018427387904, 4"', "too many elements"),
        ('<edge from-layer="0"[^>]*>', "", "no edge leads to this input port"),
        ('<edge from-layer="0"', '<edge from-layer="99"', "starts at no output port"),
        ('(<edge from-layer="0"[^>]*>)', r"\1\1", "two edges lead to one port"),
        ('<layer id="1"', '<layer id="0"', "the same layer id"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, old, new, message):
    source = edited(save(affine(), tmp_path), (old, new))
    found = opgraft("apply", source, "-o", tmp_path / "out.xml", status=1).stderr
    assert "in.xml" in found and message in found and "at line" in found
    assert not list(tmp_path.glob("out.*"))


def test_missing_weights_are_named(tmp_path):
    source = save(affine(), tmp_path)
    source.with_suffix(".bin").unlink()
    assert "'in.bin', which cannot be read" in opgraft("show", source, status=1).stderr


def test_nesting_is_limited(tmp_path):
    body = '<layer id="0" name="l" type="Loop" version="opset5"><body><layers>'
    (tmp_path / "in.xml").write_text(
        f'<net version="11"><layers>{body * 65}{"</layers></body></layer>" * 65}</layers></net>'
    )
    assert "bodies nest more than 64 deep" in opgraft("show", tmp_path / "in.xml", status=1).stderr


def test_a_format_that_lacks_the_ops_lists_them(tmp_path):
    found = opgraft("apply", save(affine(), tmp_path), "-o", tmp_path / "out.onnx", status=1).stderr
    assert "ov.Add, ov.Multiply, ov.ReLU" in found and "std/ov/to_onnx" in found
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["": 17]> g (float x) => (float y) { y = Exp(x) }')
    onnx.save(model, tmp_path / "in.onnx")
    assert "lacks these ops: Exp" in opgraft("apply", tmp_path / "in.onnx", "-o", tmp_path / "out.xml", status=1).stderr


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("call", ["pwrite64", "fdatasync", "linkat", "/^rename", "/^unlink"])
def test_a_fault_never_pairs_a_model_with_other_weights(tmp_path, with_faults, call, fault):
    def files(folder):
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    source = save(affine(), tmp_path)
    new = apply_ir(source).read_bytes(), (tmp_path / "out.bin").read_bytes()
    for folder, run in with_faults(call, fault):
        target = save(affine(3.0), folder)
        before = files(folder)
        status = run("apply", source, "-o", target, "-r", "std/none")
        after = files(folder)
        if status == 1:
            assert after == before
        elif (after.get("in.xml"), after.get("in.bin")) != new:
            assert status != 0 and set(before.values()) <= set(after.values())
            assert "in.xml" not in after or after == before
