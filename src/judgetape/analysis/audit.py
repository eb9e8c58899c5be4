"""The lock audit: what the records that a locked deciding call saw let through."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from judgetape.core.judgment import LockAudit

_RUN = 8
_WINNER = re.compile(r"\b(?:winner|better overall|overall better)\b")


def audit_lock(records: Sequence[str], sources: Mapping[str, str]) -> LockAudit:
    """Audit `records`, which are JSON texts, against the context and the two answers."""
    written = "\n".join(text for record in records for text in _texts(msgspec.json.decode(record)))
    source = "\n".join(sources.values())
    words = written.split()
    runs = [" ".join(words[at : at + _RUN]) for at in range(0, len(words) - _RUN + 1, _RUN)]
    copied = sum(run in source for run in runs) / max(len(runs), 1)
    return LockAudit(
        bool(_WINNER.search(written.lower())), copied, len(written) / max(len(source), 1)
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
