"""The lock audit: what the records that a locked deciding call saw let through."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from judgetape.analysis.audit.winners import is_bare_preference, is_overall, names_winner
from judgetape.core.judgment import LockAudit

_PASSAGE = 32
"""Characters that must match in a row, about six words, to count as copied."""
_MOST_PASSAGES = 24
"""A longer record is sampled at even steps, so that time grows with the sources alone."""
_LONGEST_HEADING = 24

_decode_object = msgspec.json.Decoder(dict).decode


def audit_lock(records: Sequence[str], sources: Mapping[str, str]) -> LockAudit:
    """Audit `records`, JSON objects or free text, against the context and the two answers.

    Only the text that the judge wrote counts, and not the schema's keys or JSON's punctuation.
    """
    texts: list[str] = []
    has_verdict = [_collect_record(record, texts) for record in records]
    written = "\n".join(texts)
    source, words = _joined(*sources.values()), _words_in(frozenset(sources.values()))
    # "İ" is the one letter whose lower case is longer, which would shift every later position.
    lowered = written.replace("İ", "i").lower().replace("\n", " ")
    return LockAudit(
        names_winner=any(has_verdict) or names_winner(written, lowered, source),
        copied_share=_copied_share(lowered, source, words),
        length_ratio=sum(map(len, texts)) / max(sum(map(len, sources.values())), 1),
    )


# The judgments of one comparison come one after another, in two orders.
@lru_cache(maxsize=2)
def _joined(*sources: str) -> str:
    return _searchable(sources)


@lru_cache(maxsize=1)
def _words_in(sources: frozenset[str]) -> set[str]:
    return set(_searchable(sources).split(" "))


def _searchable(sources: Iterable[str]) -> str:
    return " ".join(sources).lower().replace("\n", " ")


def _collect_record(record: str, texts: list[str]) -> bool:
    """Add the texts of `record` to `texts`. Say whether an entry of it is itself a verdict."""
    try:
        fields = _decode_object(record)
    except (msgspec.MsgspecError, RecursionError):
        texts.append(record)
        return False
    found = _collect(fields.values(), texts)
    # Only at the top: a verdict field within a criterion is about that criterion alone.
    for name, text in fields.items():
        found = found or bool(type(text) is str and is_overall(name) and is_bare_preference(text))
    return found


def _collect(values: Iterable[Any], texts: list[str]) -> bool:
    found = False
    for value in values:
        kind = type(value)
        if kind is str:
            texts.append(value)
        elif kind is list:
            found |= _collect(value, texts)
        elif kind is dict:
            start = len(texts)
            found |= _collect(value.values(), texts)
            # An object's first text is its heading, such as the name of a criterion.
            if start < len(texts) and is_overall(texts[start]):
                is_heading = len(texts[start]) <= _LONGEST_HEADING
                found |= is_heading and any(map(is_bare_preference, texts[start + 1 :]))
    return found


def _copied_share(written: str, source: str, words: set[str]) -> float:
    size = len(written)
    count = min(size // _PASSAGE, _MOST_PASSAGES)
    copied = 0
    for index in range(count):
        start = index * size // count
        passage = written[start : start + _PASSAGE]
        # Most passages hold a word that no source has, and that is quicker to find out.
        copied += words.issuperset(passage.split(" ")[1:-1]) and passage in source
    return copied / count if count else 0.0
