"""FeedbackQA: for each question, the highest-rated passage against the lowest-rated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct

from judgetape.core.errors import choices
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.sources.source import (
    IDENTICAL,
    TIE,
    DataSource,
    Dropped,
    NamedText,
    Pair,
    content_id,
    digest,
    parsed,
)
from judgetape.tabular.rows import Row

_SCORES = {"bad": 0, "could be improved": 1, "acceptable": 2, "excellent": 3}
# The raters saw one passage at a time, so these names are ours. They must not tell which won.
_NAMES = ("Passage X", "Passage Y")


class _Reference(Struct):
    section_content: str


class _Passage(Struct):
    reference: _Reference
    source: str | None = None


class _Rated(Struct):
    question: str
    passage: _Passage
    rating: list[str]
    feedback: list[str]


class _Candidate(NamedTuple):
    score: float
    text: str
    feedback: list[str]
    source: str | None
    place: str


def _candidate(row: Row, item: _Rated) -> _Candidate:
    if not item.rating or len(item.rating) != len(item.feedback):
        raise row.error("rating and feedback must each have one entry for every rater.")
    scores = []
    for rating in item.rating:
        if (score := _SCORES.get(rating.strip().lower())) is None:
            raise row.error(f"unknown rating {shortened(rating)!r}. {choices(rating, _SCORES)}")
        scores.append(score)
    return _Candidate(
        sum(scores) / len(scores),
        item.passage.reference.section_content,
        [f"({rating}): {text}" for rating, text in zip(item.rating, item.feedback, strict=True)],
        item.passage.source,
        row.place,
    )


def _pair(question: str, candidates: list[_Candidate], seed: int) -> Pair | Dropped:
    if len(candidates) < 2:
        return Dropped("only one passage")
    candidates.sort(
        key=lambda passage: digest(seed, question, passage.text, passage.feedback, passage.source)
    )
    high = max(passage.score for passage in candidates)
    low = min(passage.score for passage in candidates)
    best = [passage for passage in candidates if passage.score == high]
    worst = [passage for passage in candidates if passage.score == low]
    # If the first of each have one text, then any differing pair gives another with one of them.
    options = [(best[0], passage) for passage in worst] + [(passage, worst[0]) for passage in best]
    if not (chosen := next((pair for pair in options if pair[0].text != pair[1].text), None)):
        return Dropped(TIE if high == low else IDENTICAL)
    winner, loser = chosen
    named = dict(zip(_NAMES, sorted(chosen, key=lambda passage: digest(passage.text)), strict=True))
    answers = {passage.text: NamedText(passage.text, name) for name, passage in named.items()}
    return Pair(
        place=winner.place,
        id=content_id(question),
        gold=Choice.TIE if high == low else Choice.A,
        is_shuffled=True,
        context=question,
        a=answers[winner.text],
        b=answers[loser.text],
        rationale="\n".join(
            f"{name} {comment}" for name, passage in named.items() for comment in passage.feedback
        ),
        metadata={"domain": winner.source, "winner_rating": high, "loser_rating": low},
    )


def _pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
    questions: defaultdict[str, list[_Candidate]] = defaultdict(list)
    for row in rows:
        item = parsed(row, _Rated, "FeedbackQA")
        questions[item.question].append(_candidate(row, item))
    for question, candidates in questions.items():
        yield _pair(question, candidates, seed)


SOURCE = DataSource(
    _Rated.__struct_fields__,
    _pairs,
    unit="question",
    hub_repository="McGill-NLP/feedbackQA",
    hub_files=tuple(f"data/feedback_{split}.json" for split in ("train", "valid", "test")),
)
