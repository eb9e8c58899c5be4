"""Users' and models' text on its way to a terminal or a CI log.

Every message passes through `printable` last. A name within a message, such as an id, also passes
through `one_line`, so that it cannot pass for a line of ours.
"""

import re
from collections.abc import Sequence

# Control codes, the marks that reorder a line, and Unicode's own line breaks.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys a line that starts with `::`, even after spaces, and `##[` anywhere in one.
# Azure Pipelines obeys `##vso[`.
_LOG_COMMAND = re.compile(r"^[^\S\n]*(?=::)|##(?:vso)?(?=\[)", re.MULTILINE)


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on, and put a backslash in a CI system's commands.

    Line feeds and tabs stay. A second pass changes nothing.
    """
    spelled_out = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return _LOG_COMMAND.sub(lambda found: f"{found[0]}\\", spelled_out)


def one_line(text: str) -> str:
    """Like `printable`, but with line feeds and tabs spelled out too."""
    return printable(text.replace("\n", "\\n").replace("\t", "\\t"))


def shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 6, word: str = "and") -> str:
    """Such as `a, b and c`, or `a, b and 9 more`."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {word} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
