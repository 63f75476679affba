"""Converted Kaldi models against the outputs of nnet3-compute, and the reader on files that are not right."""

import re
import shutil
import struct
import subprocess
import sys

import numpy as np
import onnx
import pytest

from examples.kaldi.stream import stream
from support import ROOT, apply, op_counts, opgraft, run_ort, session
from tests.kaldi import make_fixtures
from tests.kaldi.random_networks import random_config

KALDI = ROOT / "tests" / "kaldi"
EXAMPLE = ROOT / "examples" / "kaldi" / "recurrent.txt"
MODELS = sorted(path.name for path in KALDI.iterdir() if path.suffix in (".raw", ".mdl", ".txt"))
CANNOT_STREAM = {"blstm.raw": "the cycle through 'l", "lookahead.raw": "where the utterance ends"}


def case_of(name):
    return np.load(KALDI / f"{name.partition('.')[0]}.npz")


def converted(path, rules):
    model = apply(path, rules)
    onnx.checker.check_model(model, full_check=True)
    assert [each.domain for each in model.opset_import] == [""]
    return model


def contexts_of(model):
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return int(metadata["left_context"]), int(metadata["right_context"])


def check_streaming(model, case):
    """Runs beside another stream, which must not leak into this one."""
    frames = np.stack([case["input"], -case["input"]], axis=1)
    ivector = np.stack([case["ivector"], -case["ivector"]]) if "ivector" in case else None
    outputs = np.array(list(stream(session(model), frames, ivector)))
    np.testing.assert_allclose(outputs[:, 0], case["output"], atol=1e-4, rtol=0, strict=True)


def check_offline(model, case):
    feeds = {name: np.atleast_2d(case[name]) for name in ("input", "ivector") if name in case}
    (output,) = run_ort(model, feeds)
    np.testing.assert_allclose(output, case["output"], atol=1e-4, rtol=0, strict=True)


def refusal(path, *rules):
    return opgraft("apply", path, "--dry-run", *(f"-r{each}" for each in rules), status=1).stderr


@pytest.mark.parametrize("name", [name for name in MODELS if name not in CANNOT_STREAM])
def test_streaming_agrees_with_kaldi(name):
    model, case = converted(KALDI / name, "std/kaldi/streaming"), case_of(name)
    assert contexts_of(model) == (case["left_context"], case["right_context"])
    states = {value.name for value in model.graph.input} - {"input", "ivector"}
    assert {value.name for value in model.graph.output} == {"output", *(f"{state}.next" for state in states)}
    check_streaming(model, case)


@pytest.mark.parametrize("name", MODELS)
def test_offline_agrees_with_kaldi(name):
    model = converted(KALDI / name, "std/kaldi/offline")
    assert [value.type.tensor_type.shape.dim[0].dim_param for value in model.graph.output] == ["frames"]
    check_offline(model, case_of(name))


def test_each_recurrent_layer_is_one_scan():
    assert op_counts(apply(KALDI / "blstm.raw", "std/kaldi/offline"))["Scan"] == 4
    assert op_counts(apply(KALDI / "tdnnf.mdl", "std/kaldi/offline"))["Scan"] == 0


def test_one_frame_is_an_utterance():
    frame = case_of("lstm")["input"][:1]
    (whole,) = run_ort(apply(KALDI / "lstm.raw", "std/kaldi/offline"), {"input": frame})
    (streamed,) = stream(session(apply(KALDI / "lstm.raw", "std/kaldi/streaming")), [frame])
    np.testing.assert_allclose(streamed, whole, atol=1e-5, strict=True)


def test_offsets_of_one_node_share_a_history():
    model = apply(KALDI / "tdnn.raw", "std/kaldi/streaming")
    stored = sum(value.type.tensor_type.shape.dim[1].dim_value for value in model.graph.input[1:])
    assert stored == 4 * 13 + (3 + 6 + 9) * 24


def test_priors_are_kept_as_metadata():
    metadata = {entry.key: entry.value for entry in apply(KALDI / "tdnnf.mdl", "std/kaldi/offline").metadata_props}
    np.testing.assert_allclose(np.array(metadata["priors"].split(), float), np.arange(1, 17) / 136, rtol=1e-5)


