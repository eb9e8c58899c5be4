"""HelpSteer3's preference subset: its own pairs."""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta, Struct

from judgetape.core.comparison import Turn
from judgetape.core.verdict import Choice
from judgetape.data.sources.source import DataSource, Dropped, NamedText, Pair, parsed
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
        yield Pair(
            place=row.place,
            context=item.context,
            a=NamedText(item.response1, "Response 1"),
            b=NamedText(item.response2, "Response 2"),
            gold=Choice.A if score < 0 else Choice.B if score else Choice.TIE,
            rationale="\n\n".join(
                rating.reasoning.strip()
                for rating in item.individual_preference
                if rating.reasoning and rating.score * score > 0
            ),
            metadata={"domain": item.domain, "language": item.language, "strength": abs(score)},
        )


SOURCE = DataSource(
    _Preference.__struct_fields__,
    _pairs,
    hub_repository="nvidia/HelpSteer3",
    hub_files=("preference/train.jsonl.gz", "preference/validation.jsonl.gz"),
)
