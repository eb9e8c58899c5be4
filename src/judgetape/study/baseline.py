"""The committed record of a study's numbers and verdicts, and what has moved since."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from judgetape.analysis.results import Contrast, Estimate, Results
from judgetape.core.errors import InputError
from judgetape.core.files import reading, write_text
from judgetape.core.text import counted
from judgetape.core.verdict import Choice

FORMAT = 1
_DECIMALS = 8
_LETTERS = {Choice.A: "A", Choice.B: "B", Choice.TIE: "=", None: "?"}
_LEGEND = "a letter for each of the orders AB and BA: A, B, = tie, ? invalid"


class _Number(NamedTuple):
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


class _Verdicts(NamedTuple):
    dataset: str
    comparison: str
    gold: str
    by_cell: str
    """A word for each cell, with a letter for each repeat and order."""


class Baseline(Struct):
    format: int
    simulated: bool
    numbers: list[_Number]
    cells: list[tuple[str, str]]
    verdicts: list[_Verdicts]


def baseline_of(results: Results) -> Baseline:
    rows: list[Estimate | Contrast] = [*results.estimate_rows, *results.contrast_rows]
    numbers = [
        _Number(
            row.judge,
            row.protocol,
            row.reference if isinstance(row, Contrast) else "",
            row.dataset,
            row.metric,
            row.n,
            *(
                None if end is None else round(end, _DECIMALS)
                for end in (row.value, row.low, row.high)
            ),
        )
        for row in rows
    ]
    # Replay yields each judgment's repeats and orders in turn, so words need no sorting.
    words: dict[tuple[str, str, str], dict[tuple[str, str], str]] = defaultdict(dict)
    for row in results.rows:
        own, cell = words[row.dataset, row.comparison_id, row.gold.value], (row.judge, row.protocol)
        own[cell] = own.get(cell, "") + _LETTERS[row.canonical_verdict]
    cells = sorted(next(iter(words.values()), ()))
    verdicts = [
        _Verdicts(*name, " ".join(own[cell] for cell in cells)) for name, own in words.items()
    ]
    numbers.sort(key=lambda number: number[:5])
    return Baseline(FORMAT, results.simulated, numbers, cells, sorted(verdicts))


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


def read_baseline(path: Path) -> Baseline:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
        try:
            version = msgspec.json.decode(text, type=_Version).format
            baseline = msgspec.json.decode(text, type=Baseline) if version == FORMAT else None
        except msgspec.MsgspecError as error:
            raise _damaged(path, error) from None
    if baseline is None:
        raise InputError(
            f"{path}: has baseline format {version}, and this judgetape reads {FORMAT}. "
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


def drift(old: Baseline, new: Baseline) -> list[str]:
    """Lines that name each number that moved and each comparison whose verdicts changed."""
    lines = []
    if old.simulated != new.simulated:
        lines.append(f"The results are {'now' if new.simulated else 'no longer'} simulated.")
    if moved := list(_moved_numbers(old, new)):
        lines += [f"{counted(len(moved), 'number')} moved (old -> new, as fractions):", *moved]
    if changed := list(_changed_verdicts(old, new)):
        lines += [f"{counted(len(changed), 'comparison')} changed\n({_LEGEND}):", *changed]
    return lines


def _moved_numbers(old: Baseline, new: Baseline) -> Iterator[str]:
    before, after = ({row[:5]: row for row in side.numbers} for side in (old, new))
    for name in sorted(before.keys() | after.keys()):
        one, other = before.get(name), after.get(name)
        if one != other:
            judge, protocol, reference, dataset, metric = name
            subject = f"{protocol} - {reference}" if reference else protocol
            sides = [_number_text(one, 4), _number_text(other, 4)]
            if sides[0] == sides[1]:
                sides = [_number_text(one, _DECIMALS), _number_text(other, _DECIMALS)]
            yield f"  {judge}, {subject}, {dataset}, {metric}\n    {' -> '.join(sides)}"


def _number_text(number: _Number | None, decimals: int) -> str:
    if number is None:
        return "absent"
    value, low, high = ("null" if end is None else f"{end:.{decimals}f}" for end in number[6:])
    return f"{value}{'' if number.low is None else f' [{low}, {high}]'} n={number.n}"


def _changed_verdicts(old: Baseline, new: Baseline) -> Iterator[str]:
    before, after = ({row[:2]: row for row in side.verdicts} for side in (old, new))
    for name in sorted(before.keys() | after.keys()):
        one, other = before.get(name), after.get(name)
        if one is None or other is None:
            yield f"  {'/'.join(name)}: {'added' if other else 'removed'}"
        elif one != other or old.cells != new.cells:
            was = dict(zip(old.cells, one.by_cell.split(), strict=True))
            changes = [f"gold: {one.gold} -> {other.gold}"] if one.gold != other.gold else []
            changes += [
                f"{', '.join(cell)}: {was[cell]} -> {word}"
                for cell, word in zip(new.cells, other.by_cell.split(), strict=True)
                if was.get(cell, word) != word
            ]
            if changes:
                yield "\n    ".join([f"  {'/'.join(name)}", *changes])
