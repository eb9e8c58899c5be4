"""The numbers that a set of judgments gives, as typed rows, JSON and DataFrames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from judgetape.analysis.arrays import VerdictTable
from judgetape.analysis.options import InvalidRule, Options
from judgetape.analysis.table.columns import table_columns
from judgetape.core.errors import InputError, choices
from judgetape.core.json_text import json_text
from judgetape.core.judgment import Judgment

if TYPE_CHECKING:
    import pandas as pd

POOLED = "all"
"""The `dataset` of a row that pools every data set."""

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


class Estimate(Struct, frozen=True, gc=False):
    """One row of `Results.estimates`: the value of one metric, for one judge and protocol."""

    judge: str
    """The judge's name."""
    protocol: str
    """The protocol's name."""
    dataset: str
    """The name of the data set, or "all" in a row that pools every data set."""
    metric: str
    """What was measured, such as "agreement" or "inconsistency"."""
    n: int
    """The number of comparisons that count."""
    value: float | None
    """The estimate itself, or None if no comparison counts. A rate is a fraction."""
    low: float | None
    """The lower end of the 95% interval, or None if there is no interval."""
    high: float | None
    """The upper end of the 95% interval, or None if there is no interval."""
    left_out: int = 0
    """The number of comparisons that were judged, but do not count."""
    simulated: bool = False
    """Whether the number comes from a simulated judge or labeller."""
    model_labelled: bool = False
    """Whether the number rests on labels that a model gave."""
    exploratory: bool = False
    """Whether the number is only a hint to follow up, which cannot be a finding."""
    clusters: int = 0
    """The number of independent groups that the `n` comparisons fall into."""
    p: float | None = None
    """For "position_lead" and other leads, the p-value of the test that the lead is zero."""
    p_adjusted: float | None = None
    """That p-value after Holm's correction. Only a pooled row has it."""


class Slice(Estimate, frozen=True, gc=False):
    """One row of `Results.slices`: an `Estimate` for one group of comparisons."""

    by: str = ""
    """The key that the comparisons were grouped by, such as "topic"."""
    group: str = ""
    """The value of that key in this group, such as "maths"."""


class Contrast(Struct, frozen=True, gc=False):
    """One row of `Results.contrasts`: the difference between two protocols, for one judge.

    `judge`, `dataset`, `metric`, `low`, `high`, `left_out`, `simulated`, `model_labelled`,
    `exploratory`, `clusters` and `p_adjusted` mean what they do in an `Estimate`.
    """

    judge: str
    protocol: str
    """The protocol that is being tested."""
    reference: str
    """The protocol that is subtracted from it."""
    dataset: str
    metric: str
    n: int
    """The number of comparisons that count under both protocols."""
    value: float | None
    """`level` minus `reference_level`, or None if no comparison counts."""
    low: float | None
    high: float | None
    left_out: int = 0
    simulated: bool = False
    model_labelled: bool = False
    exploratory: bool = False
    clusters: int = 0
    p: float | None = None
    """The p-value of the test that the difference is zero."""
    p_adjusted: float | None = None
    level: float | None = None
    """The value of `protocol` on the `n` comparisons."""
    reference_level: float | None = None
    """The value of `reference` on the same comparisons."""
    among_valid: float | None = None
    """Where invalid judgments count as wrong, the difference on the comparisons that have none."""


class JudgeContrast(Contrast, frozen=True, gc=False):
    """One row of `Results.judge_contrasts`: a `Contrast` between two judges.

    It gives `judge` under `protocol`, minus `reference_judge` under the protocol `reference`.
    """

    reference_judge: str = ""
    """The judge that is subtracted."""


class SliceContrast(JudgeContrast, frozen=True, gc=False):
    """One row of `Results.slice_contrasts`: a `JudgeContrast` for the `group` of the key `by`."""

    by: str = ""
    group: str = ""


class SameVerdict(Estimate, frozen=True, gc=False):
    """One row of `Results.same_verdicts`: an `Estimate` of how often two judges agree.

    It needs no labels. Its `metric` is "same_verdict".
    """

    reference: str = ""
    """The other judge's protocol."""
    reference_judge: str = ""
    """The other judge."""


class WinRate(Struct, frozen=True, gc=False):
    """One row of `Results.win_rates`: how often `model` beats `against`. A tie counts half.

    `judge`, `protocol`, `dataset`, `value`, `low`, `high`, `left_out` and `simulated` mean what
    they do in an `Estimate`.
    """

    judge: str
    protocol: str
    dataset: str
    model: str
    against: str
    method: str
    """Whose rate it is: the "judge"'s, the "labels"', or the judge's "corrected" by labels."""
    n: int
    """The number of comparisons that it rests on."""
    labelled: int
    """The number of those that have a label. For a corrected rate, a label drawn at random."""
    value: float | None
    low: float | None
    high: float | None
    left_out: int = 0
    simulated: bool = False
    bias: float | None = None
    """For the judge's rate: how far it lies above the labels', on the labelled comparisons."""
    bias_low: float | None = None
    """The lower end of the 95% interval of `bias`."""
    bias_high: float | None = None
    """Its upper end."""


