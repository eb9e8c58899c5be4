"""A calibration in the terminal: observed beside fitted, the test, the ranges, and the advice."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from judgetape.analysis.metrics import HEADLINE
from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.text import counted, printable
from judgetape.report.tables.numbers import amount, percent
from judgetape.report.tables.table import grouped, label_name
from judgetape.report.terminal.lab import joined
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.simulation.parameters import LOSSES

if TYPE_CHECKING:
    from judgetape.lab.calibration.causes import Causes
    from judgetape.lab.calibration.checks import FittedFigure
    from judgetape.lab.calibration.result import Calibration, Spread

_MOST_OPTIONS = 5
_MECHANISMS = {
    "omission": "records leave criteria out",
    "rounding": "records round their values",
    "flattening": "records weigh all criteria too much alike",
    "framing": "records lean toward one position",
    "drift": "each answer is assessed on a scale of its own",
    "reader_noise": "the call that reads a record is erratic",
    "reader_bias": "the call that reads a record favours one position",
}
_STATISTICS = {
    "paired_variance": "variance of the difference",
    "score_correlation": "correlation of agreement",
    "wrong_throughout": "share that both get wrong",
}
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
            _predictions(calibration),
            heading(_verdict(calibration)),
            paragraph(_test(calibration)),
            *(() if fails else (*_ranges(calibration), *_advice(calibration))),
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


def _predictions(calibration: "Calibration") -> str:
    shown = [each for each in calibration.predictions if each.held_out]
    lines = grouped(
        (
            f"{each.protocol} with {each.reference}",
            [
                _STATISTICS[each.statistic],
                *(amount(value, 3) for value in (each.observed, each.fitted, each.low, each.high)),
                "outside"
                * (each.observed is not None and not each.low <= each.observed <= each.high),
            ],
        )
        for each in shown
    )
    title = "A further check: statistics that were not fitted, and where 95% should fall"
    return table(title, ["", "observed", "fitted", "from", "to", ""], lines) if shown else ""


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
    if any(it.parameter in LOSSES and it.status != "fixed" for it in shown):
        yield heading(_causes(calibration.causes))


def _reading(spreads: Sequence["Spread"]) -> Iterator[str]:
    yield "Many simulated judges fit about equally well, so go by the ranges, not the typical fit."
    if any((it.open_below or it.open_above) and it.status in _WIDTHS for it in spreads):
        yield (
            'Where a range says "or less" or "or more", the search stopped there, and the true '
            "value may lie beyond."
        )
    if idle := [it.parameter for it in spreads if it.status == "no evidence"]:
        yield f"These protocols say nothing about {_listed(idle, 'or')}."


def _causes(causes: "Causes") -> str:
    def explained(names: Sequence[str], word: str) -> str:
        return _listed([f"{name} ({_MECHANISMS[name]})" for name in names], word)

    if not causes.needed and not causes.needs_more:
        return (
            "No mechanism can be blamed. A simulated judge whose lock does no harm could have "
            "given these rates too, so any loss that you see may be chance."
        )
    said = []
    if causes.needed:
        said.append(
            f"The model needs {explained(causes.needed, 'and')}. It fits clearly worse without "
            f"{'any one of them' if causes.needed[1:] else 'it'}, whatever the exact amount is."
        )
    if causes.needs_more:
        some = "also needs some further" if causes.needed else "needs some"
        said.append(f"The model {some} mechanism that harms the lock, but cannot tell which.")
        said.append(
            f"It would be enough to have {explained(causes.enough, 'or')}. A mixture may fit too."
            if causes.enough
            else "No single one would be enough."
        )
    return " ".join(said)


def _forecasts(calibration: "Calibration") -> Iterator[str]:
    lines = grouped(
        (
            "Protocols that were fitted" if each.observed else "Protocols that you could add",
            [
                each.protocol,
                *(
                    f"{percent(low)} to {percent(high):>4}"
                    for low, high in (each.agreement, each.inconsistency)
                ),
            ],
        )
        for each in calibration.forecasts
    )
    yield table("What the good fits predict (%; simulated)", ["", *HEADLINE], lines)
    yield paragraph(
        "These are the rates over very many comparisons. An observed rate can lie outside its "
        "range, because it varies by chance and each fit must meet all the rates together."
    )


def _advice(calibration: "Calibration") -> Iterator[str]:
    yield from _forecasts(calibration)
    if calibration.options:
        yield table(
            "How much each further experiment would tell about the mechanisms (simulated)",
            ["", "extra calls for each\ncomparison and order", "their ranges would\nshrink by (%)"],
            (
                [each.name, amount(each.calls), amount(100 * each.narrowing)]
                for each in calibration.options[:_MOST_OPTIONS]
            ),
        )
    best = calibration.run_next
    if best is None:
        yield heading(
            "No further experiment is advised, because none of those that were considered would "
            "tell much more about the mechanisms."
        )
        return
    mostly = f", most of all for {_listed(best.narrows, 'and')}" if best.narrows else ""
    yield heading(
        f"Run next: {best.name}. It takes {counted(best.calls, 'more call')} for each comparison "
        f"and order, and would shrink the mechanisms' ranges by about {best.narrowing:.0%}{mostly}."
    )
    if best.variant:
        keys = (f"{key} = {json.dumps(value)}" for key, value in best.variant.items())
        name = json.dumps(best.name) if "." in best.name else best.name
        yield "\n".join(map(printable, ["Add this to the study:", "", f"[variants.{name}]", *keys]))
