import functools
import html
import json
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from opgraft import _core
from opgraft._errors import Diagnostic, OpgraftWarning
from opgraft._models import Model, Proto, source_of
from opgraft._rules import Path, Rules, joined

P = TypeVar("P", bound=Proto)
Names = str | Sequence[str]
Size = int | str | None


@dataclass(frozen=True)
class Report:
    """What `opgraft apply --json` prints. `str` gives the command's table, and a notebook shows the page."""

    rules: dict[str, int]
    """How often each rule fired, and how many changes each pass made."""
    nodes: dict[str, int]
    """`before` and `after`, without Constant nodes."""
    ops: dict[str, dict[str, int]]
    """`before` and `after`, by op."""
    blocked: list[dict[str, Any]]
    """The matches that only the model's opset stopped."""
    warnings: list[Diagnostic]
    seconds: dict[str, float]
    text: str = field(repr=False)
    html: str = field(repr=False)
    verify: dict[str, Any] | None = None

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="width:100%;height:36em;border:0"></iframe>'


class Result:
    """A rewritten model and its report."""

    def __init__(self, rewritten: _core.Rewritten, convert: Callable[[bytes], Any]) -> None:
        self._rewritten = rewritten
        self._convert = convert
        fields = json.loads(rewritten.json()) | {"warnings": rewritten.warnings()}
        self.report = Report(**fields, text=rewritten.text(), html=rewritten.html())

    @functools.cached_property
    def model(self) -> Any:
        """An `onnx.ModelProto` if one was passed in, and otherwise the bytes of an ONNX file. Made on first use."""
        return self._convert(self._rewritten.to_onnx())

    def save(self, path: Path) -> None:
        """The format follows the ending. The file appears whole or not at all."""
        self._rewritten.save(path)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def _names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _literal(value: Any) -> str:
    """As a rule would write it."""
    if isinstance(value, str):
        return value
    text = json.dumps(value, default=lambda array: array.tolist())
    return text.replace("Infinity", "inf").replace("NaN", "nan")


def _size(size: Size) -> int | str:
    return "?" if size is None else size


def _options(**values: object) -> _core.Options:
    options = _core.Options()
    for name, value in values.items():
        try:
            setattr(options, name, value)
        except TypeError:
            raise TypeError(f"`{name}` cannot be {value!r}") from None
    return options


def _parse(kind: type[P], data: bytes) -> P:
    model = kind()
    model.ParseFromString(data)
    return model


def apply(
    model: Model,
    *rules: Rules | Path,
    output: Path | None = None,
    opset: int | None = None,
    verify: bool = False,
    skip: Names = (),
    keep: Names = (),
    expect: Mapping[str, int] | None = None,
    shape: Mapping[str, Sequence[Size]] | None = None,
    dim: Mapping[str, Size] | None = None,
    inputs: Names = (),
    outputs: Names = (),
    set: Mapping[str, Any] | None = None,
    rename: Mapping[str, str] | None = None,
    report: Path | None = None,
    pictures: bool = False,
    trace: Callable[[str], object] | None = None,
) -> Result:
    """Rewrites a model by `rules`, or else by std/optimize. What was passed in does not change.

    The keyword arguments are the options of `opgraft apply`. Without `output` nothing is written. `pictures` adds a
    picture of each rule's first match to the report's page, and `trace` is called with a line for each rewrite.
    """
    compiled = joined(rules or ["std/optimize"])
    options = _options(
        opset=opset,
        verify=verify,
        pictures=pictures,
        skip=_names(skip),
        keep=_names(keep),
        inputs=_names(inputs),
        outputs=_names(outputs),
        expect=dict(expect or {}),
        rename=dict(rename or {}),
        dim={name: _size(size) for name, size in (dim or {}).items()},
        shape={name: [_size(size) for size in sizes] for name, sizes in (shape or {}).items()},
        set={name: _literal(value) for name, value in (set or {}).items()},
    )
    if report is not None:
        options.save_page(report)
    if trace is not None:
        options.trace_to(trace)

    rewritten = _core.Rewritten()
    rewritten.rewrite(source_of(model), compiled._compiled, options, output)
    result = Result(rewritten, functools.partial(_parse, type(model)) if isinstance(model, Proto) else bytes)
    for each in result.report.warnings:
        warnings.warn(str(each), OpgraftWarning, stacklevel=2)
    return result
