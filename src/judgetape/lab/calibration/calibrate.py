"""Find all the simulated judges that could have given some figures, and not just one.

First comes the best fit, and the test of it. More fits then aim at the figures as other samples
might have given them, and others push each parameter as far as the figures allow. So the spread of
the good fits holds both sampling error and what the experiment cannot tell apart.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from judgetape.analysis.metrics import HEADLINE
from judgetape.core.errors import InputError
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.text import counted
from judgetape.lab.calibration import search
from judgetape.lab.calibration.figures import Figure, pattern_counts, references
from judgetape.lab.calibration.observed import Observed
from judgetape.lab.calibration.problem import Problem, covariance_at, forget_draws, rough_problem
from judgetape.lab.calibration.result import Calibration, FittedContrast, FittedFigure, Spread, Test
from judgetape.lab.calibration.search import Fit, Goal
from judgetape.lab.calibration.space import SEARCHED
from judgetape.lab.counting import OTHER, OWN, STATE_METRICS, Doubles
from judgetape.lab.workers import Workers
from judgetape.simulation.parameters import LOSSES, RANGES, JudgeModel, model_from

DEFAULT_STARTS = 24
FEWEST_STARTS, MOST_STARTS = 10, 10_000

_FALSE_ALARM_RATE = 0.005
_CONTRAST_ALARM_RATE = 0.02
"""For all of a fit's contrasts together."""
_RESTARTS = 2
_AT_THE_LIMIT = 0.02
"""As a share of the searched range."""
_TYPICAL_SHARE = 0.65
"""Of the lasting error, what the typical fit gives to `taste`. The presets do about the same."""


def calibrate(
    seen: Observed,
    *,
    set: Mapping[str, float] | None = None,
    starts: int = DEFAULT_STARTS,
    seed: int = DEFAULT_SEED,
    workers: Workers | None = None,
) -> Calibration:
    """Fit what was `seen`, with the parameters in `set` held at their values."""
    if not FEWEST_STARTS <= starts <= MOST_STARTS:
        raise InputError(f"starts must be from {FEWEST_STARTS} to {MOST_STARTS:,}.")
    fixed, random = dict(set or {}), np.random.RandomState(seed % 2**32)
    lengths = {} if seen.longer_preferred is None else {"longer_preferred": seen.longer_preferred}
    model = model_from(None, lengths | fixed)
    if model.datasets:
        raise InputError("A fit has one value of each parameter. Choose a data set with --dataset.")
    try:
        rough = rough_problem(seen, model.base, fixed, seed)
        problem, best, result = _best(rough, seen, model, random)
        if result.verdict == "nothing fits":
            return result
        good = _good_fits(problem, best, starts, random, workers or Workers())
        if not {*LOSSES} & {*problem.space.free, *fixed}:
            result.notes.append(
                "None of these protocols is a lock, so the typical fit's records lose nothing."
            )
        spreads = _spreads(problem, good, result.model, fixed)
        return replace(result, good_fits=len(good), spreads=spreads)
    finally:
        forget_draws()


def _best(
    rough: Problem, seen: Observed, model: JudgeModel, random: "np.random.RandomState"
) -> tuple[Problem, Fit, Calibration]:
    """The best fit. Before it says that nothing fits, it begins again from elsewhere."""
    guess = rough.space.guess
    goal, tried = Goal(guess), []
    for reach in (0, *[0.3] * _RESTARTS):
        start = guess + reach * (random.random_sample(len(guess)) - guess)
        first = search.converged(rough, search.measured(rough, start), goal, 4)
        problem = replace(rough, covariance=covariance_at(rough, seen, first.position))
        convert = problem.whitening @ np.linalg.inv(rough.whitening)
        first = Fit(first.position, convert @ first.errors, convert @ first.slopes)
        best = search.converged(problem, first, goal, 4)
        if (is_unusual := (best.position < 0) | (best.position > 1)).any():
            # So far from its guess, the pull would hold a parameter back from its best value.
            best = search.converged(
                problem, best, Goal(np.where(is_unusual, best.position, guess)), 4
            )
        tried.append((problem, best, _judged(problem, seen, best, model)))
        if tried[-1][2].verdict != "nothing fits":
            return tried[-1]
    return min(tried, key=lambda attempt: attempt[1].misfit)


def _judged(problem: Problem, seen: Observed, best: Fit, model: JudgeModel) -> Calibration:
    values = problem.space.unfolded(best.position, _TYPICAL_SHARE)
    source = f"{'simulated ' if seen.simulated else ''}judge {seen.judge}"
    test = _test(problem, seen, best)
    typical = replace(
        model.changed({name: round(value, 4) for name, value in values.items()}, "The fit"),
        description=f"One of many fits to {counted(test.figures, 'rate')} of {source}.",
    )
    fitted = problem.values(best.position)
    return Calibration(
        seen.judge,
        seen.simulated,
        typical,
        test,
        _fitted_figures(seen, fitted),
        _fitted_contrasts(problem, seen, fitted),
        list(seen.notes),
    )


