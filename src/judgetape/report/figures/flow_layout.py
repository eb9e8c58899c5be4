"""Where each box and line of a protocol's flow goes. A figure and the page both draw this.

Lengths are in inches. x runs from the diagram's middle, and y down from its top.
"""

from statistics import fmean
from typing import Literal, NamedTuple

from rich.cells import cell_len

from judgetape.core.text import one_line
from judgetape.core.verdict import Position
from judgetape.protocols.protocol import Protocol
from judgetape.protocols.variants.variant import Variant

BOX_HEIGHT, _LAYER_HEIGHT, _GAP = 0.34, 0.72, 0.1
_LONGEST_LINE = 14
# With the context in the middle, no lines cross where each answer goes its own way.
_SOURCE_NAMES = {"first": "first\nanswer", "context": "context", "second": "second\nanswer"}

Place = tuple[float, float]
Kind = Literal["source", "call", "decision", "ending"]
"""A variant's edit is drawn as a source is, since neither is a call. An ending has text alone."""


class Box(NamedTuple):
    text: str
    x: float
    """Its middle."""
    y: float
    """Its top."""
    width: float
    kind: Kind


class Link(NamedTuple):
    curve: tuple[Place, Place, Place, Place]
    """A cubic Bézier curve, from whose last point a straight line runs on to `end`."""
    end: Place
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


class _Step(NamedTuple):
    text: str
    kind: Kind
    inputs: tuple[str, ...] = ()


def _steps_of(protocol: Protocol) -> dict[str, _Step]:
    """Every box by name, each after its inputs. Names with a colon can be no stage's."""
    steps = {name: _Step(text, "source") for name, text in _SOURCE_NAMES.items()}
    steps |= {name: _Step(_text(name), "source") for name in protocol.inputs}
    for stage in protocol.stages:
        steps[stage.name] = _Step(_text(stage.name), "call", stage.sees)
    last = protocol.decision.name
    if protocol.compare:
        return steps | {":compare": _Step("higher\nscore", "decision", protocol.compare)}
    decision = steps.pop(last)._replace(kind="decision")
    if isinstance(protocol, Variant):
        for stage in protocol.stages[:-1]:
            steps[stage.name] = steps[stage.name]._replace(text=f"{stage.name}\n(reused)")
        records = tuple(protocol.record_stages)
        for number, words in enumerate(_edits(protocol)):
            others = [name for name in decision.inputs if name not in records]
            steps[f":edit {number}"] = _Step(words, "source", records)
            records = (f":edit {number}",)
            decision = decision._replace(inputs=(*others, *records))
        if protocol.decider:
            decision = decision._replace(text=f"{last} by\n{one_line(protocol.decider)}")
    return steps | {last: decision}


def _edits(variant: Variant) -> list[str]:
    return [edit.label for edit in variant.edits] + ["swap"] * variant.swap


def layers_of(protocol: Protocol) -> list[dict[str, Node]]:
    """The sources, then each step one layer below the last of its inputs."""
    steps = _steps_of(protocol)
    depth: dict[str, int] = {}
    needed_until: dict[str, int] = {}
    for name, step in steps.items():
        depth[name] = 1 + max((depth[source] for source in step.inputs), default=-1)
        for needed in step.inputs:
            needed_until[needed] = max(needed_until.get(needed, 0), depth[name])
    layers = [_spread({name: () for name in steps if not depth[name]}, steps)]
    for level in range(1, max(depth.values()) + 1):
        above = layers[-1]
        inputs = {name: step.inputs for name, step in steps.items() if depth[name] == level}
        inputs |= {name: (name,) for name in above if needed_until.get(name, 0) > level}
        pull = {
            name: fmean(above[source].x for source in sources) for name, sources in inputs.items()
        }
        in_order = {name: inputs[name] for name in sorted(pull, key=pull.__getitem__)}
        layers.append(_spread(in_order, steps))
    return layers


def _text(name: str) -> str:
    """A long name takes two lines, broken at the separator that is nearest its middle."""
    breaks = [index + 1 for index, character in enumerate(name[:-1]) if character in "-_."]
    if len(name) <= _LONGEST_LINE or not breaks:
        return name
    cut = min(breaks, key=lambda index: abs(2 * index - len(name)))
    return f"{name[:cut]}\n{name[cut:]}"


def text_width(text: str) -> float:
    """About the inches that a label's longest line takes. Capitals and Chinese take more."""
    return max(
        sum(
            0.1 if letter.isupper() or letter in "mw" else 0.07 * cell_len(letter)
            for letter in line
        )
        for line in text.split("\n")
    )


def _spread(inputs: dict[str, tuple[str, ...]], steps: dict[str, _Step]) -> dict[str, Node]:
    widths = {
        name: 0 if sources == (name,) else max(0.62, 0.1 + text_width(steps[name].text))
        for name, sources in inputs.items()
    }
    left = -(sum(widths.values()) + _GAP * (len(widths) - 1)) / 2
    nodes = {}
    for name, width in widths.items():
        nodes[name] = Node(name, left + width / 2, width, inputs[name])
        left += width + _GAP
    return nodes


def diagram_of(protocol: Protocol) -> Diagram:
    layers, steps = layers_of(protocol), _steps_of(protocol)
    boxes, links = [], []
    for level, layer in enumerate(layers):
        y = level * _LAYER_HEIGHT
        for node in layer.values():
            starts = sorted((layers[level - 1][name] for name in node.inputs), key=lambda n: n.x)
            for place, start in enumerate(starts):
                port = node.x + node.width * ((place + 1) / (len(starts) + 1) - 0.5)
                links.append(_link(start.x, port, y, not steps[start.name].inputs, not node.width))
            if node.width:
                step = steps[node.name]
                boxes.append(Box(step.text, node.x, y, node.width, step.kind))
    y = len(layers) * _LAYER_HEIGHT - 0.14
    links.append(Link(((0, y - 0.24),) * 4, (0, y), False, True))
    rule = protocol.decision.verdict
    is_forced = rule and Position.TIE not in rule.labels.values()
    boxes.append(Box("A or B" if is_forced else "A, B or tie", 0, y - 0.07, 0, "ending"))
    reach = max(abs(node.x) + node.width / 2 for layer in layers for node in layer.values())
    return Diagram(2 * (reach + _GAP), y + 0.26, boxes, links)


def _link(start: float, end: float, y: float, is_source: bool, passes: bool) -> Link:
    above = y - _LAYER_HEIGHT + BOX_HEIGHT
    middle = (above + y) / 2 - 0.03
    curve = ((start, above), (start, middle), (end, middle), (end, y - 0.09))
    return Link(curve, (end, y + BOX_HEIGHT if passes else y), is_source, not passes)
