import subprocess
import sys

import pytest

# OpenVINO reports its use over the network, unless this import fails.
sys.modules["openvino_telemetry"] = None


@pytest.fixture
def with_faults(tmp_path):
    """Gives a new folder and a way to run opgraft in which the first system call of one kind fails or kills it, then
    the same for the second such call, and so on until a run meets no fault."""
    from support import OPGRAFT

    if subprocess.run("strace true", shell=True, capture_output=True).returncode != 0:
        pytest.skip("strace cannot run here")

    def runs(call, fault):
        done = []

        def run(*arguments):
            strace = ["strace", "-e", f"trace=?{call}", "-e", f"inject=?{call}:{fault}:when={len(done) + 1}"]
            done.append(subprocess.run([*strace, OPGRAFT, *arguments], capture_output=True, text=True))
            return done[-1].returncode

        while not done or done[-1].returncode != 0 or "INJECTED" in done[-1].stderr:
            assert len(done) < 100, "the run never succeeds"
            folder = tmp_path / str(len(done))
            folder.mkdir()
            yield folder, run

    return runs
