"""Simulations, calibrations and power plans as terminal tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import POOLED, SIMULATED_WARNING
from judgetape.core.text import counted
from judgetape.report.tables.numbers import Number, Value, amount, percent
from judgetape.report.tables.table import grouped, label_name
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.simulation.parameters import LOSSES, NEUTRAL

if TYPE_CHECKING:
    from judgetape.lab.calibration import Calibration
    from judgetape.lab.power import PowerPlan
    from judgetape.lab.shapley import Share
    from judgetape.lab.sweep import Simulation


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def simulation_text(simulation: "Simulation") -> str:
    sizes, grid = simulation.experiment.sizes, simulation.grid
    introduction = (
        f"{counted(sum(sizes.values()), 'comparison')} in {counted(len(sizes), 'data set')}, "
        f"judged in both orders{' at each point' if grid else ''}. Brackets hold 95% intervals "
        "for the simulation's own sampling error."
    )
    parts = [heading(SIMULATED_WARNING), paragraph(introduction)]
    by_dataset = []
    for contrasts, title in (
        (False, "Agreement and order inconsistency (%)"),
        (True, "Paired contrasts (points)"),
    ):
        rows = list(
            simulation.rows(contrasts=contrasts, pooled_only=bool(grid or simulation.shares))
        )
        parts.append(_figures(title, [row for row in rows if row["dataset"] == POOLED], list(grid)))
        apart = [row for row in rows if row["dataset"] != POOLED]
        by_dataset.append(_figures(title.replace(" (", " by data set ("), apart, list(grid)))
    parts += [*by_dataset, _shares(simulation.shares), *map(paragraph, simulation.notes)]
    if simulation.model.base == NEUTRAL and not simulation.model.datasets and not grid:
        parts.append(
            paragraph(
                "With every parameter neutral, the judge is an oracle. Try --preset paper-claude."
            )
        )
    return _joined(parts)


def _figures(title: str, rows: Sequence[dict[str, Any]], varied: Sequence[str]) -> str:
    """A sweep lists its points under each protocol. One point lists its protocols."""
    if not rows:
        return ""
    signed = "reference" in rows[0]

    def place(row: dict[str, Any]) -> tuple[str, str]:
        against = f"against {row['reference']}" if signed else ""
        if varied:
            return f"{row['protocol']} {against}".strip(), ", ".join(
                f"{row[name]:g}" for name in varied
            )
        dataset = "" if row["dataset"] == POOLED else row["dataset"]
        return ", ".join(filter(None, (dataset, against))), row["protocol"]

    def text(row: dict[str, Any]) -> Value:
        if row["metric"] in HEADLINE:
            return Number(row["value"], row["low"], row["high"], signed)
        return percent(row["value"])

    lines = grouped(
        (group, [label, *map(text, own)]) for (group, label), own in groupby(rows, place)
    )
    header = [",\n".join(varied), *HEADLINE, *(() if signed else ("ties", "first"))]
    return table(title, header, filter(None, lines))


def _shares(shares: Sequence["Share"]) -> str:
    if not shares:
        return ""
    values = {(each.protocol, each.mechanism, each.metric): each.value for each in shares}
    lines: list[Sequence[str] | str] = []
    for protocol in dict.fromkeys(each.protocol for each in shares):
        lines.append(protocol)
        for label, names in (*((name, [name]) for name in LOSSES), ("all together", LOSSES)):
            sums = (sum(values[protocol, name, metric] for name in names) for metric in HEADLINE)
            lines.append([label, *(percent(each, signed=True) for each in sums)])
    title = "What each mechanism costs, against a lossless record (Shapley values, points)"
    return table(title, ["", *HEADLINE], lines)


def calibration_text(calibration: "Calibration") -> str:
    figures = grouped(
        (
            each.protocol,
            [label_name(each.metric), amount(each.n), percent(each.observed), percent(each.fitted)],
        )
        for each in calibration.figures
    )
    limit = calibration.misfit_limit
    score = f"chi-square {calibration.misfit:,.1f}, where up to {limit:.1f} is chance"
    kind = "typical" if calibration.fits else "closest"
    parts = [
        heading(SIMULATED_WARNING) if calibration.simulated else "",
        table(
            f"Judge {calibration.judge}, and the {kind} fit (%)",
            ["", "n", "observed", "simulated"],
            figures,
        ),
    ]
    if calibration.fits:
        parts += [paragraph(f"The model fits: {score}."), *_findings(calibration)]
    else:
        parts.append(
            paragraph(
                f"Nothing fits: the closest of {calibration.starts} fits has {score}. This judge "
                "does something that the model, with these protocols and fixed values, cannot."
            )
        )
    return _joined([*parts, *(paragraph(f"Note: {note}") for note in calibration.notes)])


def _findings(calibration: "Calibration") -> Iterator[str]:
    yield table(
        f"Parameters among {counted(calibration.good_fits, 'good fit')}",
        ["", "typical", "from", "to", ""],
        (
            [
                each.parameter,
                *(amount(x, 2) for x in (each.value, each.low, each.high)),
                each.status,
            ]
            for each in calibration.spreads
        ),
    )
    yield paragraph(
        "Read the ranges: the typical fit is one of many, and is not the cause. "
        '"Not identified" means that over half of the searched range fits, and "no evidence" '
        "that the parameter acts in none of these protocols."
    )
    yield table(
        "What the good fits predict (%; simulated)",
        ["", *HEADLINE, "observed"],
        (
            [
                each.protocol,
                *(
                    f"{percent(low)} to {percent(high):>4}"
                    for low, high in (each.agreement, each.inconsistency)
                ),
                "yes" if each.observed else "no",
            ]
            for each in calibration.forecasts
        ),
    )
    best = calibration.forecasts[0]
    yield heading(
        f"Run next: {best.protocol}{', on more comparisons' if best.observed else ''}. "
        f"The good fits disagree on it by up to {percent(best.disagreement)} points."
    )


def power_text(plan: "PowerPlan") -> str:
    seen = plan.measured
    effect = "{} [{}, {}]".format(
        *(percent(seen.value + end, signed=True) for end in (0, -seen.reach, seen.reach))
    )
    parts = [
        heading(SIMULATED_WARNING) if seen.simulated else "",
        paragraph(
            f"Judge {seen.judge}, {seen.protocol} minus {seen.reference} in {seen.metric}: "
            f"{effect} points, from {counted(seen.n, 'comparison')}."
        ),
    ]
    if plan.needed is None:
        parts.append(
            heading(
                "That cannot be told from zero, so there is no size to give. "
                "Name the smallest difference that matters, as in --effect 1."
            )
        )
    else:
        calls = "" if plan.needed.calls is None else f" and {plan.needed.calls:,} calls"
        parts += [
            heading(
                f"To detect {100 * plan.effect:+.3g} points with {100 * plan.power:g}% power takes "
                f"{plan.needed.comparisons:,} comparisons{calls}."
            ),
            _doubt(plan),
            table(
                "The chance that the 95% interval leaves out zero",
                ["comparisons", "power (%)", "calls"],
                ([amount(n.comparisons), percent(n.power), amount(n.calls)] for n in plan.curve),
            ),
        ]
    return _joined([*parts, *map(paragraph, seen.notes)])


def _doubt(plan: "PowerPlan") -> str:
    if plan.needed_range is None:
        return ""
    fewest, most = plan.needed_range
    if most is None:
        return paragraph(
            "The pilot's interval holds zero, so no size is sure to be enough. "
            "It is safer to name the smallest difference that matters, with --effect."
        )
    return paragraph(f"Across the effect's own interval, it takes from {fewest:,} to {most:,}.")
