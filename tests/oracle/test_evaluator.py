"""The kernels, the lowering rules and the evaluator against ONNX's own test of each op."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import OPGRAFT, NodeTest

UNSUPPORTED = set(
    """
    """.split()
)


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
    done = subprocess.run([OPGRAFT, "compare", *paths], capture_output=True, text=True, timeout=60)
    if done.returncode == 0:
        return "pass"
    declined = re.search(r"cannot evaluate the (\S+) node", done.stderr)
    return declined[1] if declined and done.returncode == 1 else f"{done.returncode} {done.stdout}{done.stderr}"
