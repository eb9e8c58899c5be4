"""Each protocol's information flow, drawn from what its stages declare that they see."""

import textwrap
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from rich.cells import cell_len

from judgetape.protocols.protocol import SOURCES, Protocol
from judgetape.report.figures.results import Colours, NotebookFigure
from judgetape.report.figures.style import styled

# In inches.
_BOX_HEIGHT, _LAYER_HEIGHT, _GAP, _TITLE_HEIGHT = 0.34, 0.72, 0.1, 0.42
_FONT_SIZE = 8
_LONGEST_LINE = 14
# With the context in the middle, no lines cross where each answer goes its own way.
_SOURCE_NAMES = {"first": "first\nanswer", "context": "context", "second": "second\nanswer"}
_SOURCE_COLOUR = "#8A9099"
_PANELS_IN_A_ROW = 4


class Node(NamedTuple):
    name: str
    x: float
    """Its middle, from the panel's."""
    width: float
    """Zero for a line that only passes through this layer, so that it crosses no box."""
    inputs: tuple[str, ...]
    """Nodes of the layer above."""


def layers_of(protocol: Protocol) -> list[dict[str, Node]]:
    """The sources, then each stage one layer below the last of its inputs."""
    depth = dict.fromkeys(SOURCES, 0)
    needed_until: dict[str, int] = {}
    for stage in protocol.stages:
        depth[stage.name] = 1 + max(depth[name] for name in stage.sees)
        for name in stage.sees:
            needed_until[name] = max(needed_until.get(name, 0), depth[stage.name])
    layers = [_spread(dict.fromkeys(_SOURCE_NAMES, ()))]
    for level in range(1, max(depth.values()) + 1):
        above = layers[-1]
        inputs = {stage.name: stage.sees for stage in protocol.stages if depth[stage.name] == level}
        inputs |= {name: (name,) for name in above if needed_until.get(name, 0) > level}
        pull = {name: fmean(above[each].x for each in own) for name, own in inputs.items()}
        layers.append(_spread({name: inputs[name] for name in sorted(pull, key=pull.__getitem__)}))
    return layers


def _text(name: str) -> str:
    """A long name takes two lines, broken at the separator that is nearest its middle."""
    breaks = [index + 1 for index, character in enumerate(name[:-1]) if character in "-_."]
    if len(name) <= _LONGEST_LINE or not breaks:
        return _SOURCE_NAMES.get(name, name)
    cut = min(breaks, key=lambda index: abs(2 * index - len(name)))
    return f"{name[:cut]}\n{name[cut:]}"


def _width(name: str) -> float:
    # About a character's width in inches. Capitals and Chinese take more.
    widths = (
        sum(0.095 if each.isupper() or each in "mw" else 0.068 * cell_len(each) for each in line)
        for line in _text(name).split()
    )
    return max(0.62, 0.1 + max(widths))


def _spread(inputs: dict[str, tuple[str, ...]]) -> dict[str, Node]:
    widths = {name: 0 if own == (name,) else _width(name) for name, own in inputs.items()}
    left = -(sum(widths.values()) + _GAP * (len(widths) - 1)) / 2
    nodes = {}
    for name, width in widths.items():
        nodes[name] = Node(name, left + width / 2, width, inputs[name])
        left += width + _GAP
    return nodes


def flow_figure(protocols: Sequence[Protocol], colours: Colours, titled: bool = True) -> Figure:
    plans = [layers_of(protocol) for protocol in protocols]
    reach = max(abs(n.x) + n.width / 2 for plan in plans for layer in plan for n in layer.values())
    top = _TITLE_HEIGHT if titled else 0.03
    width, height = 2 * (reach + _GAP), top + _LAYER_HEIGHT * max(map(len, plans)) + 0.12
    rows = -(-len(plans) // _PANELS_IN_A_ROW)
    columns = -(-len(plans) // rows)
    with styled():
        figure = NotebookFigure((columns * width, rows * height))
        # Everything is placed by hand, in inches.
        figure.set_layout_engine("none")
        for index, (protocol, plan) in enumerate(zip(protocols, plans, strict=True)):
            row, column = divmod(index, columns)
            axes = figure.add_axes((column / columns, 1 - (row + 1) / rows, 1 / columns, 1 / rows))
            axes.set(xlim=(-width / 2, width / 2), ylim=(height - top, -top))
            axes.set_axis_off()
            if titled:
                title = textwrap.fill(protocol.name, 26, max_lines=2, placeholder="…")
                axes.text(0, -top / 2, title, ha="center", va="center", weight="bold", size=9)
            _draw(axes, plan, colours[protocol.name])
    return figure


def _draw(axes: Axes, layers: Sequence[dict[str, Node]], colour: str) -> None:
    for level, layer in enumerate(layers):
        y = level * _LAYER_HEIGHT
        for node in layer.values():
            starts = sorted((layers[level - 1][name] for name in node.inputs), key=lambda n: n.x)
            for place, start in enumerate(starts):
                port = node.x + node.width * ((place + 1) / (len(starts) + 1) - 0.5)
                shade = _SOURCE_COLOUR if start.name in SOURCES else colour
                _connect(axes, start.x, port, y, shade, passes=not node.width)
            if node.width:
                _box(axes, node, y, colour, decides=level == len(layers) - 1)
    y = len(layers) * _LAYER_HEIGHT - 0.14
    axes.add_patch(_arrow(Path([(0, y - 0.24), (0, y)]), colour, True))
    axes.text(0, y + 0.02, "A, B or tie", ha="center", va="top", size=8.5)


def _box(axes: Axes, node: Node, y: float, colour: str, decides: bool) -> None:
    is_source = node.name in SOURCES
    box = FancyBboxPatch(
        (node.x - node.width / 2, y),
        node.width,
        _BOX_HEIGHT,
        boxstyle="round,pad=0,rounding_size=0.05",
        facecolor="#EEF0F2" if is_source else to_rgba(colour, 0.18 if decides else 0),
        edgecolor="none" if is_source else colour,
        lw=1.6 if decides else 1,
    )
    axes.add_patch(box)
    axes.text(
        node.x, y + _BOX_HEIGHT / 2, _text(node.name), ha="center", va="center", size=_FONT_SIZE
    )


def _connect(axes: Axes, start: float, end: float, y: float, colour: str, passes: bool) -> None:
    above = y - _LAYER_HEIGHT + _BOX_HEIGHT
    middle = (above + y) / 2 - 0.03
    points = [(start, above), (start, middle), (end, middle), (end, y - 0.09)]
    points.append((end, y + _BOX_HEIGHT if passes else y))
    codes = [Path.MOVETO, Path.CURVE4, Path.CURVE4, Path.CURVE4, Path.LINETO]
    axes.add_patch(_arrow(Path(points, codes), colour, not passes))


def _arrow(path: Path, colour: str, head: bool) -> FancyArrowPatch:
    return FancyArrowPatch(
        path=path, arrowstyle="-|>" if head else "-", mutation_scale=7, color=colour, lw=1
    )
