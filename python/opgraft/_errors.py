from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Diagnostic:
    """One message about a file. `line` and `column` count from 1, and are 0 where it has no place in a text."""

    severity: Literal["error", "warning", "note"]
    message: str
    hint: str
    file: str
    line: int
    column: int
    text: str = field(repr=False)
    """As the command prints it."""

    def __str__(self) -> str:
        return self.text.rstrip("\n")


class Error(Exception):
    """Bad input or a failed check."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = list(diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


class UsageError(Error, ValueError):
    """A call that is wrong whatever the files hold."""


class OpgraftWarning(UserWarning):
    """What the command would print as a warning, such as a rule of yours that never fired."""
