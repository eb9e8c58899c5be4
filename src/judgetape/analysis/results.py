"""The numbers that a set of judgments gives, as typed rows, JSON and DataFrames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from judgetape.analysis.options import InvalidRule, Options
from judgetape.analysis.table.columns import table_columns
from judgetape.core.errors import InputError, choices
from judgetape.core.json_text import json_text
from judgetape.core.judgment import Judgment

if TYPE_CHECKING:
    import pandas as pd

POOLED = "all"
"""The `dataset` of a row that pools every data set."""

_FRACTIONS = ("value", "low", "high", "p", "p_adjusted", "level", "reference_level")

SIMULATED_WARNING = "SIMULATED: numbers from a simulated judge say nothing of any real model."


class Estimate(Struct, frozen=True, gc=False):
    """One metric of one judge and protocol. `Results.estimates` describes each field."""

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
    """`protocol` minus `reference`, on the comparisons that count in both.

    `Results.contrasts` describes each field.
    """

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
    level: float | None = None
    """The protocol's own value on those comparisons."""
    reference_level: float | None = None


class JudgeContrast(Contrast, frozen=True, gc=False):
    """`judge` under `protocol`, minus `reference_judge` under the protocol `reference`."""

    reference_judge: str = ""


class Leader(Struct, frozen=True):
    """A judge whose `metric` lies further from zero than that of each other one in a line-up."""

    line_up: str
    """The protocol under which they are compared."""
    metric: str
    judge: str
    protocol: str
    judges: int
    p_adjusted: float


Row = TypeVar("Row", bound=Estimate | Contrast)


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
    agreement_if_wrong: float | None
    """Agreement over all labelled comparisons, had those left out all been wrong."""
    agreement_if_right: float | None
    simulated: bool
    one_order: bool = False
    """Whether no comparison was judged in both orders."""


