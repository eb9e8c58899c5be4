"""Each protocol's information flow, drawn from what its stages declare that they see."""

import textwrap
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path

from judgetape.protocols.protocol import Protocol
from judgetape.report.figures.flow_layout import BOX_HEIGHT, Box, Link, diagram_of
from judgetape.report.figures.results import Colours, NotebookFigure
from judgetape.report.figures.style import styled

_TITLE_HEIGHT = 0.42
_SOURCE_COLOUR = "#8A9099"
_PANELS_IN_A_ROW = 4


def flow_figure(protocols: Sequence[Protocol], colours: Colours, titled: bool = True) -> Figure:
    diagrams = list(map(diagram_of, protocols))
    top = _TITLE_HEIGHT if titled else 0.03
    width = max(diagram.width for diagram in diagrams)
    height = top + max(diagram.height for diagram in diagrams)
    rows = -(-len(diagrams) // _PANELS_IN_A_ROW)
    columns = -(-len(diagrams) // rows)
    with styled():
        figure = NotebookFigure((columns * width, rows * height))
        # Everything is placed by hand, in inches.
        figure.set_layout_engine("none")
        for index, (protocol, diagram) in enumerate(zip(protocols, diagrams, strict=True)):
            row, column = divmod(index, columns)
            axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, 1 / rows))
            axes.set(xlim=(-width / 2, width / 2), ylim=(height - top, -top))
            axes.set_axis_off()
            if titled:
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
