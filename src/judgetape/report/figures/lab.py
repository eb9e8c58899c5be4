"""Curves, heat maps, Shapley bars and power curves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.result_rows import POOLED
from judgetape.core.errors import InputError
from judgetape.core.text import counted, one_line
from judgetape.lab.power import PowerPlan, Size, power_at
from judgetape.lab.sweep import Simulation
from judgetape.report.figures.results import add_notes
from judgetape.report.figures.style import DIVERGING, MARKERS, MUTED, PALETTE, SEQUENTIAL, styled
from judgetape.simulation.parameters import LOSSES

_WIDTH = 9
_MOST_MARKERS = 15
_MOST_TICKS = 6
_TITLES = {"agreement": "Agreement with the human label", "inconsistency": "Order inconsistency"}


def simulation_figure(simulation: Simulation) -> Figure:
    """Curves over one varied parameter, heat maps over two, or else the one point's figures."""
    varied = list(simulation.grid)
    if len(varied) > 2:
        raise InputError("A plot shows one or two varied parameters.")
    with styled():
        if simulation.shares:
            figure = _shares(simulation.shapley)
        elif len(varied) == 2:
            figure = _heat_maps(simulation, varied)
        elif varied:
            figure = _curves(_percent(simulation.estimates), varied[0])
        else:
            figure = _points(_percent(simulation.estimates))
        size = simulation.experiment.size(POOLED)
        notes = "".join(f"\n{one_line(note)}" for note in simulation.notes)
        figure.suptitle(f"Simulated judge, {counted(size, 'comparison')}{notes}", wrap=True)
    return figure


def _percent(rows: pd.DataFrame) -> pd.DataFrame:
    pooled = rows[rows.dataset == POOLED]
    return pooled.assign(**{name: 100 * pooled[name] for name in ("value", "low", "high")})


def _curves(rows: pd.DataFrame, varied: str) -> Figure:
    figure = Figure((_WIDTH, 4.4))
    for axes, metric in zip(figure.subplots(1, 2), HEADLINE, strict=True):
        curves = rows[rows.metric == metric].groupby("protocol", sort=False)
        lines = []
        for index, (_, curve) in enumerate(curves):
            curve = curve.sort_values(varied)
            marker, every = MARKERS[index % len(MARKERS)], 1 + len(curve) // _MOST_MARKERS
            lines += axes.plot(curve[varied], curve.value, marker=marker, markevery=every, ms=4)
            color = lines[-1].get_color()
            axes.fill_between(curve[varied], curve.low, curve.high, color=color, alpha=0.2, lw=0)
        axes.set(title=_TITLES[metric], xlabel=one_line(varied), ylabel="%")
        axes.grid()
    figure.legend(lines, rows.protocol.unique(), loc="outside lower center", ncols=4)
    return figure


def _points(rows: pd.DataFrame) -> Figure:
    figure = Figure((_WIDTH, 1.6 + 0.4 * rows.protocol.nunique()))
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), HEADLINE, strict=True):
        shown = rows[rows.metric == metric][::-1]
        axes.plot(shown.value, shown.protocol, "o", ms=4)
        axes.hlines(shown.protocol, shown.low, shown.high)
        axes.set(title=_TITLES[metric], xlabel="%", ymargin=0.2)
        axes.grid()
    return figure


def _heat_maps(simulation: Simulation, varied: Sequence[str]) -> Figure:
    """Each protocol's difference from a reference that all have, or else its own figures."""
    rows = _percent(simulation.contrasts)
    counts = rows.groupby("reference").protocol.nunique()
    reference = next(iter(counts.index[counts == len(simulation.experiment.flows) - 1]), None)
    rows = rows[rows.reference == reference] if reference else _percent(simulation.estimates)
    protocols = rows.protocol.unique()
    figure = Figure((_WIDTH, 0.8 + 2.6 * len(protocols)))
    panels = figure.subplots(len(protocols), 2, squeeze=False)
    for column, metric in zip(panels.T, HEADLINE, strict=True):
        shown = rows[rows.metric == metric]
        # One scale for a column, so that protocols can be compared. Red is always worse.
        reach = shown.value.abs().max() or 1
        limits = (-reach, reach) if reference else (shown.value.min(), shown.value.max())
        colors = DIVERGING + "_r" * (metric == "inconsistency") if reference else SEQUENTIAL
        for axes, protocol in zip(column, protocols, strict=True):
            cells = shown[shown.protocol == protocol].pivot_table("value", varied[1], varied[0])
            mesh = axes.pcolormesh(cells, cmap=colors, rasterized=True)
            for axis, values in ((axes.xaxis, cells.columns), (axes.yaxis, cells.index)):
                places = np.arange(0, len(values), -(-len(values) // _MOST_TICKS))
                axis.set_ticks(places + 0.5, [f"{value:.3g}" for value in values[places]])
            mesh.set_clim(*limits)
            title = f"{protocol} − {reference}" if reference else protocol
            axes.set(title=title, xlabel=one_line(varied[0]), ylabel=one_line(varied[1]))
            figure.colorbar(mesh, label=f"{metric} ({'points' if reference else '%'})")
    return figure


def _shares(rows: pd.DataFrame) -> Figure:
    protocols = rows.protocol.unique()
    figure = Figure((_WIDTH, 2.8 + 0.8 * len(protocols)))
    height = 0.8 / len(protocols)
    for axes, metric in zip(figure.subplots(1, 2, sharey=True), HEADLINE, strict=True):
        bars = [
            axes.barh(
                np.arange(len(LOSSES)) - 0.4 + (index + 0.5) * height,
                100 * rows[(rows.metric == metric) & (rows.protocol == protocol)].value,
                height,
            )
            for index, protocol in enumerate(protocols)
        ]
        axes.set(title=_TITLES[metric], xlabel="Shapley value, against a lossless record (points)")
        axes.set_yticks(range(len(LOSSES)), LOSSES)
        axes.yaxis.set_inverted(True)
        axes.axvline(0, color=MUTED, lw=0.8)
        axes.grid(axis="x")
    figure.legend(bars, protocols, loc="outside lower center", ncols=4)
    return figure


def power_figure(plan: PowerPlan, needed: Size) -> Figure:
    seen = plan.measured
    sizes = np.linspace(plan.curve[0].comparisons, 1.1 * plan.curve[-1].comparisons, 200)
    with styled():
        figure = Figure((6.5, 4))
        axes = figure.subplots()
        axes.plot(sizes, [100 * power_at(n, plan.effect, seen) for n in sizes])
        point = (needed.comparisons, 100 * needed.power)
        calls = "" if needed.calls is None else f"\n{needed.calls:,} calls"
        axes.plot(*point, "o", color=PALETTE[2])
        axes.annotate(
            f"{needed.comparisons:,} comparisons{calls}",
            point,
            (8, -8),
            textcoords="offset points",
            va="top",
        )
        axes.set(xlabel="comparisons", ylabel="power (%)", xlim=0, ylim=(0, 102))
        axes.set_title(
            f"{'Simulated: ' if seen.simulated else ''}{one_line(seen.protocol)} − "
            f"{one_line(seen.reference)}, {100 * plan.effect:+.3g} points of {seen.metric}",
            wrap=True,
        )
        axes.grid()
        add_notes(figure, list(map(one_line, seen.notes)))
    return figure
