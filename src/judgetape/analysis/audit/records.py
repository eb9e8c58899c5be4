"""The lock audit: what the records that a locked deciding call saw let through."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from judgetape.analysis.audit.winners import is_verdict_entry, names_winner
from judgetape.core.judgment import LockAudit

_PASSAGE = 32
"""Characters that must match in a row, about six words, to count as copied."""
_MOST_PASSAGES = 24
"""A longer record is sampled at even steps, so that time grows with the sources alone."""
_LONGEST_HEADING = 24


def audit_lock(records: Sequence[str], sources: Mapping[str, str]) -> LockAudit:
    """Audit `records`, JSON objects or free text, against the context and the two answers.

    Only the text that the judge wrote counts, and not the schema's keys or JSON's punctuation.
    """
    texts: list[str] = []
    has_verdict = [_collect(_decoded(record), texts) for record in records]
    written = "\n".join(texts)
    source = " ".join(sources.values()).lower().replace("\n", " ")
    # "İ" is the one letter whose lower case is longer, which would shift every later position.
    lowered = written.replace("İ", "i").lower().replace("\n", " ")
    return LockAudit(
        names_winner=any(has_verdict) or names_winner(written, lowered, source),
        copied_share=_copied_share(lowered, source),
        length_ratio=sum(map(len, texts)) / max(sum(map(len, sources.values())), 1),
    )


def _decoded(record: str) -> Any:
    try:
        return msgspec.json.decode(record, type=dict)
    except (msgspec.MsgspecError, RecursionError):
        return [record]


def _collect(value: Any, texts: list[str], top: bool = True) -> bool:
    """Add the texts within `value` to `texts`. Say whether an entry of it is itself a verdict."""
    start = len(texts)
    found = False
    for inner in value.values() if type(value) is dict else value:
        if type(inner) is str:
            texts.append(inner)
        elif type(inner) in (dict, list):
            found |= _collect(inner, texts, False)
    if type(value) is not dict or found:
        return found
    if top:
        # A verdict field within a criterion is about that criterion alone.
        return any(
            type(text) is str and is_verdict_entry(key, [text]) for key, text in value.items()
        )
    heading, *rest = texts[start:] or [""]
    return len(heading) <= _LONGEST_HEADING and is_verdict_entry(heading, rest)


def _copied_share(written: str, source: str) -> float:
    count = min(len(written) // _PASSAGE, _MOST_PASSAGES)
    if not count:
        return 0.0
    starts = [index * len(written) // count for index in range(count)]
    return sum([written[start : start + _PASSAGE] in source for start in starts]) / count
