"""Rewrites neural-network graphs by rules.

result = opgraft.apply(model, "std/hsigmoid", "my.rules", verify=True)
"""

from opgraft._apply import Report, Result, apply
from opgraft._errors import Diagnostic, Error, OpgraftWarning, UsageError
from opgraft._natives import NotKnown, Value
from opgraft._queries import Cause, Comparison, Explanation, Explanations, Match, Miss, Output, compare, explain, find
from opgraft._rules import Rules

__all__ = [
    "Cause",
    "Comparison",
    "Diagnostic",
    "Error",
    "Explanation",
    "Explanations",
    "Match",
    "Miss",
    "NotKnown",
    "OpgraftWarning",
    "Output",
    "Report",
    "Result",
    "Rules",
    "UsageError",
    "Value",
    "apply",
    "compare",
    "explain",
    "find",
]
