"""The command's contract: reports, options, exit statuses, and what a failed run leaves behind."""

import json
import os
import pty
import re
import shutil
import subprocess

import onnx
import pytest

from support import OPGRAFT, ROOT, apply, assert_same_outputs, op_counts, opgraft

BLOCK = ROOT / "examples" / "mobile_block.onnx"


def commands():
    return re.findall(r"^  ([a-z]+)  ", opgraft("--help").stdout.partition("Subcommands:")[2], re.MULTILINE)


def test_the_example_is_its_source_and_fuses():
    before = onnx.load(BLOCK)
    assert apply(BLOCK.with_suffix(".graph"), "").graph == before.graph
    after = apply(before, "std/hsigmoid")
    assert [node.name for node in after.graph.node if node.op_type == "HardSigmoid"] == [
        "/expand/act/Div",
        "/gate/act/Mul",
    ]
    assert_same_outputs(before, after)


def test_the_json_report_is_all_of_standard_output(tmp_path):
    report = json.loads(opgraft("apply", BLOCK, "-r", "std/hsigmoid", "-o", tmp_path / "out.onnx", "--json").stdout)
    assert report["rules"] == {"hsigmoid": 2}
    assert report["ops"] == {
        "before": op_counts(onnx.load(BLOCK)),
        "after": op_counts(onnx.load(tmp_path / "out.onnx")),
    }
    assert all(report["seconds"][stage] > 0 for stage in ("load", "rewrite", "save"))


def test_rule_files_run_in_order():
    assert op_counts(apply(BLOCK, "std/hsigmoid", "rule r { match HardSigmoid(x, **_)  emit Sin(x) }"))["Sin"] == 2
    assert op_counts(apply(BLOCK, "rule r { match HardSigmoid(x, **_)  emit Sin(x) }", "std/hsigmoid"))["Sin"] == 0


def test_skip_leaves_a_rule_out():
    assert apply(BLOCK, "std/hsigmoid", options=["--skip", "hsigmoid"]) == onnx.load(BLOCK)


def test_a_dry_run_writes_nothing(tmp_path):
    assert "hsigmoid" in opgraft("apply", BLOCK, "-r", "std/hsigmoid", "-o", tmp_path / "out.onnx", "--dry-run").stdout
    assert list(tmp_path.iterdir()) == []


def test_a_failed_expectation_leaves_the_input_whole(tmp_path):
    model = shutil.copy(BLOCK, tmp_path / "in place é.onnx")
    done = opgraft("apply", model, "-o", model, "-r", "std/hsigmoid", "--expect", "hsigmoid=3", status=1)
    assert "`hsigmoid` fired 2 times, not the 3 expected" in done.stderr
    assert list(tmp_path.iterdir()) == [model] and model.read_bytes() == BLOCK.read_bytes()
    opgraft("apply", model, "-o", model, "-r", "std/hsigmoid", "--expect", "hsigmoid=2")
    assert op_counts(onnx.load(model))["HardSigmoid"] == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "Subcommands"),
        (["aply"], 2, "did you mean `apply`?"),
        (["apply"], 2, "required"),
        (["apply", BLOCK], 2, "needs an output"),
        (["apply", BLOCK, "-o", "out.onnx", "--verfy"], 2, "did you mean `--verify`?"),
        (["apply", BLOCK, "-o", "out.pt"], 2, ".onnx"),
        (["apply", BLOCK, "-o", "out.onnx", "--expect", "hsigmoid"], 2, "RULE=N"),
        (["apply", BLOCK, "-o", "out.onnx", "--expect", "hsigmoid=-1"], 2, "RULE=N"),
        (["apply", BLOCK, "-o", "out.onnx", "--skip", "hsigmod"], 2, "did you mean `hsigmoid`?"),
        (["apply", BLOCK, "-o", "out.onnx", "-r", "std/hsigmod"], 1, "did you mean `std/hsigmoid`?"),
        (["apply", BLOCK, "-o", "out.onnx", "-r", "hsigmoid"], 1, "did you mean `std/hsigmoid`?"),
        (["apply", BLOCK, "-o", "out.onnx", "-r", "absent.rules"], 1, "absent.rules"),
        (["apply", "absent.onnx", "-o", "out.onnx"], 1, "absent.onnx"),
        (["apply", BLOCK, "-o", "absent/out.onnx"], 1, "absent/out.onnx"),
    ],
)
def test_a_wrong_call_or_input_says_why(arguments, status, message, tmp_path):
    done = opgraft(*arguments, status=status, cwd=tmp_path)
    assert message in done.stderr
    assert done.stdout == "" and list(tmp_path.iterdir()) == []


