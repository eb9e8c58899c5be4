"""What `judgetape drift` and `Study.drift` give."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from judgetape.analysis.drift import VERDICTS, Change
from judgetape.analysis.metrics import METRICS
from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.analysis.win_rates import WIN_RATE
from judgetape.core.json_text import json_text
from judgetape.core.text import counted, one_line, printable
from judgetape.report.tables.numbers import Number, percent
from judgetape.report.tables.table import grouped
from judgetape.report.terminal.layout import heading, paragraph, table

_HEADER = ("", "stored", "fresh", "change", "could\nmiss")
_CAPTION = (
    "In percent and points, with 95% intervals. A * marks a change that stands after Holm's "
    "correction. One as large as `could miss` is found about four times in five, or more. "
    "Changed verdicts compares how often two fresh verdicts differ (stored) with how "
    "often a fresh one differs from the cassette's (fresh)."
)


@dataclass(frozen=True, repr=False)
class DriftReport:
    """What `Study.drift` returns. `print` shows what `judgetape drift` does."""

    n: int
    """The number of comparisons that were judged afresh."""
    changes: Sequence[Change]
    """Every measure of every judge under every protocol, whether it has moved or not."""
    new_models: Mapping[str, tuple[list[str], list[str]]]
    """For each judge whose server named a new model: the stored names, and the fresh ones."""
    cassette: Path
    """The folder that holds this run's calls."""
    simulated: Collection[str]
    """The judges whose fresh replies are simulated."""

    @property
    def has_drifted(self) -> bool:
        """Whether any measure has moved, or a server has named a new model."""
        return bool(self.new_models) or any(change.has_moved for change in self.changes)

    def __str__(self) -> str:
        return click.unstyle(self.text())

    __repr__ = __str__

    def text(self) -> str:
        """With bold headings, for a terminal. @private"""
        title = "Drift" if self.has_drifted else "No drift found"
        opening = [heading(SIMULATED_WARNING)] * bool(self.simulated)
        opening.append(heading(f"{title}, in {counted(self.n, 'comparison')} judged afresh twice"))
        opening += (paragraph(one_line(finding), 2) for finding in self._findings())
        rows = grouped(
            (
                self._subject(change),
                [
                    _title(change) + " *" * change.has_moved,
                    Number(change.stored),
                    Number(change.fresh),
                    _moved(change),
                    Number(change.detectable),
                ],
            )
            for change in self.changes
        )
        ending = [paragraph(_CAPTION), printable(f"The fresh calls are in {self.cassette}.")]
        return "\n".join([*opening, "", table("", _HEADER, rows), "", *ending])

    def to_json(self) -> str:
        """Return the JSON that `judgetape drift --json` prints, with values as fractions."""
        return json_text(
            {
                "has_drifted": self.has_drifted,
                "simulated": bool(self.simulated),
                "n": self.n,
                "changes": self.changes,
                "new_models": [
                    {"judge": judge, "stored": stored, "fresh": fresh}
                    for judge, (stored, fresh) in self.new_models.items()
                ],
                "sentences": list(self._findings()),
                "cassette": str(self.cassette),
            }
        )

    def _subject(self, change: Change) -> str:
        mark = " (simulated)" * (change.judge in self.simulated)
        return f"{change.judge}{mark}, {change.protocol}"

    def _findings(self) -> Iterator[str]:
        for judge, (old, new) in self.new_models.items():
            yield f"{judge}: the server now names {', '.join(new)}, not {', '.join(old)}."
        for change in (change for change in self.changes if change.has_moved):
            subject = self._subject(change)
            stored, fresh = percent(change.stored), percent(change.fresh)
            if change.metric == VERDICTS:
                yield (
                    f"{subject}: {fresh}% of fresh verdicts differ from the stored ones, and "
                    f"{stored}% from each other."
                )
            else:
                moved = f"from {stored} to {fresh}, by {_moved(change)} points"
                yield f"{subject}: {_title(change)} moved {moved}."
        if not self.has_drifted:
            # Of all the measures, this one catches a change in any direction.
            least = max(change.detectable for change in self.changes if change.metric == VERDICTS)
            yield f"A change in under {least:.0%} of the verdicts could have been missed."


def _title(change: Change) -> str:
    if change.metric == WIN_RATE:
        return f"Win rate of {change.model} against {change.against}"
    return "Changed verdicts" if change.metric == VERDICTS else METRICS[change.metric].title


def _moved(change: Change) -> Number:
    return Number(change.value, change.low, change.high, signed=True)
