"""`show --around`, and `apply` with `--report`, `--trace` or a terminal."""

import itertools
import json
import os
import pty
import re
import select
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import onnx
import pytest
from onnx import helper

from bench.corpus.chain import chain
from support import OPGRAFT, ROOT, opgraft

BLOCK = ROOT / "examples" / "mobile_block.onnx"
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = "\"'><script>alert(1)</script>&amp;]]>\x1b[31m\u202e\uffff"


def picture(folder, model, *arguments):
    opgraft("show", model, *arguments, "-o", folder / "picture.svg")
    return ElementTree.parse(folder / "picture.svg").getroot()


def titles(svg, kind):
    return [box.find(SVG + "text").text for box in svg.iter(SVG + "g") if box.get("class") == kind]


def rectangles(svg):
    for box in svg.iter(SVG + "g"):
        if box.get("class"):
            x, y, width, height = (float(box.find(SVG + "rect").get(key)) for key in ("x", "y", "width", "height"))
            yield x, y, x + width, y + height


def uprights(svg):
    """The vertical stretches of the arrows."""
    for path in svg.iterfind(f".//{SVG}path[@class='arrow']"):
        for match in re.finditer(r"(-?\d+) (-?\d+)V(-?\d+)", path.get("d")):
            x, start, end = map(int, match.groups())
            yield x, min(start, end), x, max(start, end)


def overlap(a, b):
    return a[0] < b[2] - 1 and b[0] < a[2] - 1 and a[1] < b[3] - 1 and b[1] < a[3] - 1


def hostile_model(folder):
    nodes = [
        helper.make_node("Neg", [HOSTILE], ["a" + HOSTILE], HOSTILE),
        helper.make_node(HOSTILE, ["a" + HOSTILE], ["y"], domain="acme", **{"<b>": "<i>"}),
    ]
    ends = [helper.make_tensor_value_info(name, 1, [HOSTILE]) for name in (HOSTILE, "y")]
    model = helper.make_model(helper.make_graph(nodes, "g", ends[:1], ends[1:]))
    model.opset_import.append(helper.make_opsetid("acme", 1))
    onnx.save(model, folder / "<img src=x>.onnx")
    return folder / "<img src=x>.onnx"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.text += data


def test_a_neighbourhood(tmp_path):
    svg = picture(tmp_path, BLOCK, "--around", "/expand/act/Div", "--radius", 1)
    assert (titles(svg, "focus"), titles(svg, "node")) == (["Div"], ["Clip", "Mul"])
    assert sorted(titles(svg, "value")) == ["Add", "active", "normal"]
    assert "max = 6" in svg.itertext()


def test_a_neighbourhood_as_text():
    lines = opgraft("show", BLOCK, "--around", "slope", "--radius", 0, "--brief", "--types").stdout.splitlines()
    assert lines == ["let constant_3: f32[] = 6.0", "let slope: f32[batch, 16, 16, 16] = Div(Clip, constant_3)"]


@pytest.mark.parametrize(
    "model", [BLOCK, *(ROOT / "tests/kaldi").glob("*lstm.raw"), ROOT / "tests/mxnet/gru-symbol.json"]
)
def test_nothing_overlaps(tmp_path, model):
    svg = picture(tmp_path, model)
    boxes, lines = list(rectangles(svg)), list(uprights(svg))
    assert len(boxes) > 10 and len(lines) > 5
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))
    assert not any(overlap(box, line) for box in boxes for line in lines)


def test_a_value_with_many_readers_does_not_fill_the_picture(tmp_path):
    sums = ", ".join(["Sin(mask)"] * 1000)
    (tmp_path / "m.graph").write_text(f"graph g(x: f32[2]) {{ let mask = -x  emit Sum({sums}) }}")
    assert len(list(rectangles(picture(tmp_path, tmp_path / "m.graph", "--around", "mask")))) < 60
    assert "at most 500" in opgraft("show", tmp_path / "m.graph", "-o", tmp_path / "all.svg", status=1).stderr


