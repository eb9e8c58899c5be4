"""The judges among which a fit looks.

A position gives each free parameter's place. From 0 to 1 it spans the usual values, among which a
search begins and to which it is drawn. It goes beyond them as far as the figures lead it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgetape.lab.counting import Doubles
from judgetape.simulation.parameters import Parameters


class Searched(NamedTuple):
    low: float
    high: float
    guess: float
    is_size: bool = True
    """Whether it is in units of the score, and so grows with the judge's whole view."""
    power: int = 1
    """2 where a little of it does nothing, so that a search in its plain size would stall at 0."""
    furthest: tuple[float, float] | None = None
    """How far the search may go, if that is beyond the usual values from `low` to `high`."""

    @property
    def limits(self) -> tuple[float, float]:
        return self.furthest or (self.low, self.high)


SEARCHED = {
    "label_noise": Searched(0, 2.5, 0.7, is_size=False),
    "taste": Searched(0, 2.5, 0.5, is_size=False),
    "noise": Searched(0, 1.5, 0.25, furthest=(0, 4)),
    "structure": Searched(0.3, 2.5, 1, is_size=False),
    "position_bias": Searched(-2.5, 2.5, 0, furthest=(-4, 4)),
    "tie_band": Searched(0, 1.5, 0.01, furthest=(0, 4)),
    "order_effect": Searched(0, 1.5, 0.1, furthest=(0, 4)),
    "structured_bias": Searched(-1.5, 1.5, 0, furthest=(-2, 2)),
    "reader_bias": Searched(-1, 1, 0, furthest=(-2, 2)),
    "length_bias": Searched(-2, 2, 0, furthest=(-4, 4)),
    "misleading": Searched(0, 1, 0.03, is_size=False),
    "omission": Searched(0, 0.8, 0.1, is_size=False, furthest=(0, 1)),
    "rounding": Searched(0, 2.5, 0.6, power=2),
    "flattening": Searched(0, 1, 0.3, is_size=False),
    "framing": Searched(-0.5, 0.5, 0, furthest=(-1, 1)),
    "drift": Searched(0, 1, 0.2, power=2, furthest=(0, 2)),
    "reader_noise": Searched(0, 1, 0.1, furthest=(0, 4)),
    "anchoring": Searched(0, 1, 0.4, is_size=False),
    "context_gain": Searched(0, 1, 0.5, is_size=False),
    "repair": Searched(0, 1, 0.5, is_size=False),
}
"""All that the model's story makes plausible, and some more."""


@dataclass(frozen=True)
class Space:
    base: Parameters
    free: tuple[str, ...]
    folds_taste: bool
    """Verdicts cannot tell `taste` from `label_noise`: moving error from one to the other, and
    scaling every size to match, changes no pattern's chance. So where both are free, the search
    keeps `taste` at 0, and `unfolded` gives the other judges on that ridge."""

    @classmethod
    def around(cls, base: Parameters, fixed: Mapping[str, float]) -> "Space":
        pins_scale = any(value and name in _SIZES for name, value in fixed.items())
        folds = not pins_scale and not {"taste", "label_noise"} & set(fixed)
        held = {*fixed, *["taste"] * folds}
        return cls(base, tuple(name for name in SEARCHED if name not in held), folds)

    @cached_property
    def _ends(self) -> Doubles:
        rows = [SEARCHED[name] for name in self.free]
        return np.reshape([(row.low, row.high, row.power) for row in rows], (-1, 3)).T

    @cached_property
    def limits(self) -> tuple[Doubles, Doubles]:
        """The lowest and the highest position."""
        least, most = (
            self.position_of({name: SEARCHED[name].limits[end] for name in self.free})
            for end in (0, 1)
        )
        return least, most

    @property
    def guess(self) -> Doubles:
        return self.position_of({name: SEARCHED[name].guess for name in self.free})

    def position_of(self, values: Mapping[str, float]) -> Doubles:
        low, high, power = self._ends
        shares = (np.array([values[name] for name in self.free]) - low) / (high - low)
        return np.asarray(shares**power)

    def values_at(self, position: Doubles) -> dict[str, float]:
        low, high, power = self._ends
        values = low + position ** (1 / power) * (high - low)
        # At a limit, rounding could leave a share just outside its bounds.
        return dict(zip(self.free, values.round(12).tolist(), strict=True))

    def judge_at(self, position: Doubles) -> Parameters:
        return replace(self.base, **self.values_at(position))

    def unfolded(self, position: Doubles, share: float) -> dict[str, float]:
        """The values of an equal judge, whose own taste makes this `share` of the lasting error."""
        values = self.values_at(position)
        if not self.folds_taste:
            return values
        whole = 1 + values["label_noise"] ** 2
        view = whole**share
        return {
            **{
                name: value * math.sqrt(view) if name in _SIZES else value
                for name, value in values.items()
            },
            "taste": math.sqrt(view - 1),
            "label_noise": math.sqrt(max(whole / view - 1, 0)),
        }


_SIZES = {name for name, searched in SEARCHED.items() if searched.is_size}
