"""Runs the examples in the Markdown files. The blocks of a page run in order, in a scratch copy of the repository.

| Block | Check |
| `console` | each `$ ` line runs in bash; the lines after it must come in its output, in order, and `...` skips some |
| `opgraft` | it compiles, passes its tests, and is saved first if it starts with a comment that names a file |
| `python` | the blocks of a page run as one script |
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import OPGRAFT, ROOT, opgraft

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("examples/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def page_name(page):
    return str(page.relative_to(ROOT))


def run_console(block, folder):
    path = os.pathsep.join([str(OPGRAFT.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = entry.replace("\\\n", " ").splitlines()
        done = subprocess.run(
            ["bash", "-c", command.replace("./dev run ", "opgraft ")],
            cwd=folder,
            env={**os.environ, "PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        shows_failure = any(re.search(r"error:|warning:|FAILED", line) for line in expected)
        assert done.returncode == 0 or shows_failure, f"$ {command}\n{done.stdout}"
        lines = (" ".join(line.split()) for line in done.stdout.splitlines())
        for line in (" ".join(line.split()) for line in expected):
            pattern = ".*".join(map(re.escape, line.split("...")))
            if line not in ("", "..."):
                assert any(re.search(pattern, each) for each in lines), f"$ {command}\nlacks {line!r}:\n{done.stdout}"


def check_source(block, folder):
    named = re.match(r"# (\S+\.(?:rules|graph))\n", block)
    is_model = re.match(r"(#.*\n)*graph ", block) and not re.search("^(rule|test) ", block, re.MULTILINE)
    path = folder / (named[1] if named else "block.graph" if is_model else "block.rules")
    path.write_text(block, encoding="utf-8")
    # A named file is there for the commands that follow, which may be about its mistakes.
    if not named and is_model:
        opgraft("show", path)
    elif not named:
        opgraft("test", path)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_examples_run(page, tmp_path):
    for folder in ("examples", "stdlib", "tests/kaldi", "tests/mxnet"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for kind, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if kind == "console":
            run_console(block, tmp_path)
        elif kind == "opgraft":
            check_source(block, tmp_path)
    script = "".join(block for kind, block in BLOCK.findall(page.read_text(encoding="utf-8")) if kind == "python")
    if script:
        environment = {**os.environ, "PYTHONPATH": str(ROOT / "build" / "python")}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    text = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = [target for target in re.findall(r"\]\(([^)#]+)[^)]*\)", text) if "://" not in target]
    assert [target for target in targets if not (page.parent / target).exists()] == []
