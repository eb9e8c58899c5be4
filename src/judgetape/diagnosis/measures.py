"""What a diagnosis holds. Every number is a fraction, and a mean over comparisons."""

from dataclasses import dataclass, field
from typing import Literal

from judgetape.analysis.robust import ALPHA

Role = Literal["again", "unweighted", "with-sources", "omit", "swap", "reader", "other"]
Cause = Literal["reader_noise", "writer_noise", "noise", "position", "steady", "weights", "sources"]


@dataclass
class Measure:
    """A mean with its 95% interval. A paired difference also has `p`."""

    value: float
    low: float
    high: float
    n: int
    p: float | None = None
    p_adjusted: float | None = None
    """By Holm's method, for a loss, among all the losses of the study."""

    @property
    def sign(self) -> int:
        """1 or -1 where the interval leaves out zero, and 0 where it does not."""
        return (self.low > 0) - (self.high < 0)

    @property
    def is_found(self) -> bool:
        """Whether it is a loss that passes the correction."""
        return self.sign > 0 and self.p_adjusted is not None and self.p_adjusted < ALPHA


@dataclass
class Both:
    """The two headline metrics. Each is None where no comparison counts, as with no labels."""

    agreement: Measure | None
    inconsistency: Measure | None


@dataclass
class Experiment:
    """One variant, against its lock on the same records."""

    variant: str
    role: Role
    description: str
    changed: Measure | None
    """The share of its verdicts that differ from the lock's."""
    changed_beyond_again: Measure | None
    """That share, less the one that a mere second reading changes."""
    level: Both
    difference: Both
    """The variant less the lock."""
    omit: float
    reader: str


@dataclass
class LockDiagnosis:
    judge: str
    lock: str
    reference: str | None
    """The protocol with no lock against which the loss is measured, if the study has one."""
    simulated: bool
    level: Both
    position_lead: Measure | None
    reference_position_lead: Measure | None
    loss: Both
    """The agreement that the lock loses, and the inconsistency that it adds."""
    parts: dict[Cause, Both]
    """They add up to `loss`."""
    experiments: list[Experiment]
    causes: list[Cause] = field(default_factory=list)
    """Those that the evidence supports, the largest first. Empty unless a loss is found."""

    def experiment(self, role: Role) -> Experiment | None:
        return next((each for each in self.experiments if each.role == role), None)

    @property
    def curve(self) -> list[Experiment]:
        """Its variants that omit list items, by the share that they omit."""
        return sorted((it for it in self.experiments if it.role == "omit"), key=lambda it: it.omit)


@dataclass
class Crossing:
    """Two judges that each read both judges' records. Each effect is `judge` less `other`."""

    lock: str
    judge: str
    other: str
    simulated: bool
    as_writer: Both
    """Averaged over the two readers."""
    as_reader: Both
    """Averaged over the two writers."""


@dataclass
class Diagnosis:
    locks: list[LockDiagnosis]
    crossings: list[Crossing]
