"""Simulations and power plans as terminal tables."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted
from judgetape.report.tables.numbers import Number, Value, amount, percent
from judgetape.report.tables.table import grouped
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.simulation.parameters import LOSSES, NEUTRAL

if TYPE_CHECKING:
    from judgetape.lab.power import PowerPlan
    from judgetape.lab.shapley import Share
    from judgetape.lab.sweep import Simulation


def joined(parts: Iterable[str]) -> str:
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
    return joined(parts)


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

    header = [",\n".join(varied), *HEADLINE, *(() if signed else ("ties", "first"))]
    header += ["changed"] * any(row["metric"] == "changed" for row in rows)
    lines = grouped(
        (group, [label, *map(text, members), ""][: len(header)])
        for (group, label), members in groupby(rows, place)
    )
    return table(title, header, filter(None, lines))


def _shares(shares: Sequence["Share"]) -> str:
    if not shares:
        return ""
    values = {(share.protocol, share.mechanism, share.metric): share.value for share in shares}
    lines: list[Sequence[str] | str] = []
    for protocol in dict.fromkeys(share.protocol for share in shares):
        lines.append(protocol)
        for label, names in (*((name, [name]) for name in LOSSES), ("all together", LOSSES)):
            sums = (sum(values[protocol, name, metric] for name in names) for metric in HEADLINE)
            lines.append([label, *(percent(total, signed=True) for total in sums)])
    title = "What each mechanism costs, against a lossless record (Shapley values, points)"
    return table(title, ["", *HEADLINE], lines)


def power_text(plan: "PowerPlan") -> str:
    seen = plan.measured
    effect = "{} [{}, {}]".format(
        *(percent(end, signed=True) for end in (seen.value, seen.low, seen.high))
    )
    parts = [
        heading(SIMULATED_WARNING) if seen.simulated else "",
        paragraph(
            f"For judge {seen.judge}, {seen.metric} under {seen.protocol} differs from that under "
            f"{seen.reference} by {effect} points, on {counted(seen.n, 'comparison')}. The "
            "brackets hold a 95% interval."
        ),
    ]
    if plan.needed is None:
        parts.append(
            heading(
                "That difference cannot be told from zero, so it cannot size a study. "
                "Name the smallest difference that matters to you, in points, as in --effect 1."
            )
        )
    else:
        calls = "" if plan.needed.calls is None else f" and {plan.needed.calls:,} calls"
        parts += [
            heading(
                f"You need {plan.needed.comparisons:,} comparisons{calls} to detect a difference "
                f"of {100 * plan.effect:+.3g} points with {100 * plan.power:g}% power."
            ),
            _allowance(plan),
            _doubt(plan),
            table(
                "Power is the chance that a study's 95% interval leaves out zero",
                ["comparisons", "power (%)", "calls"],
                ([amount(n.comparisons), percent(n.power), amount(n.calls)] for n in plan.curve),
            ),
        ]
    return joined([*parts, *map(paragraph, seen.notes)])


def _allowance(plan: "PowerPlan") -> str:
    if plan.at_face_value is None:
        return ""
    return paragraph(
        "That includes a margin, because the difference may vary more between comparisons than it "
        f"did in this pilot. Without the margin, you would need {plan.at_face_value:,} comparisons."
    )


def _doubt(plan: "PowerPlan") -> str:
    if plan.needed_range is None:
        return ""
    fewest, most = plan.needed_range
    if most is None:
        return paragraph(
            "The interval includes zero, so there may be no difference for any study to find. "
            "It is safer to name the smallest difference that matters to you, with --effect."
        )
    return paragraph(
        f"The true difference could lie anywhere in its interval, so you may need from {fewest:,} "
        f"to {most:,} comparisons."
    )
