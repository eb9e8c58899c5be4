"""How many comparisons it takes for a contrast's 95% interval to leave out zero."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from judgetape.analysis.arrays import arrays_of
from judgetape.analysis.cell_scores import score_cell
from judgetape.analysis.intervals import FEWEST_COMPARISONS
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import Results
from judgetape.core.errors import InputError, spelled
from judgetape.core.files import PathLike
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.verdict import ORDERS
from judgetape.lab.counting import Experiment, Quantity, even_sizes, tally
from judgetape.lab.observed import one_judge
from judgetape.lab.sweep import Z_95
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS
from judgetape.simulation.parameters import model_from
from judgetape.simulation.verdicts import Flow, load_flows

_SIMULATED_SIZE = 1_000_000
_CURVE_POWERS = (0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.99)
_NORMAL = NormalDist()


class Effect(Struct, frozen=True):
    """The paired differences, protocol minus reference, of `n` comparisons."""

    judge: str
    protocol: str
    reference: str
    metric: str
    n: int
    value: float
    deviation: float
    calls: float | None
    """For one comparison, under both protocols and in both orders."""
    simulated: bool
    notes: tuple[str, ...] = ()

    @property
    def reach(self) -> float:
        """Half the width of the effect's own 95% interval."""
        return Z_95 * self.deviation / math.sqrt(self.n)


class Size(Struct, frozen=True):
    comparisons: int
    power: float
    calls: int | None


class PowerPlan(Struct, frozen=True):
    measured: Effect
    effect: float
    """The one to detect: the measured one, unless another was asked for."""
    power: float
    needed: Size | None
    """None if no effect can be told from zero, and none was asked for."""
    needed_range: tuple[int, int | None] | None
    """Had the measured effect been at either end of its interval. None means no limit."""
    curve: list[Size]


def simulated_effect(
    preset: PathLike | None,
    fixed: Mapping[str, float],
    protocol: PathLike,
    reference: PathLike,
    metric: str = "agreement",
    seed: int = DEFAULT_SEED,
) -> Effect:
    model, metric = model_from(preset, fixed), spelled(metric, HEADLINE, "metric")
    flows = load_flows([protocol, reference])
    names = _two(flows[0].name, flows[-1].name)
    experiment = Experiment(
        flows, (Quantity(*names),), even_sizes(model, _SIMULATED_SIZE), "simulated", seed
    )
    counted = tally([model], experiment, Workers())
    value, deviation = (
        float(each[0, 0, HEADLINE.index(metric)])
        for each in (counted.means(), counted.deviations())
    )
    calls = _calls(flows)
    notes = (model.description,) if model.description else ()
    return Effect(
        experiment.judge, *names, metric, _SIMULATED_SIZE, value, deviation, calls, True, notes
    )


def pilot_effect(
    results: Results, judge: str | None, protocol: str, reference: str, metric: str = "agreement"
) -> Effect:
    judge, metric = one_judge(results.estimate_rows, judge), spelled(metric, HEADLINE, "metric")
    rows = [row for row in results.rows if row.judge == judge]
    present = list(dict.fromkeys(row.protocol for row in rows))
    names = _two(spelled(protocol, present, "protocol"), spelled(reference, present, "protocol"))
    rows = [row for row in rows if row.protocol in names]
    columns, _ = arrays_of(rows)
    one, other = (score_cell(columns[judge, name], results.invalid) for name in names)
    _, in_one, in_other = np.intersect1d(one.comparisons, other.comparisons, return_indices=True)
    judged = one.scores[metric][in_one] - other.scores[metric][in_other]
    differences = judged[~np.isnan(judged)]
    if len(differences) < FEWEST_COMPARISONS:
        raise InputError(
            f"The pilot has {len(differences)} comparisons that count under both protocols. A size "
            f"from fewer than {FEWEST_COMPARISONS} would mislead. Record more, or use --preset."
        )
    calls: float | None = None
    if all(row.calls is not None for row in rows):
        calls = sum(
            sum(row.calls or 0 for row in rows if row.protocol == name) / len(cell.comparisons)
            for name, cell in zip(names, (one, other), strict=True)
        )
    elif all(name.lower() in BUILT_IN_PROTOCOLS for name in names):
        calls = _calls(load_flows(names)) * max(row.repeat for row in rows)
    notes = list(results.origin_notes)
    if any(row.repeat > 1 for row in rows):
        notes.append("Sizes are for a study with as many repeats as the pilot.")
    if lost := 1 - len(differences) / len(judged):
        notes.append(f"Sizes count valid comparisons. The pilot lost {lost:.1%}: allow for that.")
    value, deviation = float(differences.mean()), float(differences.std(ddof=1))
    simulated = any(row.simulated for row in rows)
    return Effect(
        judge, *names, metric, len(differences), value, deviation, calls, simulated, tuple(notes)
    )


def plan_power(measured: Effect, power: float = 0.8, effect: float | None = None) -> PowerPlan:
    """`effect`, a fraction, replaces the measured one. The spread stays as it was measured."""
    if not 0.05 < power < 1:
        raise InputError("power must be above 0.05 and below 1, such as 0.8.")
    if effect is not None and not 1e-6 <= abs(effect) <= 1:
        raise InputError("effect must be from 0.0001 to 100 points, of either sign.")
    if effect is not None and not measured.deviation:
        raise InputError(
            f"{measured.protocol} and {measured.reference} differ by the same on every comparison, "
            "so there is no spread to plan from. Use a larger pilot, or a judge with noise."
        )
    size = abs(measured.value if effect is None else effect)
    if effect is None and size <= measured.reach and (measured.n == _SIMULATED_SIZE or not size):
        return PowerPlan(measured, measured.value, power, None, None, [])

    def needed(wanted: float, effect_size: float = size) -> int:
        exact = ((Z_95 + _NORMAL.inv_cdf(wanted)) * measured.deviation / effect_size) ** 2
        return max(math.ceil(exact), FEWEST_COMPARISONS)

    def at(n: int) -> Size:
        calls = None if measured.calls is None else round(n * measured.calls)
        return Size(n, power_at(n, size, measured.deviation), calls)

    ends = None
    if effect is None:
        least = size - measured.reach
        ends = (needed(power, size + measured.reach), needed(power, least) if least > 0 else None)
    curve = [at(n) for n in sorted({needed(each) for each in (*_CURVE_POWERS, power)})]
    wanted = measured.value if effect is None else effect
    return PowerPlan(measured, wanted, power, at(needed(power)), ends, curve)


def power_at(n: float, effect: float, deviation: float) -> float:
    """The chance that the interval lies wholly on the effect's side of zero."""
    return _NORMAL.cdf(abs(effect) * math.sqrt(n) / deviation - Z_95) if deviation else 1.0


def _calls(flows: Sequence[Flow]) -> int:
    return len(ORDERS) * sum(flow.calls for flow in flows)


def _two(protocol: str, reference: str) -> tuple[str, str]:
    if protocol == reference:
        raise InputError(f"A contrast sets {protocol!r} against itself. Name two protocols.")
    return protocol, reference
