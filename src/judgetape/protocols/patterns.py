"""The regular expression that finds a verdict or a score, checked before any call is paid for."""

import re
from itertools import product

# An escape, a character class, the opening of a group that captures, or any other bracket.
_SYNTAX = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|(?P<opens>\((?:\?P<\w+>|(?!\?)))|[()]", re.S)
_SPACES = ("", " ", "\n")


def compiled(source: str, key: str) -> re.Pattern[str]:
    if "\b" in source:
        raise ValueError(
            rf"{key}: its \b became a backspace. Write it in single quotes in TOML, and as r'…' in "
            "Python."
        )
    try:
        pattern = re.compile(source)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{key}: is not a regular expression: {error}. Mend it; a bracket that the judge "
            r"writes needs a backslash, as in '\[\[(A|B)\]\]'."
        ) from None
    if pattern.groups != 1:
        raise ValueError(
            f"{key}: has {pattern.groups} groups, and needs exactly one. Put (…) around what the "
            r"judge chooses, (?:…) around any other group, and \( \) for real brackets."
        )
    return pattern


def may_capture(pattern: re.Pattern[str], label: str) -> bool:
    """False only where the pattern's group surely cannot hold `label`."""
    group = _group_source(pattern.pattern)
    if group is None or pattern.flags & re.VERBOSE or re.search(r"\(\?[=!<(P]|\\[B1]", group):
        return True
    try:
        alone = re.compile(group, pattern.flags | re.IGNORECASE)
    except re.error:
        return True
    spaced = (f"{before}{label.strip()}{after}" for before, after in product(_SPACES, repeat=2))
    return any(map(alone.fullmatch, spaced))


def _group_source(source: str) -> str | None:
    start, depth = None, 0
    for found in _SYNTAX.finditer(source):
        if found["opens"]:
            start = found.end()
        elif start is not None:
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if depth < 0:
                return source[start : found.start()]
    return None
