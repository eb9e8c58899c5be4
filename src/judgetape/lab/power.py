"""How many comparisons it takes for a contrast's 95% interval to leave out zero."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from msgspec import Struct, structs

from judgetape.analysis.claims import chance_to_settle, size_for
from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import Results
from judgetape.analysis.robust import Z_95, Sums, robust_from_sums, robust_interval
from judgetape.analysis.scores import difference, score_cell
from judgetape.core.errors import InputError, spelled
from judgetape.core.files import PathLike
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.verdict import ORDERS
from judgetape.lab.calibration.observed import one_judge
from judgetape.lab.counting import Design, Doubles, Quantity, even_sizes, tally
from judgetape.lab.workers import Workers
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol
from judgetape.simulation.flows import Flow, load_flows, with_variants
from judgetape.simulation.parameters import model_from

SPREAD_CONFIDENCE = 0.9
"""A plan from a pilot assumes a spread that the true one stays under this often."""

_FEWEST = 30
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
    low: float
    high: float
    deviation: float
    """Between comparisons. It is larger where those of one cluster tend the same way."""
    planned_deviation: float
    """What a plan assumes. For a pilot, it is an upper confidence limit of `deviation`."""
    cluster_size: float
    calls: float | None
    """For one comparison, under both protocols and in both orders."""
    simulated: bool
    notes: tuple[str, ...] = ()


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
    at_face_value: int | None = None
    """The comparisons that would do, were a pilot's spread known to be the true one."""


def simulated_effect(
    preset: PathLike | None,
    fixed: Mapping[str, float],
    protocol: PathLike,
    reference: PathLike,
    metric: str = "agreement",
    seed: int = DEFAULT_SEED,
    variants: Mapping[str, Any] | None = None,
) -> Effect:
    model, metric = model_from(preset, fixed), spelled(metric, HEADLINE, "metric")
    tables = variants or {}
    files = [given for given in (protocol, reference) if str(given).lower().endswith(".toml")]
    made = {loaded.name: loaded for loaded in with_variants(files, tables)}
    flows = load_flows([made.get(str(given), given) for given in (protocol, reference)])
    names = _two(flows[0].name, flows[-1].name)
    n = _SIMULATED_SIZE
    experiment = Design(flows, (Quantity(*names),), even_sizes(model, n), "simulated", seed)
    counted = tally([model], experiment, Workers())
    value, spread = (
        float(moment[0, 0, HEADLINE.index(metric)])
        for moment in (counted.means(), counted.deviations())
    )
    found = robust_from_sums(
        Sums.independent(n, n * value, n * (spread**2 + value**2)), signed=True
    )
    measures = (value, float(found.low), float(found.high), spread, spread, 1.0)
    notes = (f"About this preset: {model.description}",) if model.description else ()
    return Effect(experiment.judge, *names, metric, n, *measures, _calls(flows), True, notes)


def pilot_effect(
    results: Results,
    protocols: Sequence[Protocol],
    judge: str | None,
    protocol: str,
    reference: str,
    metric: str = "agreement",
) -> Effect:
    """`protocols` are the pilot's, where they are known."""
    judge = one_judge((row.judge for row in results.rows), judge)
    metric = spelled(metric, HEADLINE, "metric")
    rows = [row for row in results.rows if row.judge == judge]
    present = list(dict.fromkeys(row.protocol for row in rows))
    names = _two(spelled(protocol, present, "protocol"), spelled(reference, present, "protocol"))
    rows = [row for row in rows if row.protocol in names]
    one, other = (score_cell(results.verdicts.cells[judge, name]) for name in names)
    paired = difference(one, other, [metric])
    counts = ~np.isnan(paired.scores[metric])
    differences, clusters = paired.scores[metric][counts], paired.clusters[counts]
    found = robust_interval(differences, clusters, signed=True)
    if found is None or found.n < _FEWEST:
        raise InputError(
            f"The pilot has {len(differences)} comparisons with a score for {metric} under both "
            f"protocols. A size from fewer than {_FEWEST} would mislead. "
            "Record more, or use --preset."
        )
    calls: float | None = None
    if all(row.calls is not None for row in rows):
        calls = sum(
            sum(row.calls or 0 for row in rows if row.protocol == name) / len(cell.comparisons)
            for name, cell in zip(names, (one, other), strict=True)
        )
        origins = {member.name: member.root for member in protocols if member.name in names}
        if len(origins) == 2 and origins[names[0]] is origins[names[1]]:
            # Each judgment counts the record that it read, but that is bought only once.
            shared = len(ORDERS) * (len(origins[names[0]].stages) - 1)
            calls -= shared * max(row.repeat for row in rows)
    elif all(name.lower() in BUILT_IN_PROTOCOLS for name in names):
        calls = _calls(load_flows(names)) * max(row.repeat for row in rows)
    notes = list(results.origin_notes)
    if any(row.repeat > 1 for row in rows):
        notes.append("Sizes are for a study with as many repeats as the pilot.")
    if lost := 1 - len(differences) / len(np.intersect1d(one.comparisons, other.comparisons)):
        notes.append(
            f"Sizes count only comparisons that can be scored. In the pilot, {lost:.1%} lacked a "
            "gold label or a verdict that counts, so allow for that."
        )
    if found.clusters < found.n:
        notes.append(
            f"Sizes assume that comparisons come in clusters of {found.n / found.clusters:.1f}, "
            "such as those that share a question, as they do in the pilot."
        )
    measures = (found.value, found.low, found.high, *spread_of(differences, clusters))
    simulated = any(row.simulated for row in rows)
    return Effect(judge, *names, metric, found.n, *measures, calls, simulated, tuple(notes))


