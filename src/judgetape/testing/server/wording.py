"""What a caller's own words say: how it names the answers, what a yes means, and the scale."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from judgetape.core.verdict import Position
from judgetape.simulation.labels import USUAL_NAMES, verdict_named

PASTED = "\0"
"""Stands where the prompt holds one of the study's texts, which are not the caller's words."""

OTHER = {Position.FIRST: Position.SECOND, Position.SECOND: Position.FIRST}

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_MARKS = ({"a", "1"}, {"b", "2"})
_BETTER = r"better|superior|preferable|preferred|stronger|wins?|won|outperforms?|beats?|as good"
_MORE = r"more (?:helpful|accurate|correct|useful|complete|relevant)"
_COMPARATIVE = re.compile(rf"\b(?:{_BETTER}|{_MORE}|(worse|inferior|weaker|loses))\b", re.I)
_TRUTH = r"\b(?:(true|yes|1(?:\.0)?)|false|no|0(?:\.0)?)\b"
_TRUTH_BEFORE = re.compile(rf"{_TRUTH}\W*$", re.I)
_TRUTH_AFTER = re.compile(_TRUTH, re.I)
_CONDITION = re.compile(r"\b(?:if|when|means)\b", re.I)
_SENTENCE = re.compile(rf"(?:[^.?!;\n{PASTED}]|\.(?=[0-9]))+")
_NUMBER = r"(-?[0-9]{1,6}(?:\.[0-9]{1,6})?)"
_RANGE = re.compile(rf"(?<![\w.]){_NUMBER} ?(?:\([^()]{{1,30}}\) )?(?:to|and|[-–]) ?{_NUMBER}")
_ABOUT_SCORES = re.compile(r"scale|scor|rat(?:e|ing)|grade", re.I)


def words_of(name: str) -> list[str]:
    """["score", "a"] for score_a, scoreA and ScoreA."""
    return [word.lower() for word in _WORD.findall(name)]


def range_in(text: str) -> tuple[float, float] | None:
    """The one range that the text gives, as in "from 1 to 5"."""
    ranges = {(float(low), float(high)) for low, high in _RANGE.findall(text)}
    ranges = {(low, high) for low, high in ranges if low < high}
    return ranges.pop() if len(ranges) == 1 else None


class Wording:
    """`text` is the prompt with PASTED for the study's texts. `leads` precede the two answers."""

    def __init__(self, text: str, leads: Sequence[str] = ()) -> None:
        self.text = text
        self._leads = leads

    @cached_property
    def _headings(self) -> list[set[str]]:
        """The words that the last line before one answer has, and that before the other lacks."""
        lines = [[*filter(None, map(words_of, lead[-200:].splitlines()))] for lead in self._leads]
        if len(lines) != 2:
            return [set(), set()]
        first, second = (set(lead[-1][-4:]) if lead else set() for lead in lines)
        return [first - second, second - first]

    @cached_property
    def is_reversed(self) -> bool:
        """Whether the answer shown first is headed B or 2, as when names move with the answers."""
        first, second = (heading & (_MARKS[0] | _MARKS[1]) for heading in self._headings)
        return bool(first and second) and first <= _MARKS[1] and second <= _MARKS[0]

    @property
    def is_numbered(self) -> bool:
        """Whether the answers are headed 1 and 2, and nothing calls them A and B."""
        return {"1", "2"} <= set.union(*self._headings) and not re.search(r"\bB\b", self.text)

    @cached_property
    def _names(self) -> dict[str, Position]:
        marks = set.union(*_MARKS) if self.is_reversed else set()
        return {word: OTHER[side] if word in marks else side for word, side in USUAL_NAMES.items()}

    def side_of(self, name: str) -> Position | None:
        """What a name or a value such as model_a, "B>A" or is_tie stands for."""
        if "=" in name and not {"<", ">"} & set(name):
            return Position.TIE
        # In capitals, "a" is no article.
        words = " ".join(words_of(name)).upper()
        return verdict_named(f"{words} <" if "<" in name else words, self._names)

    def yes_means(self, text: str) -> Position | None:
        """Which answer is better if the reply to `text` is yes. None unless that is clear."""
        found = {claim for sentence in _SENTENCE.findall(text) for claim in self._claims(sentence)}
        return found.pop() if len(found) == 1 else None

    def _claims(self, sentence: str) -> Iterator[Position | None]:
        for clause, following in pairwise([*sentence.split(","), ""]):
            if not (comparative := _COMPARATIVE.search(clause)):
                continue
            before, *condition = _CONDITION.split(clause[: comparative.start()])
            subject = condition[-1] if condition else before
            if not (side := self._subject(subject)):
                continue
            truth = _TRUTH_BEFORE.search(before) or _TRUTH_AFTER.search(following)
            is_question = not condition or re.search(
                r"decide|determine|check|say|tell", before, re.I
            )
            if re.search(r"\bnot\b|n't\b", subject) or not (truth or is_question):
                yield None
            else:
                is_turned = bool(comparative[1]) != bool(condition and truth and not truth[1])
                yield OTHER[side] if is_turned else side

    def _subject(self, text: str) -> Position | None:
        """The one answer that the words before "better" name."""
        # An article is followed by its noun, and a name is not.
        words = words_of(re.sub(r"\b[Aa] (?!is\b|was\b|or\b|and\b|the\b)(?=[a-z])", "", text))
        headed = {
            word: side
            for heading, side in zip(self._headings, OTHER, strict=True)
            for word in heading
        }
        are_one_word = all(len(heading) == 1 for heading in self._headings)
        for names in (self._names, headed if are_one_word else {}):
            if sides := {names[word] for word in words if names.get(word) in OTHER}:
                return sides.pop() if len(sides) == 1 else None
        return None

    @cached_property
    def score_range(self) -> tuple[float, float] | None:
        return range_in("\n".join(filter(_ABOUT_SCORES.search, _SENTENCE.findall(self.text))))
