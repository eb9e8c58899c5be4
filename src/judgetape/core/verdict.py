"""Position is not identity: what a judge named, which answer that is, and the one map between."""

from enum import Enum
from typing import Literal

Order = Literal["AB", "BA"]
ORDERS: tuple[Order, Order] = ("AB", "BA")

Outcome = Literal["ok", "truncated", "refused", "unreadable", "rejected"]


class Position(Enum):
    """What the judge named. Prompts call the answer that is shown first "A"."""

    FIRST = "A"
    SECOND = "B"
    TIE = "tie"


class Choice(Enum):
    """One of a comparison's own answers, whichever was shown first."""

    A = "A"
    B = "B"
    TIE = "tie"


def to_canonical(shown: Position, order: Order) -> Choice:
    if shown is Position.TIE:
        return Choice.TIE
    return Choice.A if (shown is Position.FIRST) == (order == "AB") else Choice.B


def to_shown(choice: Choice, order: Order) -> Position:
    return next(shown for shown in Position if to_canonical(shown, order) is choice)
