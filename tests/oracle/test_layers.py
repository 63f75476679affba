"""Includes point the way that docs/architecture.md says."""

import re

import pytest

from support import ROOT

ROWS = re.findall(
    r"^\| (`.*`) \| .* \|(.*)\|$", (ROOT / "docs" / "architecture.md").read_text().split("\n## ")[0], re.M
)
LAYERS = {
    folder: set(re.findall(r"\w+", allowed)) for names, allowed in ROWS for folder in re.findall("`(.*?)`", names)
}


def layer_of(header):
    parts = header.split("/")
    if parts[0] == "opgraft":
        return "support" if (ROOT / "runtime" / "support" / header).exists() else "api"
    return parts[1] if parts[0] == "runtime" else parts[0]


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_includes_only_those_below_it(folder):
    allowed = {*LAYERS[folder], folder.split("/")[-1]}
    files = list((ROOT / folder).rglob("*.[ch]pp"))
    includes = [(f.name, h) for f in files for h in re.findall(r'^#include "(.*)"', f.read_text(), re.MULTILINE)]
    assert includes and [(name, header) for name, header in includes if layer_of(header) not in allowed] == []
