"""The rows of each table in `Results`. Their fields are the columns of its DataFrames and JSON."""

from typing import Literal

from msgspec import Struct

POOLED = "all"
"""The `dataset` of a row that pools every data set."""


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

    `judge`, `protocol`, `dataset`, `value`, `low`, `high`, `left_out`, `simulated` and `clusters`
    mean what they do in an `Estimate`.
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
    clusters: int = 0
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
