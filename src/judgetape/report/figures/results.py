"""A report's charts as matplotlib figures.

Margins are set by hand, in inches: a layout engine would draw each figure twice.
"""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle, pairwise
from math import nan
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator
from rich.cells import cell_len, set_cell_size

from judgetape.core.text import one_line
from judgetape.report.figures.charts import Axis, Plot, span_of, ticks_of
from judgetape.report.figures.flow_layout import Point
from judgetape.report.figures.style import MARKERS, MUTED, NO_LAYOUT, figure_bytes, styled
from judgetape.report.tables.table import Line, Table

Colours = Mapping[str, str]
"""By protocol."""

MOST_LINES = 240
"""In one figure, which is then as tall as five pages."""

_WIDTH, _PLOT_WIDTH, _PLOT_HEIGHT = 7.0, 4.8, 2.6
_LINE_HEIGHT, _NOTE_HEIGHT, _TITLE_HEIGHT, _TICKS_HEIGHT = 0.19, 0.14, 0.32, 0.33
_NOTE_CHARACTERS_AN_INCH = 16
_TICK_GAP = 0.08
_BARS = "Bars are 95% intervals."


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


def add_notes(figure: Figure, notes: Sequence[str]) -> float:
    """Write under the figure, which grows to make room. This gives the room, in inches."""
    width = int(figure.get_figwidth() * _NOTE_CHARACTERS_AN_INCH)
    if not (lines := [line for note in notes for line in textwrap.wrap(note, width)]):
        return 0
    room = _NOTE_HEIGHT * len(lines) + 0.06
    figure.set_figheight(figure.get_figheight() + room)
    label = figure.supxlabel("\n".join(lines), x=0.01, ha="left", ma="left", size=7.5)
    label.set_y(0.05 / figure.get_figheight())
    return room


def _axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.xaxis.set_minor_locator(NullLocator())
    return axes


def _fitted(text: str, cells: int) -> str:
    """A Chinese character takes two cells."""
    return text if cell_len(text) <= cells else set_cell_size(text, cells - 1) + "…"


def _inches(text: str) -> float:
    """About its width at a label's size, and seldom less."""
    return sum(0.105 if it.isupper() or it in "mw" else 0.07 * cell_len(it) for it in text)


