"""A report's charts as matplotlib figures."""

import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from judgetape.analysis.results import POOLED, Results
from judgetape.core.text import one_line, shortened
from judgetape.report.figures.style import MARKERS, MUTED, figure_bytes, styled
from judgetape.report.tables.marks import marks_of
from judgetape.report.tables.numbers import Number, number_of
from judgetape.report.tables.table import Line, Table, judge_name

Colours = Mapping[str, str]
"""By protocol."""

MOST_LINES = 240
"""In one figure, which is then as tall as five pages."""

_WIDTH = 7.0
_LINE_HEIGHT = 0.19
_NOTE_CHARACTERS_AN_INCH = 16


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


def add_notes(figure: Figure, notes: Sequence[str]) -> None:
    """Write under the figure, which grows to make room."""
    width = int(figure.get_figwidth() * _NOTE_CHARACTERS_AN_INCH)
    if lines := [line for note in notes for line in textwrap.wrap(note, width)]:
        figure.set_figheight(figure.get_figheight() + 0.15 * len(lines))
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", ma="left", size=7.5)


def ticks_of(chart: Table, panel: int) -> list[float]:
    """Round percentages. The first and the last take in every interval."""
    ends = [end for line in chart.lines for end in _percent_span(line, panel)]
    if (neutral := chart.columns[panel].neutral) is not None:
        ends.append(neutral)
    low, high = min(ends, default=0), max(ends, default=100)
    if high - low < 0.1:
        low, high = (low - 5, high) if high > 95 else (low, high + 5)
    ticks = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(float(tick), 6) + 0.0 for tick in ticks]


def _percent_span(line: Line, panel: int) -> list[float]:
    entry = line.entries[panel]
    return [100 * end for end in entry.span or ()] if isinstance(entry, Number) else []


def forest_figure(chart: Table, colours: Colours) -> Figure:
    """A panel for each metric, and a point with its interval for each line."""
    entries: list[Line | str] = []
    for group, lines in chart.groups.items():
        entries += [group, *lines]
    notes = ["Bars are 95% intervals.", *chart.marks]
    if len(entries) > MOST_LINES:
        notes.append(f"Only the first lines are drawn. The table has all {len(chart.lines):,}.")
        del entries[MOST_LINES:]
    columns = min(len(chart.panels), 2)
    rows = -(-len(chart.panels) // columns)
    with styled():
        figure = NotebookFigure((_WIDTH, rows * (0.65 + _LINE_HEIGHT * len(entries))))
        panels = figure.subplots(rows, columns, squeeze=False, gridspec_kw={"wspace": 0.06})
        for axes, panel in zip(panels.flat, chart.panels, strict=False):
            _forest(axes, chart, panel, entries, colours)
        for axes in panels.flat[len(chart.panels) :]:
            axes.set_axis_off()
        for axes in panels[:, 0]:
            _label(axes, entries)
        add_notes(figure, notes)
    return figure


def _forest(
    axes: Axes, chart: Table, panel: int, entries: Sequence[Line | str], colours: Colours
) -> None:
    points = [
        (place, colours[line.protocol], *ends)
        for place, line in enumerate(entries)
        if isinstance(line, Line) and (ends := _percent_span(line, panel))
    ]
    if points:
        places, shades, lows, values, highs = zip(*points, strict=True)
        axes.hlines(places, lows, highs, colors=list(shades), lw=1.6, clip_on=False)
        axes.scatter(values, places, 18, c=list(shades), zorder=3, clip_on=False)
    if (neutral := chart.columns[panel].neutral) is not None:
        axes.axvline(neutral, color=MUTED, lw=0.8, zorder=1, clip_on=False)
    for place, entry in enumerate(entries):
        if isinstance(entry, str):
            # A heading may run on across the panel, so no grid line is left under it.
            axes.axhspan(place - 0.5, place + 0.5, -0.02, 1.02, color="white", lw=0, clip_on=False)
    ticks = ticks_of(chart, panel)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlim=(ticks[0], ticks[-1]), ylim=(len(entries) - 0.3, -0.5), yticks=[])
    axes.set_title(chart.columns[panel].heading)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def _label(axes: Axes, entries: Sequence[Line | str]) -> None:
    # Above its neighbour, into which a long heading runs.
    axes.set_zorder(1)
    at_edge = ("figure fraction", "data")
    for place, entry in enumerate(entries):
        if isinstance(entry, str):
            text = shortened(entry, 90)
            heading = axes.annotate(
                text, (0.01, place), xycoords=at_edge, va="center", weight="bold", size=8.5
            )
            heading.set_in_layout(False)
        else:
            where = axes.get_yaxis_transform()
            label = shortened(entry.label, 32)
            axes.text(-0.05, place, label, transform=where, ha="right", va="center", size=8.5)


def tokens_figure(results: Results, colours: Colours, marked: bool = True) -> Figure | None:
    """Agreement against output tokens. None if the results have no tokens."""
    pooled = [row for row in results.estimate_rows if row.dataset == POOLED]
    tokens = {
        (row.judge, row.protocol): row.value for row in pooled if row.metric == "output_tokens"
    }
    points = [
        (row, cost, ends)
        for row in pooled
        if row.metric == "agreement" and (ends := number_of(row).span)
        if (cost := tokens.get((row.judge, row.protocol)))
    ]
    if not points:
        return None
    shapes = dict(zip(dict.fromkeys(judge_name(row) for row, _, _ in points), cycle(MARKERS)))
    keys = [
        *((name, colours[name], "-", "") for name in dict.fromkeys(p[0].protocol for p in points)),
        *((name, MUTED, "", shape) for name, shape in shapes.items()),
    ]
    with styled():
        figure = NotebookFigure((4.6, 3.2 + 0.1 * len(keys)))
        axes = figure.subplots()
        for row, cost, (low, value, high) in points:
            colour = colours[row.protocol]
            axes.plot([cost, cost], [100 * low, 100 * high], color=colour, lw=1.4)
            axes.plot(cost, 100 * value, shapes[judge_name(row)], color=colour, ms=5)
        costs = [cost for _, cost, _ in points]
        if is_wide := max(costs) > 20 * min(costs):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(0, 1.08 * max(costs))
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.set_xlabel("Mean output tokens for a judgment" + (" (log scale)" if is_wide else ""))
        axes.set_ylabel("Agreement (%)")
        axes.grid()
        figure.legend(
            [
                Line2D([], [], color=color, ls=ls, marker=marker, lw=3)
                for _, color, ls, marker in keys
            ],
            [shortened(one_line(key[0]), 34) for key in keys],
            loc="outside upper center",
            ncols=2 if max(len(key[0]) for key in keys) <= 26 else 1,
            fontsize=8.5,
        )
        if marked:
            simulated = any(row.simulated for row, _, _ in points)
            add_notes(figure, ["Bars are 95% intervals.", *marks_of(results, simulated)])
    return figure
