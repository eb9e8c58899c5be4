"""Least squares on a simulation: the best fit, other likely ones, and each parameter's limits.

A simulation of every parameter's slope is dear, so slopes are carried from point to point, and
corrected by each step. Every fit that is reported was itself simulated.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgetape.lab.calibration.problem import Problem
from judgetape.lab.counting import Doubles

RISE = 7.0
"""How far above the best one a good fit's chi-square may lie: about 2.6 standard errors."""

_PRIOR_PULL = math.sqrt(12)
"""One over the standard deviation of a position that could be anywhere."""
_STEP_ERRORS = 3
"""Rates move in jumps, so a slope shows only over a step that moves them by some errors."""
_SHORTEST_STEP, _LONGEST_STEP = 0.01, 0.15
_STRIDES = 8
_LONG_STRIDE = 0.3
"""Slopes do not carry further, so a bad fit after a longer stride may be the search's fault."""


class Fit(NamedTuple):
    position: Doubles
    errors: Doubles
    slopes: Doubles

    @property
    def misfit(self) -> float:
        """Its chi-square."""
        return float(self.errors @ self.errors)


class Goal(NamedTuple):
    aim: Doubles
    pull: float = 1.0
    """Toward `aim`. At 1, it settles what the figures leave open, and little else."""
    jolt: Doubles | float = 0.0
    """Added to the errors, to stand for another sample of the same size."""
    held: Sequence[int] = ()
    """The parameters that must be exactly at their aims."""

    def residuals(self, position: Doubles, errors: Doubles) -> Doubles:
        return np.append(errors + self.jolt, self.pull * (position - self.aim))

    def cost(self, fit: Fit) -> float:
        if any(fit.position[index] != self.aim[index] for index in self.held):
            return math.inf
        return float((self.residuals(fit.position, fit.errors) ** 2).sum())


def measured(problem: Problem, position: Doubles, earlier: Doubles | None = None) -> Fit:
    """The fit at `position`, with fresh slopes. `earlier` slopes set the lengths of the steps."""
    errors = problem.errors(position)
    steps = np.full(len(position), 0.05) if earlier is None else _steps(earlier)
    steps = np.where(position + steps <= problem.space.limits[1], steps, -steps)
    nearby = [problem.errors(position + step) for step in np.diag(steps)]
    return Fit(position, errors, (np.reshape(nearby, (-1, len(errors))) - errors).T / steps)


def _steps(slopes: Doubles) -> Doubles:
    lengths = _STEP_ERRORS / (np.linalg.norm(slopes, axis=0) + 1e-9)
    steps: Doubles = lengths.clip(_SHORTEST_STEP, _LONGEST_STEP)
    return steps


def improved(problem: Problem, fit: Fit, goal: Goal, tries: int, enough: float = 0.0) -> Fit:
    """Take up to `tries` damped steps. Stop early at a misfit of `enough`."""
    damping = 0.1
    for _ in range(tries):
        position = _next_position(problem, fit, goal, damping)
        move, before = position - fit.position, goal.cost(fit)
        if not move.any() or before - goal.cost(_foreseen(fit, position)) < 0.2:
            break
        errors = problem.errors(position)
        # Broyden's update, in which each parameter counts by its effect.
        weights = move / _steps(fit.slopes) ** 2
        surprise = errors - fit.errors - fit.slopes @ move
        tried = Fit(position, errors, fit.slopes + np.outer(surprise, weights) / (weights @ move))
        if goal.cost(tried) < before:
            fit, damping = tried, damping / 2
        else:
            fit, damping = fit._replace(slopes=tried.slopes), damping * 3 + 0.2
        if fit.misfit <= enough:
            break
    return fit


def _foreseen(fit: Fit, position: Doubles) -> Fit:
    return Fit(position, fit.errors + fit.slopes @ (position - fit.position), fit.slopes)


