"""The numbers that a set of judgments gives, as typed rows, JSON and DataFrames."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from judgetape.analysis.cell_scores import InvalidRule
from judgetape.analysis.table.columns import table_columns
from judgetape.core.errors import InputError, choices
from judgetape.core.json_text import json_text
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted

if TYPE_CHECKING:
    import pandas as pd

POOLED = "all"
"""The `dataset` of a row that pools every data set."""

SIMULATED_WARNING = "SIMULATED: numbers from a simulated judge say nothing of any real model."


def origin_notes(judgments: Sequence[Judgment]) -> list[str]:
    """Sentences for any gold labels that no person gave."""
    marked = {(it.gold_origin, it.dataset, it.comparison_id) for it in judgments if it.gold_origin}
    subjects = {"synthetic": "The text and labels", "model-labelled": "The gold labels"}
    return [
        f"{subjects[origin]} of {counted(count, 'comparison')} are {origin}."
        for origin, count in sorted(Counter(origin for origin, *_ in marked).items())
    ]


class Estimate(Struct, frozen=True, gc=False):
    judge: str
    protocol: str
    dataset: str
    metric: str
    n: int
    """The comparisons that count."""
    value: float | None
    low: float | None
    high: float | None
    left_out: int = 0
    """The comparisons that were judged, but do not count."""
    simulated: bool = False
    model_labelled: bool = False
    exploratory: bool = False
    clusters: int = 0
    """The independent groups that the `n` comparisons fall into."""
    p: float | None = None
    """For a lead: of the test that it is zero."""
    p_adjusted: float | None = None
    """By Holm's method, for a pooled row."""


class Slice(Estimate, frozen=True, gc=False):
    """An estimate on the comparisons whose key `by` has the value `group`."""

    by: str = ""
    group: str = ""


class Contrast(Struct, frozen=True, gc=False):
    """`protocol` minus `reference`, on the comparisons that count in both."""

    judge: str
    protocol: str
    reference: str
    dataset: str
    metric: str
    n: int
    value: float | None
    low: float | None
    high: float | None
    left_out: int = 0
    simulated: bool = False
    model_labelled: bool = False
    exploratory: bool = False
    clusters: int = 0
    p: float | None = None
    p_adjusted: float | None = None


class JudgeContrast(Contrast, frozen=True, gc=False):
    """`judge` under `protocol`, minus `reference_judge` under the protocol `reference`."""

    reference_judge: str = ""


Row = TypeVar("Row", Estimate, Contrast)


class Validity(Struct, frozen=True):
    """What a cell's agreement and inconsistency rest on."""

    judge: str
    protocol: str
    dataset: str
    judgments: int
    invalid_judgments: int
    outcomes: dict[str, int]
    """The invalid judgments, by outcome."""
    comparisons: int
    left_out: int
    reasons: dict[str, int]
    """The comparisons left out, by an invalid judgment's outcome, or `missing` for an order."""
    agreement_if_wrong: float
    """Agreement over all comparisons, had those left out all been wrong."""
    agreement_if_right: float
    simulated: bool


@dataclass(frozen=True, repr=False)
class Results:
    rows: list[Judgment]
    estimate_rows: list[Estimate]
    contrast_rows: list[Contrast]
    validity_rows: list[Validity]
    notes: tuple[str, ...]
    """Sentences that every output shows."""
    seed: int
    invalid: InvalidRule

    @cached_property
    def origin_notes(self) -> list[str]:
        """Those of the notes that must go wherever a number goes."""
        return origin_notes(self.rows)

    @property
    def simulated(self) -> bool:
        """Whether any judge or labeller is simulated. Each row says whether it is affected."""
        return any(row.simulated for row in self.estimate_rows)

    def estimate(
        self, judge: str, protocol: str, metric: str = "agreement", dataset: str = POOLED
    ) -> Estimate:
        return _find(
            self.estimate_rows, judge=judge, protocol=protocol, dataset=dataset, metric=metric
        )

    def contrast(
        self,
        judge: str,
        protocol: str,
        reference: str = "standard",
        metric: str = "agreement",
        dataset: str = POOLED,
    ) -> Contrast:
        names = {"judge": judge, "protocol": protocol, "reference": reference}
        return _find(self.contrast_rows, **names, dataset=dataset, metric=metric)

    def to_json(self, **sections: object) -> str:
        """What `--json` prints, with any further `sections` at the end."""
        document = {
            "estimates": self.estimate_rows,
            "contrasts": self.contrast_rows,
            "validity": self.validity_rows,
            "notes": self.notes,
            "simulated": self.simulated,
            "invalid": self.invalid,
            "seed": self.seed,
            **sections,
        }
        return json_text(document)

    @cached_property
    def judgments(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(table_columns(self.rows))

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        return _frame(Estimate, self.estimate_rows)

    @cached_property
    def contrasts(self) -> "pd.DataFrame":
        return _frame(Contrast, self.contrast_rows)

    @cached_property
    def validity(self) -> "pd.DataFrame":
        return _frame(Validity, self.validity_rows)

    def __repr__(self) -> str:
        return (
            f"<{'Simulated results' if self.simulated else 'Results'} of {len(self.rows):,} "
            "judgments: see .estimates, .contrasts, .validity, .judgments and .notes>"
        )

    def _repr_html_(self) -> str:
        """The pooled agreement and inconsistency, for a notebook."""
        headline = f"dataset == '{POOLED}' and metric in ('agreement', 'inconsistency')"
        hidden = ["dataset", "model_labelled", "exploratory"]
        tables = {
            "Estimates, pooled": self.estimates.query(headline).drop(columns=hidden),
            "Paired contrasts, pooled": self.contrasts.query(headline).drop(columns=hidden),
            "Invalid and left out": self.validity.query(
                f"dataset == '{POOLED}' and (left_out > 0 or invalid_judgments > 0)"
            ).drop(columns="dataset"),
        }
        parts = [f"<p><strong>{SIMULATED_WARNING}</strong></p>"] if self.simulated else []
        for title, frame in tables.items():
            if len(frame):
                table = frame.to_html(index=False, float_format="{:.3f}".format, na_rep="-")
                parts.append(f"<h4>{title}</h4>{table}")
        return "\n".join(parts + [f"<p>{escape(note)}</p>" for note in self.notes])


def _find(rows: Sequence[Row], **wanted: str) -> Row:
    for field, name in wanted.items():
        present = dict.fromkeys(getattr(row, field) for row in rows)
        if name not in present:
            remedy = choices(name, present) if present else "They hold no contrast at all."
            raise InputError(f"The results have no such row with {field} {name!r}. {remedy}")
        rows = [row for row in rows if getattr(row, field) == name]
    return rows[0]


def _frame(kind: type[Struct], rows: Sequence[Any]) -> "pd.DataFrame":
    return frame_of(map(msgspec.structs.asdict, rows), kind.__struct_fields__)


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    # A column of nothing but None would not be numeric.
    return frame.astype({name: float for name in ("value", "low", "high") if name in frame})
