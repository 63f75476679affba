"""Writes onnx.rules and ml.rules, the signatures of ONNX's ops, from the installed `onnx` package.

Run it after upgrading `onnx`, and then `./dev format`. What a schema cannot say (traits, computed defaults, type
rules) is written by hand in the folders `onnx/` and `ml/`.
"""

import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
from onnx import defs, helper
from onnx.defs import OpSchema

Option = OpSchema.FormalParameterOption

FILES = {
    "onnx.rules": [""],
    "ml.rules": ["ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"],
}

# An op whose meaning changed has another name up to the given opset, so that no rule takes one meaning for the other.
EARLIER_NAMES = {
    # These flatten their input to a matrix at `axis`.
    **{name: (f"{name}2D", 12) for name in ["Softmax", "LogSoftmax", "Hardmax"]},
    # These broadcast only on request, and then by other rules.
    **{name: (f"Legacy{name}", 6) for name in ["Add", "Sub", "Mul", "Div", "Pow", "Gemm", "PRelu"]},
    **{name: (f"Legacy{name}", 6) for name in ["And", "Or", "Xor", "Equal", "Less", "Greater"]},
    # These train unless they are told not to.
    **{name: (f"Legacy{name}", 6) for name in ["BatchNormalization", "Dropout"]},
    # These have operands of other kinds.
    **{name: (f"Legacy{name}", 5) for name in ["Cast", "Tile"]},
    **{name: (f"Legacy{name}", 1) for name in ["LpPool", "GlobalLpPool"]},
    "Upsample": ("LegacyUpsample", 6),
    "GridSample": ("GridSample2D", 19),  # Its modes have other names.
    "GroupNormalization": ("GroupNormalizationPerGroup", 20),  # One scale a group, not one a channel.
    "Resize": ("ResizeAsymmetric", 10),
    "Scan": ("BatchScan", 8),
}

# Versions that take more shapes than the one before, and so need a type rule of their own.
WIDENED = {("Gemm", 29)}

# Every operand goes by the name that it has in the newest version.
NEWEST_OPERAND_NAMES = {
    "BatchNormalization": {"mean": "input_mean", "var": "input_var"},
    "Pad": {"paddings": "pads", "value": "constant_value"},
    "TopK": {"k": "K"},
}
NEWEST_OUTPUT_NAMES = {
    "BatchNormalization": {"mean": "running_mean", "var": "running_var"},
    "Split": {"outputs...": "outputs"},
}

# Defaults that a schema gets wrong or gives only in prose. None makes the attribute plainly optional.
DEFAULTS = {
    ("Clip", "min"): None,
    ("Clip", "max"): None,
    ("Concat", "axis", 1): "1",
    ("DequantizeLinear", "output_dtype"): None,
    ("GRU", "direction"): '"forward"',
    ("QuantizeLinear", "output_dtype"): None,
    ("RNN", "activations"): None,
    ("Split", "axis"): "0",
}

DTYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float": "f32",
    "double": "f64",
    **{f"int{bits}": f"i{bits}" for bits in [8, 16, 32, 64, 4, 2]},
    **{f"uint{bits}": f"u{bits}" for bits in [8, 16, 32, 64, 4, 2]},
    "bool": "bool",
    "string": "string",
    "complex64": "c64",
    "complex128": "c128",
    **{f"float8{form}": f"f8{form}" for form in ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0"]},
    **{f"float{form}": f"f{form}" for form in ["6e2m3", "6e3m2", "4e2m1"]},
}
GROUPS = {
    "float": {"f16", "bf16", "f32", "f64"},
    "signed": {"i8", "i16", "i32", "i64"},
    "unsigned": {"u8", "u16", "u32", "u64"},
}
KINDS = {"TYPE_PROTO": "type", "TYPE_PROTOS": "other", "SPARSE_TENSOR": "other", "SPARSE_TENSORS": "other"}


def type_set(types: Iterable[str]) -> set[str]:
    return {DTYPES[name[7:-1]] if name.startswith("tensor(") else "other" for name in types}


def type_text(types: set[str], every_dtype: set[str]) -> str:
    words = []
    for group, members in {"any": every_dtype, **GROUPS}.items():
        if members <= types:
            words.append(group)
            types = types - members
    return " | ".join(words + [name for name in [*DTYPES.values(), "other"] if name in types])


def literal(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, bytes):
        return json.dumps(value.decode())
    return str(np.float32(value)) if isinstance(value, float) else str(value)


def attribute_text(schema: OpSchema, attribute: OpSchema.Attribute) -> str:
    name = NEWEST_OPERAND_NAMES.get(schema.name, {}).get(attribute.name, attribute.name)
    kind = str(attribute.type).removeprefix("AttrType.")
    kind = KINDS.get(kind, kind.lower())
    default = literal(helper.get_attribute_value(attribute.default_value)) if attribute.default_value.type else None
    for key in [(schema.name, name), (schema.name, name, schema.since_version)]:
        default = DEFAULTS.get(key, default)
    if name != attribute.name:
        name += f' "{attribute.name}"'
    if default is not None:
        return f"{name}: {kind} = {default}"
    return f"{name}{'' if attribute.required else '?'}: {kind}"


