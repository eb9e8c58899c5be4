"""CoVal: for each prompt, one pair on which a strict majority of the world rankings agree."""

from collections.abc import Iterable, Iterator
from itertools import permutations
from typing import Annotated, Literal

from msgspec import Meta, Struct

from judgetape.core.comparison import Turn
from judgetape.core.text import shortened
from judgetape.core.verdict import Choice
from judgetape.data.sources.source import (
    NO_MAJORITY,
    DataSource,
    Dropped,
    NamedText,
    Pair,
    digest,
    parsed,
)
from judgetape.tabular.rows import Row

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


def _pair(row: Row, seed: int) -> Pair | Dropped:
    item = parsed(row, _Prompt, "CoVal's comparisons.jsonl")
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
            return Pair(
                place=row.place,
                id=item.prompt_id,
                context=item.prompt.messages,
                a=NamedText(texts[winner], f"Response {winner}"),
                b=NamedText(texts[loser], f"Response {loser}"),
                gold=Choice.A,
                is_shuffled=True,
                rationale="\n\n".join(drawn[:_MOST_RATIONALES]),
                metadata={"votes_for_winner": len(reasons), "votes": len(votes)},
            )
    return Dropped(NO_MAJORITY)


def _pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
    return (_pair(row, seed) for row in rows)


SOURCE = DataSource(
    _Prompt.__struct_fields__,
    _pairs,
    unit="prompt",
    hub_repository="openai/coval",
    hub_files=("comparisons.jsonl",),
)
