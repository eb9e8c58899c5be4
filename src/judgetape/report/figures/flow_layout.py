"""Where each box and line of a protocol's flow goes. A figure and the page both draw this.

Lengths are in inches. x runs from the diagram's middle, and y down from its top.
"""

from statistics import fmean
from typing import Literal, NamedTuple

from rich.cells import cell_len

from judgetape.protocols.protocol import SOURCES, Protocol

BOX_HEIGHT, _LAYER_HEIGHT, _GAP = 0.34, 0.72, 0.1
_LONGEST_LINE = 14
# With the context in the middle, no lines cross where each answer goes its own way.
_SOURCE_NAMES = {"first": "first\nanswer", "context": "context", "second": "second\nanswer"}

Point = tuple[float, float]


class Box(NamedTuple):
    text: str
    x: float
    """Its middle."""
    y: float
    """Its top."""
    width: float
    kind: Literal["source", "call", "decision", "ending"]
    """An ending has text alone."""


class Link(NamedTuple):
    curve: tuple[Point, Point, Point, Point]
    """A cubic Bézier curve, from whose last point a straight line runs on to `end`."""
    end: Point
    is_source: bool
    has_head: bool


class Diagram(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    links: list[Link]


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


def diagram_of(protocol: Protocol) -> Diagram:
    layers = layers_of(protocol)
    boxes, links = [], []
    for level, layer in enumerate(layers):
        y = level * _LAYER_HEIGHT
        for node in layer.values():
            starts = sorted((layers[level - 1][name] for name in node.inputs), key=lambda n: n.x)
            for place, start in enumerate(starts):
                port = node.x + node.width * ((place + 1) / (len(starts) + 1) - 0.5)
                links.append(_link(start.x, port, y, start.name in SOURCES, not node.width))
            if node.width:
                box = Box(_text(node.name), node.x, y, node.width, "call" if level else "source")
                boxes.append(box._replace(kind="decision") if layer is layers[-1] else box)
    y = len(layers) * _LAYER_HEIGHT - 0.14
    links.append(Link(((0, y - 0.24),) * 4, (0, y), False, True))
    boxes.append(Box("A, B or tie", 0, y - 0.07, 0, "ending"))
    reach = max(abs(node.x) + node.width / 2 for layer in layers for node in layer.values())
    return Diagram(2 * (reach + _GAP), y + 0.26, boxes, links)


def _link(start: float, end: float, y: float, is_source: bool, passes: bool) -> Link:
    above = y - _LAYER_HEIGHT + BOX_HEIGHT
    middle = (above + y) / 2 - 0.03
    curve = ((start, above), (start, middle), (end, middle), (end, y - 0.09))
    return Link(curve, (end, y + BOX_HEIGHT if passes else y), is_source, not passes)
