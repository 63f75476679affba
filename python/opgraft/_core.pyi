from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any

from opgraft._errors import Diagnostic

_Path = str | PathLike[str]
_Input = _Path | bytes

class Rules:
    @staticmethod
    def compile(
        sources: Sequence[tuple[_Path, str | None]], functions: dict[str, tuple[Callable[..., Any], int, int]], /
    ) -> Rules: ...

class Options:
    skip: list[str]
    keep: list[str]
    expect: dict[str, int]
    verify: bool
    opset: int | None
    inputs: list[str]
    outputs: list[str]
    shape: dict[str, list[int | str]]
    dim: dict[str, int | str]
    set: dict[str, str]
    rename: dict[str, str]
    pictures: bool
    def save_page(self, path: _Path, /) -> None: ...
    def trace_to(self, function: Callable[[str], object], /) -> None: ...

class Rewritten:
    def rewrite(self, model: _Input, rules: Rules, options: Options, output: _Path | None, /) -> None: ...
    def save(self, path: _Path, /) -> None: ...
    def to_onnx(self) -> bytes: ...
    def json(self) -> str: ...
    def text(self) -> str: ...
    def html(self) -> str: ...
    def warnings(self) -> list[Diagnostic]: ...

def find(model: _Input, pattern: str, rules: Rules, /) -> str: ...
def explain(model: _Input, rules: Rules, rule: str, at: str, /) -> tuple[str, str]: ...
def compare(
    first: _Input, second: _Input, inputs: _Path | None, seed: int, tolerance: float | None, /
) -> tuple[str, str]: ...
