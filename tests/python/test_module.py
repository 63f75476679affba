"""The Python package, from `build/python`. What the rules do is tested through the command."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import opgraft
import pytest

import support
from support import ROOT, assert_same_outputs, op_counts

BLOCK = ROOT / "examples" / "mobile_block.onnx"


def parsed(body, inputs="float[n, 4] x", outputs="float[n, 4] y"):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> g ({inputs}) => ({outputs}) {body}')


def with_weights(size=4):
    model = parsed("{ y = MatMul(x, w) }", f"float[n, {size}] x", f"float[n, {size}] y")
    weights = np.random.default_rng(0).normal(size=(size, size)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    return model, weights


def test_a_proto_comes_back_as_a_new_proto():
    model = onnx.load(BLOCK)
    result = opgraft.apply(model, "std/hsigmoid", verify=True)
    assert model == onnx.load(BLOCK)
    assert op_counts(result.model)["HardSigmoid"] == result.report.rules["hsigmoid"] == 2
    assert result.report.verify["checked"] == 2
    assert_same_outputs(model, result.model)


def test_every_form_of_a_model_gives_the_bytes_that_the_command_writes(tmp_path):
    support.opgraft("apply", BLOCK, "-o", tmp_path / "command.onnx")
    expected = (tmp_path / "command.onnx").read_bytes()
    for model in BLOCK, str(BLOCK), BLOCK.read_bytes(), bytearray(BLOCK.read_bytes()):
        assert opgraft.apply(model).model == expected
    opgraft.apply(BLOCK, output=tmp_path / "é 1.onnx").save(tmp_path / "again.onnx")
    assert (tmp_path / "é 1.onnx").read_bytes() == (tmp_path / "again.onnx").read_bytes() == expected


def test_large_weights_outlive_the_bytes_that_they_came_in():
    model, weights = with_weights(1500)
    result = opgraft.apply(
        model.SerializeToString(), opgraft.Rules("rule r { match MatMul(x, w: const) emit Gemm(x, w * 2) }")
    )
    del model
    [stored] = onnx.load_from_string(result.model).graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored), weights * 2)


def test_options_are_keyword_arguments(tmp_path):
    model = parsed("{ a = Relu(x)  b = Mul(a, k)  y = Neg(b) }", "float[n, 4] x, float[4] k")
    lines = []
    result = opgraft.apply(
        model,
        opset=21,
        dim={"n": 2},
        outputs="b",
        rename={"x": "image"},
        set={"k": np.ones(4)},
        trace=lines.append,
        report=tmp_path / "page.html",
    )
    graph = result.model.graph
    assert [each.name for each in (*graph.input, *graph.output)] == ["image", "b"]
    assert [dim.dim_value for dim in graph.output[0].type.tensor_type.shape.dim] == [2, 4]
    assert op_counts(result.model) == {"Relu": 1} and result.model.opset_import[0].version == 21
    assert lines and "<svg" in (tmp_path / "page.html").read_text()


def test_a_function_gets_arrays_and_gives_them():
    def prune(w, share=0.5):
        return np.where(np.abs(w) < np.quantile(np.abs(w), share), 0, w)

    source = "rule r { match MatMul(x, w) where is_square(w) emit Gemm(x, prune(w, 0.25)) }"
    rules = opgraft.Rules(source, {"prune": prune, "is_square": lambda w: np.all(np.diff(w.shape) == 0)})
    model, weights = with_weights()
    [stored] = opgraft.apply(model, rules).model.graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored), prune(weights, 0.25), strict=True)


def test_a_value_that_is_not_constant_has_a_type_and_no_elements():
    seen = []

    def is_small(x):
        seen.append(x)
        return np.abs(x).max() < 1

    rules = opgraft.Rules("rule r { match Relu(x) where is_small(x) emit x }", [is_small])
    with pytest.warns(opgraft.OpgraftWarning, match="never fired"):
        assert opgraft.apply(parsed("{ y = Relu(x) }"), rules).report.rules == {"r": 0}
    assert seen[0] == opgraft.Value("x", "f32", ["n", 4])


def test_what_a_function_raises_comes_out_and_nothing_is_written(tmp_path):
    rules = opgraft.Rules("rule r { match Relu(x) where broken() emit x }", {"broken": lambda: 1 / 0})
    with pytest.raises(ZeroDivisionError):
        opgraft.apply(parsed("{ y = Relu(x) }"), rules, output=tmp_path / "out.onnx")
    assert list(tmp_path.iterdir()) == []


def test_texts_and_files_run_in_order():
    first, second = (
        opgraft.Rules(f"rule to_{b} {{ match {a}(x) emit {b}(x) }}") for a, b in [("Relu", "Abs"), ("Abs", "Neg")]
    )
    assert op_counts(opgraft.apply(parsed("{ y = Relu(x) }"), first, "std/hsigmoid", second).model) == {"Neg": 1}


def test_errors_carry_diagnostics():
    with pytest.raises(opgraft.Error) as raised:
        opgraft.Rules("rule r {\n  match Rellu(x)\n  emit one(x, x)\n}", {"one": lambda x: x}, name="mine.rules")
    typo, arity = pickle.loads(pickle.dumps(raised.value)).diagnostics
    assert (typo.file, typo.line, typo.column, arity.line) == ("mine.rules", 2, 9, 3)
    assert "Relu" in typo.hint and "mine.rules:2:9: error" in str(raised.value)
    with pytest.raises(opgraft.UsageError, match="hsigmoid"):
        opgraft.apply(BLOCK, "std/hsigmoid", skip="hsigmod")
    with pytest.raises(opgraft.Error, match="not a valid ONNX model"):
        opgraft.apply(b"\xff\xff\xff")
    with pytest.raises(TypeError, match="`opset` cannot be '13'"):
        opgraft.apply(BLOCK, opset="13")
    with pytest.raises(TypeError, match="an argument of its own"):
        opgraft.apply(BLOCK, ["std/hsigmoid"])
    with pytest.raises(TypeError, match="a model is a path"):
        opgraft.apply(3)


def test_find_explain_and_compare_give_data():
    model = parsed("{ a = Relu(x)  y = Neg(a) }")
    assert opgraft.find(model, "Neg(Relu(v))") == [opgraft.Match("y", "Neg", {"v": "x"})]
    [explanation] = opgraft.explain(model, opgraft.Rules("rule r { match Neg(Abs(x)) emit x }"))
    assert explanation.matches == [] and "Relu" in explanation.causes[0].misses[0].message
    assert opgraft.compare(BLOCK, opgraft.apply(BLOCK).model)
    assert opgraft.compare(model, parsed("{ y = Neg(x) }"), inputs={"x": np.ones((2, 4), np.float32)})
    assert opgraft.compare(model, opgraft.apply(model, shape={"x": (7, 4)}, outputs=["y", "a"]).model)
    different = opgraft.compare(model, parsed("{ y = Neg(x) }"))
    assert not different and different.outputs[0].largest_difference > 0


def test_a_notebook_shows_the_report_and_names_stay_text():
    model = parsed("{ y = Relu(x) }")
    model.graph.node[0].name = '"><script>'
    result = opgraft.apply(model, opgraft.Rules("rule r { match Relu(x) emit Abs(x) }"), pictures=True)
    assert "<svg" in result.report.html and "<script>" not in result.report.html + result._repr_html_()
    assert result._repr_html_().startswith("<iframe") and "Abs" in str(result.report)


def test_threads_share_rules():
    rules = opgraft.Rules("rule r { match Relu(x) where yes() emit Abs(x) }", {"yes": lambda: True})
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: opgraft.apply(parsed("{ y = Relu(x) }"), rules).model, range(16)))
    assert all(op_counts(each) == {"Abs": 1} for each in results)


def test_other_threads_run_meanwhile_and_ctrl_c_interrupts():
    slow = "rule r { match Relu(x) where started() and sum([sum(range(999)) for _ in range(9999)]) < 0 emit x }"
    running = threading.Event()
    rules = opgraft.Rules(slow, {"started": lambda: running.set() or True})
    names = ["x", *(f"v{i}" for i in range(5000)), "y"]
    model = parsed("{" + " ".join(f"{b} = Relu({a})" for a, b in zip(names, names[1:])) + "}")

    def press():
        running.wait()
        time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGINT)

    old = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            opgraft.apply(model, rules)
    finally:
        signal.signal(signal.SIGINT, old)


def test_neither_onnx_nor_numpy_is_imported_for_a_file():
    script = f"import opgraft, sys; opgraft.apply({str(BLOCK)!r}); assert not {{'onnx', 'numpy'}} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(opgraft.__file__).parents[1], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
