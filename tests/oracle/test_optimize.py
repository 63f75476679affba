"""std/optimize on random graphs. OPGRAFT_SEEDS=FIRST:END runs others than the usual slice."""

import os

import numpy as np
import onnx
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as failures

from random_graphs import random_model
from support import apply, assert_close, assert_same_outputs, op_counts, opgraft, session

SEEDS = range(*map(int, os.environ.get("OPGRAFT_SEEDS", "0:250").split(":")))
SIZES = [{"n": 3, "m": 2}, {"n": 1, "m": 5}, {"n": 0, "m": 4}]
ORT_FAILURES = (failures.Fail, failures.InvalidArgument, failures.NotImplemented, failures.RuntimeException)


def feeds_for(model, sizes, trial):
    noise = np.random.default_rng(trial)
    shapes = {
        v.name: [sizes.get(d.dim_param, d.dim_value) for d in v.type.tensor_type.shape.dim] for v in model.graph.input
    }
    feeds = {name: (noise.integers(-8, 9, shapes[name]) / 2).astype(np.float32) for name in "xz"}
    return feeds | {"flag": np.array(trial % 2 == 0)}


def runs_of(model):
    """Inputs and outputs at each size at which the model runs: a Reshape, for one, may refuse an empty tensor."""
    runs = []
    for trial, sizes in enumerate(SIZES):
        feeds = feeds_for(model, sizes, trial)
        try:
            runs.append((feeds, session(model).run(None, feeds)))
        except ORT_FAILURES:
            continue
    return runs


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph_keeps_its_results_and_settles(seed, tmp_path):
    before = random_model(seed)
    runs = runs_of(before)
    if not runs:
        pytest.skip("ONNX Runtime cannot run this graph")
    source, once, twice = (tmp_path / f"{name}.onnx" for name in ("in", "once", "twice"))
    onnx.save(before, source)
    if len(runs) < len(SIZES) and "cannot take its inputs" in opgraft("show", source, "--types").stderr:
        pytest.skip("a branch of this graph is invalid")
    assert opgraft("apply", source, "-o", once).stderr == ""
    after = onnx.load(once)
    onnx.checker.check_model(after, full_check=True)
    for feeds, expected in runs:
        assert_close(session(after).run(None, feeds), expected)
    assert op_counts(after).total() <= op_counts(before).total()
    opgraft("apply", once, "-o", twice)
    assert twice.read_bytes() == once.read_bytes()


def test_attributes_that_a_later_opset_renamed_keep_their_old_names():
    before = onnx.parser.parse_model("""
        <ir_version: 6, opset_import: ["" : 9]>
        renamed (float[2] x) => (float[4] padded, float[2] largest) <float[2] c = {1, 2}> {
            once = Pad<pads = [1, 0], value = 7.0>(x)
            padded = Pad<pads = [1, 0], value = 7.0>(once)
            longer = Pad<pads = [1, 0], value = 5.0>(c)
            largest, where = TopK<k = 2>(longer)
        }""")
    after = apply(before, "std/optimize")
    assert op_counts(after) == {"Pad": 1}
    assert_same_outputs(before, after)


EDGES = {
    "a window larger than its input": """(float[1,1,2] x) => (float[1,1,?] y)
        { p = MaxPool<kernel_shape=[3], strides=[2]>(x) y = Concat<axis=2>(p, x) }""",
    "an infinity through two bounds": """(float[4] x) => (bool[4] y) <float a = {1}, float b = {2}, float zero = {0}>
        { v = Div(x, zero) p = Min(v, a) q = Min(p, b) y = IsInf(q) }""",
    "a factor beyond the weights' range": """(float[2,1] x) => (float[2,1] y)
        <float tiny = {1e-20}, float[1,1] w = {1e20}, float k = {1e30}>
        { v = Mul(x, tiny) p = MatMul(v, w) y = Mul(p, k) }""",
    "groups far from zero": """(float[1,2,2] x) => (float[1,2,2] y)
        <float far = {30}, int64[3] t = {1,1,4}, float[1] one = {1}, float[1] zero = {0}>
        { n = Tanh(x) v = Add(n, far) g = Reshape(v, t) i = InstanceNormalization(g, one, zero) s = Shape(x)
          y = Reshape(i, s) }""",
}


@pytest.mark.parametrize("name", EDGES)
def test_an_edge_keeps_its_results(name):
    before = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {EDGES[name]}')
    assert_same_outputs(before, apply(before, "std/optimize"), tolerance=2e-5)
