"""A report's charts and flows as matplotlib figures.

Margins are set by hand, in inches: a layout engine would draw each figure twice.
"""

import textwrap
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from itertools import cycle, pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.ticker import NullLocator
from rich.cells import cell_len, set_cell_size

from judgetape.core.text import one_line
from judgetape.protocols.protocol import Protocol
from judgetape.report.blocks import Block, Flows
from judgetape.report.figures.charts import Axis, Plot, drawable, plot_of, span_of, ticks_of
from judgetape.report.figures.flow_layout import BOX_HEIGHT, Box, Link, diagram_of, text_width
from judgetape.report.figures.fonts import cover_scripts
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
_FLOW_TITLE_HEIGHT, _FLOWS_IN_A_ROW = 0.42, 4
_SOURCE_COLOUR = "#8A9099"
_BARS = "Bars are 95% intervals."


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png")


class Figures(dict[str, Figure]):
    """A dict of matplotlib figures by name, such as "contrasts". A notebook displays them all."""

    def _repr_html_(self) -> str:
        return "".join(
            f'<h4>{escape(name)}</h4><img alt="{escape(name)}" src="{_data_uri(figure)}">'
            for name, figure in self.items()
        )


def _data_uri(figure: Figure) -> str:
    return f"data:image/svg+xml;base64,{b64encode(figure_bytes(figure, 'svg')).decode()}"


def figures_of(blocks: Iterable[Block], colours: Colours) -> Figures:
    return Figures({name: figure_of(block, colours) for name, block in drawable(blocks).items()})


def figure_of(block: Table | Flows, colours: Colours) -> Figure:
    if isinstance(block, Flows):
        figure = _flow_figure(block.protocols, colours)
    elif plot := plot_of(block):
        figure = _plot_figure(block, plot, colours)
    else:
        figure = _forest_figure(block, colours)
    cover_scripts(figure)
    return figure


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