def test_a_failing_test_is_named(tmp_path):
    (tmp_path / "my.rules").write_text("""
        rule r { match Neg(Neg(x))  emit Identity(x) }
        test "good" { given (x: f32[2]) { emit -(-x) }  apply r  expect Identity(x) }
        test "bad" { given (x: f32[2]) { emit -x }  apply r  expect Identity(x) }
    """)
    done = opgraft("test", "my.rules", status=1, cwd=tmp_path)
    assert "FAILED my.rules:4: bad" in done.stdout and "1 passed, 1 failed" in done.stdout


def test_list_shows_doc_comments():
    assert re.search(r"std/hsigmoid\n.*- hsigmoid\n[^\n]*becomes HardSigmoid", opgraft("list").stdout, re.DOTALL)


def test_the_catalogue_is_current():
    assert (ROOT / "docs" / "library.md").read_text(encoding="utf-8") == opgraft("list", "--markdown").stdout


def test_the_library_and_the_examples_have_the_canonical_layout():
    opgraft("fmt", "--check", ROOT / "stdlib", ROOT / "examples", ROOT / "tests" / "rules")


def test_check_finds_nothing_in_the_library():
    assert "0 problems" in opgraft("check", ROOT / "stdlib", ROOT / "examples").stdout


def test_each_command_has_an_example_and_each_option_is_in_the_reference():
    reference = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert "apply" in commands()
    for command in commands():
        options, _, example = opgraft(command, "--help").stdout.partition("Example:")
        assert f"opgraft {command}" in example
        section = reference.partition(f"\n## {command}\n")[2].partition("\n## ")[0]
        flags = set(re.findall(r"^  (?:-\w,)?(--[a-z-]+)", options, re.MULTILINE)) - {"--help"}
        assert section and [flag for flag in flags if flag not in section] == [], command


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_is_refused(no_color, is_coloured):
    ours, theirs = pty.openpty()
    subprocess.run([OPGRAFT, "show", "absent.onnx"], stderr=theirs, env={**os.environ, "NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(ours, 4096)) == is_coloured
    os.close(ours)
    os.close(theirs)


def test_line_ends_and_the_case_of_an_ending(tmp_path):
    text = (ROOT / "stdlib" / "hsigmoid.rules").read_bytes()
    (tmp_path / "DOS.RULES").write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    opgraft("apply", BLOCK, "--dry-run", "-r", tmp_path / "DOS.RULES", "--expect", "hsigmoid=2")
    (tmp_path / "mac.rules").write_bytes(text.replace(b"\n", b"\r"))
    assert "carriage return alone" in opgraft("check", tmp_path / "mac.rules", status=1).stderr


def test_fmt_changes_all_the_files_or_none(tmp_path):
    untidy = "fn f(a,)=a # why\n"
    (tmp_path / "a.rules").write_text(untidy)
    (tmp_path / "b.rules").write_text("rule {")
    opgraft("fmt", tmp_path, status=1)
    (tmp_path / "b.rules").unlink()
    opgraft("fmt", "--check", tmp_path, status=1)
    assert (tmp_path / "a.rules").read_text() == untidy
    opgraft("fmt", tmp_path)
    assert (tmp_path / "a.rules").read_text() == "fn f(a) = a  # why\n"
    opgraft("fmt", "--check", tmp_path)
