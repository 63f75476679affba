"""The commands that look at a model and change nothing."""

import json
import math
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from opgraft import _core
from opgraft._models import Model, source_of
from opgraft._rules import Path, Rules, joined


@dataclass(frozen=True)
class Match:
    node: str
    op: str
    bindings: dict[str, str]
    """For each name of the pattern: a value's name, or data as the language writes it."""


def find(model: Model, pattern: str, *rules: Rules | Path) -> list[Match]:
    """Where `match pattern` would match. It may use the named patterns and the functions of `rules`."""
    imports = joined(rules)
    return [Match(**each) for each in json.loads(_core.find(source_of(model), pattern, imports._compiled))]


@dataclass(frozen=True)
class Miss:
    node: str
    message: str


@dataclass(frozen=True)
class Cause:
    """The misses that failed at one part of a rule."""

    file: str
    line: int
    column: int
    hint: str
    misses: list[Miss]


@dataclass(frozen=True)
class Explanation:
    rule: str
    file: str
    line: int
    matches: list[str]
    preempted: list[str]
    """If it never fired: where it matches the model as loaded, which other steps changed first."""
    causes: list[Cause]
    """The nearest first."""


class Explanations(list[Explanation]):
    """One for each rule. It prints as `opgraft explain` does."""

    text = ""

    def __repr__(self) -> str:
        return self.text


def explain(model: Model, *rules: Rules | Path, rule: str = "", at: str = "") -> Explanations:
    """Where each rule matches, and why it does not elsewhere. `rule` and `at` narrow it to one rule or one node."""
    compiled = joined(rules or ["std/optimize"])
    data, text = _core.explain(source_of(model), compiled._compiled, rule, at)
    explanations = Explanations()
    explanations.text = text
    for each in json.loads(data):
        causes = [Cause(**cause | {"misses": [Miss(**miss) for miss in cause["misses"]]}) for cause in each["causes"]]
        explanations.append(Explanation(**each | {"causes": causes}))
    return explanations


@dataclass(frozen=True)
class Output:
    name: str
    type: str
    largest_difference: float
    mismatch: str | None
    """How the two differ beyond the tolerance."""


@dataclass(frozen=True)
class Comparison:
    """True if the models agree."""

    agrees: bool
    outputs: list[Output]
    text: str = field(repr=False)

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        return self.text


def compare(
    first: Model,
    second: Model,
    *,
    inputs: Path | Mapping[str, Any] | None = None,
    seed: int = 0,
    tolerance: float | None = None,
) -> Comparison:
    """Runs both models on `inputs`, which are arrays by name or an `.npz` file, and on seeded ones for the rest."""
    if isinstance(inputs, Mapping):
        import numpy as np

        with tempfile.NamedTemporaryFile(suffix=".npz") as file:
            np.savez(file.name, **inputs)
            return compare(first, second, inputs=file.name, seed=seed, tolerance=tolerance)
    data, text = _core.compare(source_of(first), source_of(second), inputs, seed, tolerance)
    fields = json.loads(data)
    for each in fields["outputs"]:
        if each["largest_difference"] is None:
            each["largest_difference"] = math.inf
    return Comparison(fields["agrees"], [Output(**each) for each in fields["outputs"]], text)
