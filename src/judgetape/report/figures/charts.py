"""What a chart shows, before it is drawn: its colours, axes and points.

The page draws these as SVG, and so never waits for matplotlib.
"""

from collections.abc import Iterable, Sequence
from colorsys import hsv_to_rgb
from math import ceil, floor, log10
from typing import NamedTuple

from judgetape.analysis.contrasts import in_order
from judgetape.report.blocks import Block, Flows, flattened
from judgetape.report.content import Content
from judgetape.report.figures.style import CLEAREST, PALETTE
from judgetape.report.tables.numbers import Number
from judgetape.report.tables.table import Line, Table

_MOST_STEPS = 5
_WIDEST_LINEAR_RATIO = 20


class Axis(NamedTuple):
    title: str
    ticks: list[float]
    """The first and the last are its ends."""
    is_log: bool = False

    def share(self, value: float) -> float:
        """How far along the axis `value` lies, from 0 to 1."""
        low, at, high = (
            log10(end) if self.is_log else end for end in (self.ticks[0], value, self.ticks[-1])
        )
        return (at - low) / (high - low)

    @staticmethod
    def written(tick: float) -> str:
        return f"{tick:,.12f}".rstrip("0").rstrip(".")


class Point(NamedTuple):
    label: str
    protocol: str
    x: float
    low: float
    y: float
    high: float


class Plot(NamedTuple):
    x: Axis
    y: Axis
    series: dict[str, list[Point]]
    """By group, each from left to right."""
    protocols: list[str]
    """Those whose colours need a legend."""

    def number(self, protocol: str) -> str:
        """What stands beside a protocol's points and in the legend, if colours are too many."""
        is_needed = len(self.protocols) > len(CLEAREST) and protocol
        return str(self.protocols.index(protocol) + 1) if is_needed else ""


def colours_of(content: Content) -> dict[str, str]:
    """By protocol, in the order in which the results list them."""
    names = [row.protocol for row in content.results.validity_rows]
    names += [protocol.name for protocol in content.study.protocols] if content.study else []
    return {name: _colour(place) for place, name in enumerate(in_order(names))}


def _colour(place: int) -> str:
    if place < len(PALETTE):
        return PALETTE[place]
    # Steps of the golden angle never come back to a hue.
    shades = hsv_to_rgb(place * 0.381966 % 1, 0.6, 0.75)
    return "#" + "".join(f"{round(255 * shade):02X}" for shade in shades)


def span_of(line: Line, column: int) -> list[float]:
    """Low, value and high as they are written: a fraction in percent. Empty if it has no value."""
    entry = line.entries[column]
    if not isinstance(entry, Number):
        return []
    return [end * (100 if entry.decimals is None else 1) for end in entry.span or ()]


def ticks_of(chart: Table, column: int) -> list[float]:
    """Round numbers. The first and the last take in every interval."""
    ends = [end for line in chart.lines for end in span_of(line, column)]
    if (neutral := chart.columns[column].neutral) is not None:
        ends.append(neutral)
    low, high = min(ends, default=0), max(ends, default=100)
    if high - low < 0.1:
        low, high = (low - 5, high) if high > 95 else (low, high + 5)
    return round_ticks(low, high)


def round_ticks(low: float, high: float) -> list[float]:
    least = (high - low) / _MOST_STEPS
    power = 10.0 ** floor(log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least * (1 - 1e-9))
    first, last = floor(low / step + 1e-9), ceil(high / step - 1e-9)
    return [round(place * step, 12) + 0.0 for place in range(first, last + 1)]


def plot_of(table: Table) -> Plot | None:
    """One of a table's columns against another, if the table asks for that and has numbers."""
    if not table.plot:
        return None
    across, up = table.plot
    series = {}
    for group, lines in table.groups.items():
        # A curve has one colour.
        points = [
            Point(line.label, (lines[0] if table.joined else line).protocol, x[1], *y)
            for line in lines
            if (x := span_of(line, across)) and (y := span_of(line, up))
        ]
        if points:
            series[group] = sorted(points, key=lambda point: point.x)
    if not series:
        return None
    x_axis = _amounts(
        table.columns[across].heading, [p.x for points in series.values() for p in points]
    )
    named = {point.protocol for points in series.values() for point in points} - {""}
    y_axis = Axis(table.columns[up].heading, ticks_of(table, up))
    return Plot(x_axis, y_axis, series, in_order(list(named)))


def drawable(blocks: Iterable[Block]) -> dict[str, Table | Flows]:
    """The blocks that have a figure, by its name."""
    return {
        "flow" if isinstance(block, Flows) else block.name: block
        for block in flattened(blocks)
        if isinstance(block, Flows) or (isinstance(block, Table) and (block.is_chart or block.plot))
    }


def _amounts(title: str, values: Sequence[float]) -> Axis:
    low, high = min(values), max(values)
    if low > 0 and high > _WIDEST_LINEAR_RATIO * low:
        powers = range(floor(log10(low)), ceil(log10(high)) + 1)
        return Axis(f"{title} (log scale)", [10.0**power for power in powers], is_log=True)
    return Axis(title, round_ticks(min(low, 0), high if high > 0 else 1))
