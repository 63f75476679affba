"""The models that the recipes in examples/ write, in ONNX Runtime and OpenVINO. test_docs.py checks what they print."""

import shutil

import numpy as np
import onnx
import pytest

from ir_support import assert_same_results, layer_counts
from support import ROOT, apply, assert_close, assert_same_outputs, op_counts, random_feeds, run_ort
from test_docs import BLOCK, run_console


@pytest.fixture
def follow(tmp_path):
    """Runs a recipe's commands, and gives its own model and then the named ones that they wrote."""

    def models(recipe, *names):
        folder = shutil.copytree(ROOT / "examples" / recipe, tmp_path / "examples" / recipe)
        for kind, block in BLOCK.findall((folder / "README.md").read_text(encoding="utf-8")):
            if kind == "console":
                run_console(block, tmp_path)
        return (
            [apply(folder / "model.graph"), *(onnx.load(tmp_path / f"{name}.onnx") for name in names)] if names else []
        )

    return models


def test_unsupported_ops_are_replaced(follow):
    model, lowered = follow("unsupported_op", "lowered")
    assert not {"Mish", "Softplus", "CumSum"} & set(op_counts(lowered))
    assert_same_outputs(model, lowered)


def test_the_plugin_stands_for_the_subgraph(follow):
    model, plugged, reference = follow("plugin_op", "plugged", "reference")
    onnx.checker.check_model(plugged)
    assert op_counts(plugged) == {"MatMul": 2, "GatedSilu": 1, "Add": 1}
    assert_same_outputs(model, reference)


def test_shapes_are_fixed_and_freed(follow):
    model, fixed, batched = follow("fix_shapes", "fixed", "batched")
    assert set(op_counts(fixed)) == {"MatMul", "Reshape", "Transpose", "Where", "Softmax"}
    assert_same_outputs(model, fixed, random_feeds(model, batch=1, steps=16))
    assert_same_outputs(model, batched, random_feeds(model, batch=5, steps=16))


def test_the_two_halves_make_the_whole(follow):
    model, encoder, head = follow("cut_head", "encoder", "head")
    feeds = random_feeds(model)
    probabilities, logits = run_ort(head, {"pooled": run_ort(encoder, feeds)[0]})
    assert_close([probabilities], run_ort(model, feeds))
    assert_close([np.exp(logits) / np.exp(logits).sum(1, keepdims=True)], [probabilities])


def test_the_opset_goes_down_and_up(follow):
    model, old, new = follow("lower_opset", "old", "new")
    assert [each.opset_import[0].version for each in (old, new)] == [13, 20]
    assert_same_outputs(model, old)
    assert_same_outputs(model, new)


def test_the_fused_ir_runs_in_openvino(follow, tmp_path):
    follow("fuse_on_ir")
    assert not {"Clamp", "Divide", "Minimum", "Maximum"} & set(layer_counts(tmp_path / "fused.xml"))
    assert_same_results(tmp_path / "block.xml", tmp_path / "fused.xml")
