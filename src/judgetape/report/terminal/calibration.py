"""A calibration in the terminal: observed beside fitted, the test, and the ranges."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted
from judgetape.report.tables.numbers import amount, percent
from judgetape.report.tables.table import grouped, label_name
from judgetape.report.terminal.lab import joined
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.simulation.parameters import LOSSES

if TYPE_CHECKING:
    from judgetape.lab.calibration.result import Calibration, FittedFigure, Spread

_WIDTHS = {"narrowed": "narrow", "not identified": "wide", "fixed": "fixed"}


def calibration_text(calibration: "Calibration") -> str:
    fails = calibration.verdict == "nothing fits"
    figures = grouped(
        (
            each.protocol,
            [_label(each), amount(each.n), percent(each.observed), percent(each.fitted)],
        )
        for each in calibration.figures
    )
    which = "the closest" if fails else "a typical"
    title = f"The rates of judge {calibration.judge}, beside those of {which} fit (%)"
    return joined(
        [
            heading(SIMULATED_WARNING) if calibration.simulated else "",
            paragraph("A fit is a simulated judge that was tuned to give the observed rates."),
            table(title, ["", "n", "observed", "fitted"], figures),
            _contrasts(calibration),
            heading(_verdict(calibration)),
            paragraph(_test(calibration)),
            *(() if fails else _ranges(calibration)),
            *(paragraph(f"Note: {note}") for note in calibration.notes),
        ]
    )


def _label(figure: "FittedFigure") -> str:
    name = label_name(figure.metric).replace("in both", "both here and")
    word = "under" if figure.metric == "inconsistent_in_both" else "with"
    return f"{name} {word} {figure.reference}" if figure.reference else name


def _contrasts(calibration: "Calibration") -> str:
    lines = grouped(
        (
            f"{each.protocol} against {each.reference}",
            [
                each.metric,
                *(percent(value, signed=True) for value in (each.observed, each.fitted)),
                "missed" * each.missed,
            ],
        )
        for each in calibration.contrasts
    )
    header = ["", "observed", "fitted", ""]
    return table("Contrasts (points)", header, lines) if calibration.contrasts else ""


def _verdict(calibration: "Calibration") -> str:
    if calibration.verdict == "fits":
        return "The model fits: it misses the observed rates by no more than chance would."
    if calibration.verdict == "untestable":
        return (
            "The fit is untestable: the model has so many parameters that meeting these few rates "
            "is no evidence that it is right."
        )
    misses = [
        f" The closest fit misses {each.protocol} minus {each.reference} in {each.metric} by "
        f"{percent(abs(each.observed - each.fitted))} points, which is more than chance would."
        for each in calibration.contrasts
        if each.missed
    ]
    return (
        "Nothing fits. No simulated judge in the searched ranges was found to give these rates."
        + "".join(misses[:2])
    )


def _test(calibration: "Calibration") -> str:
    test = calibration.test
    said = f"The fit spends {counted(test.fitted, 'parameter')} on {counted(test.figures, 'rate')}."
    if calibration.verdict != "untestable":
        said += (
            f" Its chi-square is {test.chi_square:,.1f} on "
            f"{counted(test.degrees_of_freedom, 'degree')} of freedom, and chance could give up "
            f"to {test.limit:.1f}."
        )
    if test.figures < len(calibration.figures):
        said += " The tie rates are not counted, because this judge never tied."
    return said


def _listed(names: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _ranges(calibration: "Calibration") -> Iterator[str]:
    shown = [it for it in calibration.spreads if it.status in _WIDTHS]
    yield table(
        f"What each parameter could be, among {counted(calibration.good_fits, 'good fit')}",
        ["", "typical", "from", "to", "range"],
        ([it.parameter, amount(it.value, 2), *it.ends, _WIDTHS[it.status]] for it in shown),
    )
    yield paragraph(" ".join(_reading(calibration.spreads)))
    if any(spread.parameter in LOSSES and spread.status != "fixed" for spread in shown):
        yield paragraph(
            "A range describes the model, and names no cause: faults that the model lacks can give "
            "the same rates. To learn why a lock fails, run judgetape diagnose."
        )


def _reading(spreads: Sequence["Spread"]) -> Iterator[str]:
    yield "Many simulated judges fit about equally well, so go by the ranges, not the typical fit."
    if any((it.open_below or it.open_above) and it.status in _WIDTHS for it in spreads):
        yield (
            'Where a range says "or less" or "or more", the search stopped there, and the true '
            "value may lie beyond."
        )
    if idle := [it.parameter for it in spreads if it.status == "no evidence"]:
        yield f"These protocols say nothing about {_listed(idle, 'or')}."
