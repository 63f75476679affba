"""Reads the types that `opgraft show --types` infers, and holds them against the arrays that a runtime gives."""

import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from support import Feeds, Model, opgraft, session

NAME = r"`(?:[^`\\]|\\.)*`|[\w.]+"
DEFINITION = re.compile(rf"\s*let (?:({NAME})|\(((?:(?:{NAME}),? ?)+)\))(?:: (.*?))? = ")
SPELLINGS = {"FLOAT": "f32", "DOUBLE": "f64", "BFLOAT16": "bf16", "COMPLEX64": "c64", "COMPLEX128": "c128"}


@dataclass(frozen=True)
class Type:
    """A tensor's type, inside any number of `containers` such as `sequence`. What is not known is `?` or None."""

    containers: tuple[str, ...]
    dtype: str
    dims: tuple[str, ...] | None


def dtype_name(number: int) -> str:
    name = TensorProto.DataType.Name(number)
    return SPELLINGS.get(name, name.replace("FLOAT", "f").replace("UINT", "u").replace("INT", "i").lower())


def split_items(text: str) -> list[str]:
    """At the commas that are outside brackets and quoted names."""
    items, depth = [""], 0
    for token in re.findall(rf"{NAME}|.", text):
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items if item.strip()]


def parse_type(text: str) -> Type:
    if container := re.fullmatch(r"(sequence|optional|map|sparse)\((.*)\)", text):
        item = parse_type(split_items(container[2])[-1])
        return Type((container[1], *item.containers), item.dtype, item.dims)
    dtype, bracket, dims = text.partition("[")
    return Type((), dtype, tuple(split_items(dims[:-1])) if bracket and dims != "*?]" else None)


def inferred_types(model: Model, warnings: bool = False) -> dict[str, Type]:
    """Of the values that nodes and initializers give, in every graph."""
    with tempfile.TemporaryDirectory() as folder:
        path = model if isinstance(model, Path) else Path(folder) / "model.onnx"
        if not isinstance(model, Path):
            path.write_bytes(model.SerializeToString())
        shown = opgraft("show", path, "--types", "--brief")
    assert warnings or not shown.stderr, shown.stderr
    types = {}
    for found in filter(None, map(DEFINITION.match, shown.stdout.splitlines())):
        names = [found[1]] if found[1] else split_items(found[2])
        texts = ["?"] * len(names) if not found[3] else [found[3]] if found[1] else split_items(found[3][1:-1])
        types.update({name.strip("`"): parse_type(text) for name, text in zip(names, texts, strict=True)})
    return types


def size_of(dim: str, sizes: Mapping[str, int]) -> int | None:
    """A dim's formula is Python, but for its names."""
    functions = {"min": min, "max": max, "broadcast": lambda *all: next((each for each in all if each != 1), 1)}
    formula = re.sub(
        r"`[^`]*`|[A-Za-z_]\w*",
        lambda name: name[0] if name[0] in functions else str(sizes.get(name[0].strip("`"), "?")),
        dim,
    )
    return None if "?" in formula else int(eval(formula, {"__builtins__": {}}, functions))


def contradicts(inferred: Type, value: Any, sizes: Mapping[str, int]) -> bool:
    """`value` is an array, a list of them for a sequence, or None for an empty optional."""
    if value is None or isinstance(value, dict):
        return False
    if isinstance(value, list):
        is_tensor = not inferred.containers and inferred.dtype != "?"
        return is_tensor or any(contradicts(inferred, item, sizes) for item in value)
    if isinstance(value, TensorProto):
        number, shape = value.data_type, tuple(value.dims)
    else:
        number, shape = onnx.helper.np_dtype_to_tensor_dtype(np.asarray(value).dtype), np.shape(value)
    if inferred.dtype not in ("?", dtype_name(number)):
        return True
    return inferred.dims is not None and (
        len(inferred.dims) != len(shape)
        or any(size_of(dim, sizes) not in (None, size) for dim, size in zip(inferred.dims, shape, strict=True))
    )


def wrong_types(model: onnx.ModelProto, types: Mapping[str, Type], *all_feeds: Feeds) -> list[str]:
    """The values of the main graph to which ONNX Runtime gives another dtype, rank or size."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    names = [name for node in model.graph.node for name in node.output if name]
    del exposed.graph.output[:], exposed.graph.value_info[:]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    runtime = session(exposed)
    wrong = []
    for feeds in all_feeds:
        sizes = {
            dim.dim_param: size
            for port in model.graph.input
            if isinstance(feeds.get(port.name), np.ndarray)
            for dim, size in zip(port.type.tensor_type.shape.dim, feeds[port.name].shape, strict=False)
        }
        for name, value in zip(names, runtime.run(None, dict(feeds)), strict=True):
            if contradicts(types[name], value, sizes):
                wrong.append(f"{name} is {getattr(value, 'shape', 'a sequence')}, not {types[name]}")
    return wrong
