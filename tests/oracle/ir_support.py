"""Making, running and comparing OpenVINO IR, with the `openvino` package."""

import functools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import onnx
import openvino as ov

from support import assert_close, opgraft, rule_arguments


@functools.cache
def core() -> Any:
    return ov.Core()


def from_onnx(model: onnx.ModelProto) -> Any:
    return core().read_model(model.SerializeToString())


def save(model: Any, folder: Path, compress: bool = False) -> Path:
    ov.save_model(model, folder / "in.xml", compress_to_fp16=compress)
    return folder / "in.xml"


def apply_ir(source: Path, *rules: str | Path, options: Sequence[object] = ()) -> Path:
    target = source.with_name("out.xml")
    opgraft("apply", source, "-o", target, *rule_arguments(source.parent, rules), *options)
    return target


def compiled(path: Path) -> Any:
    return core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})


def noise_for(model: Any) -> list[Any]:
    """A dim that is not fixed is 3."""
    random = np.random.default_rng(0)
    shapes = [[d.get_length() if d.is_static else 3 for d in each.partial_shape] for each in model.inputs]
    dtypes = [each.element_type.to_dtype() for each in model.inputs]
    return [np.asarray(random.normal(0, 4, shape)).astype(dtype) for shape, dtype in zip(shapes, dtypes)]


def assert_same_results(before: Path, after: Path, feeds: Sequence[Any] | None = None, tolerance: float = 1e-5) -> None:
    """The same names for inputs and outputs, and the same outputs."""
    old, new = compiled(before), compiled(after)
    assert [port.names for port in new.inputs] == [port.names for port in old.inputs]
    assert all(was.names <= now.names for was, now in zip(old.outputs, new.outputs, strict=True))
    feeds = noise_for(old) if feeds is None else list(feeds)
    assert_close(new(feeds).to_tuple(), old(feeds).to_tuple(), tolerance)


def layer_counts(path: Path) -> Counter[str]:
    """Without Parameters, Consts and Results."""
    kinds = (layer.attrib["type"] for layer in ElementTree.parse(path).iter("layer"))
    return Counter(kind for kind in kinds if kind not in ("Parameter", "Const", "Result"))


def contents(path: Path) -> Any:
    """All that an IR says, without what is arbitrary: ids, offsets and the order of layers, names and children."""
    weights = path.with_suffix(".bin").read_bytes()

    def net(element: ElementTree.Element) -> Any:
        layers = {layer.attrib["id"]: layer for layer in element.findall("layers/layer")}

        def end(edge: ElementTree.Element, which: str, side: str) -> tuple[str, int]:
            layer = layers[edge.attrib[f"{which}-layer"]]
            ids = [port.attrib["id"] for port in layer.findall(f"{side}/port")]
            return layer.attrib["name"], ids.index(edge.attrib[f"{which}-port"])

        edges = sorted(
            (end(edge, "from", "output"), end(edge, "to", "input")) for edge in element.findall("edges/edge")
        )
        ends = [
            [x.attrib["name"] for x in layers.values() if x.attrib["type"] == kind] for kind in ("Parameter", "Result")
        ]
        return edges, ends, {layer.attrib["name"]: part(layer, layer) for layer in layers.values()}

    def part(element: ElementTree.Element, body: ElementTree.Element | None) -> Any:
        attributes: dict[str, Any] = {key: text for key, text in element.attrib.items() if key != "id"}
        if "offset" in attributes:
            start, size = int(attributes.pop("offset")), int(attributes.pop("size"))
            attributes["bytes"] = weights[start : start + size] if "0" not in attributes["shape"].split(", ") else b""
        if "names" in attributes:
            attributes["names"] = sorted(attributes["names"].split(","))
        for key in {"internal_layer_id", "from-layer", "to-layer"} & set(attributes):
            assert body is not None
            attributes[key] = body.findall(f"layers/layer[@id='{attributes[key]}']")[0].attrib["name"]
        children = [
            part(
                child,
                element.find(child.tag.removesuffix("port_map").removesuffix("back_edges") + "body")
                if element.tag == "layer"
                else body,
            )
            for child in element
            if child.tag not in ("layers", "edges")
        ]
        inner = net(element) if element.find("layers") is not None else None
        return (
            element.tag,
            attributes,
            (element.text or "").strip(),
            sorted(children, key=lambda child: child[0]),
            inner,
        )

    return part(ElementTree.parse(path).getroot(), None)
