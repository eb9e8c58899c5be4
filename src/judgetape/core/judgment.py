"""One row of the judgment table, and the identity of the calls behind it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from judgetape.core.comparison import GoldOrigin
from judgetape.core.text import one_line
from judgetape.core.verdict import Choice, Order, Outcome, Position

RATIONALE_LABELS = (
    "recalls_decisive_criterion",
    "unsupported_claims",
    "contradiction",
    "shortcut",
    "verdict_follows",
    "right_for_wrong_reason",
)


class JudgmentKey(NamedTuple):
    """The identity of a judgment. With a stage and an attempt, it is that of a call.

    `judge`, `protocol` and `dataset` are names, and `comparison` is the comparison's id. `order` is
    "AB" or "BA", and `repeat` counts from 1.
    """

    judge: str
    protocol: str
    dataset: str
    comparison: str
    order: str
    repeat: int

    @property
    def cell(self) -> tuple[str, str]:
        """The judge and the protocol. @private"""
        return self[:2]

    @property
    def full_id(self) -> tuple[str, str]:
        """The comparison's data set and id. @private"""
        return self[2:4]

    def __str__(self) -> str:
        repeat = f", repeat {self.repeat}" if self.repeat > 1 else ""
        return one_line(
            f"judge {self.judge}, protocol {self.protocol}, "
            f"comparison {self.dataset}/{self.comparison}, order {self.order}{repeat}"
        )


class LockAudit(Struct, frozen=True, gc=False):
    """What the records that a locked deciding call saw let through."""

    names_winner: bool
    copied_share: float
    """The share of the records that is copied word for word from the sources."""
    length_ratio: float
    """The records' length over the sources'."""


class Judgment(Struct, gc=False):
    """One judge's decision on one comparison in one order. None means invalid or unknown."""

    comparison_id: str
    dataset: str
    judge: str
    protocol: str
    order: Order
    shown_verdict: Position | None
    canonical_verdict: Choice | None
    gold: Choice | None = None
    """The label, which may be a tie. None if the comparison has none."""
    repeat: int = 1
    outcome: Outcome = "ok"
    simulated: bool = False
    calls: int | None = None
    input_tokens: int | None = None
    """Cached tokens included."""
    output_tokens: int | None = None
    """Reasoning tokens included."""
    reasoning_tokens: int | None = None
    labels: tuple[bool, ...] | None = None
    """A labelling model's answers, in the order of RATIONALE_LABELS."""
    labels_simulated: bool = False
    """Whether the labelling model is simulated, whatever the judge is."""
    audit: LockAudit | None = None
    """None unless the protocol is locked and its records were audited."""
    gold_origin: GoldOrigin = ""
    cluster: str = ""
    """Comparisons that share it, in any data set, are not independent. Empty: it stands alone."""
    length_a: int | None = None
    """Answer A's length, in characters."""
    length_b: int | None = None
    metadata: Mapping[str, Any] = {}
    """The comparison's, for slices. `model_a` and `model_b` name who wrote each answer."""
    verdict_label: str = ""
    """The verdict in the judge's own words, such as `A>>B`."""
    cost: float | None = None
    """In US dollars, for all of its calls."""
    changed: bool | None = None
    """For a variant: whether the verdict differs from its base's. None unless both are valid."""
    record_failed: bool = False
    """Whether it is invalid because an earlier stage failed, so that nothing was decided."""
    weights_vary: bool | None = None
    """For an audited lock: whether a record gives its criteria different weights. None unless some
    record has two weights."""
    judge_is_file: bool = False
    """Whether `judge` is just the name of the table's file, which a public report must hide."""
    preference: float | None = None
    """The chance that answer A is the better. Without it, the verdict stands for 1, 0 or ½."""
    votes: Mapping[str, int] = {}
    """How many raters gave the comparison each of the labels "A", "B" and "tie"."""
    random_label: bool = False
    """Whether the comparison was drawn at random to be labelled, as `judgetape label` does."""