def _next_position(problem: Problem, fit: Fit, goal: Goal, damping: float) -> Doubles:
    from scipy.optimize import lsq_linear

    least, most = problem.space.limits
    position, held = fit.position.copy(), list(goal.held)
    position[held] = goal.aim[held]
    free = np.delete(np.arange(len(position)), held)
    if len(free):
        residuals = goal.residuals(position, _foreseen(fit, position).errors)
        brakes = np.diag(damping / _steps(fit.slopes))
        matrix = np.vstack([fit.slopes, goal.pull * np.eye(len(position)), brakes])[:, free]
        wanted = np.append(-residuals, np.zeros(len(position)))
        room = ((least - position)[free], (most - position)[free])
        position[free] += lsq_linear(matrix, wanted, room, method="bvls").x  # type: ignore[operator]
    return position.clip(least, most)


def converged(problem: Problem, fit: Fit, goal: Goal, rounds: int) -> Fit:
    """Measure the slopes anew between rounds of steps, for as long as that gains much."""
    fit = improved(problem, fit, goal, 4)
    for _ in range(rounds):
        before = goal.cost(fit)
        fit = improved(problem, measured(problem, fit.position, fit.slopes), goal, 4)
        if goal.cost(fit) > 0.9 * before - 1:
            break
    return fit


class Resample(NamedTuple):
    problem: Problem
    best: Fit
    aim: Doubles
    jolt: Doubles


def resampled(task: Resample) -> Fit:
    """A fit to the figures as another sample might have given them, drawn to a random judge."""
    return improved(task.problem, task.best, Goal(task.aim, _PRIOR_PULL, task.jolt), 3)


class Push(NamedTuple):
    problem: Problem
    best: Fit
    start: Fit
    parameter: int
    way: int


def pushed(task: Push) -> Doubles:
    """How far one parameter can go while the others make up for it, as a position."""
    problem, best, good, index, way = task
    ceiling = best.misfit + RISE
    stride = float(np.clip(_leeway(best)[index] * math.sqrt(RISE) * 0.6, 0.01, _LONG_STRIDE))
    may_measure, (least, most) = True, problem.space.limits
    for _ in range(_STRIDES):
        aim = good.position.copy()
        aim[index] = np.clip(aim[index] + way * stride, least[index], most[index])
        if aim[index] == good.position[index]:
            break
        goal, stride = Goal(aim, held=[index]), abs(aim[index] - good.position[index])
        foreseen = _foreseen(good, _next_position(problem, good, goal, 0.1)).misfit
        tried = improved(problem, good, goal, 3, enough=best.misfit + RISE / 3)
        if tried.misfit > ceiling > foreseen and may_measure:
            tried, may_measure = measured(problem, tried.position, tried.slopes), False
            tried = improved(problem, tried, goal, 3, enough=ceiling)
        inner, outer = (math.sqrt(max(fit.misfit - best.misfit, 0)) for fit in (good, tried))
        if tried.misfit <= ceiling:
            # Just past where the rise, if it went on at this rate, would reach the ceiling.
            further = 1.2 * (math.sqrt(RISE) - outer) / max(outer - inner, 1e-9)
            good, stride = tried, stride * float(np.clip(further, 0.5, 2.5))
        elif tried.misfit > best.misfit + 4 * RISE or stride > 1.01 * _LONG_STRIDE:
            stride /= 2.5
        else:
            share = (math.sqrt(RISE) - inner) / (outer - inner)
            return good.position + share * (tried.position - good.position)
    return good.position


def _leeway(fit: Fit) -> Doubles:
    """Each parameter's standard error, were the slopes the same everywhere."""
    information = fit.slopes.T @ fit.slopes + _PRIOR_PULL**2 * np.eye(len(fit.position))
    errors: Doubles = np.sqrt(np.linalg.inv(information).diagonal())
    return errors


def pushes(problem: Problem, best: Fit, others: Sequence[Fit]) -> list[Push]:
    """One for each end of each parameter, from the good fit that is nearest to it."""
    good = [best, *(fit for fit in others if fit.misfit <= best.misfit + RISE / 2)]
    positions = np.array([fit.position for fit in good])
    return [
        Push(problem, best, good[(way * positions[:, index]).argmax()], index, way)
        for index in range(len(best.position))
        for way in (-1, 1)
    ]
