"""External data, bad files and failed saves."""

import os
import resource
import shutil
import stat

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from support import apply, assert_close, opgraft, run_ort

FEEDS = {"x": np.ones(1000, np.float32)}


def weighted(seed=0):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        g (float[1000] x) => (float[1000] y) { a = Mul(x, w)  b = Add(a, v)  c = Sub(b, k)  y = Mul(c, small) }""")
    random = np.random.default_rng(seed)
    w, v, k = (numpy_helper.from_array(random.random(1000, np.float32), name) for name in "wvk")
    model.graph.initializer.extend([w, v, numpy_helper.from_array(np.float32([2]), "small")])
    model.graph.node.insert(0, helper.make_node("Constant", [], ["k"], value=k))
    return model


def save_external(path, seed=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    options = {"location": path.name + ".data", "convert_attribute": True} | options
    onnx.save(weighted(seed), path, save_as_external_data=True, **options)
    return path


def with_external_entry(path, **entries):
    model = onnx.load(save_external(path), load_external_data=False)
    for entry in model.graph.initializer[0].external_data:
        entry.value = entries.get(entry.key, entry.value)
    path.write_bytes(model.SerializeToString())
    return path


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def locations(path):
    tensors = onnx.load(path, load_external_data=False).graph.initializer
    return {t.name: entry.value for t in tensors for entry in t.external_data if entry.key == "location"}


def refusal(source, folder):
    """The message of a run that must fail and touch nothing."""
    before = contents(folder)
    message = opgraft("apply", source, "-o", folder / "out.onnx", status=1).stderr
    assert contents(folder) == before
    assert source.name in message
    return message


@pytest.mark.parametrize(
    "options", [{}, {"size_threshold": 0}, {"all_tensors_to_one_file": False}, {"convert_attribute": False}]
)
def test_external_data_stays_external_and_independent(tmp_path, options):
    source = save_external(tmp_path / "in" / "m.onnx", **options)
    expected, external = onnx.load(source), set(locations(source))
    target = tmp_path / "modèle final.onnx"
    opgraft("apply", source, "-o", target)
    shutil.rmtree(source.parent)
    assert onnx.load(target) == expected
    assert locations(target) == dict.fromkeys(external, "modèle final.onnx.data")
    assert_close(run_ort(target, FEEDS), run_ort(weighted(), FEEDS), 0)


def test_a_large_inline_tensor_stays_inline_beside_external_ones(tmp_path):
    model = onnx.load(save_external(tmp_path / "m.onnx"), load_external_data=False)
    model.graph.initializer[0].CopyFrom(weighted().graph.initializer[0])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert apply(tmp_path / "m.onnx") == onnx.load(tmp_path / "m.onnx")


def test_computed_weights_join_the_external_ones(tmp_path):
    (tmp_path / "r.rules").write_text("rule r { match x + (v: const) emit x - Neg(v) }")
    opgraft("apply", save_external(tmp_path / "m.onnx"), "-o", tmp_path / "out.onnx", "-r", tmp_path / "r.rules")
    assert len(locations(tmp_path / "out.onnx")) == 2
    assert "v" not in locations(tmp_path / "out.onnx")
    assert_close(run_ort(tmp_path / "out.onnx", FEEDS), run_ort(weighted(), FEEDS))


def test_the_external_data_of_a_sparse_tensor_moves_into_the_model(tmp_path):
    model = onnx.load(save_external(tmp_path / "m.onnx"), load_external_data=False)
    values = model.graph.initializer.pop(0)
    model.graph.sparse_initializer.add(values=values, indices=numpy_helper.from_array(np.arange(1000)), dims=[1000])
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert apply(tmp_path / "m.onnx").graph.sparse_initializer[0].values == weighted().graph.initializer[0]


def test_more_data_files_than_the_soft_limit_on_open_files(tmp_path):
    model = weighted()
    model.graph.initializer.extend(numpy_helper.from_array(np.float32([i]), f"t{i}") for i in range(100))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, all_tensors_to_one_file=False, size_threshold=0)
    limit = (32, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    arguments = ["apply", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", "-r", "std/none"]
    opgraft(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limit))
    assert onnx.load(tmp_path / "out.onnx") == onnx.load(tmp_path / "m.onnx")


def length_prefix(number, size):
    """The start of a protobuf field of `size` bytes, with the size padded to five bytes."""
    return bytes([number << 3 | 2, *(size >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21)), size >> 28])


def test_a_model_past_two_gibibytes_moves_to_external_data(tmp_path):
    size = 1 << 31
    model = weighted()
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    tensor = onnx.TensorProto(name="big", data_type=onnx.TensorProto.UINT8, dims=[size]).SerializeToString()
    tensor += length_prefix(9, size)
    graph += length_prefix(5, len(tensor) + size) + tensor
    with open(tmp_path / "m.onnx", "wb") as file:
        file.write(model.SerializeToString() + length_prefix(7, len(graph) + size) + graph)
        file.seek(size - 3, os.SEEK_CUR)
        file.write(b"end")
    limit = (1 << 30, 1 << 30)
    arguments = ["apply", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", "-r", "std/none"]
    opgraft(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit))
    assert set(locations(tmp_path / "out.onnx")) == {"w", "v", "big"}
    with open(tmp_path / "out.onnx.data", "rb") as data:
        data.seek(-3, os.SEEK_END)
        assert data.tell() > size and data.read() == b"end"
    (tmp_path / "out.onnx.data").unlink()


def test_the_hugging_face_cache(tmp_path):
    source = save_external(tmp_path / "snapshots" / "main" / "onnx" / "model.onnx")
    expected = onnx.load(source)
    (tmp_path / "blobs").mkdir()
    for blob, path in enumerate(sorted(source.parent.iterdir())):
        path.rename(tmp_path / "blobs" / str(blob))
        path.symlink_to(f"../../../blobs/{blob}")
    assert apply(source) == expected

    blobs = contents(tmp_path / "blobs")
    opgraft("apply", source, "-o", source)
    assert onnx.load(source) == expected
    assert contents(tmp_path / "blobs") == blobs


@pytest.mark.parametrize(
    "location", ["../other.data", "sub/../../other.data", "{}/other.data", "link", "up/other.data"]
)
def test_data_outside_the_folder_is_refused(tmp_path, location):
    (tmp_path / "other.data").write_bytes(bytes(20000))
    source = with_external_entry(tmp_path / "in" / "m.onnx", location=location.format(tmp_path))
    (source.parent / "link").symlink_to(tmp_path / "other.data")
    (source.parent / "up").symlink_to(tmp_path)
    assert "outside the model's folder" in refusal(source, tmp_path)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "missing"}, "'missing', which cannot be read"),
        ({"location": ""}, "names no file"),
        ({"location": "."}, "not a file"),
        ({"offset": "-1"}, "not a size"),
        ({"offset": "0x10"}, "not a size"),
        ({"offset": str(2**64 - 1)}, "which has only 12000"),
        ({"offset": "11000"}, "which has only 12000"),
        ({"length": "8"}, "has 8 bytes of external data, but its type and shape need 4000"),
    ],
)
def test_bad_external_entries(tmp_path, entries, message):
    found = refusal(with_external_entry(tmp_path / "m.onnx", **entries), tmp_path)
    assert "tensor 'w'" in found and message in found


def test_saving_over_the_input_leaves_its_data_for_models_that_share_it(tmp_path):
    source = save_external(tmp_path / "m.onnx", size_threshold=0)
    backup = shutil.copy(source, tmp_path / "backup.onnx")
    expected = onnx.load(source)
    for _ in range(2):
        opgraft("apply", source, "-o", source)
        assert onnx.load(source) == onnx.load(backup) == expected


def test_the_data_of_the_input_is_never_replaced(tmp_path):
    source = save_external(tmp_path / "m.onnx", location="out.onnx.data", size_threshold=0)
    expected = onnx.load(source)
    opgraft("apply", source, "-o", tmp_path / "out.onnx")
    assert set(locations(tmp_path / "out.onnx").values()) == {"out.onnx.1.data"}
    assert onnx.load(source) == onnx.load(tmp_path / "out.onnx") == expected


def test_replacing_an_output_gives_the_same_files_as_writing_it_anew(tmp_path):
    source = save_external(tmp_path / "m.onnx")
    save_external(tmp_path / "old" / "out.onnx", seed=1)
    (tmp_path / "new").mkdir()
    for folder in "old", "new":
        opgraft("apply", source, "-o", tmp_path / folder / "out.onnx")
    assert contents(tmp_path / "old") == contents(tmp_path / "new")


def test_an_output_keeps_its_permissions_and_its_link(tmp_path):
    onnx.save(weighted(), tmp_path / "m.onnx")
    (tmp_path / "real.onnx").touch(0o600)
    (tmp_path / "link.onnx").symlink_to("real.onnx")
    opgraft("apply", tmp_path / "m.onnx", "-o", tmp_path / "link.onnx")
    assert (tmp_path / "link.onnx").is_symlink()
    assert onnx.load(tmp_path / "real.onnx") == weighted()
    assert stat.S_IMODE((tmp_path / "real.onnx").stat().st_mode) == 0o600


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_regular_files_are_read_or_replaced(tmp_path, make):
    onnx.save(weighted(), tmp_path / "m.onnx")
    make(tmp_path / "out.onnx")
    assert "cannot write: it is" in opgraft("apply", tmp_path / "m.onnx", "-o", tmp_path / "out.onnx", status=1).stderr
    assert "cannot read: it is" in refusal(tmp_path / "out.onnx", tmp_path)


def test_a_truncated_file_is_refused_with_a_position(tmp_path):
    whole = weighted().SerializeToString()
    for size in [*range(12), *range(12, len(whole), 499), *range(len(whole) - 12, len(whole))]:
        (tmp_path / "m.onnx").write_bytes(whole[:size])
        message = refusal(tmp_path / "m.onnx", tmp_path)
        assert "not a valid ONNX model" in message and "at byte" in message


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda g: g.node[1].input.append("nowhere"), "the Mul node that gives 'a' reads 'nowhere', which nothing"),
        (lambda g: g.output.add(name="nowhere"), "output is 'nowhere', which nothing defines"),
        (lambda g: g.node[1].output.append("x"), "the value 'x' is defined twice"),
        (lambda g: g.node[1].input.append("y"), "cycle"),
        (lambda g: g.node[1].ClearField("op_type"), "a node has no op type"),
        (lambda g: g.initializer[0].dims.append(2**40), "tensor 'w' has 4000 bytes of data"),
        (lambda g: g.initializer[0].dims.append(2**62), "too many elements"),
        (lambda g: g.initializer[0].dims.append(-1), "negative dim"),
        (lambda g: g.initializer.add(name="s", data_type=8, dims=[2**40]), "tensor 's' has 0 strings"),
    ],
)
def test_a_broken_graph_is_refused(tmp_path, spoil, message):
    model = weighted()
    spoil(model.graph)
    onnx.save(model, tmp_path / "m.onnx")
    assert message in refusal(tmp_path / "m.onnx", tmp_path)
