"""What a calibration found."""

from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from judgetape.core.json_text import json_text
from judgetape.simulation.parameters import JudgeModel, preset_text

Verdict = Literal["fits", "untestable", "nothing fits"]

_COMMENTS = {"fixed": "fixed with --set", "no evidence": "has no effect on the fitted protocols"}


class FittedFigure(Struct, frozen=True):
    protocol: str
    metric: str
    n: int
    observed: float
    fitted: float
    reference: str | None = None


class FittedContrast(Struct, frozen=True):
    protocol: str
    reference: str
    metric: str
    observed: float
    fitted: float
    missed: bool
    """Whether the two differ by more than chance allows."""


class Spread(Struct, frozen=True):
    parameter: str
    value: float
    low: float
    high: float
    status: str
    """`narrowed`; `not identified` if most of the usual values fit; `no evidence` if it acts in
    no observed protocol; or `fixed`."""
    open_below: bool = False
    open_above: bool = False
    """Whether the range ends there only because the search did, so that the truth may be beyond."""

    @property
    def ends(self) -> tuple[str, str]:
        """The range's two ends, in words."""
        below, above = " or less" * self.open_below, " or more" * self.open_above
        return f"{self.low:z.2f}{below}", f"{self.high:z.2f}{above}"


class Test(Struct, frozen=True):
    chi_square: float
    limit: float
    figures: int
    """Those that could have been missed. A rate of ties, where no judge ever tied, is not one."""
    fitted: int
    """The parameters that were spent on them."""

    @property
    def degrees_of_freedom(self) -> int:
        return max(self.figures - self.fitted, 0)


@dataclass(frozen=True)
class Calibration:
    judge: str
    simulated: bool
    """Whether the observed judge was itself simulated."""
    model: JudgeModel
    """A typical good fit or, if nothing fits, the closest."""
    test: Test
    figures: list[FittedFigure]
    contrasts: list[FittedContrast]
    notes: list[str]
    good_fits: int = 0
    spreads: list[Spread] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        is_missed = any(contrast.missed for contrast in self.contrasts)
        if self.test.chi_square > self.test.limit or is_missed:
            return "nothing fits"
        return "fits" if self.test.degrees_of_freedom else "untestable"

    def to_json(self) -> str:
        document = {
            "judge": self.judge,
            "simulated": self.simulated,
            "verdict": self.verdict,
            "fits": None if self.verdict == "untestable" else self.verdict == "fits",
            "chi_square": self.test.chi_square,
            "chi_square_limit": self.test.limit,
            "degrees_of_freedom": self.test.degrees_of_freedom,
            "good_fits": self.good_fits,
            "figures": self.figures,
            "contrasts": self.contrasts,
            "parameters": self.spreads,
            "notes": self.notes,
        }
        return json_text(document)

    def preset(self) -> str:
        comments = {
            spread.parameter: _COMMENTS.get(spread.status, f"good fits: {' to '.join(spread.ends)}")
            for spread in self.spreads
        }
        return preset_text(self.model, comments)
