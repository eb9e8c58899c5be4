"""From a reply's log-probabilities to the chance of each verdict or score.

The model chose its label at one token. Each alternative at that token that begins a label counts
for it, and the labels' shares are scaled to add up to 1. With `A` at 0.6, `B` at 0.2 and `The` at
0.2, the chance of A is 0.75.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from os.path import commonprefix
from typing import Any, TypeVar

import msgspec

from judgetape.core.verdict import Position
from judgetape.protocols.rules import Found, ScoreRule, VerdictRule
from judgetape.protocols.thinking import END_TOKEN

Value = TypeVar("Value")

Chances = Sequence[Mapping[str, Any]] | Mapping[str, float]
"""A reply's tokens as OpenAI lists them or, from a function, each label's probability."""

CREDIT = {Position.FIRST: 1.0, Position.TIE: 0.5, Position.SECOND: 0.0}
"""What each verdict adds to the chance that the first answer is the better."""

_DIGITS = frozenset(range(10))
_FIRST_WORD = re.compile(r"[^\W_]+|.", re.S)
_LEADING_NUMBER = re.compile(r"[+-]?\d+(?:\.\d+)?(?![^\W_])")


class _Alternative(msgspec.Struct):
    token: str
    logprob: float | None = None
    """JSON has no minus infinity, so some servers write null."""

    @property
    def chance(self) -> float:
        return 0 if self.logprob is None else math.exp(min(self.logprob, 0))


class _Token(_Alternative):
    top_logprobs: list[_Alternative] | None = None


def check_labels(labels: Mapping[str, Position]) -> None:
    """Raise ValueError unless one token can tell the verdicts apart."""
    shared = _shared_length(labels)
    by_start: dict[str, str] = {}
    for label, position in labels.items():
        start = _FIRST_WORD.match(label, shared)
        rival = by_start.setdefault(start[0] if start else "", label)
        if start is None or labels[rival] is not position:
            raise ValueError(
                f"verdict.probabilities: {label!r} starts like a label for another verdict, so "
                'no one token tells them apart. Use labels such as "A", "B" and "tie".'
            )


def preference_of(
    rule: VerdictRule, found: Found[Position], answer: str, chances: Chances
) -> float | None:
    """The chance that the first answer is the better. None if no label has any."""
    shared = _shared_length(rule.labels)
    endings = {label[shared:]: position for label, position in rule.labels.items()}

    def verdict_begun(text: str) -> Position | None:
        # Letter case counts only where it tells two labels apart, as with "m" and "M".
        for spell in (str, str.casefold):
            begun = {endings[end] for end in endings if _begins(spell(text), spell(end))}
            if begun:
                return begun.pop() if len(begun) == 1 else None
        return None

    shares = _shares(rule, found, answer, chances, verdict_begun, shared)
    return _mean((CREDIT[position], share) for position, share in shares.items())


def mean_score(rule: ScoreRule, found: Found[float], answer: str, chances: Chances) -> float | None:
    """The scores' mean, weighted by their chances. None if no score has any."""

    def score_begun(text: str) -> float | None:
        meant = (number := _LEADING_NUMBER.match(text)) and rule.meaning(number[0])
        return meant[0] if meant else None

    shares = _shares(rule, found, answer, chances, score_begun, 0)
    # Many tokenizers write 10 as "1" and "0", so beside a 9 the alternative "1" may mean either.
    may_be_ten = found.value > 5 and rule.meaning("10") and shares.keys() - {found.value} <= _DIGITS
    if may_be_ten and not isinstance(chances, Mapping):
        shares.pop(1, None)
    return _mean(shares.items())


def _shares(
    rule: VerdictRule | ScoreRule,
    found: Found[Value],
    answer: str,
    chances: Chances,
    meaning_begun: Callable[[str], Value | None],
    skipped: int,
) -> dict[Any, float]:
    """The chance of each meaning, at the token that holds the label's character `skipped`."""
    shares: dict[Any, float] = defaultdict(float)
    if isinstance(chances, Mapping):
        for label, chance in chances.items():
            if meant := rule.meaning(label):
                shares[meant[0]] += chance
        return shares
    try:
        tokens = msgspec.convert(chances, list[_Token])
    except msgspec.ValidationError:
        return shares
    if tokens and END_TOKEN.fullmatch(tokens[-1].token):
        tokens.pop()
    place = _label_in("".join(token.token for token in tokens), rule.field, found, answer)
    if place is None:
        return shares
    place += skipped
    for chosen in tokens:
        if place < len(chosen.token):
            break
        place -= len(chosen.token)
    # The token may start with what leads up to the label, as in `[[A`.
    lead, alternatives = chosen.token[:place].lstrip(), chosen.top_logprobs or []
    for alternative in alternatives:
        text = alternative.token.lstrip()
        if alternative.token == chosen.token:
            shares[found.value] += alternative.chance
        elif (
            text.startswith(lead)
            and (value := meaning_begun(text[len(lead) :].strip())) is not None
        ):
            shares[value] += alternative.chance
    # A token that was drawn by chance can be too unlikely to be listed.
    if shares and all(alternative.token != chosen.token for alternative in alternatives):
        shares[found.value] += chosen.chance
    return shares


def _label_in(spoken: str, field: str | None, found: Found[Any], answer: str) -> int | None:
    """Where the label of `answer` starts in the tokens' text, which may begin with thinking."""
    written = re.escape(found.written.strip())
    if field is not None:
        named = rf"""["']{re.escape(field)}["']\s*:\s*["']?\s*(?={written})"""
        return max((member.end() for member in re.finditer(named, spoken)), default=None)
    places = [label.start() for label in re.finditer(written, spoken)]
    from_the_end = len(re.findall(written, answer[found.start :]))
    return places[-from_the_end] if len(places) >= from_the_end else None


def _shared_length(labels: Iterable[str]) -> int:
    """How many characters all `labels` start with, as 8 for "Output (a)" and "Output (b)"."""
    return len(commonprefix(list(labels)))  # noqa: RUF071


def _begins(token: str, label: str) -> bool:
    """Whether `token` is a start of `label`, or all of it with only punctuation after."""
    if token.startswith(label):
        return not token[len(label) : len(label) + 1].isalnum()
    return bool(token) and label.startswith(token)


def _mean(weighted: Iterable[tuple[float, float]]) -> float | None:
    pairs = list(weighted)
    total = sum(weight for _, weight in pairs)
    return sum(value * weight for value, weight in pairs) / total if total > 0 else None
