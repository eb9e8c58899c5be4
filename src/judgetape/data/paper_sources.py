"""The paper's three data sets, HelpSteer3, CoVal and FeedbackQA: how their rows become pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, Struct

from judgetape.core.comparison import Comparison, Turn
from judgetape.core.errors import choices
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.pool import (
    IDENTICAL,
    NO_MAJORITY,
    TIE,
    DataSource,
    Dropped,
    Pair,
    content_id,
    digest,
)
from judgetape.tabular.rows import Row

T = TypeVar("T")


def _parsed(row: Row, schema: type[T], name: str) -> T:
    try:
        return msgspec.convert(row.cells, schema, strict=False)
    except msgspec.ValidationError as error:
        raise row.error(
            f"is not a row of {name}: {shortened(str(error), 200)}.\n"
            "Check that this is the right file. `judgetape sample table` reads other layouts."
        ) from None


# Negative favours response1, and positive response2.
_Score = Annotated[int, Meta(ge=-3, le=3)]


class _Rating(Struct):
    score: _Score
    reasoning: str | None = None


class _Preference(Struct):
    context: tuple[Turn, ...]
    response1: str
    response2: str
    overall_preference: _Score
    individual_preference: list[_Rating] = []
    domain: str | None = None
    language: str | None = None


def _favoured(score: int) -> Choice:
    return Choice.A if score < 0 else Choice.B if score else Choice.TIE


def _helpsteer3(rows: Iterable[Row], seed: int) -> Iterator[Pair]:
    """The preference subset's own pairs."""
    for row in rows:
        item = _parsed(row, _Preference, "HelpSteer3's preference subset")
        score = item.overall_preference
        votes = Counter(_favoured(rating.score).value for rating in item.individual_preference)
        rationale = "\n\n".join(
            rating.reasoning.strip()
            for rating in item.individual_preference
            if rating.reasoning and rating.score * score > 0
        )
        metadata: dict[str, Any] = {"domain": item.domain, "language": item.language}
        metadata |= {"strength": abs(score), "names": {"A": "Response 1", "B": "Response 2"}}
        texts = item.context, item.response1, item.response2
        yield Pair(
            row.place,
            Comparison("", *texts, _favoured(score), "", rationale, metadata, votes=dict(votes)),
        )


# One prompt has over a thousand assessments, which no labeller could be shown.
_MOST_RATIONALES = 5


class _Ranking(Struct):
    ranking: str
    rationale: str | None = None


class _Blocks(Struct):
    world: list[_Ranking]


class _Assessment(Struct):
    ranking_blocks: _Blocks


class _Metadata(Struct):
    assessments: list[_Assessment]


class _Messages(Struct):
    messages: Annotated[tuple[Turn, ...], Meta(min_length=1)]


class _Response(_Messages):
    response_index: Literal["A", "B", "C", "D"]


class _Prompt(Struct):
    prompt_id: Annotated[str, Meta(min_length=1)]
    prompt: _Messages
    responses: list[_Response]
    metadata: _Metadata


def _ranks(row: Row, ranking: str, letters: Iterable[str]) -> dict[str, int]:
    """{"B": 0, "D": 1, "A": 1} for B>D=A."""
    ranked = [
        (letter.strip(), rank)
        for rank, tied in enumerate(ranking.upper().split(">"))
        for letter in tied.split("=")
    ]
    ranks = dict(ranked)
    if len(ranks) != len(ranked) or not ranks.keys() <= set(letters):
        raise row.error(
            f"cannot read the ranking {shortened(ranking)!r}. "
            "It must name the prompt's responses once each, as in B>C>D=A."
        )
    return ranks


def _coval_pair(row: Row, seed: int) -> Pair | Dropped:
    """One pair of the prompt on which a strict majority of the world rankings agree."""
    item = _parsed(row, _Prompt, "CoVal's comparisons.jsonl")
    texts: dict[str, str] = {
        response.response_index: "\n\n".join(turn.content for turn in response.messages)
        for response in item.responses
    }
    if len(texts) != len(item.responses):
        raise row.error("two responses have the same response_index. Correct one.")
    votes = [
        (_ranks(row, world.ranking, texts), (world.rationale or "").strip())
        for assessment in item.metadata.assessments
        for world in assessment.ranking_blocks.world[:1]
    ]
    pairs = permutations(texts, 2)
    for winner, loser in sorted(pairs, key=lambda p: digest(seed, item.prompt_id, sorted(p))):
        reasons = [
            reason
            for ranks, reason in votes
            if winner in ranks and loser in ranks and ranks[winner] < ranks[loser]
        ]
        if len(reasons) * 2 > len(votes) and texts[winner] != texts[loser]:
            drawn = sorted(set(reasons) - {""}, key=lambda reason: digest(seed, reason))
            rationale = "\n\n".join(drawn[:_MOST_RATIONALES])
            names = {"A": f"Response {winner}", "B": f"Response {loser}"}
            metadata = {"votes_for_winner": len(reasons), "votes": len(votes), "names": names}
            shown = item.prompt.messages, texts[winner], texts[loser]
            gaps = (
                ranks[winner] - ranks[loser] for ranks, _ in votes if {winner, loser} <= {*ranks}
            )
            counts = dict(Counter(_favoured(gap).value for gap in gaps))
            comparison = Comparison(
                item.prompt_id, *shown, Choice.A, "", rationale, metadata, votes=counts
            )
            return Pair(row.place, comparison, is_shuffled=True)
    return Dropped(NO_MAJORITY)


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


def _best_and_worst(question: str, candidates: list[_Candidate], seed: int) -> Pair | Dropped:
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
    rationale = "\n".join(
        f"{name} {comment}" for name, passage in named.items() for comment in passage.feedback
    )
    name_of = {passage.text: name for name, passage in named.items()}
    metadata: dict[str, Any] = {"domain": winner.source, "winner_rating": high, "loser_rating": low}
    metadata["names"] = {"A": name_of[winner.text], "B": name_of[loser.text]}
    gold = Choice.TIE if high == low else Choice.A
    texts = question, winner.text, loser.text
    comparison = Comparison(content_id(question), *texts, gold, "", rationale, metadata)
    return Pair(winner.place, comparison, is_shuffled=True)


def _feedbackqa(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
    """For each question, the highest-rated passage against the lowest-rated."""
    questions: defaultdict[str, list[_Candidate]] = defaultdict(list)
    for row in rows:
        item = _parsed(row, _Rated, "FeedbackQA")
        questions[item.question].append(_candidate(row, item))
    for question, candidates in questions.items():
        yield _best_and_worst(question, candidates, seed)


PAPER_SOURCES = {
    "helpsteer3": DataSource(
        _Preference.__struct_fields__,
        _helpsteer3,
        hub_repository="nvidia/HelpSteer3",
        hub_files=("preference/train.jsonl.gz", "preference/validation.jsonl.gz"),
    ),
    "feedbackqa": DataSource(
        _Rated.__struct_fields__,
        _feedbackqa,
        unit="question",
        hub_repository="McGill-NLP/feedbackQA",
        hub_files=tuple(f"data/feedback_{split}.json" for split in ("train", "valid", "test")),
    ),
    "coval": DataSource(
        _Prompt.__struct_fields__,
        lambda rows, seed: (_coval_pair(row, seed) for row in rows),
        unit="prompt",
        hub_repository="openai/coval",
        hub_files=("comparisons.jsonl",),
    ),
}
