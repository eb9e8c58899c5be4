"""What a diagnosis holds. Every number is a fraction, and a mean over comparisons."""

from dataclasses import dataclass, field
from typing import Literal

from judgetape.analysis.robust import ALPHA

Role = Literal["again", "unweighted", "with-sources", "omit", "swap", "reader", "other"]
Cause = Literal["reader_noise", "writer_noise", "noise", "position", "steady", "weights", "sources"]


@dataclass
class Measure:
    """A mean over `n` comparisons, `value`, whose 95% interval runs from `low` to `high`."""

    value: float
    low: float
    high: float
    n: int
    p: float | None = None
    """For a difference, the p-value of the test that it is zero."""
    p_adjusted: float | None = None
    """For a loss, that p-value after Holm's correction among all the losses of the study."""

    @property
    def sign(self) -> int:
        """It is 1 if the interval is above zero, -1 if it is below, and 0 if it holds zero."""
        return (self.low > 0) - (self.high < 0)

    @property
    def is_found(self) -> bool:
        """Whether it is a loss that passes the correction."""
        return self.sign > 0 and self.p_adjusted is not None and self.p_adjusted < ALPHA


@dataclass
class Both:
    """One quantity, measured in `agreement` and in order `inconsistency`.

    Either is None if no comparison counts in it, as happens to agreement when there are no labels.
    """

    agreement: Measure | None
    inconsistency: Measure | None


@dataclass
class Experiment:
    """The result of one variant, beside that of its lock on the same records."""

    variant: str
    """The variant's name."""
    role: Role
    """What it tests, such as "again" for a second reading, or "reader" for another judge's."""
    description: str
    """What it changes, in words."""
    changed: Measure | None
    """The share of its verdicts that differ from the lock's."""
    changed_beyond_again: Measure | None
    """That share, minus the share that a mere second reading changes, if the study has one."""
    level: Both
    """The variant's own agreement and inconsistency."""
    difference: Both
    """The variant's agreement and inconsistency, minus the lock's."""
    omit: float
    """The chance with which it leaves out each list item of the record."""
    reader: str
    """The name of the judge that makes its deciding call."""


@dataclass
class LockDiagnosis:
    """The diagnosis of one `judge` under the protocol `lock`."""

    judge: str
    lock: str
    reference: str | None
    """The protocol with no lock against which the loss is measured, if the study has one."""
    simulated: bool
    """Whether any of the verdicts came from a simulated judge."""
    level: Both
    """The lock's own agreement and inconsistency."""
    position_lead: Measure | None
    """The share of the lock's verdicts for the first answer, minus the share for the second."""
    reference_position_lead: Measure | None
    """The same measure under `reference`."""
    loss: Both
    """The agreement that the lock loses, and the inconsistency that it adds."""
    parts: dict[Cause, Both]
    """The loss, split by cause. The parts add up to `loss`."""
    experiments: list[Experiment]
    """The results of the lock's variants."""
    causes: list[Cause] = field(default_factory=list)
    """The causes that the evidence supports, largest first. It is empty if no loss is found."""

    def experiment(self, role: Role) -> Experiment | None:
        """Return the first of `experiments` that has this `role`, or None."""
        return next((each for each in self.experiments if each.role == role), None)

    @property
    def curve(self) -> list[Experiment]:
        """The variants that omit list items, sorted by the share that they omit."""
        return sorted((it for it in self.experiments if it.role == "omit"), key=lambda it: it.omit)


@dataclass
class Crossing:
    """A comparison of two judges, `judge` and `other`, that each read both judges' records."""

    lock: str
    """The protocol under which they wrote and read the records."""
    judge: str
    other: str
    simulated: bool
    """Whether either judge is simulated."""
    as_writer: Both
    """`judge` minus `other` as the writer, averaged over the two readers."""
    as_reader: Both
    """`judge` minus `other` as the reader, averaged over the two writers."""


@dataclass
class Diagnosis:
    """The numbers behind a diagnosis. They are all fractions."""

    locks: list[LockDiagnosis]
    """There is an entry for each judge and lock."""
    crossings: list[Crossing]
    """There is an entry for each pair of judges that read each other's records."""
