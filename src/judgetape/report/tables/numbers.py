"""Numbers as values that know how they are written, so that no renderer has to parse one."""

from dataclasses import dataclass

from judgetape.analysis.metrics import METRICS
from judgetape.analysis.result_rows import Contrast, Estimate

NO_VALUE = "-"

ResultRow = Estimate | Contrast


@dataclass(frozen=True, slots=True)
class Number:
    value: float | None
    low: float | None = None
    high: float | None = None
    signed: bool = False
    decimals: int | None = None
    """For an amount. None marks a fraction, which is written in percent or points."""
    n: int | None = None
    """The comparisons that it rests on."""
    unit: str = ""
    """Follows the value, in a sentence."""

    @property
    def span(self) -> tuple[float, float, float] | None:
        """Low, value and high. Without an interval all three are the value."""
        if self.value is None:
            return None
        if self.low is None or self.high is None:
            return self.value, self.value, self.value
        return self.low, self.value, self.high

    def written(self, figure: float | None) -> str:
        if self.decimals is None:
            return percent(figure, self.signed)
        sign = "+" if self.signed and figure and figure > 0 else ""
        return sign + amount(figure, self.decimals)

    def interval(self, widths: tuple[int, int] = (0, 0)) -> str:
        """Such as `[73.2, 77.3]`, or empty. `widths` line up the ends within a column."""
        if self.low is None or self.high is None:
            return ""
        return f"[{self.written(self.low):>{widths[0]}}, {self.written(self.high):>{widths[1]}}]"

    def __str__(self) -> str:
        return f"{self.written(self.value)}{self.unit} {self.interval()}".rstrip()


Value = Number | str


def number_of(row: ResultRow | None) -> Number:
    if row is None:
        return Number(None)
    unit = METRICS[row.metric].unit
    signed = isinstance(row, Contrast) or unit.is_signed
    return Number(row.value, row.low, row.high, signed, unit.decimals, row.n)


def whole(count: int) -> Number:
    return Number(count, decimals=0)


def percent(value: float | None, signed: bool = False) -> str:
    """A fraction as a percentage, or a difference as points, with one decimal."""
    if value is None:
        return NO_VALUE
    return f"{100 * value:{'+' if signed and value else ''}.1f}"


def amount(value: float | None, decimals: int = 0) -> str:
    return NO_VALUE if value is None else f"{value:,.{decimals}f}"
