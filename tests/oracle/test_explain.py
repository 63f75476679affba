"""`explain` and `find`."""

import json

import pytest

from support import ROOT, opgraft

BLOCK = ROOT / "examples" / "mobile_block.onnx"


@pytest.fixture
def explain(tmp_path):
    def run(graph, rule, *options):
        (tmp_path / "m.graph").write_text(f"graph m(x: f32[n, 4]) opset 13 {{ {graph} }}")
        (tmp_path / "my.rules").write_text(f"rule mine {{ {rule} }}")
        return opgraft("explain", "m.graph", "-r", "my.rules", *options, cwd=tmp_path).stdout

    return run


@pytest.mark.parametrize(
    ("graph", "rule", "part", "message"),
    [
        ("emit Abs(x + 3)", "match Abs(x + 2)  emit x", "2", "expected 2, found 3"),
        ("emit Abs(Sin(x))", "match Abs(Cos(x))  emit x", "Cos(x)", "expected Cos, found Sin"),
        ("emit Abs(x * 0.16667)", "match Abs(x * (1 / 6))  emit x", "1 / 6", "`~`"),
        ("emit -x", "match Neg(x: f16)  emit x", "f16", "expected f16, found f32[n, 4]"),
        ("emit -x", "match Neg(x)  where true and rank(x) == 3  emit x", "rank(x) == 3", "`rank(x)` is 2"),
        ("emit -x", "match Neg(x)  where len(x) > 0  emit x", "len(x) > 0", "undecided: `len(x)` is n"),
        (
            "emit Elu(x, alpha = 2)",
            "match Elu(x)  emit x",
            "Elu(x)",
            "`alpha` = 2.0, which the pattern does not mention",
        ),
        ("let s = Sin(x)  emit (-s, Cos(s))", "match Neg(Sin(x))  emit x", "Sin(x)", "also read by the Cos node"),
        ("emit -x", "match Neg(x)  emit Mish(x)", "Mish(x)", "Mish is not in opset 13"),
        (
            "emit -x",
            "match Neg(x)  emit Sum(x, [[[1]]])",
            "Sum(x, [[[1]]])",
            "is f32[1, n, 4], but it would replace f32[n, 4]",
        ),
        ("emit x * [[[1]]]", "match x * 1  emit x", "1", "could change the result's shape"),
    ],
)
def test_a_miss_names_the_part_and_what_was_found(explain, graph, rule, part, message):
    lines = explain(graph, rule).splitlines()
    assert "0 matches, 1 miss" in lines[0] and message in "\n".join(lines)
    caret = next(index for index, line in enumerate(lines) if "^" in line)
    assert lines[caret - 1][lines[caret].index("^") : lines[caret].rindex("^") + 1].strip("()") == part.strip("()")


def test_thirty_misses_of_one_kind_fit_on_a_screen(explain):
    text = explain("emit [Abs(x + 3) for _ in range(30)] ++ [Abs(x + 2)]", "match Abs(x + 2)  emit Sin(x)")
    assert "1 match, 30 misses" in text and "30 misses: expected 2, found 3" in text
    assert len(text.splitlines()) <= 15


def test_at_narrows_to_one_node(explain):
    graph = 'emit (named(Abs(x + 3), "first"), named(Abs(x + 4), "second"))'
    (found,) = json.loads(explain(graph, "match Abs(x + 2)  emit x", "--at", "second", "--json"))
    assert [cause["misses"] for cause in found["causes"]] == [[{"node": "second", "message": "expected 2, found 4"}]]


def test_misspelt_names_get_the_nearest():
    assert "`hsigmoid`?" in opgraft("explain", BLOCK, "-r", "std/hsigmoid", "--rule", "hsigmod", status=2).stderr
    assert "/gate/Pool" in opgraft("explain", BLOCK, "-r", "std/hsigmoid", "--at", "/gate/Pol", status=1).stderr


def test_a_rule_that_an_earlier_step_starves_is_told_so(tmp_path):
    (tmp_path / "my.rules").write_text("rule late { match Clip(x, 0, 6)  emit Min(Relu(x), 6) }")
    text = opgraft("explain", BLOCK, "-r", "std/hsigmoid", "-r", tmp_path / "my.rules").stdout
    assert "1 match in the model as loaded, but other steps change the graph there first" in text


def test_apply_points_to_explain_for_an_own_rule_that_never_fires(tmp_path):
    (tmp_path / "my rules.rules").write_text("rule idle { match Cos(x)  emit x }")
    done = opgraft("apply", BLOCK, "-r", "std/hswish", "-r", "my rules.rules", "--dry-run", cwd=tmp_path)
    assert done.stderr.count("never fired") == 1
    command = done.stderr.partition("`opgraft ")[2].partition("`")[0]
    assert command.endswith("-r std/hswish -r 'my rules.rules' --rule idle")


def test_find_gives_bindings_in_graph_order():
    pattern = "Conv(x, _, group = g, **_) where g == 1"
    assert opgraft("find", BLOCK, pattern, "--count").stdout == "4\n"
    found = json.loads(opgraft("find", BLOCK, pattern, "--json").stdout)
    assert found[0] == {"node": "/expand/Conv", "op": "Conv", "bindings": {"x": "image", "g": "1"}}
    assert found[-1]["node"] == "/project/Conv"


def test_find_sees_a_value_that_others_read_too():
    assert opgraft("find", BLOCK, "Sigmoid(Conv(*_, **_))", "--count").stdout == "1\n"


def test_find_explains_an_empty_result_and_points_into_a_wrong_pattern():
    done = opgraft("find", BLOCK, "Clip(x + 2, 0, 6)")
    assert done.stdout == "" and "expected 2, found 3" in done.stderr
    assert "<pattern>:1:5: error: unknown op `Sigmod`" in opgraft("find", BLOCK, "x * Sigmod(x)", status=1).stderr
