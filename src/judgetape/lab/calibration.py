"""`calibrate`: all the simulated judges that could have given some figures, not just one.

Each fit begins at a random point, and aims at the figures as another sample might have given them.
More fits then push each parameter as far as the figures allow. So the spread of the good fits holds
both what the experiment cannot tell apart and sampling error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import Struct

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import POOLED, Estimate
from judgetape.core.errors import InputError
from judgetape.core.json_text import json_text
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.text import counted
from judgetape.lab.counting import Doubles, Quantity, tally
from judgetape.lab.fitting import SEARCHED, Problem, Start, fit
from judgetape.lab.observed import observed
from judgetape.lab.search import at_full_size, fit_all, problem_of, widened
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol
from judgetape.simulation.parameters import LOSSES, NEUTRAL, JudgeModel, preset_text
from judgetape.simulation.verdicts import Flow, load_flows

DEFAULT_STARTS = 24
FEWEST_STARTS, MOST_STARTS = 10, 10_000

_FALSE_ALARM_RATE = 0.005
_MARGIN = 0.05
"""Of a range, at each end: a few dozen fits do not quite reach the edges of the good region."""


class FittedFigure(Struct, frozen=True):
    protocol: str
    metric: str
    n: int
    observed: float
    fitted: float


class Spread(Struct, frozen=True):
    parameter: str
    value: float
    low: float
    high: float
    status: str
    """`narrowed`; `not identified` if most of the searched range fits; `no evidence` if it acts in
    no observed protocol; or `fixed`."""


class Forecast(Struct, frozen=True):
    """The least and the most that the good fits predict."""

    protocol: str
    observed: bool
    agreement: tuple[float, float]
    inconsistency: tuple[float, float]
    simulated: bool = True

    @property
    def disagreement(self) -> float:
        return max(high - low for low, high in (self.agreement, self.inconsistency))


@dataclass(frozen=True)
class Calibration:
    judge: str
    simulated: bool
    """Whether the observed judge was itself simulated."""
    model: JudgeModel
    """A typical good fit or, if nothing fits, the closest."""
    figures: list[FittedFigure]
    misfit: float
    """Chi-square of `model` against the figures."""
    misfit_limit: float
    starts: int
    good_fits: int
    spreads: list[Spread]
    forecasts: list[Forecast]
    """The protocol on which the good fits disagree most comes first."""
    notes: list[str]

    @property
    def fits(self) -> bool:
        return self.misfit <= self.misfit_limit

    def to_json(self) -> str:
        document = {
            "judge": self.judge,
            "simulated": self.simulated,
            "fits": self.fits,
            "chi_square": self.misfit,
            "chi_square_limit": self.misfit_limit,
            "good_fits": self.good_fits,
            "figures": self.figures,
            "parameters": self.spreads,
            "forecasts": self.forecasts,
            "run_next": self.forecasts[0].protocol if self.forecasts else None,
            "notes": self.notes,
        }
        return json_text(document)

    def preset(self) -> str:
        comments = {
            each.parameter: each.status
            if each.status in ("fixed", "no evidence")
            else f"{each.status}: good fits range from {each.low:.2f} to {each.high:.2f}"
            for each in self.spreads
        }
        return preset_text(self.model, comments)


def calibrate(
    estimates: Sequence[Estimate],
    *,
    judge: str | None = None,
    dataset: str = POOLED,
    protocols: Sequence[Protocol] = (),
    like: Mapping[str, Flow] | None = None,
    set: Mapping[str, float] | None = None,
    starts: int = DEFAULT_STARTS,
    seed: int = DEFAULT_SEED,
    workers: Workers | None = None,
) -> Calibration:
    """Fit one judge's `estimates`.

    A protocol that is not built in must be among `protocols`, or have a stand-in in `like`.
    """
    from scipy.special import chdtri

    if not FEWEST_STARTS <= starts <= MOST_STARTS:
        raise InputError(f"starts must be from {FEWEST_STARTS} to {MOST_STARTS:,}.")
    fixed, workers = dict(set or {}), workers or Workers()
    rows, flows, notes = observed(estimates, judge, dataset, protocols, like or {})
    problem = problem_of(rows, flows, fixed, seed)
    random = np.random.RandomState(seed % 2**32)
    tasks = [
        Start(problem, random.random_sample(len(problem.free)), random.standard_normal(len(rows)))
        for _ in range(starts)
    ]
    limit = float(chdtri(len(rows), _FALSE_ALARM_RATE))
    found, misfits = fit_all(problem, tasks, workers)
    good = found[misfits <= misfits.min() + limit]

    exact = at_full_size(problem)
    typical = good[np.abs(good - np.median(good, axis=0)).sum(axis=1).argmin()]
    for beginning in (typical, found[misfits.argmin()]):
        chosen = fit(Start(exact, beginning, evaluations=6))
        fitted = exact.figures([chosen])[0]
        if (misfit := float((exact.errors(fitted) ** 2).sum())) <= limit:
            break

    values = {name: round(value, 4) for name, value in problem.values_at(chosen).items()}
    source = f"{'simulated ' if rows[0].simulated else ''}judge {rows[0].judge}"
    model = replace(
        problem.model.changed(values, "The fit"),
        description=f"One of many fits to {counted(len(rows), 'figure')} of {source}.",
    )
    figures = [
        FittedFigure(row.protocol, row.metric, row.n, target.value, value)
        for row, target, value in zip(rows, problem.targets, fitted.tolist(), strict=True)
    ]
    result = Calibration(
        rows[0].judge, rows[0].simulated, model, figures, misfit, limit, starts, 0, [], [], notes
    )
    if not result.fits:
        return result
    if len(good) < starts / 3:
        notes.append("Few starts reached a good fit, so ranges may be too narrow. Try more starts.")
    if not {*LOSSES} & {*problem.free, *fixed}:
        notes.append("No lock was observed, so in the typical fit a record loses nothing.")
    good = widened(problem, np.vstack([good, chosen]), misfits.min(), limit, workers)
    return replace(
        result,
        good_fits=len(good),
        spreads=_spreads(problem, good, model, fixed),
        forecasts=_forecasts(problem, good, fixed, random, workers),
    )


def _spreads(
    problem: Problem, good: Doubles, model: JudgeModel, fixed: Mapping[str, float]
) -> list[Spread]:
    margin = _MARGIN * np.ptp(good, axis=0)
    ends = (good.min(axis=0) - margin, good.max(axis=0) + margin)
    lows, highs = (problem.values_at(end.clip(0, 1)) for end in ends)
    spreads = []
    for name, (least, most) in SEARCHED.items():
        value = getattr(model.base, name)
        if name in fixed:
            spreads.append(Spread(name, value, value, value, "fixed"))
        elif name not in problem.free:
            spreads.append(Spread(name, value, least, most, "no evidence"))
        else:
            is_wide = highs[name] - lows[name] > (most - least) / 2
            status = "not identified" if is_wide else "narrowed"
            spreads.append(Spread(name, value, lows[name], highs[name], status))
    return spreads


def _forecasts(
    problem: Problem,
    good: Doubles,
    fixed: Mapping[str, float],
    random: "np.random.RandomState",
    workers: Workers,
) -> list[Forecast]:
    """A parameter with no evidence could be anything, so the fits run from none of it to much."""
    unknown = [name for name in SEARCHED if name not in (*fixed, *problem.free)]
    models = []
    for position, share in zip(good, np.linspace(0, 1, len(good)), strict=True):
        drawn = {
            name: (1 - share) * getattr(NEUTRAL, name) + share * random.uniform(*SEARCHED[name])
            for name in unknown
        }
        models.append(problem.model_at(position).changed(drawn, "The fit"))
    seen = problem.experiment.flows
    others = [
        flow
        for flow in load_flows(BUILT_IN_PROTOCOLS)
        if all(flow.name != each.name and flow[1:] != each[1:] for each in seen)
    ]
    flows = (*seen, *others)
    experiment = replace(
        problem.experiment, flows=flows, cells=tuple(Quantity(flow.name) for flow in flows)
    )
    means = tally(models, experiment, replace(workers, progress=None)).means()[..., : len(HEADLINE)]
    forecasts = [
        Forecast(flow.name, flow in seen, (low[0], high[0]), (low[1], high[1]))
        for flow, low, high in zip(flows, means.min(0).tolist(), means.max(0).tolist(), strict=True)
    ]
    return sorted(forecasts, key=lambda forecast: -forecast.disagreement)
