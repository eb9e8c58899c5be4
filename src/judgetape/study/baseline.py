"""The committed record of a study's numbers and verdicts."""

import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from judgetape.analysis.arrays import INVALID, TIE, UNLABELLED, A, B, Cell
from judgetape.analysis.options import IntervalMethod, InvalidRule
from judgetape.analysis.result_rows import Contrast, Estimate, WinRate
from judgetape.analysis.results import Results
from judgetape.core.errors import InputError
from judgetape.core.files import reading, write_text

FORMAT = 3
DECIMALS = 8
_LETTERS = {A: "A", B: "B", TIE: "=", INVALID: "?"}
_GOLD = {A: "A", B: "B", TIE: "tie", UNLABELLED: "none"}
_CONFLICT = re.compile("^(<{7}|>{7})", re.MULTILINE)


class StoredNumber(NamedTuple):
    judge: str
    protocol: str
    reference: str
    """Empty for an estimate."""
    dataset: str
    metric: str
    n: int
    value: float | None
    low: float | None
    high: float | None


class _StoredVerdicts(NamedTuple):
    dataset: str
    comparison: str
    gold: str
    by_cell: str
    """A word for each cell, with a letter for each repeat and order."""


class Baseline(Struct, kw_only=True):
    format: int
    intervals: IntervalMethod = "bootstrap"
    """Format 1 names no method, as there was only this one."""
    invalid: InvalidRule = "exclude"
    """Formats 1 and 2 name no treatment, as `check` had only this one."""
    simulated: bool
    numbers: list[StoredNumber]
    cells: list[tuple[str, str]]
    verdicts: list[_StoredVerdicts]


def baseline_of(results: Results) -> Baseline:
    rows: list[Estimate | Contrast | WinRate] = [
        *results.estimate_rows,
        *results.contrast_rows,
        *results.win_rate_rows,
    ]
    numbers = [
        StoredNumber(
            row.judge,
            row.protocol,
            row.reference if isinstance(row, Contrast) else "",
            row.dataset,
            _metric_of(row),
            row.n,
            *(
                None if end is None else round(end, DECIMALS)
                for end in (row.value, row.low, row.high)
            ),
        )
        for row in rows
    ]
    table = results.verdicts
    cells = sorted(table.cells)
    words = zip(*(_words(table.aligned(*cell)) for cell in cells), strict=True)
    verdicts = [
        _StoredVerdicts(*name, _GOLD[gold], " ".join(by_cell))
        for name, gold, by_cell in zip(
            table.comparisons.names, table.comparisons.gold.tolist(), words, strict=True
        )
    ]
    numbers.sort(key=lambda number: number[:5])
    return Baseline(
        format=FORMAT,
        intervals=results.options.intervals,
        invalid=results.invalid,
        simulated=results.simulated,
        numbers=numbers,
        cells=cells,
        verdicts=verdicts,
    )


def _metric_of(row: Estimate | Contrast | WinRate) -> str:
    if isinstance(row, WinRate):
        return f"win_rate ({row.method}) of {row.model!r} against {row.against!r}"
    return row.metric


def _words(cell: Cell) -> list[str]:
    """For each comparison, a letter for each repeat and order."""
    letters = np.select([cell.verdicts == code for code in _LETTERS], list(_LETTERS.values()), "-")
    return list(map("".join, letters.reshape(len(letters), -1).tolist()))


def write_baseline(path: Path, baseline: Baseline) -> None:
    """JSON with one number or comparison on a line, so that a diff shows just what moved."""
    fields = []
    for name, value in msgspec.structs.asdict(baseline).items():
        if isinstance(value, list):
            rows = ",\n".join(f"  {msgspec.json.encode(row).decode()}" for row in value)
            fields.append(f' "{name}": [\n{rows}\n ]')
        else:
            fields.append(f' "{name}": {msgspec.json.encode(value).decode()}')
    write_text(path, "{\n" + ",\n".join(fields) + "\n}\n")


class ConflictedBaseline(InputError):
    """It holds the markers of a merge conflict."""


def read_baseline(path: Path) -> Baseline:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
        try:
            version = msgspec.json.decode(text, type=_Version).format
            baseline = msgspec.json.decode(text, type=Baseline) if 1 <= version <= FORMAT else None
        except msgspec.MsgspecError as error:
            if _CONFLICT.search(text) and '"numbers": [' in text:
                raise ConflictedBaseline(f"{path}: holds git's conflict markers.") from None
            raise _damaged(path, error) from None
    if baseline is None:
        raise InputError(
            f"{path}: has baseline format {version}, and this judgetape reads 1 to {FORMAT}. "
            "Upgrade judgetape."
        )
    if any(len(row.by_cell.split()) != len(baseline.cells) for row in baseline.verdicts):
        raise _damaged(path, "its verdicts do not fit its cells")
    return baseline


class _Version(Struct):
    format: int


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path}: is not a whole baseline: {cause}.\n"
        "Restore it from version control, or delete it and write it again with --update."
    )