def _forest_figure(chart: Table, colours: Colours) -> Figure:
    """A panel for each metric, and a point with its interval for each line."""
    entries: list[Line | str] = []
    for group, lines in chart.groups.items():
        entries += [group, *lines] if group else lines
    notes = [_BARS, *chart.marks]
    if len(entries) > MOST_LINES:
        notes.append(f"Only the first lines are drawn. The table has all {len(chart.lines):,}.")
        del entries[MOST_LINES:]
    labels = [_fitted(line.label, 36) for line in entries if isinstance(line, Line)]
    margin = 0.3 + max(map(text_width, labels), default=0)
    columns = min(len(chart.panels), 2)
    rows = -(-len(chart.panels) // columns)
    width, height = (_WIDTH - margin) / columns, _LINE_HEIGHT * len(entries)
    characters = int(width * 12)
    titles = {at: textwrap.wrap(panel.heading, characters) for at, panel in chart.panels.items()}
    top = _TITLE_HEIGHT + 0.17 * (max(map(len, titles.values())) - 1)
    with styled(**NO_LAYOUT):
        figure = NotebookFigure((_WIDTH, rows * (top + height + _TICKS_HEIGHT)))
        bottom = add_notes(figure, notes) + _TICKS_HEIGHT
        for place, (panel, title) in enumerate(titles.items()):
            row, column = divmod(place, columns)
            lift = (rows - 1 - row) * (top + height + _TICKS_HEIGHT)
            axes = _axes(figure, margin + column * width, bottom + lift, width - 0.35, height)
            axes.set_title("\n".join(title))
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
    if max(map(text_width, written)) + _TICK_GAP > axes.bbox.width / axes.figure.dpi / (
        len(ticks) - 1
    ):
        # In a narrow panel the numbers would run together. Zero keeps its own.
        kept = ticks.index(0) % 2 if 0 in ticks else 0
        written = [text if at % 2 == kept else "" for at, text in enumerate(written)]
    axes.set_xticks(ticks, written)
    axes.yaxis.set_visible(False)
    axes.spines["left"].set_visible(False)
    # A heading may run on across the panel, so the rules stop at each.
    breaks = [
        -1,
        *(at for at, entry in enumerate(entries) if isinstance(entry, str)),
        len(entries) + 0.2,
    ]
    runs = [(one + 0.5, other - 0.5) for one, other in pairwise(breaks) if other - one > 1]
    neutral = chart.columns[panel].neutral
    for top, foot in runs:
        axes.vlines(ticks, top, foot, "#E6E6E6", lw=0.8, zorder=1, clip_on=False)
        if neutral is not None:
            axes.vlines(neutral, top, foot, MUTED, lw=0.8, zorder=1, clip_on=False)
    for place, line in enumerate(entries):
        if isinstance(line, Line) and isinstance(word := line.entries[panel], str):
            axes.text(neutral or 0, place, f" {word}", va="center", color=MUTED, size=8.5)
    if points:
        places, shades, spans = zip(*points, strict=True)
        lows, values, highs = zip(*spans, strict=True)
        axes.hlines(places, lows, highs, list(shades), lw=1.6, clip_on=False)
        axes.scatter(values, places, 18, c=list(shades), zorder=3, clip_on=False)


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


def _plot_figure(table: Table, plot: Plot, colours: Colours) -> Figure:
    """A point with its interval for each line, in its group's shape and its protocol's colour."""
    shapes = dict(zip(plot.series, cycle(MARKERS)))
    keys = [
        (one_line(f"{plot.number(name)} {name}".strip()), colours.get(name, MUTED), "-", "")
        for name in plot.protocols
    ]
    keys += [(name, MUTED, "", shape) for name, shape in shapes.items()]
    names = [_fitted(key[0], 56) for key in keys]
    columns = 2 if max(map(text_width, names)) < 1.9 else 1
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
            for name, x, y in zip(protocols, xs, ys, strict=True):
                if number := plot.number(name):
                    axes.annotate(number, (x, y), (4, 3), textcoords="offset points", size=7.5)
        axes.set_xscale("log" if plot.x.is_log else "linear")
        for drawn, axis in ((axes.xaxis, plot.x), (axes.yaxis, plot.y)):
            drawn.set_ticks(axis.ticks, list(map(axis.written, axis.ticks)))
            drawn.set_minor_locator(NullLocator())
            drawn.set_label_text(axis.title)
        axes.set_xlim(plot.x.ticks[0], plot.x.ticks[-1])
        axes.set_ylim(plot.y.ticks[0], plot.y.ticks[-1])
        axes.grid()
        marks = [Line2D([], [], color=ink, ls=ls, marker=shape, lw=3) for _, ink, ls, shape in keys]
        figure.legend(marks, names, loc="upper center", ncols=columns, fontsize=8.5)
    return figure


def _flow_figure(protocols: Sequence[Protocol], colours: Colours) -> Figure:
    """What each call of each protocol sees."""
    diagrams = list(map(diagram_of, protocols))
    top = _FLOW_TITLE_HEIGHT
    width = max(diagram.width for diagram in diagrams)
    height = top + max(diagram.height for diagram in diagrams)
    rows = -(-len(diagrams) // _FLOWS_IN_A_ROW)
    columns = -(-len(diagrams) // rows)
    with styled(**NO_LAYOUT):
        figure = NotebookFigure((columns * width, rows * height))
        for index, (protocol, diagram) in enumerate(zip(protocols, diagrams, strict=True)):
            row, column = divmod(index, columns)
            axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, 1 / rows))
            axes.set(xlim=(-width / 2, width / 2), ylim=(height - top, -top))
            axes.set_axis_off()
            title = textwrap.fill(protocol.name, 26, max_lines=2, placeholder="…")
            axes.text(0, -top / 2, title, ha="center", va="center", weight="bold", size=9)
            for link in diagram.links:
                _draw_link(axes, link, colours[protocol.name])
            for box in diagram.boxes:
                _draw_box(axes, box, colours[protocol.name])
    return figure


def _draw_box(axes: Axes, box: Box, colour: str) -> None:
    is_source, decides = box.kind == "source", box.kind == "decision"
    if box.kind != "ending":
        outline = FancyBboxPatch(
            (box.x - box.width / 2, box.y),
            box.width,
            BOX_HEIGHT,
            boxstyle="round,pad=0,rounding_size=0.05",
            facecolor="#EEF0F2" if is_source else to_rgba(colour, 0.18 if decides else 0),
            edgecolor="none" if is_source else colour,
            lw=1.6 if decides else 1,
        )
        axes.add_artist(outline)
    axes.text(box.x, box.y + BOX_HEIGHT / 2, box.text, ha="center", va="center", size=8)


def _draw_link(axes: Axes, link: Link, colour: str) -> None:
    codes = [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]
    arrow = FancyArrowPatch(
        path=Path([*link.curve, link.end], codes),
        arrowstyle="-|>" if link.has_head else "-",
        mutation_scale=7,
        color=_SOURCE_COLOUR if link.is_source else colour,
        lw=1,
    )
    axes.add_artist(arrow)
