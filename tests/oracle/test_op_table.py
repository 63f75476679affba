"""The committed op table is what the installed onnx package says."""

import json
import runpy
from pathlib import Path

import pytest

from support import opgraft

OPS = Path(__file__).parents[2] / "stdlib" / "ops"
GENERATOR = runpy.run_path(str(OPS / "generate.py"))


@pytest.mark.parametrize("file", GENERATOR["FILES"])
def test_the_table_matches_the_schemas(file):
    committed = (OPS / file).read_text(encoding="utf-8")
    covered = json.loads(committed.splitlines()[1].removeprefix("# Opsets: "))
    installed = GENERATOR["installed_opsets"](covered)
    if any(installed[domain] < opset for domain, opset in covered.items()):
        pytest.skip("the installed onnx is older than the table")
    assert committed == opgraft("fmt", "-", input=GENERATOR["table"](covered)).stdout
