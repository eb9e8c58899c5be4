"""Claims in words, the same in the report, in a failed check and in a failed test."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from judgetape.analysis.claims import bounds_of, metric_of
from judgetape.analysis.result_rows import POOLED, ClaimResult
from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted, one_line

_RELATIONS = {"holds": "which is", "fails": "which is not", "undecided": "and may or may not be"}


def by_headline(rows: Iterable[ClaimResult]) -> Iterator[tuple[str, list[ClaimResult]]]:
    """Each claim's verdict as a sentence, with its rows. Those that do not hold come first."""
    claims = defaultdict(list)
    for row in rows:
        claims[row.name].append(row)
    for status, verb in (("fails", "fails"), ("undecided", "is undecided"), ("holds", "holds")):
        for name, found in list(claims.items()):
            if any(row.status == status for row in found):
                yield " ".join(filter(None, ["The claim", name, f"{verb}."])), claims.pop(name)


def unmet_claims(rows: Sequence[ClaimResult]) -> list[str]:
    """The lines of an error for the rows that do not hold, if there are any."""
    unmet = [row for row in rows if row.status != "holds"]
    lines = []
    for headline, found in by_headline(unmet):
        lines += [headline, *(f"  {row.judge}: {sentence(row)}" for row in found)]
    return [*map(one_line, lines), *[SIMULATED_WARNING] * any(row.simulated for row in unmet)]


def sentence(row: ClaimResult) -> str:
    """What was measured, its number, and how that bears on the claim. It leaves the judge out."""
    if row.value is None:
        return f"{_subject(row)} has no value, as no comparison counts."
    size = counted(row.n, "comparison")
    number = f"{_subject(row)} is {_written(row, row.value, has_unit=True)}"
    if row.low is None or row.high is None:
        return f"{number} on {size}, which are too few for an interval."
    number += f" [{_written(row, row.low)}, {_written(row, row.high)}] on {size}"
    said = f"{number}, {_RELATIONS[row.status]} {_bound(row)}."
    if row.status != "undecided" or row.low == row.high:
        return said
    if row.more is None and row.method == "corrected":
        return f"{said} To settle it would probably take more comparisons, as well as labels."
    if row.more is None:
        return f"{said} It is too near the line for any likely study to settle it."
    unit = "label" if row.method == "corrected" else "comparison"
    return f"{said} About {counted(row.more, f'more {unit}')} would probably settle it."


def _subject(row: ClaimResult) -> str:
    if row.model:
        kind = "corrected" if row.method == "corrected" else "judged"
        what = f"the {kind} win rate of {row.model} against {row.against}"
    else:
        what = "the share of equal verdicts" if row.metric == "same_verdict" else row.metric
        what = what.replace("_", " ")
    what += f" in {row.dataset}" if row.dataset != POOLED else ""
    what += f" under {row.protocol}"
    if row.is_contrast and not row.is_difference:
        judge, protocol = row.cells[1]
        return f"{what}, against {judge} under {protocol},"
    if row.reference_judge:
        under = f" under {row.reference}" if row.reference != row.protocol else ""
        return f"{what}, minus that of {row.reference_judge}{under},"
    return f"{what}, minus that under {row.reference}," if row.reference else what


def _bound(row: ClaimResult) -> str:
    least, most = (_written(row, bound, has_unit=True) for bound in bounds_of(row))
    if row.within is not None:
        return f"between {_written(row, bounds_of(row)[0])} and {most}"
    return f"above {least}" if row.above is not None else f"below {most}"


def _written(row: ClaimResult, figure: float, has_unit: bool = False) -> str:
    unit = metric_of(row).unit
    is_signed = row.is_difference or unit.is_signed
    if not figure and is_signed:
        return "0"
    sign = "+" if is_signed else ""
    if unit.decimals is not None:
        return f"{figure:{sign},.{unit.decimals}f}"
    return f"{100 * figure:{sign}.1f}" + (" points" if is_signed else "%") * has_unit
