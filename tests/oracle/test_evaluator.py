"""The kernels, the lowering rules and the evaluator against ONNX's own test of each op."""

import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import OPGRAFT, NodeTest, node_tests

# Ops without a kernel, by name or by domain.
UNSUPPORTED = """
    AffineGrid Bernoulli BlackmanWindow Col2Im DFT DeformConv DequantizePacked GridSample HammingWindow HannWindow
    ImageDecoder LinearAttention MaxUnpool MelWeightMatrix NonMaxSuppression Pack RandomUniformLike RegexFullMatch
    RoiAlign STFT StringConcat StringNormalizer StringSplit TfIdfVectorizer Unpack ai.onnx.ml ai.onnx.preview
"""
# Cases that the kernel of a supported op declines, by a pattern for the start of their names, with the reason.
DECLINED = {
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": "ONNX Runtime gives another result",
    r"cast(like)?_FLOAT(16)?_to_U?INT[24]": "ONNX leaves a float out of the type's range undefined",
    r"constant_pad_negative_pads": "it crops more than there is",
    r"dynamicquantizelinear_zero_input": "runtimes disagree",
    r"gemm_linear": "a Gemm of other ranks than 2",
    r"scan_sum": "the Scan of opset 8",
    r"scatter(_elements|nd)_mean": "the reduction `mean`",
    r"training_dropout": "it is random",
}
# Its expected outputs were typed in with four digits.
FOUR_DIGITS = ["test_averagepool_2d_ceil_last_window_starts_on_pad"]


def as_tensor(value, name):
    tensor = onnx.TensorProto()
    tensor.CopyFrom(value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value)))
    tensor.name = name
    return tensor


def closed(case: NodeTest) -> onnx.ModelProto:
    """The test's model, with its inputs as constants."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    model.graph.initializer.extend(as_tensor(v, port.name) for v, port in zip(case.inputs, model.graph.input))
    del model.graph.input[:]
    return model


def answers(case: NodeTest) -> onnx.ModelProto:
    """A model whose outputs are the ones that the test expects."""
    outputs = case.model.graph.output
    tensors = [as_tensor(value, port.name) for value, port in zip(case.outputs, outputs, strict=True)]
    return helper.make_model(helper.make_graph([], "answers", [], outputs, tensors))


def verdict(case: NodeTest, folder: Path) -> str:
    """`pass`, the name of the op that was declined, or what went wrong."""
    paths = [folder / f"{case.name}.{role}.onnx" for role in ("expected", "model")]
    for path, model in zip(paths, [answers(case), closed(case)], strict=True):
        path.write_bytes(model.SerializeToString())
    options = ["--tolerance", "1e-4"] if case.name in FOUR_DIGITS else []
    done = subprocess.run([OPGRAFT, "compare", *paths, *options], capture_output=True, text=True, timeout=60)
    if done.returncode == 0:
        return "pass"
    declined = re.search(r"cannot evaluate the (\S+) node", done.stderr)
    return declined[1] if declined and done.returncode == 1 else f"{done.returncode} {done.stdout}{done.stderr}"


def is_skipped(case: NodeTest, op: str) -> bool:
    if any(op == name or op.startswith(name + ".") for name in UNSUPPORTED.split()):
        return True
    return " " not in op and any(re.match(start, case.name.removeprefix("test_")) for start in DECLINED)


def test_node_tests_pass_or_are_skipped_by_name(tmp_path):
    def has_only_tensors(case):
        return all(port.type.HasField("tensor_type") for port in [*case.model.graph.input, *case.model.graph.output])

    cases = [case for case in node_tests() if has_only_tensors(case)]
    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda case: verdict(case, tmp_path), cases))
    rest = [(case, found) for case, found in zip(cases, verdicts, strict=True) if found != "pass"]
    print(f"{len(cases) - len(rest)} of {len(cases)} pass; skipped: {dict(Counter(found for _, found in rest))}")
    wrong = {case.name: found for case, found in rest if not is_skipped(case, found)}
    assert not wrong, "\n".join(f"{name}: {found}" for name, found in wrong.items())
    assert len(rest) <= 0.2 * len(cases)
