import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from opgraft import _core

Path = str | os.PathLike[str]
Function = Callable[..., Any]
Functions = Mapping[str, Function] | Iterable[Function]
Source = tuple[Path, str | None]

_ANY_NUMBER = 2**31


class Rules:
    """Compiled rules. They are immutable, and threads may share them."""

    def __init__(self, source: str, functions: Functions = (), *, name: str = "<rules>") -> None:
        """Compiles the text of a rules file, which may call `functions` by their names.

        `name` stands for the text in messages, and its imports are relative to it.
        """
        self._compile([(name, source)], functions)

    @classmethod
    def load(cls, *files: Path, functions: Functions = ()) -> "Rules":
        """Each is the path of a `.rules` file, or `std/NAME`. They run in this order."""
        return cls._of([(file, None) for file in files], functions)

    @classmethod
    def _of(cls, sources: Sequence[Source], functions: Functions) -> "Rules":
        rules = cls.__new__(cls)
        rules._compile(sources, functions)
        return rules

    def _compile(self, sources: Sequence[Source], functions: Functions) -> None:
        self._sources = sources
        self._functions = dict(functions) if isinstance(functions, Mapping) else {f.__name__: f for f in functions}
        self._compiled = _core.Rules.compile(sources, {name: (f, *_arity(f)) for name, f in self._functions.items()})


def _arity(function: Function) -> tuple[int, int]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Not every built-in has a signature.
        return 0, _ANY_NUMBER
    positional = [each for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    takes_rest = any(each.kind == each.VAR_POSITIONAL for each in parameters)
    return sum(each.default is each.empty for each in positional), _ANY_NUMBER if takes_rest else len(positional)


@functools.lru_cache(maxsize=16)
def _library(names: tuple[str, ...]) -> Rules:
    return Rules.load(*names)


def joined(parts: Sequence[Rules | Path]) -> Rules:
    """One run's rules, in order."""
    for part in parts:
        if not isinstance(part, Rules | str | os.PathLike):
            raise TypeError(f"give each set of rules as an argument of its own, not a {type(part).__name__}")
    if len(parts) == 1 and isinstance(parts[0], Rules):
        return parts[0]
    if all(isinstance(part, str) and part.startswith("std/") for part in parts):
        return _library(tuple(map(str, parts)))
    sources: dict[Path, str | None] = {}
    functions: dict[str, Function] = {}
    ordered: list[Source] = []
    for part in parts:
        for path, text in part._sources if isinstance(part, Rules) else [(part, None)]:
            # Two texts must not share a name, since a name stands for one file.
            while sources.setdefault(path, text) != text:
                path = f"{path}'"
            ordered.append((path, text))
        for name, function in part._functions.items() if isinstance(part, Rules) else ():
            if functions.setdefault(name, function) is not function:
                raise ValueError(f"these rules have two functions called `{name}`")
    return Rules._of(ordered, functions)