@dataclass(frozen=True, repr=False)
class Results:
    """What a study or a judgment table gives. `print` shows its findings and tables.

    `estimates`, `contrasts`, `judge_contrasts`, `slices`, `validity` and `judgments` are
    DataFrames. Values are fractions.
    """

    rows: list[Judgment]
    """The judgments, from which `judgments` is made."""
    options: Options
    """The choices that the analysis was made with."""
    notes: tuple[str, ...]
    """Sentences that every output shows."""
    origin_notes: list[str]
    """Those of the notes that must go wherever a number goes."""
    estimate_rows: list[Estimate] = field(default_factory=list)
    """`estimates` as a list of objects, which needs no pandas."""
    contrast_rows: list[Contrast] = field(default_factory=list)
    """`contrasts` as a list of objects."""
    judge_contrast_rows: list[JudgeContrast] = field(default_factory=list)
    """`judge_contrasts` as a list of objects."""
    slice_rows: list[Slice] = field(default_factory=list)
    """`slices` as a list of objects."""
    validity_rows: list[Validity] = field(default_factory=list)
    """`validity` as a list of objects."""
    leaders: list[Leader] = field(default_factory=list)
    """Each `judge` that is clearly ahead of all the others on a `metric`."""

    @property
    def seed(self) -> int:
        """The seed that decided the bootstrap's resamples."""
        return self.options.seed

    @property
    def invalid(self) -> InvalidRule:
        """Whether an invalid verdict left its comparison out, or counted as wrong."""
        return self.options.invalid

    @property
    def simulated(self) -> bool:
        """Whether any judge or labeller is simulated. Each row says whether it is affected."""
        return any(row.simulated for row in self.estimate_rows)

    def estimate(
        self, judge: str, protocol: str, metric: str = "agreement", dataset: str = POOLED
    ) -> Estimate:
        """The row of `estimates` for this `judge`, `protocol`, `metric` and `dataset`."""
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
        """The row of `contrasts` that gives `protocol` minus `reference` for this `judge`.

        `metric` and `dataset` choose the row. The data set "all" pools every data set.
        """
        names = {"judge": judge, "protocol": protocol, "reference": reference}
        return _find(self.contrast_rows, **names, dataset=dataset, metric=metric)

    def judge_contrast(
        self, judge: str, protocol: str, metric: str = "agreement", dataset: str = POOLED
    ) -> JudgeContrast:
        """The row that gives `judge` under `protocol` minus the reference judge.

        `metric` and `dataset` choose the row, as in `contrast`.
        """
        names = {"judge": judge, "protocol": protocol, "dataset": dataset, "metric": metric}
        return _find(self.judge_contrast_rows, **names)

    def to_json(self, **sections: object) -> str:
        """What `--json` prints, with any further `sections` at the end."""
        document = {
            "estimates": self.estimate_rows,
            "contrasts": self.contrast_rows,
            "judge_contrasts": self.judge_contrast_rows,
            "slices": self.slice_rows,
            "leaders": self.leaders,
            "validity": self.validity_rows,
            "notes": self.notes,
            "simulated": self.simulated,
            "intervals": self.options.intervals,
            "invalid": self.invalid,
            "seed": self.seed,
            **sections,
        }
        return json_text(document)

    @cached_property
    def judgments(self) -> "pd.DataFrame":
        """The judgment table: a row for each judge, protocol, comparison, repeat and order.

        - `judge`, `protocol`, `dataset`, `comparison_id` and `repeat` name the judgment. `order`
          is "AB" if answer A was shown first, and otherwise "BA".
        - `shown_verdict` is "A" for the answer shown first, "B" for the second, or "tie".
          `canonical_verdict` is "A" for answer A in either order. Both are missing if invalid.
        - `gold` is the label, and `outcome` is ok, truncated, refused, unreadable or rejected.
        - `simulated` marks a simulated judge.
        - `calls`, `input_tokens`, `output_tokens` and `reasoning_tokens` are what it took.

        These columns are there only if they hold something:

        - `cost` is in US dollars, and `verdict_label` is the verdict in the judge's own words.
        - `gold_origin` is "synthetic" or "model-labelled" where people did not give the label.
        - `cluster` is shared by comparisons that are not independent.
        - `length_a` and `length_b` are the answers' lengths in characters.
        - `changed` says whether a variant's verdict differs from its base's.
        - `recalls_decisive_criterion`, `unsupported_claims`, `contradiction`, `shortcut`,
          `verdict_follows` and `right_for_wrong_reason` are a labeller's view of the judge's
          explanation. `labels_simulated` marks a simulated labeller.
        - `names_winner`, `copied_share` and `length_ratio` are the lock audit: whether the record
          states a preference, how much of it is copied, and its length over that of the sources.
        - Each key of the metadata has a column. Keys whose names would clash share `metadata`.
        """
        import pandas as pd

        return pd.DataFrame(table_columns(self.rows))

    @cached_property
    def estimates(self) -> "pd.DataFrame":
        """A row for each `judge`, `protocol`, `dataset` and `metric`.

        - `dataset` is "all" in a row that pools every data set.
        - `metric` is a name such as "agreement" or "inconsistency". docs/statistics.md has all.
        - `value` is the estimate, and its 95% interval runs from `low` to `high`.
        - `n` comparisons count, and they fall into so many independent `clusters`. `left_out`
          more were judged, but do not count.
        - `p` tests whether a lead, such as "position_lead", is zero. `p_adjusted` is that p-value
          after Holm's correction, for a pooled row.
        - `simulated` marks a number that comes from a simulated judge or labeller.
        - `model_labelled` marks one that rests on a model's labels.
        - `exploratory` marks one that is a hint to follow up, and not a finding.
        """
        return _frame(Estimate, self.estimate_rows)

    @cached_property
    def contrasts(self) -> "pd.DataFrame":
        """Like `estimates`, for `protocol` minus `reference` on the comparisons that both share.

        `level` and `reference_level` are the two protocols' own values on those comparisons.
        `value` is their difference, and `p` tests whether it is zero.
        """
        return _frame(Contrast, self.contrast_rows)

    @cached_property
    def judge_contrasts(self) -> "pd.DataFrame":
        """Like `contrasts`, for `judge` minus `reference_judge` under the protocol `reference`."""
        return _frame(JudgeContrast, self.judge_contrast_rows)

    @cached_property
    def slices(self) -> "pd.DataFrame":
        """Like `estimates`, on the comparisons whose key `by` has the value `group`."""
        return _frame(Slice, self.slice_rows)

    @cached_property
    def validity(self) -> "pd.DataFrame":
        """For each `judge`, `protocol` and `dataset`: what is invalid, and what is left out.

        - Of so many `judgments`, `invalid_judgments` gave no verdict. `outcomes` counts those by
          how they ended.
        - Of so many `comparisons`, `left_out` do not count. `reasons` counts those by cause.
        - `agreement_if_wrong` and `agreement_if_right` are what agreement would be, had the
          comparisons that were left out all been wrong, or all right.
        - `one_order` marks a judge that saw no pair in both orders.
        - `simulated` marks a simulated judge.
        """
        return _frame(Validity, self.validity_rows)

    def __repr__(self) -> str:
        return (
            f"<{'Simulated results' if self.simulated else 'Results'} of {len(self.rows):,} "
            "judgments: see .estimates, .contrasts, .validity, .judgments and .notes>"
        )

    # The tables are specified once, in a layer above, which is imported only to display them.
    def __str__(self) -> str:
        from judgetape.report.display import plain_text

        return plain_text(self)

    def _repr_html_(self) -> str:
        from judgetape.report.display import notebook_html

        return notebook_html(self)


def _find(rows: Sequence[Row], **wanted: str) -> Row:
    for key, name in wanted.items():
        present = dict.fromkeys(getattr(row, key) for row in rows)
        if name not in present:
            remedy = choices(name, present) if present else "They hold no contrast at all."
            raise InputError(f"The results have no such row with {key} {name!r}. {remedy}")
        rows = [row for row in rows if getattr(row, key) == name]
    return rows[0]


def _frame(kind: type[Struct], rows: Sequence[Any]) -> "pd.DataFrame":
    return frame_of(map(msgspec.structs.asdict, rows), kind.__struct_fields__)


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    # A column of nothing but None would not be numeric.
    return frame.astype({name: float for name in _FRACTIONS if name in frame})
