"""A diagnosis in a terminal: the account, its tables, and the variants that would add to it."""

import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgetape.analysis.results import Results
from judgetape.core.json_text import json_text
from judgetape.core.text import counted, printable
from judgetape.diagnosis.measures import Diagnosis
from judgetape.diagnosis.offers import Offer
from judgetape.recording.budget import dollars
from judgetape.report.tables.diagnosis import diagnosis_tables
from judgetape.report.tables.diagnosis_words import diagnosis_sentences
from judgetape.report.tables.marks import marks_of
from judgetape.report.terminal.layout import heading, paragraph
from judgetape.report.terminal.results import table_text
from judgetape.study.definition import StudyDefinition

_METHOD = (
    "Brackets hold 95% intervals. These numbers show on which comparisons the lock does worse. "
    "That points to a cause, but does not prove it."
)


@dataclass(frozen=True, repr=False)
class DiagnosisReport:
    """What `Study.diagnose` returns. `print` shows what `judgetape diagnose --all` does."""

    study: StudyDefinition
    results: Results
    """The study's results, from which the diagnosis was made."""
    diagnosis: Diagnosis
    """The measures and the causes, for each judge and lock."""
    offers: Sequence[Offer]
    """The useful variants that the study lacks."""

    def __str__(self) -> str:
        return self.text(tables=True)

    __repr__ = __str__

    def text(self, tables: bool) -> str:
        """Return the diagnosis in sentences. With `tables`, all its numbers follow in tables."""
        parts: list[str] = []
        for title, paragraphs in diagnosis_sentences(self.diagnosis).items():
            parts += [heading(f"== {title}"), *map(paragraph, paragraphs)]
        for table in diagnosis_tables(self.diagnosis, self.results):
            if tables or table.name in ("omission-curve", "writer-reader"):
                parts.append(table_text(table))
        parts += [paragraph(_METHOD), *self._offered()]
        marks, first = list(map(paragraph, self._marks())), int(self.results.simulated)
        return "\n\n".join([*marks[:first], *parts, *marks[first:]])

    def to_json(self) -> str:
        """Return the JSON that `judgetape diagnose --json` prints, with values as fractions."""
        return json_text(
            {
                "simulated": self.results.simulated,
                "locks": self.diagnosis.locks,
                "crossings": self.diagnosis.crossings,
                "sentences": diagnosis_sentences(self.diagnosis),
                "offers": self.offers,
                "notes": self._marks(),
            }
        )

    def _marks(self) -> list[str]:
        return marks_of(self.results, self.results.simulated)

    def _offered(self) -> Iterator[str]:
        if not self.offers:
            return
        yield heading("== Variants that would tell more")
        where = "the study's `variants`" if self.study.in_code else self.study.path
        yield paragraph(
            "A variant reuses the records that the lock has written, and makes only a new deciding "
            f"call. Add those that you want to {where}:"
        )
        for offer in self.offers:
            said = (
                f"This {offer.purpose}. It takes {counted(offer.calls, 'call')} ({_cost(offer)})."
            )
            comment = textwrap.wrap(said, 80, initial_indent="# ", subsequent_indent="# ")
            yield printable("\n".join([*comment, *_written(offer, self.study.in_code)]))
        yield printable(f"Then record them:\n  {self.study.command('record')}")


def _cost(offer: Offer) -> str:
    if offer.simulated:
        return "simulated and free"
    return f"about {' to '.join(map(dollars, offer.cost))}" if offer.cost else "cost unknown"


def _written(offer: Offer, in_code: bool) -> list[str]:
    if in_code:
        return [f"{offer.name!r}: {offer.table!r},"]
    # These values, as JSON, are TOML too.
    name = offer.name if re.fullmatch(r"[A-Za-z0-9_-]+", offer.name) else _json(offer.name)
    return [f"[variants.{name}]", *(f"{key} = {_json(it)}" for key, it in offer.table.items())]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
