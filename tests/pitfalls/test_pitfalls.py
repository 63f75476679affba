"""Small models that trap optimisers, judged by `check.py`."""

from pathlib import Path

import pytest

from support import OPGRAFT
from tests.pitfalls.check import judge

CASES = sorted(Path(__file__).parent.glob("*.onnxtxt"))


def verdict(case, rules):
    return judge(case, [str(OPGRAFT), "apply", "{in}", "-o", "{out}", "-r", rules])


@pytest.mark.parametrize("case", [case for case in CASES if "hard_sigmoid" in case.stem], ids=lambda case: case.stem)
def test_hsigmoid(case):
    assert verdict(case, "std/hsigmoid") == ("passed", "")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_optimize(case):
    assert verdict(case, "std/optimize") == ("passed", "")