class WinRateSlice(WinRate, frozen=True, gc=False):
    """One row of `Results.win_rate_slices`: a `WinRate` for the `group` of the key `by`."""

    by: str = ""
    group: str = ""


class WinRateContrast(JudgeContrast, frozen=True, gc=False):
    """One row of `Results.win_rate_contrasts`: a `JudgeContrast` of the judges' own win rates.

    The rate is that of `model` over `against`. Between two protocols, the two judges are the same.
    """

    model: str = ""
    against: str = ""


class Leader(Struct, frozen=True):
    """A judge that is clearly the best, or the most biased, of those that were compared."""

    line_up: str
    """The protocol under which the judges were compared."""
    metric: str
    """What it leads in: "agreement", "position_lead" or "length_lead"."""
    judge: str
    """The judge whose value lies further from zero than that of every other."""
    protocol: str
    """That judge's own protocol, which differs from `line_up` if it has only one."""
    judges: int
    """The number of judges that were compared."""
    p_adjusted: float
    """The p-value of its narrowest lead, corrected for the number of tests."""


Row = TypeVar("Row", bound=Estimate | Contrast | WinRate)


class Validity(Struct, frozen=True):
    """One row of `Results.validity`: how many judgments are invalid, and what that leaves out.

    There is a row for each `judge`, `protocol` and `dataset`.
    """

    judge: str
    protocol: str
    dataset: str
    judgments: int
    """The number of judgments, valid or not."""
    invalid_judgments: int
    """The number of judgments that have no verdict."""
    outcomes: dict[str, int]
    """The invalid judgments, counted by how they ended, as in `{"truncated": 3}`."""
    comparisons: int
    """The number of comparisons that were judged."""
    left_out: int
    """The number of those that do not count in agreement and inconsistency."""
    reasons: dict[str, int]
    """The same, counted by cause: an outcome, or "missing" if an order has no judgment."""
    agreement_if_wrong: float | None
    """What agreement would be if the comparisons that were left out had all been wrong."""
    agreement_if_right: float | None
    """What agreement would be if they had all been right."""
    simulated: bool
    """Whether the judge is simulated."""
    one_order: bool = False
    """Whether no comparison was judged in both orders."""


class Claim(Struct, frozen=True, kw_only=True):
    """That a number lies `above` a line, `below` one, or `within` a margin of no effect."""

    name: str = ""
    """The claim's name in the study."""
    judge: str = ""
    """The judge's name."""
    protocol: str = ""
    """The protocol's name."""
    metric: str = "agreement"
    """What is measured, such as "agreement" or "win_rate"."""
    dataset: str = POOLED
    """The name of the data set, or "all"."""
    reference: str = ""
    """For a claim on a difference, the protocol that is subtracted."""
    reference_judge: str = ""
    """For a claim on a difference between judges, the judge that is subtracted."""
    model: str = ""
    """For a win rate, the model whose rate it is."""
    against: str = ""
    """For a win rate, the model that it met."""
    method: str = ""
    """For a win rate: "corrected" if the study has such a rate, and otherwise "judge"."""
    above: float | None = None
    below: float | None = None
    within: float | None = None

    @property
    def is_contrast(self) -> bool:
        """Whether it sets two judges or protocols against each other."""
        return bool(self.reference or self.reference_judge)

    @property
    def is_difference(self) -> bool:
        """Whether its number is one of them less the other, as all but "same_verdict" are."""
        return self.is_contrast and self.metric != "same_verdict"

    @property
    def cells(self) -> list[tuple[str, str]]:
        """Its judge and protocol, and then those that are subtracted. @private"""
        subtracted = [(self.reference_judge or self.judge, self.reference)]
        return [(self.judge, self.protocol), *(subtracted if self.is_contrast else ())]


class ClaimResult(Claim, frozen=True, kw_only=True):
    """One row of `Results.claims`: a `Claim` for one judge and protocol, with its number.

    `n`, `value`, `low`, `high`, `clusters`, `left_out` and `simulated` are as in an `Estimate`.
    """

    n: int = 0
    value: float | None = None
    low: float | None = None
    high: float | None = None
    status: Literal["holds", "fails", "undecided"] = "undecided"
    """It holds if the whole interval is where the claim says, and fails if none of it is."""
    more: int | None = None
    """If it is undecided, about how many more comparisons would probably settle it.

    For a corrected win rate it counts labels. It is None if no likely number would do.
    """
    look: int | None = None
    """With `stop_early`, the look at which it was settled, or else the last."""
    clusters: int = 0
    left_out: int = 0
    simulated: bool = False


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
