"""HelpSteer3's preference subset: its own pairs."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Struct

from judgetape.core.comparison import Turn
from judgetape.data.sources.source import TIE, Dropped, NamedText, Pair, Source, parsed
from judgetape.tabular.rows import Row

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


def _pairs(rows: Iterable[Row], seed: int) -> Iterator[Pair | Dropped]:
    for row in rows:
        item = parsed(row, _Preference, "HelpSteer3's preference subset")
        score = item.overall_preference
        first, second = (
            NamedText(item.response1, "Response 1"),
            NamedText(item.response2, "Response 2"),
        )
        yield Pair(
            place=row.place,
            context=item.context,
            winner=first if score <= 0 else second,
            loser=second if score <= 0 else first,
            winner_first=score <= 0,
            label="win" if score else TIE,
            rationale="\n\n".join(
                rating.reasoning.strip()
                for rating in item.individual_preference
                if rating.reasoning and rating.score * score > 0
            ),
            metadata={"domain": item.domain, "language": item.language, "strength": abs(score)},
        )


SOURCE = Source(
    _Preference.__struct_fields__,
    _pairs,
    hub_repository="nvidia/HelpSteer3",
    hub_files=("preference/train.jsonl.gz", "preference/validation.jsonl.gz"),
)
