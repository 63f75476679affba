"""`opgraft check NAME.rules` prints NAME.txt. With REGENERATE=1 set, this writes those files instead."""

import os
from pathlib import Path

import pytest

from support import opgraft

FOLDER = Path(__file__).parent


@pytest.mark.parametrize("rules", sorted(FOLDER.glob("*.rules")), ids=lambda path: path.stem)
def test_mistakes_are_reported(rules):
    found = opgraft("check", rules.name, status=1, cwd=FOLDER).stderr
    if os.environ.get("REGENERATE"):
        rules.with_suffix(".txt").write_text(found, encoding="utf-8")
    assert found == rules.with_suffix(".txt").read_text(encoding="utf-8")


def test_a_file_saved_on_windows_gets_the_same_messages(tmp_path):
    text = (FOLDER / "names.rules").read_text(encoding="utf-8")
    (tmp_path / "names.rules").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert opgraft("check", "names.rules", status=1, cwd=tmp_path).stderr == (FOLDER / "names.txt").read_text()