@pytest.mark.parametrize(("name", "reason"), CANNOT_STREAM.items())
def test_what_cannot_stream_is_refused(name, reason):
    assert reason in refusal(KALDI / name, "std/kaldi/streaming")


@pytest.mark.parametrize("name", ["lstm.raw", "blstm.raw", "tdnnf.mdl"])
def test_the_split_leaves_pairs_and_survives_as_text(name, tmp_path):
    split = tmp_path / "split.graph"
    opgraft("apply", KALDI / name, "-r", "std/offset_split", "-o", split)
    text = split.read_text()
    halves = {
        node: (source, dict(re.findall(r'(\w+) = "?(\[.*?]|[^,"]+)', attributes)))
        for source, attributes, node in re.findall(r'MemoryOffset\((\S+, )?(t = .*)\), "(.*)"\)', text)
    }
    assert len(halves) == text.count("kaldi.MemoryOffset") > 0
    for node, (source, mine) in halves.items():
        twin_source, theirs = halves[mine["pair_name"]]
        assert theirs == mine | {"pair_name": node}
        assert mine.keys() == {"t", "pair_name", "splitted", "has_default", "element_size"}
        assert bool(source) != bool(twin_source)
        assert (f'output "{node}_output"' in text) == bool(source)
    # Without a cycle, no line reads a value from further down.
    defined = {"input", "ivector"}
    for target, operands in re.findall(r"^  let ([^ :]+)(.*)$", text, re.MULTILINE):
        assert set(re.findall(r"(?:\(|, )([a-zA-Z`][^ ,()]*)(?=[,)])", operands)) <= defined
        defined.add(target)
    check_offline(converted(split, "std/kaldi/offline"), case_of(name))


def test_half_of_a_pair_is_named(tmp_path):
    split = tmp_path / "split.graph"
    opgraft("apply", EXAMPLE, "-r", "std/offset_split", "-o", split)
    split.write_text(split.read_text().replace('pair_name = "Offset_input_1"', 'pair_name = "other"'))
    assert "whose other half is missing" in refusal(split, "std/kaldi/streaming")


def test_a_cyclic_graph_survives_as_text(tmp_path):
    opgraft("apply", KALDI / "lstm.raw", "-o", tmp_path / "lstm.graph", "-r", "std/none")
    check_streaming(converted(tmp_path / "lstm.graph", "std/kaldi/streaming"), case_of("lstm"))


def test_the_example_runs(tmp_path):
    opgraft("apply", EXAMPLE, "-r", "std/kaldi/streaming", "-o", tmp_path / "stream.onnx")
    printed = subprocess.check_output([sys.executable, EXAMPLE.with_name("stream.py"), tmp_path / "stream.onnx"])
    assert re.findall(rb"frame (\d)", printed) == [b"0", b"1", b"2", b"3", b"4"]


def test_text_from_windows_reads_the_same(tmp_path):
    path = tmp_path / "modèle final.txt"
    path.write_text((KALDI / "components.txt").read_text(), encoding="utf-8-sig", newline="\r\n")
    check_offline(converted(path, "std/kaldi/offline"), case_of("components"))


def test_double_precision_weights_are_read(tmp_path):
    def widened(found):
        count = struct.unpack("<i", found[1])[0]
        return b"DV \4" + found[1] + np.frombuffer(found[2], "<f4", count).astype("<f8").tobytes()

    path = tmp_path / "double.raw"
    path.write_bytes(re.sub(rb"(?s)FV \x04(\x06\0\0\0)(.{24})", widened, (KALDI / "components.raw").read_bytes()))
    assert b"DV " in path.read_bytes()
    check_offline(converted(path, "std/kaldi/offline"), case_of("components"))


@pytest.mark.parametrize("name", ["dropout.raw", "dropout.txt", "tdnnf.mdl"])
def test_a_cut_off_file_is_named_with_a_position(name, tmp_path):
    whole, path = (KALDI / name).read_bytes().rstrip(), tmp_path / name
    for size in np.linspace(3, len(whole) - 1, 25, dtype=int):
        path.write_bytes(whole[:size])
        assert re.search(r"(at byte \d+|:\d+):.* cut off", refusal(path)), size


