"""Converted Gluon exports against the outputs of MXNet, and the reader on files that are not right."""

import json
import re
import shutil

import numpy as np
import onnx
import pytest

from support import ROOT, apply, assert_close, op_counts, opgraft, run_ort

MXNET = ROOT / "tests" / "mxnet"
TAGGER = MXNET / "tagger-symbol.json"


def check(model, name):
    onnx.checker.check_model(model, full_check=True)
    assert [each.domain for each in model.opset_import] == [""]
    case = np.load(MXNET / f"{name}.npz")
    found = run_ort(model, {key: case[key] for key in case if key.startswith("data")})
    assert_close(found, [case[key] for key in case if key.startswith("output")], 1e-5)


def refusal(path):
    return opgraft("apply", path, "--dry-run", "-r", "std/mxnet/to_onnx", status=1).stderr


@pytest.fixture
def tagger(tmp_path):
    shutil.copy(MXNET / "tagger-0000.params", tmp_path)
    return tmp_path / shutil.copy(TAGGER, tmp_path)


@pytest.mark.parametrize("name", sorted(path.stem for path in MXNET.glob("*.npz")))
def test_conversion_agrees_with_mxnet(name):
    check(apply(MXNET / f"{name}-symbol.json", "std/mxnet/to_onnx"), name)


def test_layers_are_split_and_named(tmp_path):
    opgraft("apply", MXNET / "lstm_states-symbol.json", "-r", "std/rnn_split", "-o", tmp_path / "split.graph")
    names = re.findall(r'mx\.RNN.*, "(.*)"\)', (tmp_path / "split.graph").read_text())
    assert names == [f"lstm1_rnn0/LayerSplittedLSTM/{k}" for k in range(3)]
    check(apply(tmp_path / "split.graph", "std/mxnet/to_onnx"), "lstm_states")


def test_directions_split_after_the_layers():
    model = apply(TAGGER, "std/mxnet/to_onnx", "std/rnn_split")
    names = {node.name for node in model.graph.node if node.op_type == "LSTM"}
    assert names == {f"lstm0_rnn0/LayerSplittedLSTM/{k}/Split/{way}" for k in (0, 1) for way in ("forward", "reverse")}
    check(model, "tagger")


def test_weights_are_unpacked_once_and_for_all():
    assert not {"Slice", "Concat"} & set(op_counts(apply(TAGGER, "std/mxnet/to_onnx")))


def test_an_epoch_is_chosen_by_its_file(tagger):
    shutil.copy(MXNET / "gru-0000.params", tagger.with_name("tagger-0001.params"))
    assert "2 .params files belong to it" in refusal(tagger)
    assert "it has no array 'embedding0_weight'" in refusal(tagger.with_name("tagger-0001.params"))
    check(apply(tagger.with_name("tagger-0000.params"), "std/mxnet/to_onnx"), "tagger")


def test_missing_parameters_are_named(tagger):
    tagger.with_name("tagger-0000.params").unlink()
    assert "no tagger-EPOCH.params" in refusal(tagger)


def test_cut_off_parameters_are_named_with_a_position(tagger):
    path = tagger.with_name("tagger-0000.params")
    whole = path.read_bytes()
    for size in np.linspace(0, len(whole) - 1, 20, dtype=int):
        path.write_bytes(whole[:size])
        assert re.search(r"params.* at byte \d+: the file is cut off", refusal(tagger))


@pytest.mark.parametrize(
    ("offset", "data", "message"),
    [(0, b"PK", "not an MXNet"), (28, b"\1", "sparse"), (32, b"\x21", "33 dims"), (36, b"\xff" * 8, "impossible size")],
)
def test_absurd_parameters_are_refused(tagger, offset, data, message):
    with tagger.with_name("tagger-0000.params").open("r+b") as file:
        file.seek(offset)
        file.write(data)
    assert message in refusal(tagger)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"heads"', "heads", r"line \d+, column \d+"),
        ('"op": "Embedding"', '"op": 7', r"node 2: type must be string"),
        ("[[0, 0, 0]", "[[9, 0, 0]", r"node 2: node 9 does not come before it"),
        ("[[43, 0, 0]]", "[[43, 65536, 0]]", r"heads: node 43 has no output 65536"),
        ('"op": "softmax"', '"op": "argmax"', r"'hybridlambda0_softmax0' \(mx.argmax\)"),
        ('"state_size": "3"', '"state_size": "7"', r"'lstm0_rnn0' do not fit"),
        ('"num_layers": "2"', '"num_layers": "101"', r"from 1 to 100 layers"),
    ],
)
def test_a_mistake_is_named(tagger, old, new, message):
    tagger.write_text(tagger.read_text().replace(old, new))
    assert re.search(message, refusal(tagger))


def test_two_variables_of_one_name_are_one_input(tagger):
    variable = {"op": "null", "name": "data", "inputs": []}
    added = {"op": "elemwise_add", "name": "sum", "inputs": [[0, 0, 0], [1, 0, 0]]}
    tagger.write_text(json.dumps({"nodes": [variable, variable, added], "heads": [[2, 0, 0]]}))
    graph = apply(tagger, "std/mxnet/to_onnx").graph
    assert [each.name for each in graph.input] == ["data"] and graph.node[0].input == ["data", "data"]