def _fitted_figures(seen: Observed, fitted: Doubles) -> list[FittedFigure]:
    columns = (seen.figures, seen.sizes.tolist(), seen.values.tolist(), fitted.tolist())
    return [
        FittedFigure(
            figure.protocol, figure.metric, int(n), observed, modelled, figure.reference or None
        )
        for figure, n, observed, modelled in zip(*columns, strict=True)
    ]


def _fitted_contrasts(problem: Problem, seen: Observed, fitted: Doubles) -> list[FittedContrast]:
    place = {figure: index for index, figure in enumerate(seen.figures)}
    pairs = [
        (name, other, metric)
        for name, other in references(seen.flows).items()
        for metric in HEADLINE
        if Figure(name, metric) in place and Figure(other, metric) in place
    ]
    contrasts = []
    for name, other, metric in pairs:
        signs = np.zeros(len(place))
        signs[[place[Figure(name, metric)], place[Figure(other, metric)]]] = 1, -1
        observed, modelled = float(signs @ seen.values), float(signs @ fitted)
        if seen.states and (counts := pattern_counts(seen.states, (name, other))).any():
            # As in a report, it rests on the comparisons that count under both.
            scores = STATE_METRICS[:, HEADLINE.index(metric)]
            observed = float(counts @ (scores[OWN] - scores[OTHER]) / counts.sum())
        allowed = -NormalDist().inv_cdf(_CONTRAST_ALARM_RATE / 2 / len(pairs))
        missed = abs(observed - modelled) > allowed * math.sqrt(signs @ problem.covariance @ signs)
        contrasts.append(FittedContrast(name, other, metric, observed, modelled, missed))
    return contrasts


def _test(problem: Problem, seen: Observed, best: Fit) -> Test:
    from scipy.special import chdtri

    ties = [
        value
        for figure, value in zip(seen.figures, seen.values, strict=True)
        if figure.metric == "tie_rate"
    ]
    never_ties = bool(ties) and not any(ties)
    figures = len(seen.figures) - never_ties * len(ties)
    least, most = problem.space.limits
    is_inside = (least < best.position) & (best.position < most)
    places = dict(zip(problem.space.free, is_inside.tolist(), strict=True))
    if never_ties:
        places.pop("tie_band", None)
    # A parameter that stops at the end of its range bought no fit, so it costs no degree of
    # freedom. But it could have, so it cannot be what makes a model testable.
    spent = sum(places.values())
    fitted = len(places) if len(places) >= figures else spent
    # With none left, a judge can still be beyond every value of the parameters.
    limit = float(chdtri(max(figures - spent, 1), _FALSE_ALARM_RATE))
    return Test(best.misfit, limit, figures, fitted)


def _good_fits(
    problem: Problem, best: Fit, starts: int, random: "np.random.RandomState", workers: Workers
) -> Doubles:
    """The positions of fits that are nearly as good as the best."""
    count = len(best.position)
    samples = [
        search.Resample(problem, best, random.random_sample(count), random.randn(len(best.errors)))
        for _ in range(starts)
    ]
    a_trial = 2 * len(problem.trial.flows) * problem.trial.size
    likely = list(workers.map(search.resampled, samples, 3 * starts * a_trial))
    pushes = search.pushes(problem, best, likely)
    edges = list(workers.map(search.pushed, pushes, 6 * len(pushes) * a_trial))
    near = [fit.position for fit in (best, *likely) if fit.misfit <= best.misfit + search.RISE]
    return np.array([*near, *edges])


def _spreads(
    problem: Problem, good: Doubles, model: JudgeModel, fixed: Mapping[str, float]
) -> list[Spread]:
    space = problem.space
    judges = [space.unfolded(position, share) for position in good for share in (0, 1)]
    lows, highs = (space.values_at(end(good, axis=0)) for end in (np.min, np.max))
    spreads = []
    for name, searched in SEARCHED.items():
        value = getattr(model.base, name)
        if name in fixed:
            spreads.append(Spread(name, value, value, value, "fixed"))
        elif name not in judges[0]:
            ends = searched.limits
            spreads.append(Spread(name, value, *ends, "no evidence", *_open_ends(name, *ends)))
        else:
            values = [value, *(judge[name] for judge in judges)]
            is_twin = space.folds_taste and name in ("taste", "label_noise")
            fitted_as = "label_noise" if is_twin else name
            is_open = _open_ends(fitted_as, lows[fitted_as], highs[fitted_as])
            is_wide = max(values) - min(values) > (searched.high - searched.low) / 2
            status = "not identified" if is_twin or is_wide or any(is_open) else "narrowed"
            spreads.append(Spread(name, value, min(values), max(values), status, *is_open))
    return spreads


def _open_ends(name: str, low: float, high: float) -> tuple[bool, bool]:
    """Whether each end is at a limit of the search, beyond which the parameter could still go."""
    (least, most), (floor, ceiling) = SEARCHED[name].limits, RANGES[name]
    near = _AT_THE_LIMIT * (most - least)
    return floor < least and low <= least + near, most < ceiling and high >= most - near
