"""A calibration in the terminal: observed beside fitted, the test, and the ranges."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted, listed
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
            figure.protocol,
            [_label(figure), amount(figure.n), percent(figure.observed), percent(figure.fitted)],
        )
        for figure in calibration.figures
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
            f"{contrast.protocol} against {contrast.reference}",
            [
                contrast.metric,
                *(percent(value, signed=True) for value in (contrast.observed, contrast.fitted)),
                "missed" * contrast.missed,
            ],
        )
        for contrast in calibration.contrasts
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
        f" The closest fit misses {row.protocol} minus {row.reference} in {row.metric} by "
        f"{percent(abs(row.observed - row.fitted))} points, which is more than chance would."
        for row in calibration.contrasts
        if row.missed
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


def _ranges(calibration: "Calibration") -> Iterator[str]:
    shown = [spread for spread in calibration.spreads if spread.status in _WIDTHS]
    yield table(
        f"What each parameter could be, among {counted(calibration.good_fits, 'good fit')}",
        ["", "typical", "from", "to", "range"],
        (
            [spread.parameter, amount(spread.value, 2), *spread.ends, _WIDTHS[spread.status]]
            for spread in shown
        ),
    )
    yield paragraph(" ".join(_reading(calibration.spreads)))
    if any(spread.parameter in LOSSES and spread.status != "fixed" for spread in shown):
        yield paragraph(
            "A range describes the model, and names no cause: faults that the model lacks can give "
            "the same rates. To learn why a lock fails, run judgetape diagnose."
        )


def _reading(spreads: Sequence["Spread"]) -> Iterator[str]:
    yield "Many simulated judges fit about equally well, so go by the ranges, not the typical fit."
    if any(
        (spread.open_below or spread.open_above) and spread.status in _WIDTHS for spread in spreads
    ):
        yield (
            'Where a range says "or less" or "or more", the search stopped there, and the true '
            "value may lie beyond."
        )
    if idle := [spread.parameter for spread in spreads if spread.status == "no evidence"]:
        yield f"These protocols say nothing about {listed(idle, len(idle), 'or')}."
