"""Position is not identity: what a judge named, which answer that is, and the one map between."""

from enum import Enum
from typing import Literal

Order = Literal["AB", "BA"]
ORDERS: tuple[Order, Order] = ("AB", "BA")

Outcome = Literal["ok", "truncated", "refused", "unreadable", "rejected"]


class _Member(Enum):
    # An Enum's own hash runs in Python, and every judgment is looked up by these several times.
    __hash__ = object.__hash__


class Position(_Member):
    """What the judge named. Prompts call the answer that is shown first "A"."""

    FIRST = "A"
    SECOND = "B"
    TIE = "tie"


class Choice(_Member):
    """One of a comparison's own answers, whichever was shown first."""

    A = "A"
    B = "B"
    TIE = "tie"


_CANONICAL = {
    "AB": {Position.FIRST: Choice.A, Position.SECOND: Choice.B, Position.TIE: Choice.TIE},
    "BA": {Position.FIRST: Choice.B, Position.SECOND: Choice.A, Position.TIE: Choice.TIE},
}


def to_canonical(shown: Position, order: Order) -> Choice:
    return _CANONICAL[order][shown]


def to_shown(choice: Choice, order: Order) -> Position:
    return next(shown for shown in Position if to_canonical(shown, order) is choice)
