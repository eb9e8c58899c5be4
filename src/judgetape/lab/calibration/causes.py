"""Which losses the figures demand: those without which the best fit is clearly worse."""

from collections.abc import Collection

from msgspec import Struct

from judgetape.lab.calibration.problem import Problem
from judgetape.lab.calibration.search import Fit, Goal, converged, improved, measured
from judgetape.lab.counting import Doubles
from judgetape.simulation.parameters import LOSSES

SUSPECTS = (*LOSSES, "reader_bias")

_CLEARLY_WORSE = 11.0
"""A rise in chi-square that chance gives one time in a thousand."""
_EACH_MORE = 1.5
"""What is added to it for each further loss that is switched off at once."""
_AS_GOOD = 6.0
_BEYOND_DOUBT = 40.0


class Causes(Struct, frozen=True):
    needed: tuple[str, ...] = ()
    """The losses for which no others can stand in, the clearest first."""
    needs_more: bool = False
    """Whether the figures demand some loss besides those, without saying which."""
    enough: tuple[str, ...] = ()
    """If so, the losses of which any one would do, the best first. A mixture might do too."""


def causes(problem: Problem, best: Fit, good: Doubles) -> tuple[Causes, list[Doubles]]:
    """The causes, and the fits found on the way that do without some loss."""
    others: list[Doubles] = []
    free, neutral = problem.space.free, problem.space.neutral
    suspects = [index for index, name in enumerate(free) if name in SUSPECTS]

    def without(held: Collection[int], start: Fit) -> Goal:
        aim = start.position.copy()
        aim[list(held)] = neutral[list(held)]
        return Goal(aim, held=held)

    def ceiling(held: int) -> float:
        return best.misfit + _CLEARLY_WORSE + _EACH_MORE * max(held - 1, 0)

    def refit(held: Collection[int]) -> Fit | None:
        """The best fit without these losses, if it is clearly worse."""
        fit = converged(problem, best, without(held, best), 3, enough=ceiling(len(held)))
        if ceiling(len(held)) < fit.misfit < best.misfit + _BEYOND_DOUBT:
            # The search may have stalled, so it begins again where every other loss has a part.
            start = best.position.copy()
            start[suspects] = problem.space.guess[suspects]
            goal = without(held, best._replace(position=start))
            again = measured(problem, goal.aim, best.slopes)
            again = converged(problem, again, goal, 2, enough=ceiling(len(held)))
            fit = min(fit, again, key=lambda each: each.misfit)
        if fit.misfit <= ceiling(1):
            others.append(fit.position)
        return fit if fit.misfit > ceiling(len(held)) else None

    lows, highs = good.min(axis=0), good.max(axis=0)
    never_absent = [it for it in suspects if not lows[it] <= neutral[it] <= highs[it]]
    misfits = {index: fit.misfit for index in never_absent if (fit := refit([index]))}
    needed = tuple(free[index] for index in sorted(misfits, key=lambda index: -misfits[index]))
    rest = {index for index in suspects if index not in misfits}
    bare = refit(rest) if rest else None
    if bare is None:
        return Causes(needed), others
    bare = measured(problem, bare.position, best.slopes)
    alone = {it: improved(problem, bare, without(rest - {it}, bare), 6).misfit for it in rest}
    limit = min(min(alone.values()) + _AS_GOOD, ceiling(len(rest) - 1))
    ranked = sorted(rest, key=alone.__getitem__)
    return Causes(
        needed, True, tuple(free[index] for index in ranked if alone[index] <= limit)
    ), others