def forest_figure(chart: Table, colours: Colours) -> Figure:
    """A panel for each metric, and a point with its interval for each line."""
    entries: list[Line | str] = []
    for group, lines in chart.groups.items():
        entries += [group, *lines] if group else lines
    notes = [_BARS, *chart.marks]
    if len(entries) > MOST_LINES:
        notes.append(f"Only the first lines are drawn. The table has all {len(chart.lines):,}.")
        del entries[MOST_LINES:]
    labels = [_fitted(line.label, 36) for line in entries if isinstance(line, Line)]
    margin = 0.3 + max(map(_inches, labels), default=0)
    columns = min(len(chart.panels), 2)
    rows = -(-len(chart.panels) // columns)
    width, height = (_WIDTH - margin) / columns, _LINE_HEIGHT * len(entries)
    characters = int(width * 12)
    titles = {at: textwrap.wrap(it.heading, characters) for at, it in chart.panels.items()}
    top = _TITLE_HEIGHT + 0.17 * (max(map(len, titles.values())) - 1)
    with styled(**NO_LAYOUT):
        figure = NotebookFigure((_WIDTH, rows * (top + height + _TICKS_HEIGHT)))
        bottom = add_notes(figure, notes) + _TICKS_HEIGHT
        for place, (panel, title) in enumerate(titles.items()):
            row, column = divmod(place, columns)
            lift = (rows - 1 - row) * (top + height + _TICKS_HEIGHT)
            axes = _axes(figure, margin + column * width, bottom + lift, width - 0.35, height)
            # Given a place, a title or a label does not measure everything else to find one.
            axes.set_title("\n".join(title), y=1)
            _forest(axes, chart, panel, entries, colours)
            if column == 0:
                _label(axes, entries)
    return figure


def _forest(
    axes: Axes, chart: Table, panel: int, entries: Sequence[Line | str], colours: Colours
) -> None:
    points = [
        (place, colours.get(line.protocol, MUTED), ends)
        for place, line in enumerate(entries)
        if isinstance(line, Line) and (ends := span_of(line, panel))
    ]
    ticks = ticks_of(chart, panel)
    axes.set(xlim=(ticks[0], ticks[-1]), ylim=(len(entries) - 0.3, -0.5))
    written = list(map(Axis.written, ticks))
    if max(map(_inches, written)) + _TICK_GAP > axes.bbox.width / axes.figure.dpi / (
        len(ticks) - 1
    ):
        # In a narrow panel the numbers would run together. Zero keeps its own.
        kept = ticks.index(0) % 2 if 0 in ticks else 0
        written = [text if at % 2 == kept else "" for at, text in enumerate(written)]
    axes.set_xticks(ticks, written)
    axes.xaxis.set_label_coords(0, 0)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    # A heading may run on across the panel, so the rules stop at each.
    breaks = [-1, *(at for at, it in enumerate(entries) if isinstance(it, str)), len(entries) + 0.2]
    runs = [(one + 0.5, other - 0.5) for one, other in pairwise(breaks) if other - one > 1]
    neutral = chart.columns[panel].neutral
    rules = [(tick, "#E6E6E6") for tick in ticks] + ([] if neutral is None else [(neutral, MUTED)])
    _strokes(
        axes, [(shade, (x, top), (x, foot)) for x, shade in rules for top, foot in runs], 0.8, 1
    )
    for place, line in enumerate(entries):
        if isinstance(line, Line) and isinstance(word := line.entries[panel], str):
            axes.text(neutral or 0, place, f" {word}", va="center", color=MUTED, size=8.5)
    if points:
        _strokes(
            axes, [(shade, (low, y), (high, y)) for y, shade, (low, _, high) in points], 1.6, 2
        )
        places, shades, spans = zip(*points, strict=True)
        values = [value for _, value, _ in spans]
        axes.scatter(values, places, 18, c=list(shades), zorder=3, clip_on=False)


def _strokes(
    axes: Axes, strokes: Iterable[tuple[str, Point, Point]], width: float, zorder: int
) -> None:
    """One broken line for each colour, which is drawn far sooner than many short ones."""
    by_shade: dict[str, list[Point]] = defaultdict(list)
    for shade, start, end in strokes:
        by_shade[shade] += start, end, (nan, nan)
    for shade, ends in by_shade.items():
        xs, ys = zip(*ends, strict=True)
        line = Line2D(xs, ys, lw=width, color=shade, solid_capstyle="butt", zorder=zorder)
        line.set_clip_on(False)
        axes.add_artist(line)


def _label(axes: Axes, entries: Sequence[Line | str]) -> None:
    # Above its neighbour, into which a long heading runs.
    axes.set_zorder(1)
    box, where = axes.get_position(), axes.get_yaxis_transform()
    edge, gap = (0.01 - box.x0) / box.width, -0.02 / box.width
    look: dict[str, Any] = {"transform": where, "va": "center", "size": 8.5}
    for place, entry in enumerate(entries):
        if isinstance(entry, str):
            axes.text(edge, place, _fitted(entry, 90), weight="bold", **look)
        else:
            axes.text(gap, place, _fitted(entry.label, 36), ha="right", **look)


def plot_figure(table: Table, plot: Plot, colours: Colours) -> Figure:
    """A point with its interval for each line, in its group's shape and its protocol's colour."""
    shapes = dict(zip(plot.series, cycle(MARKERS)))
    keys = [(one_line(name), colours.get(name, MUTED), "-", "") for name in plot.protocols]
    keys += [(name, MUTED, "", shape) for name, shape in shapes.items()]
    names = [_fitted(key[0], 56) for key in keys]
    columns = 2 if max(map(_inches, names)) < 1.9 else 1
    legend = 0.25 + _LINE_HEIGHT * -(-len(keys) // columns)
    with styled(**NO_LAYOUT):
        figure = NotebookFigure((_PLOT_WIDTH, legend + _PLOT_HEIGHT + 0.55))
        bottom = add_notes(figure, [_BARS, *table.marks]) + 0.55
        axes = _axes(figure, 0.7, bottom, _PLOT_WIDTH - 1, _PLOT_HEIGHT)
        for group, points in plot.series.items():
            _, protocols, xs, lows, ys, highs = zip(*points, strict=True)
            shades = [colours.get(name, MUTED) for name in protocols]
            if table.joined:
                axes.plot(xs, ys, color=MUTED, lw=1, clip_on=False)
            axes.vlines(xs, lows, highs, colors=shades, lw=1.4, clip_on=False)
            axes.scatter(xs, ys, 28, c=shades, marker=shapes[group], zorder=3, clip_on=False)
        axes.set_xscale("log" if plot.x.is_log else "linear")
        for drawn, axis in ((axes.xaxis, plot.x), (axes.yaxis, plot.y)):
            drawn.set_ticks(axis.ticks, list(map(axis.written, axis.ticks)))
            drawn.set_minor_locator(NullLocator())
            drawn.set_label_text(axis.title)
        axes.set_xlim(plot.x.ticks[0], plot.x.ticks[-1])
        axes.set_ylim(plot.y.ticks[0], plot.y.ticks[-1])
        axes.grid()
        marks = [Line2D([], [], color=it, ls=ls, marker=shape, lw=3) for _, it, ls, shape in keys]
        figure.legend(marks, names, loc="upper center", ncols=columns, fontsize=8.5)
    return figure