def spread_of(differences: Doubles, clusters: Any) -> tuple[float, float, float]:
    """A pilot's standard deviation, an upper confidence limit of it, and its clusters' mean size.

    Most differences are zero, so the variance is much like the rate of a rare event, and the limit
    is Wilson's. One imaginary difference of 1 stands for those that the pilot did not meet.
    """
    _, owner = np.unique(clusters, return_inverse=True)
    totals = np.bincount(owner, differences - differences.mean())
    count, size = len(totals), len(differences) / len(totals)
    squares = (totals / size) ** 2
    variance = squares.sum() / max(count - 1, 1)
    typical = ((squares**2).sum() + 1) / (squares.sum() + 1)
    doubt = _NORMAL.inv_cdf(SPREAD_CONFIDENCE) ** 2 / count
    middle = variance + doubt * typical / 2
    root = math.sqrt(max(middle**2 - (1 + doubt) * variance**2, 0))
    limit = max((middle + root) / (1 + doubt), variance)
    return math.sqrt(variance * size), math.sqrt(limit * size), size


def plan_power(measured: Effect, power: float = 0.8, effect: float | None = None) -> PowerPlan:
    """`effect`, a fraction, replaces the measured one. The spread stays as it was measured."""
    if not 0.05 < power < 1:
        raise InputError("power must be above 0.05 and below 1, such as 0.8.")
    if effect is not None and not 1e-6 <= abs(effect) <= 1:
        raise InputError("effect must be from 0.0001 to 100 points, of either sign.")
    if effect is not None and not measured.planned_deviation:
        raise InputError(
            f"{measured.protocol} and {measured.reference} differ by the same on every comparison, "
            "so there is no spread to plan from. Use a judge with noise."
        )
    size = abs(measured.value if effect is None else effect)
    holds_zero = measured.low <= 0 <= measured.high
    if effect is None and holds_zero and (measured.n == _SIMULATED_SIZE or not size):
        return PowerPlan(measured, measured.value, power, None, None, [])

    def needed(wanted: float, effect_size: float = size, spread: Effect = measured) -> int:
        return size_for(wanted, lambda n: power_at(n, effect_size, spread), _FEWEST)

    def at(n: int) -> Size:
        calls = None if measured.calls is None else round(n * measured.calls)
        return Size(n, power_at(n, size, measured), calls)

    ends = None
    if effect is None:
        least, most = sorted((abs(measured.low), abs(measured.high)))
        ends = (needed(power, most), None if holds_zero or least < 1e-6 else needed(power, least))
    curve = [at(n) for n in sorted({needed(target) for target in (*_CURVE_POWERS, power)})]
    wanted = measured.value if effect is None else effect
    trusting = structs.replace(measured, planned_deviation=measured.deviation)
    face_value = None if trusting == measured else needed(power, size, trusting)
    return PowerPlan(measured, wanted, power, at(needed(power)), ends, curve, face_value)


def power_at(n: float, effect: float, measured: Effect) -> float:
    """The chance that the robust interval of `n` comparisons lies wholly on the effect's side."""
    size, effect, spread = measured.cluster_size, abs(effect), measured.planned_deviation
    squares = n * (spread**2 + size * effect**2)
    sums = Sums(n / size, n, n * effect, squares, n * size * effect, n * size)
    found = robust_from_sums(sums, signed=True)
    room = float(found.centre - Z_95 * found.error)
    # The centre is the mean, shrunk a little, and so is its sampling error.
    error = spread / math.sqrt(n) * float(found.centre) / effect
    return chance_to_settle(room, error)


def _calls(flows: Sequence[Flow]) -> int:
    """A record that both protocols read is bought once."""
    bought = {
        (flow.change.base if flow.change and step is not flow.stages[-1] else flow.name, step.name)
        for flow in flows
        for step in flow.stages
    }
    return len(ORDERS) * len(bought)


def _two(protocol: str, reference: str) -> tuple[str, str]:
    if protocol == reference:
        raise InputError(f"A contrast sets {protocol!r} against itself. Name two protocols.")
    return protocol, reference
