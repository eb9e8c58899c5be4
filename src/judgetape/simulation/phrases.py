"""Text that a user's regular expression matches, with a chosen label in its one group."""

import re
from collections.abc import Iterable
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

_GROUP = "\0"
_CHARACTERS = " x1:.-_X\n"
"""Tried in turn for a class of characters, such as \\s or [^\\]]."""
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


def phrase(pattern: re.Pattern[str], label: str) -> str:
    """A short match of `pattern`. Not every pattern allows one, so the caller must read it back."""
    return _frame(pattern).replace(_GROUP, label)


@lru_cache(maxsize=256)
def _frame(pattern: re.Pattern[str]) -> str:
    # The standard library has no public way to walk a pattern.
    return _spelled(_parser.parse(pattern.pattern, pattern.flags))


def _spelled(nodes: Iterable[tuple[Any, Any]]) -> str:
    return "".join(_node(kind.name, value) for kind, value in nodes)


def _node(kind: str, value: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "NOT_LITERAL":
            return next(letter for letter in _CHARACTERS if ord(letter) != value)
        case "ANY":
            return " "
        case "IN":
            return _member([(inner.name, part) for inner, part in value])
        case "SUBPATTERN":
            return _GROUP if value[0] else _spelled(value[3])
        case "GROUPREF":
            return _GROUP
        case "BRANCH":
            options = list(map(_spelled, value[1]))
            return next((option for option in options if _GROUP in option), options[0])
        case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
            once = _spelled(value[2])
            return once * max(int(value[0]), _GROUP in once)
        case "ATOMIC_GROUP":
            return _spelled(value)
        case "ASSERT":
            return _spelled(value[1])
    return ""


def _member(parts: list[tuple[str, Any]]) -> str:
    negated = parts[0][0] == "NEGATE"
    if not negated and parts[0][0] in ("LITERAL", "RANGE"):
        return chr(parts[0][1] if parts[0][0] == "LITERAL" else parts[0][1][0])
    fitting = (
        letter for letter in _CHARACTERS if any(_holds(*part, letter) for part in parts) != negated
    )
    return next(fitting, "")


def _holds(kind: str, value: Any, character: str) -> bool:
    if kind == "CATEGORY":
        members = _CATEGORIES[value.name.rpartition("_")[2]]
        return bool(re.match(members, character)) != ("NOT" in value.name)
    low, high = value if kind == "RANGE" else (value, value)
    return kind != "NEGATE" and low <= ord(character) <= high