def test_a_model_with_wrong_types_can_still_be_drawn(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] a, float[3] b) => (float[2] y) { y = Add(a, b) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    assert titles(picture(tmp_path, tmp_path / "m.onnx", "--around", "a"), "focus") == ["Add"]


def test_wrong_calls_write_nothing(tmp_path):
    assert "did you mean" in opgraft("show", BLOCK, "--around", "/gate/Mull", "-o", tmp_path / "p.svg", status=1).stderr
    opgraft("show", BLOCK, "-o", tmp_path / "p.onnx", status=2)
    opgraft("apply", BLOCK, "-o", tmp_path / "o.onnx", "--report", tmp_path / "o.onnx", status=2)
    assert list(tmp_path.iterdir()) == []


def test_hostile_names_stay_text(tmp_path):
    model = hostile_model(tmp_path)
    svg = picture(tmp_path, model)
    assert {each.tag.removeprefix(SVG) for each in svg.iter()} == {"svg", "style", "rect", "g", "path", "title", "text"}
    assert "<script>alert(1)</script>&amp;" in "".join(svg.itertext())

    rules = tmp_path / "<b>.rules"
    rules.write_text('## </p><script>\nrule r { match Neg(x) # </pre><img>\n where name(x) != "<img>" emit x * -1 }')
    done = opgraft("apply", model, "-r", rules, "--dry-run", "--trace", "--report", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert not page.tags & {"script", "img"} and "<script>alert(1)</script>" in page.text
    assert not set(done.stdout + page.text) & set("\x1b\u202e")


def test_a_report_shows_counts_sources_and_pictures(tmp_path):
    opgraft("apply", BLOCK, "-r", "std/hsigmoid", "-r", "std/hswish", "--dry-run", "--report", tmp_path / "r.html")
    html, page = (tmp_path / "r.html").read_text(encoding="utf-8"), Page(tmp_path / "r.html")
    assert "20 → 14" in page.text and "<td>Add<td>3<td>1" in html
    assert "pattern relu6(x) =" in page.text and "rule hswish {" in page.text
    first, second = map(ElementTree.fromstring, re.findall("<svg.*?</svg>", html, re.DOTALL))
    assert (titles(first, "old"), titles(first, "new")) == (["Add", "Relu", "Min", "Mul"], ["HardSigmoid"])
    assert titles(second, "new") == ["HardSwish"]
    assert all(value.startswith("#") for name, value in page.attributes if name in ("href", "src"))


def test_a_report_does_not_grow_with_the_model(tmp_path):
    onnx.save(chain(4000), tmp_path / "chain.onnx")
    opgraft("apply", tmp_path / "chain.onnx", "-r", "std/hsigmoid", "--dry-run", "--report", tmp_path / "r.html")
    assert "20000 → 11000" in Page(tmp_path / "r.html").text
    assert (tmp_path / "r.html").stat().st_size < 20_000


def test_a_huge_replacement_is_drawn_in_part(tmp_path):
    (tmp_path / "r.rules").write_text("rule r { match Sigmoid(x) emit Sum(*[Sin(x) for _ in range(5000)]) }")
    opgraft("apply", BLOCK, "-r", tmp_path / "r.rules", "--dry-run", "--report", tmp_path / "r.html")
    assert "the last 60 of 5001" in Page(tmp_path / "r.html").text
    assert (tmp_path / "r.html").stat().st_size < 100_000


@pytest.mark.parametrize(
    ("model", "page", "expect"), [("o.onnx", "r.html", 7), ("no/o.onnx", "r.html", 2), ("o.onnx", "no/r.html", 2)]
)
def test_a_failed_run_leaves_neither_model_nor_report(tmp_path, model, page, expect):
    outputs = ["-o", tmp_path / model, "--report", tmp_path / page]
    opgraft("apply", BLOCK, "-r", "std/hsigmoid", "--expect", f"hsigmoid={expect}", *outputs, status=1)
    assert list(tmp_path.iterdir()) == []


def test_a_trace_lists_rules_and_passes_in_order(tmp_path):
    (tmp_path / "m.graph").write_text('graph g(x: f32[2]) { let a = -(-x)  emit named(a / 2, "half") + Sqrt(4.0) }')
    (tmp_path / "r.rules").write_text(
        "rule twice { match Neg(Neg(x)) emit x } rule halve { match x / 2 emit x * 0.5 }"
        "pipeline main { halve, fold, twice }"
    )
    arguments = ["apply", tmp_path / "m.graph", "-r", tmp_path / "r.rules", "--dry-run", "--trace"]
    expected = ["    1  halve at 'half': Div -> Mul", "    2  fold: 1 change", "    3  twice at 'a': Neg, Neg -> 'x'"]
    assert opgraft(*arguments).stdout.splitlines()[:3] == expected
    done = opgraft(*arguments, "--json")
    assert done.stderr.splitlines() == expected and json.loads(done.stdout)["rules"]["twice"] == 1


def test_a_terminal_shows_a_bar_while_a_run_lasts(tmp_path):
    """The rule would work for minutes, and is stopped as soon as the bar has moved."""
    onnx.save(chain(4000), tmp_path / "chain.onnx")
    (tmp_path / "r.rules").write_text("rule r { match Relu(x) where sum(range(1000000)) > 0 emit Max(x, 0) }")
    screen, terminal = pty.openpty()
    command = [OPGRAFT, "apply", tmp_path / "chain.onnx", "-r", tmp_path / "r.rules", "--dry-run"]
    shown = b""
    with subprocess.Popen(command, stderr=terminal) as run:
        while shown.count(b"rewriting") < 2 and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 1024)
        run.kill()
    assert re.search(rb"\r\[[= ]{24}\] \d+\.\d s  rewriting: \d+ so far", shown) and b"\n" not in shown
