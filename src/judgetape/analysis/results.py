"""The numbers that a set of judgments gives, as rows, JSON and DataFrames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from judgetape.analysis.arrays import VerdictTable
from judgetape.analysis.options import InvalidRule, Options
from judgetape.analysis.result_rows import (
    POOLED,
    ClaimResult,
    Contrast,
    Estimate,
    JudgeContrast,
    Leader,
    SameVerdict,
    Slice,
    SliceContrast,
    Validity,
    WinRate,
    WinRateContrast,
    WinRateSlice,
)
from judgetape.analysis.table.columns import table_columns
from judgetape.core.errors import InputError, choices
from judgetape.core.json_text import json_text
from judgetape.core.judgment import Judgment

if TYPE_CHECKING:
    import pandas as pd

_FRACTIONS = (
    "value",
    "low",
    "high",
    "p",
    "p_adjusted",
    "level",
    "reference_level",
    "among_valid",
    "bias",
    "bias_low",
    "bias_high",
)

SIMULATED_WARNING = "SIMULATED: numbers from a simulated judge say nothing of any real model."

Row = TypeVar("Row", bound=Estimate | Contrast | WinRate)


@dataclass(frozen=True, repr=False)
class Results:
    """The results of a study, or of a judgment table.

    ```python
    print(results)  # the findings and every table
    results.estimate("gpt", "standard", "agreement").value
    results.contrasts.query("dataset == 'all'")
    ```

    `estimates`, `contrasts`, `judge_contrasts`, `slices`, `validity` and `judgments` are
    DataFrames, whose columns are the fields of their rows' classes. Rates are fractions, so 75% is
    0.75.
    """

    rows: list[Judgment]
    """The judgments, from which `judgments` is made. @private"""
    options: Options
    """The choices that the analysis was made with."""
    notes: tuple[str, ...]
    """Sentences to read with the numbers, such as a warning that this is only a pilot."""
    origin_notes: list[str]
    """Those of the notes that must go wherever a number goes. @private"""
    estimate_rows: list[Estimate] = field(default_factory=list)
    """The rows of `estimates` as objects, which need no pandas."""
    contrast_rows: list[Contrast] = field(default_factory=list)
    """The rows of `contrasts` as objects."""
    judge_contrast_rows: list[JudgeContrast] = field(default_factory=list)
    """The rows of `judge_contrasts` as objects."""
    slice_rows: list[Slice] = field(default_factory=list)
    """The rows of `slices` as objects."""
    slice_contrast_rows: list[SliceContrast] = field(default_factory=list)
    """The rows of `slice_contrasts` as objects."""
    validity_rows: list[Validity] = field(default_factory=list)
    """The rows of `validity` as objects."""
    win_rate_rows: list[WinRate] = field(default_factory=list)
    """The rows of `win_rates` as objects."""
    win_rate_slice_rows: list[WinRateSlice] = field(default_factory=list)
    """The rows of `win_rate_slices` as objects."""
    win_rate_contrast_rows: list[WinRateContrast] = field(default_factory=list)
    """The rows of `win_rate_contrasts` as objects."""
    same_verdict_rows: list[SameVerdict] = field(default_factory=list)
    """The rows of `same_verdicts` as objects."""
    leaders: list[Leader] = field(default_factory=list)
    """The judges that are clearly the best, or the most biased, if there are any."""
    claim_rows: list[ClaimResult] = field(default_factory=list)
    """The rows of `claims` as objects."""
    calls_saved: int = 0
    """About how many calls `stop_early` made needless."""

    @property
    def seed(self) -> int:
        """The seed that decided the bootstrap's resamples."""
        return self.options.seed

    @property
    def invalid(self) -> InvalidRule:
        """How invalid judgments were treated: as "wrong", or left out ("exclude")."""
        return self.options.invalid

    @property
    def simulated(self) -> bool:
        """Whether any judge or labeller is simulated. Each row says whether it is affected."""
        return any(row.simulated for row in self.estimate_rows)

    def estimate(
        self, judge: str, protocol: str, metric: str = "agreement", dataset: str = POOLED
    ) -> Estimate:
        """Return the row of `estimates` for this `judge`, `protocol`, `metric` and `dataset`.

        The data set "all" pools every data set. If there is no such row, this raises `InputError`.
        """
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
        """Return the row of `contrasts` that gives `protocol` minus `reference` for this `judge`.

        `metric` and `dataset` choose the row, as they do in `estimate`.
        """
        names = {"judge": judge, "protocol": protocol, "reference": reference}
        return _find(self.contrast_rows, **names, dataset=dataset, metric=metric)

    def judge_contrast(
        self, judge: str, protocol: str, metric: str = "agreement", dataset: str = POOLED
    ) -> JudgeContrast:
        """Return the row that gives `judge` under `protocol`, minus the reference judge.

        `metric` and `dataset` choose the row, as they do in `estimate`.
        """
        names = {"judge": judge, "protocol": protocol, "dataset": dataset, "metric": metric}
        return _find(self.judge_contrast_rows, **names)

    def win_rate(
        self,
        judge: str,
        protocol: str,
        model: str,
        against: str | None = None,
        method: str | None = None,
        dataset: str = POOLED,
    ) -> WinRate:
        """Return the row of `win_rates` for this `judge`, `protocol`, `model` and `dataset`.

        `against` is needed only if the model met several others. Without a `method`, the rate is
        the corrected one if there is one, and otherwise the judge's.
        """
        names = {"judge": judge, "protocol": protocol, "model": model, "dataset": dataset}
        rows = _matching(self.win_rate_rows, **names, **({"against": against} if against else {}))
        if len(rivals := dict.fromkeys(row.against for row in rows)) > 1:
            raise InputError(
                f"{model!r} met several models. Name one of {list(rivals)} as against."
            )
        is_corrected = any(row.method == "corrected" for row in rows)
        return _find(rows, method=method or ("corrected" if is_corrected else "judge"))

    def to_json(self, **sections: object) -> str:
        """Return the JSON that `judgetape replay --json` prints.

        Any keywords, which are the `sections`, are added to its end.
        """
        document = {
            "claims": self.claim_rows,
            "calls_saved": self.calls_saved,
            "win_rates": self.win_rate_rows,
            "win_rate_slices": self.win_rate_slice_rows,
            "win_rate_contrasts": self.win_rate_contrast_rows,
            "estimates": self.estimate_rows,
            "contrasts": self.contrast_rows,
            "judge_contrasts": self.judge_contrast_rows,
            "same_verdicts": self.same_verdict_rows,
            "slices": self.slice_rows,
            "slice_contrasts": self.slice_contrast_rows,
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
    def claims(self) -> "pd.DataFrame":
        """The study's claims, with a `ClaimResult` for each judge and protocol that one covers."""
        return _frame(ClaimResult, self.claim_rows)

    @cached_property
    def verdicts(self) -> VerdictTable:
        """The judgments as arrays, by comparison, repeat and order. @private"""
        return VerdictTable(self.rows, self.invalid, self.options.widening)

    @cached_property
    def judgments(self) -> "pd.DataFrame":
        """The judgment table: a row for each judge, protocol, comparison, repeat and order.

        - `judge`, `protocol`, `dataset`, `comparison_id` and `repeat` name the judgment. `order`
          is "AB" if answer A was shown first, and otherwise "BA".
        - `shown_verdict` is "A" for the answer shown first, "B" for the second, or "tie".
          `canonical_verdict` is "A" for answer A in either order. An invalid judgment has neither.
        - `gold` is the gold label.
        - `outcome` is "ok", "truncated", "refused", "unreadable" or "rejected".
        - `simulated` marks a simulated judge.
        - `calls`, `input_tokens`, `output_tokens` and `reasoning_tokens` count what the judgment
          used, over all of its stages and attempts.

        These columns are there only if they hold something:

        - `cost` is in US dollars, and `verdict_label` is the verdict in the judge's own words.
        - `gold_origin` is "synthetic" or "model-labelled" where people did not give the label.
        - `preference` is the judge's chance that answer A is the better.
        - `votes` counts the raters' labels, and `random_label` marks those of a random sample.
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
        """An `Estimate` of each metric, for each judge, protocol and data set."""
        return _frame(Estimate, self.estimate_rows)

    @cached_property
    def contrasts(self) -> "pd.DataFrame":
        """Each `Contrast` between protocols, on the comparisons that count under both."""
        return _frame(Contrast, self.contrast_rows)

    @cached_property
    def judge_contrasts(self) -> "pd.DataFrame":
        """Each `JudgeContrast`, on the comparisons that count for both judges."""
        return _frame(JudgeContrast, self.judge_contrast_rows)

    @cached_property
    def slices(self) -> "pd.DataFrame":
        """Each `Slice`: the estimates for groups of comparisons, such as each topic."""
        return _frame(Slice, self.slice_rows)

    @cached_property
    def slice_contrasts(self) -> "pd.DataFrame":
        """Each `SliceContrast`: the differences between judges, for the keys given as `by`."""
        return _frame(SliceContrast, self.slice_contrast_rows)

    @cached_property
    def win_rates(self) -> "pd.DataFrame":
        """Each `WinRate`: for each ordered pair of models that met, and for each method."""
        return _frame(WinRate, self.win_rate_rows)

    @cached_property
    def win_rate_slices(self) -> "pd.DataFrame":
        """Each `WinRateSlice`, for the keys of metadata that were sliced by."""
        return _frame(WinRateSlice, self.win_rate_slice_rows)

    @cached_property
    def win_rate_contrasts(self) -> "pd.DataFrame":
        """Each `WinRateContrast`: how far a win rate depends on the judge or the protocol."""
        return _frame(WinRateContrast, self.win_rate_contrast_rows)

    @cached_property
    def same_verdicts(self) -> "pd.DataFrame":
        """Each `SameVerdict`: how often a judge gives the verdict of the reference judge."""
        return _frame(SameVerdict, self.same_verdict_rows)

    @cached_property
    def validity(self) -> "pd.DataFrame":
        """The `Validity` of each judge, protocol and data set: what is invalid or left out."""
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
    return _matching(rows, **wanted)[0]


def _matching(rows: Sequence[Row], **wanted: str) -> Sequence[Row]:
    for key, name in wanted.items():
        present = dict.fromkeys(getattr(row, key) for row in rows)
        if name not in present:
            remedy = choices(name, present) if present else "They hold no row of that kind at all."
            raise InputError(f"The results have no such row with {key} {name!r}. {remedy}")
        rows = [row for row in rows if getattr(row, key) == name]
    return rows


def _frame(kind: type[Struct], rows: Sequence[Any]) -> "pd.DataFrame":
    return frame_of(map(msgspec.structs.asdict, rows), kind.__struct_fields__)


def frame_of(rows: Iterable[dict[str, Any]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame(list(rows), columns=list(columns))
    # A column of nothing but None would not be numeric.
    return frame.astype({name: float for name in _FRACTIONS if name in frame})
