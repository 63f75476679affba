"""Whatever goes wrong during a save, in any format, no old file is harmed and no temporary file stays."""

import os
import resource
import shutil
import signal
import subprocess
import time

import onnx
import pytest

import ir_support
from support import OPGRAFT, ROOT, opgraft
from test_onnx_files import contents, save_external, weighted
from test_openvino_files import affine


def inline_onnx(folder, seed):
    onnx.save(weighted(seed), folder / "in.onnx")
    return folder / "in.onnx"


def external_onnx(folder, seed):
    return save_external(folder / "in.onnx", seed, size_threshold=0)


def text(folder, seed):
    source = inline_onnx(folder, seed)
    opgraft("apply", source, "-o", folder / "in.graph", "-r", "std/none")
    source.unlink()
    return folder / "in.graph"


def ir(folder, seed):
    return ir_support.save(affine(seed + 2.0), folder)


@pytest.fixture(scope="module", params=[inline_onnx, external_onnx, text, ir])
def samples(request, tmp_path_factory):
    """Two models with other weights, each alone in its folder."""
    return [request.param(tmp_path_factory.mktemp("sample"), seed) for seed in range(2)]


@pytest.fixture(params=["new", "replacing", "in place"])
def job(request, samples):
    """Fills a folder, and gives the arguments of a run that saves into it."""

    def prepare(folder):
        if request.param != "new":
            shutil.copytree(samples[request.param == "replacing"].parent, folder, dirs_exist_ok=True)
        target = folder / samples[0].name
        return ["apply", target if request.param == "in place" else samples[0], "-r", "std/none", "-o", target]

    return prepare


def meaning(path, scratch):
    """The model and its weights, whatever its data file is called."""
    opgraft("apply", path, "-r", "std/none", "-o", scratch / "m.graph")
    return (scratch / "m.graph").read_text()


@pytest.mark.parametrize("fault", ["signal=KILL", "error=ENOSPC"])
@pytest.mark.parametrize("call", ["pwrite64", "copy_file_range", "fdatasync", "/^link", "/^rename", "/^unlink"])
def test_a_fault_at_any_step(with_faults, tmp_path_factory, samples, job, call, fault):
    scratch = tmp_path_factory.mktemp("scratch")
    new = meaning(samples[0], scratch)
    for folder, run in with_faults(call, fault):
        arguments = job(folder)
        target, before = arguments[-1], contents(folder)
        status = run(*arguments)
        after = contents(folder)
        if status == 1:
            assert after == before
        elif status == 0 or (target.exists() and not before.items() <= after.items()):
            assert meaning(target, scratch) == new
        elif target.suffix == ".xml":
            # An IR's weights have one possible name, so the old pair steps aside first.
            assert set(before.values()) <= set(after.values())
            assert not target.exists() or before.items() <= after.items()
        else:
            assert before.items() <= after.items()
            assert before or not target.exists()


def test_a_file_that_grows_too_large(tmp_path, job):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    arguments = job(tmp_path)
    before = contents(tmp_path)
    assert "cannot write: File too large" in opgraft(*arguments, status=1, preexec_fn=limit_file_size).stderr
    assert contents(tmp_path) == before


def test_a_read_only_folder(tmp_path, job):
    # Root may write anywhere unless it gives up that right.
    bound = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    arguments = job(tmp_path)
    before = contents(tmp_path)
    tmp_path.chmod(0o555)
    done = subprocess.run([*bound, OPGRAFT, *arguments], capture_output=True, text=True)
    tmp_path.chmod(0o755)
    assert done.returncode == 1 and "cannot write: Permission denied" in done.stderr
    assert contents(tmp_path) == before


@pytest.mark.usefixtures("with_faults")
@pytest.mark.parametrize("change", ["overwrite", "truncate"])
def test_an_input_that_changes_during_the_run(tmp_path, samples, change):
    folder = shutil.copytree(samples[0].parent, tmp_path / "work")
    weights = next((path for path in folder.iterdir() if path.suffix in (".data", ".bin")), folder / samples[0].name)
    before, log = set(contents(folder)), tmp_path / "log"
    log.touch()
    strace = ["strace", "-o", log, "-e", "trace=pwrite64", "-e", "inject=pwrite64:signal=STOP:when=1"]
    command = [OPGRAFT, "apply", folder / samples[0].name, "-r", "std/none", "-o", folder / f"out{samples[0].suffix}"]
    with subprocess.Popen([*strace, *command], stderr=subprocess.PIPE, text=True, process_group=0) as process:
        while "stopped by SIGSTOP" not in log.read_text():
            assert process.poll() is None
            time.sleep(0.01)
        with weights.open("r+b") as file:
            file.truncate(100) if change == "truncate" else file.write(b"other")
        os.killpg(process.pid, signal.SIGCONT)
        message = process.communicate()[1]
    assert process.returncode == 1 and f"{weights.name}: error: the file changed while it was being read" in message
    assert set(contents(folder)) == before


@pytest.mark.parametrize("make", [external_onnx, text, ir, None])
def test_weights_may_link_only_to_where_the_model_lies(tmp_path, make):
    """As they do in the Hugging Face cache."""
    folder, blobs = tmp_path / "snapshot", tmp_path / "blobs"
    folder.mkdir()
    blobs.mkdir()
    if make is None:
        for path in (ROOT / "tests" / "mxnet").glob("gru-*"):
            shutil.copy(path, folder)
    model = make(folder, 0) if make else folder / "gru-symbol.json"
    (weights,) = set(folder.iterdir()) - {model}
    expected = opgraft("show", model).stdout
    weights.symlink_to(weights.rename(blobs / "1"))
    assert "outside the model's folder" in opgraft("show", model, status=1).stderr
    model.symlink_to(model.rename(blobs / "2"))
    assert opgraft("show", model).stdout == expected


def test_a_failed_save_keeps_a_data_file_whose_model_was_renamed(tmp_path, with_faults):
    source = external_onnx(tmp_path / "source", 0)
    for folder, run in with_faults("/^link", "error=ENOSPC"):
        external_onnx(folder, 1).rename(folder / "backup.onnx")
        before = contents(folder)
        assert run("apply", source, "-o", folder / "in.onnx") == 0 or contents(folder) == before
