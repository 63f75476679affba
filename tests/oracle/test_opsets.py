"""`--opset` against ONNX's checker, its test of each op, and ONNX Runtime."""

import itertools
import os
import re
import subprocess
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

from support import OPGRAFT, ROOT, apply, assert_same_outputs, node_tests, op_counts, opgraft, random_feeds, run_ort

SCHEMAS = [each for each in onnx.defs.get_all_schemas_with_history() if each.domain == ""]
# Spellings by other ops, random draws, a Conv of no steps (which ONNX Runtime refuses), and i32 axes (which the checker
# reads only in the newest Pad).
LEFT_OUT = "_expanded|bernoulli|causal_conv.*_l0_|negative_pad_axes"


def moved(model, opset):
    result = apply(model, "std/none", options=["--opset", opset])
    assert {each.version for each in result.opset_import if each.domain == ""} == {opset}
    return result


def parsed(opset, text, ir_version=8):
    return parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "local": 1]> g {text}')


def with_constants(case):
    """The test's model with every input but the first as a constant, which is how real models have them."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for port, value in zip(case.model.graph.input[1:], case.inputs[1:], strict=True):
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), port.name))
    del model.graph.input[1:]
    return model


def is_plain(case):
    arrays = [*case.inputs, *case.outputs]
    return all(isinstance(each, np.ndarray | np.generic) and each.dtype.kind in "biuf" for each in arrays)


def gives_expected(model, case):
    """None if ONNX Runtime has no kernel for some node."""
    try:
        found = run_ort(model, {port.name: np.asarray(value) for port, value in zip(model.graph.input, case.inputs)})
    except Exception as error:
        return None if "NOT_IMPLEMENTED" in str(error) or "official" in str(error) else False
    return all(
        one.shape == np.shape(other)
        and np.allclose(one, other, max(case.rtol, 1e-3), 1e-2 if one.dtype == np.float16 else 1e-5, equal_nan=True)
        for one, other in zip(found, case.outputs, strict=True)
    )


def stops_of(case):
    """Just below each change of the op, from the newest."""
    op, start = case.model.graph.node[0].op_type, case.model.opset_import[0].version
    changes = {each.since_version for each in SCHEMAS if each.name == op and 7 < each.since_version <= start}
    return sorted((each - 1 for each in changes), reverse=True)


def journey(case, folder):
    """Moves the test's model down for as long as it goes and then up again, and checks it at each stop.
    Returns the opsets that it went down to."""
    path, source = folder / f"{case.name}.onnx", with_constants(case)
    onnx.save(source, path)

    def arrives(opset):
        command = [OPGRAFT, "apply", path, "-o", path, "-r", "std/none", "--opset", str(opset)]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode == 1 and f"cannot move to opset {opset}" in done.stderr:
            return False
        assert (done.returncode, done.stderr) == (0, ""), f"{case.name} at {opset}"
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        assert gives_expected(model, case) is not False or gives_expected(source, case) is False, (
            f"{case.name} at {opset}"
        )
        return True

    reached = list(itertools.takewhile(arrives, stops_of(case)))
    assert not reached or arrives(case.model.opset_import[0].version), f"{case.name} cannot come back"
    return reached


def standard_cases():
    cases = (each for each in node_tests() if each.model.opset_import[0].domain == "" and is_plain(each))
    return [each for each in cases if not re.search(LEFT_OUT, each.name)]


def test_node_tests_move_or_are_refused(tmp_path):
    """Four of each op's tests, spread over its list; all of them if OPGRAFT_ALL_NODE_TESTS is set."""
    by_op = defaultdict(list)
    for case in standard_cases():
        by_op[case.model.graph.node[0].op_type].append(case)
    step = (lambda _: 1) if "OPGRAFT_ALL_NODE_TESTS" in os.environ else (lambda count: -(-count // 4))
    cases = [case for each in by_op.values() for case in each[:: step(len(each))]]
    with ThreadPoolExecutor(2) as pool:
        journeys = list(pool.map(lambda case: journey(case, tmp_path), cases))
    lowest = defaultdict(set)
    for case, reached in zip(cases, journeys, strict=True):
        lowest[case.model.graph.node[0].op_type].update(reached)
    ops = "Attention Gelu GroupNormalization LayerNormalization Mish RMSNormalization RotaryEmbedding Softmax Trilu"
    for op in ops.split():
        assert lowest[op], f"{op} never moved"


RESIZE = "(float[1,1,5,7] x) => (float[1,1,?,?] y) <float[4] s = {{1,1,{}}}> {{ y = {}(x, s) }}"
OLD_FORMS = {
    "upsample": (7, "(float[1,1,2,3] x) => (float[1,1,4,9] y) { y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x) }"),
    "upsample linear": (9, RESIZE.format("2,1.5", 'Upsample<mode="linear">')),
    "nearest grows": (10, RESIZE.format("1.7,2.5", "Resize")),
    "nearest shrinks": (10, RESIZE.format("0.7,0.6", "Resize")),
    "nearest both ways": (10, RESIZE.format("0.7,1.6", "Resize")),
    "pad": (7, "(float[2] x) => (float[5] y) { y = Pad<pads=[1,2], value=1.5>(x) }"),
    "top k": (9, "(float[2,5] x) => (float[2,3] y, int64[2,3] i) { y, i = TopK<k=3>(x) }"),
    "clip": (7, "(float[9] x) => (float[9] y) { y = Clip<min=-1.0>(x) }"),
    "half clip": (7, "(float16[9] x) => (float16[9] y) { y = Clip<min=0.0, max=3.402823e38>(x) }"),
    "slice": (9, "(float[4,5] x) => (float[4,2] y) { y = Slice<starts=[1], ends=[3], axes=[1]>(x) }"),
    "dropout": (7, "(float[9] x) => (float[9] y) { y, mask = Dropout<ratio=0.25>(x) }"),
    "softmax": (11, "(float[n,3,4] x) => (float[n,3,4] y) { y = Softmax(x) }"),
    "split": (11, "(float[2,6] x) => (float[2,3] y, float[2,3] z) { y, z = Split<axis=1>(x) }"),
    "reduce": (11, "(float[2,6] x) => (float[1,1] y, float[2,1] z) { y = ReduceSum(x) z = ReduceMax<axes=[1]>(x) }"),
    "window": (17, "(float[8] x) => (float[8] y) <int64 n = {8}> { w = HannWindow(n) y = Mul(x, w) }"),
    "dft": (17, "(float[1,4,6,1] x) => (float[1,4,6,2] y) { y = DFT(x) }"),
    "roi align": (
        10,
        """(float[1,1,6,6] x) => (float[1,1,2,2] y) <float[1,4] r = {1,1,4,5}, int64[1] i = {0}>
           { y = RoiAlign<output_height=2, output_width=2>(x, r, i) }""",
    ),
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_an_old_form_keeps_its_meaning(name):
    opset, text = OLD_FORMS[name]
    model = parsed(opset, text)
    # ONNX Runtime has no RoiAlign beyond opset 21.
    newer = moved(model, 21 if name == "roi align" else 23)
    assert_same_outputs(model, newer)
    assert_same_outputs(model, moved(newer, opset))


def test_the_hamming_window_keeps_its_older_coefficients():
    model = moved(parsed(17, "(int64 n) => (float[?] y) { y = HammingWindow(n) }"), 29)
    assert [each.f for each in model.graph.node[0].attribute] == pytest.approx([25 / 46, 21 / 46])


NESTED = """(float[2,3,4] x, bool c) => (float[2,3,4] y) {
  y = If(c) <then_branch = yes () => (float[2,3,4] a) { s = Softmax<axis=1>(x) a = HardSwish(s) },
             else_branch = no () => (float[2,3,4] b) { b = local.Centre<slope=0.5>(x) }>
}
<domain: "local", opset_import: ["": 18]> Centre <slope> (v) => (w) {
  axes = Constant<value_ints=[-1]>()
  mean = ReduceMean(v, axes)
  centred = Sub(v, mean)
  w = LeakyRelu<alpha: float = @slope>(centred)
}"""


@pytest.mark.parametrize("opset", [9, 12, 24])
def test_bodies_and_functions_move(opset):
    model = parsed(18, NESTED)
    result = moved(model, opset)
    assert [each.version for each in result.functions[0].opset_import] == [opset]
    for choice in True, False:
        assert_same_outputs(model, result, random_feeds(model) | {"c": np.array(choice)})


@pytest.mark.parametrize(("opset", "ir_version"), [(7, 4), (11, 6), (17, 8), (21, 10), (23, 11)])
def test_the_ir_version_follows_the_opset(opset, ir_version):
    assert moved(parsed(18, "(float[2] x) => (float[2] y) { y = Relu(x) }", 10), opset).ir_version == ir_version


def test_the_constants_of_ir_3_stay_constant():
    model = parsed(8, "(float[2] x, float[2] w) => (float[2] y) <float[2] w = {1,2}> { y = Add(x, w) }", 3)
    result = moved(model, 13)
    assert [each.name for each in result.graph.input] == ["x"]
    assert_same_outputs(model, result)


def test_every_op_that_cannot_move_is_named_and_nothing_is_written(tmp_path):
    text = """(int32[2] x, float[2] z) => (int32[2] y, float[4] w) <int64[2] p = {1,1}>
              { ["flip"] y = BitwiseNot(x) w = Pad<mode="wrap">(z, p) }"""
    onnx.save(parsed(19, text), tmp_path / "in.onnx")
    errors = opgraft("apply", tmp_path / "in.onnx", "-o", tmp_path / "out.onnx", "--opset", 13, status=1).stderr
    assert "node 'flip' (BitwiseNot) cannot move to opset 13" in errors
    assert "the Pad node that gives 'w' cannot move to opset 13" in errors
    assert [each.name for each in tmp_path.iterdir()] == ["in.onnx"]


@pytest.mark.parametrize("opset", [0, 6, 1000, "new"])
def test_an_opset_out_of_range_is_a_wrong_call(opset):
    opgraft("apply", ROOT / "examples" / "mobile_block.onnx", "--dry-run", "--opset", opset, status=2)


def test_the_rules_run_in_the_new_opset():
    text = "(float[2] x) => (float[2] y) { s = Softplus(x) t = Tanh(s) y = Mul(x, t) }"
    assert op_counts(apply(parsed(13, text), "std/optimize", options=["--opset", 18])) == {"Mish": 1}
