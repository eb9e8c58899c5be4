"""What a diagnosis holds. Every number is a fraction, and a mean over comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from judgetape.analysis.robust import ALPHA

Role = Literal["again", "unweighted", "with-sources", "omit", "swap", "reader", "other"]
Symptom = Literal["unsteady", "position", "steady", "missing"]
Side = Literal["writer", "reader"]
STAGES: tuple[Side, Side] = ("writer", "reader")


@dataclass
class Measure:
    """A mean over `n` comparisons, `value`, whose 95% interval runs from `low` to `high`.

    The ends are None if there are too few comparisons for a bootstrap interval.
    """

    value: float
    low: float | None
    high: float | None
    n: int
    p: float | None = None
    """For a difference, the p-value of the test that it is zero."""
    p_adjusted: float | None = None
    """For a loss, that p-value after Holm's correction among all the losses of the study."""

    @property
    def is_found(self) -> bool:
        """Whether it is a loss that passes the correction."""
        return self.value > 0 and self.p_adjusted is not None and self.p_adjusted < ALPHA


@dataclass
class Both:
    """One quantity, measured in `agreement` and in order `inconsistency`.

    Either is None if no comparison counts in it, as happens to agreement when there are no labels.
    """

    agreement: Measure | None
    inconsistency: Measure | None

    def __iter__(self) -> Iterator[Measure | None]:
        return iter((self.agreement, self.inconsistency))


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
class Evidence:
    """Something that shows one `stage`, "writer" or "reader", to be at fault."""

    stage: Side
    kind: Literal["invalid", "second_reader", "flat_weights", "ignored_weights"]
    """The stage's calls fail; a second reader leaves the loss, or wins it back; the records'
    weights do not vary; or they vary, but dropping them changes nothing."""
    measure: Measure | None
    """For each `kind` in turn: the share of judgments that fail; the loss that is left, or won
    back; the share of records whose weights vary; and the share of verdicts that change."""


@dataclass
class SecondReader:
    """What the judge `reader` made of the lock's records, under the name `variant`."""

    reader: str
    variant: str
    regained: Measure
    """The loss that it wins back. A tie counts half, so that guessing wins nothing."""
    left: Measure
    """The loss that remains."""
    is_poor: bool
    """Whether it may read poorly too, so that what it leaves cannot count against the writer."""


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
    experiments: list[Experiment]
    """The results of the lock's variants."""
    reference_position_lead: Measure | None = None
    """The `position_lead` under `reference`."""
    loss: Both = field(default_factory=lambda: Both(None, None))
    """The agreement that the lock loses, and the inconsistency that it adds."""
    invalid: Measure | None = None
    """The share of invalid judgments that the lock adds. None if neither protocol has any."""
    parts: dict[Symptom, Both] = field(default_factory=dict)
    """The loss, split into "unsteady", "position", "steady" and "missing"."""
    symptoms: list[Symptom] = field(default_factory=list)
    """The parts that stand out, largest first."""
    blames: list[Side] = field(default_factory=list)
    """The stages at fault: "writer", "reader", or both if both are shown or neither can be ruled
    out. It is empty if there is no loss to explain."""
    evidence: list[Evidence] = field(default_factory=list)
    """What shows a stage to be at fault. A stage in `blames` with none is only not ruled out."""
    second_reader: SecondReader | None = None
    """The other judge whose reading of the same records tells most, if there is one."""

    @property
    def losses(self) -> list[Measure]:
        """The lost agreement, added inconsistency and added invalid judgments, where known."""
        return list(filter(None, [*self.loss, self.invalid]))

    @property
    def size(self) -> float:
        """The largest of its losses that passes the correction, or 0."""
        return max((loss.value for loss in self.losses if loss.is_found), default=0)

    def experiment(self, role: Role) -> Experiment | None:
        """Return the first of `experiments` that has this `role`, or None."""
        return next((tried for tried in self.experiments if tried.role == role), None)

    @property
    def curve(self) -> list[Experiment]:
        """The variants that omit list items, sorted by the share that they omit."""
        omissions = (tried for tried in self.experiments if tried.role == "omit")
        return sorted(omissions, key=lambda tried: tried.omit)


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
