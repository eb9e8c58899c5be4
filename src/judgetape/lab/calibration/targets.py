"""A file of figures to calibrate to: a row for each protocol and metric."""

from contextlib import closing
from pathlib import Path

from judgetape.analysis.result_rows import POOLED, Estimate
from judgetape.core.errors import InputError, choices
from judgetape.lab.counting import METRICS, MOST_COMPARISONS
from judgetape.tabular.cells import flag
from judgetape.tabular.rows import Row, read_rows

_COLUMNS = ("protocol", "metric", "value", "n", "judge", "dataset", "reference", "simulated")
_UNNAMED_JUDGE = "target"


def holds_targets(path: Path) -> bool:
    """Whether `path` holds target figures, and not a judgment table."""
    with closing(read_rows(path, (*_COLUMNS, "comparison_id", "order", "gold"))) as rows:  # type: ignore[type-var]
        first = next(rows, None)
    return (
        first is not None
        and "order" not in first.cells
        and bool({"metric", "value"} & first.cells.keys())
    )


def read_targets(path: Path) -> list[Estimate]:
    """An `n` of 0 means that the file gives none. Contrasts follow from the rest: skip them."""
    seen: dict[tuple[str, ...], str] = {}
    figures = []
    for row in read_rows(path, _COLUMNS):
        row.require("protocol", "metric", "value")
        judge, protocol, dataset, metric, reference = (
            row.text(name).strip()
            for name in ("judge", "protocol", "dataset", "metric", "reference")
        )
        if reference:
            continue
        metric = "_".join(metric.lower().split())
        if metric not in METRICS:
            raise row.error(f"cannot fit the metric {metric!r}. {choices(metric, METRICS)}")
        if not protocol:
            raise row.error("has no protocol. Name one, such as standard.")
        names = (judge or _UNNAMED_JUDGE, protocol, dataset or POOLED, metric)
        if names in seen:
            raise row.error(f"gives the same rate as {seen[names]}. Keep one.")
        seen[names] = row.place
        simulated = flag(row, "simulated")
        figures.append(Estimate(*names, _size(row), _rate(row), None, None, simulated=simulated))
    if not figures:
        raise InputError(f"{path}: holds only contrasts. Give each protocol's own rates.")
    return figures


def _rate(row: Row) -> float:
    text = row.text("value").strip().replace(",", ".")
    try:
        rate = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        rate = -1
    if not 0 <= rate <= 1:
        raise row.error("value must be a fraction such as 0.753, or a percentage such as 75.3%.")
    return rate


def _size(row: Row) -> int:
    text = row.text("n").strip().removesuffix(".0").replace(",", "")
    if text and not (text.isdecimal() and 0 < float(text) <= MOST_COMPARISONS):
        raise row.error("n must be the number of comparisons behind the rate, or empty.")
    return int(text or 0)