def test_an_unsupported_component_is_named_with_its_byte(tmp_path):
    data = (KALDI / "dropout.raw").read_bytes().replace(b"GeneralDropoutComponent", b"PnormComponent")
    (tmp_path / "m.raw").write_bytes(data)
    assert f"at byte {data.index(b'<Pnorm')}: component 'general' is a <PnormComponent>" in refusal(tmp_path / "m.raw")


def test_an_absurd_matrix_is_refused(tmp_path):
    data = (KALDI / "dropout.raw").read_bytes()
    (tmp_path / "m.raw").write_bytes(re.sub(rb"(?s)FM .{10}", b"FM " + b"\4\xff\xff\xff\x7f" * 2, data))
    assert "cut off in component 'gates'" in refusal(tmp_path / "m.raw")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<Nnet3>", "<Nnet>", r":1:.* expected <Nnet3>, found '<Nnet>'"),
        ("<Nnet3>", "x" * 1025, r":1:.* longer than 1024 bytes"),
        ("TanhComponent", "MaxoutComponent", r":13:.* 'memory' is a <MaxoutComponent>, which is not supported"),
        (" 0.25 0.75 ]", " 0.25 ]", r":10:.* has 5 numbers, but the first has 6"),
        ("0.125 -0.25", "0,125 -0.25", r":11:.* expected a number in component 'mix', found '0,125'"),
        ("<Dim> 2", "", r":13:.* 'memory' has no <Dim>"),
        ("</AffineComponent>", "", r":13:.* lacks </AffineComponent>"),
        ("dim=2", "dim=3", r":3:.* takes 6 columns, but node 'mix' gives it 8"),
        ("dim=2", "dim=16777217", r":2:.* from 1 to 16777216"),
        ("input=mix", "input=max", r":4:.* no node 'max'"),
        ("input=mix", "input=Twice(mix)", r":4:.* 'Twice' is not a descriptor"),
        ("input=mix", "input=Offset(mix, 1, 1)", r":4:.* index x is not supported"),
        ("input=mix", f"input={'Sum(' * 201}mix{')' * 201}", r":4:.* nest more than 200"),
        ("name=memory", "name=mix", r":4:.* two nodes are named 'mix'"),
        ("0.125 -0.25", "0.125", r"'mix'.* its bias does not fit"),
        ("name=output", "name=result", r"must have nodes named 'input' and 'output'"),
        ("input, -1", "input, -10001", r"more than 10000 frames away"),
        ("IfDefined(Offset(memory, -2))", "Offset(memory, -2)", r"cycle through 'mix', 'memory' has no IfDefined"),
        ("IfDefined(Offset(memory, -2))", "IfDefined(memory)", r"cycle through"),
        ("Offset(input, -1), Offset(input, 1)", "Const(1, 4)", r"cycle through 'mix', 'memory' needs no input"),
        ("Offset(input, -1)", "Round(input, 2)", r"not supported in one network"),
        ("Offset(input, -1)", "ReplaceIndex(input, t, 0)", r"only on what does not change"),
    ],
)
@pytest.mark.parametrize("rules", ["std/kaldi/streaming", "std/kaldi/offline"])
def test_a_mistake_is_named(old, new, message, rules, tmp_path):
    (tmp_path / "m.txt").write_text(EXAMPLE.read_text().replace(old, new))
    assert re.search(message, refusal(tmp_path / "m.txt", rules))


@pytest.mark.skipif(not shutil.which("nnet3-compute"), reason="Kaldi's programs are not on the PATH")
@pytest.mark.parametrize("seed", range(300))
def test_random_networks_agree_with_kaldi(seed, tmp_path):
    config, path, random = tmp_path / "net.config", tmp_path / "net.raw", np.random.default_rng(seed)
    config.write_text(random_config(seed))
    try:
        make_fixtures.initialise(config, path, random)
        case = make_fixtures.compute(path, random)
    except subprocess.SubprocessError:
        pytest.skip("Kaldi cannot run this network")
    for rules, check, excuse in [
        ("std/kaldi/offline", check_offline, "both earlier and later frames"),
        ("std/kaldi/streaming", check_streaming, "cannot stream"),
    ]:
        try:
            model = converted(path, rules)
        except AssertionError as error:
            assert excuse in str(error)
        else:
            check(model, case)