def signature(schema: OpSchema, every_dtype: set[str]) -> str:
    """All of a declaration between the op's name and its opsets."""
    allowed = {each.type_param_str: type_set(each.allowed_type_strs) for each in schema.type_constraints}
    # Split-1 takes `split` both ways; the attribute is the one that lasted.
    inputs = [each for each in schema.inputs if each.name not in schema.attributes]
    uses: Counter[str] = Counter()
    for each in [*inputs, *schema.outputs]:
        if each.option != Option.Variadic or each.is_homogeneous:
            uses[each.type_str] += 2 if each.option == Option.Variadic else 1
    variables = [name for name, types in allowed.items() if uses[name] > 1 and len(types) > 1]

    def parameter(each: OpSchema.FormalParameter, names: Mapping[str, Mapping[str, str]]) -> str:
        name = names.get(schema.name, {}).get(each.name, each.name)
        name = {Option.Optional: f"{name}?", Option.Variadic: f"*{name}"}.get(each.option, name)
        if each.option == Option.Variadic and not each.is_homogeneous:
            return name
        if each.type_str in variables:
            return f"{name}: {each.type_str}"
        return f"{name}: {type_text(type_set(each.types), every_dtype)}"

    head = ", ".join(f"{name}: {type_text(allowed[name], every_dtype)}" for name in variables)
    operands = ", ".join(parameter(each, NEWEST_OPERAND_NAMES) for each in inputs)
    # `consumed_inputs` was a hint about memory.
    attributes = [each for name, each in sorted(schema.attributes.items()) if name != "consumed_inputs"]
    if attributes:
        operands += "; " + ", ".join(attribute_text(schema, each) for each in attributes)
    outputs = ", ".join(parameter(each, NEWEST_OUTPUT_NAMES) for each in schema.outputs)
    return f"{f'<{head}>' if head else ''}({operands}) -> {f'({outputs})' if len(schema.outputs) > 1 else outputs}"


def dtypes_by_opset(schemas: list[OpSchema], newest: int) -> dict[int, set[str]]:
    """The element types that some op of each opset knows. An op that takes them all takes `any`."""
    known: dict[int, set[str]] = {opset: set() for opset in range(1, newest + 1)}
    for schema in schemas:
        types = type_set(name for each in schema.type_constraints for name in each.allowed_type_strs) - {"other"}
        for opset in range(schema.since_version, newest + 1):
            known[opset] |= types
    return known


def declarations(domain: str, newest: int) -> Iterator[str]:
    schemas = [each for each in defs.get_all_schemas_with_history() if each.domain == domain]
    schemas = [each for each in schemas if each.since_version <= newest]
    dtypes = dtypes_by_opset(schemas, newest) if domain == "" else defaultdict(lambda: set(DTYPES.values()))
    schemas.sort(key=lambda each: (each.name, each.since_version))
    for name, family in itertools.groupby(schemas, key=lambda each: each.name):
        versions = list(family)
        earlier_name, earlier_until = EARLIER_NAMES.get(name, ("", 0))
        ranges: list[tuple[str, int, int]] = []
        for schema, after in zip(versions, [each.since_version for each in versions[1:]] + [newest + 1], strict=True):
            # A deprecated last version marks the op's removal.
            if schema.deprecated and schema is versions[-1]:
                continue
            first, last = schema.since_version, after - 1
            title = f'{earlier_name} "{name}" ' if first <= earlier_until else f"{domain}.{name}".lstrip(".")
            text = title + signature(schema, dtypes[last])
            if ranges and ranges[-1][0] == text and (name, first) not in WIDENED:
                first = ranges.pop()[1]
            ranges.append((text, first, last))
        yield from (f"op {text} opset {first}..{last}" for text, first, last in ranges)


def table(newest: Mapping[str, int]) -> str:
    """The declarations of each domain up to the given opset."""
    lines = ["# Written by generate.py from ONNX's schemas. Do not edit.", f"# Opsets: {json.dumps(newest)}", ""]
    if "ai.onnx.ml" in newest:
        lines += ['import "std/ops/ml/types"', ""]
    lines += [line for domain, opset in newest.items() for line in declarations(domain, opset)]
    return "\n".join(lines) + "\n"


def installed_opsets(domains: Iterable[str]) -> dict[str, int]:
    return {domain: defs.C.schema_version_map()[domain][1] for domain in domains}


if __name__ == "__main__":
    for file, domains in FILES.items():
        Path(__file__).with_name(file).write_text(table(installed_opsets(domains)), encoding="utf-8")
