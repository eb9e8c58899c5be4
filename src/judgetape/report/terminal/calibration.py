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
    from judgetape.lab.calibration.result import Calibration

_MOST_OPTIONS = 5


def calibration_text(calibration: "Calibration") -> str:
    fails = calibration.verdict == "nothing fits"
    figures = grouped(
        (
            each.protocol,
            [_label(each), amount(each.n), percent(each.observed), percent(each.fitted)],
        )
        for each in calibration.figures
    )
    title = f"Judge {calibration.judge}, and the {'closest' if fails else 'typical'} fit (%)"
    return joined(
        [
            heading(SIMULATED_WARNING) if calibration.simulated else "",
            table(title, ["", "n", "observed", "fitted"], figures),
            _contrasts(calibration),
            _predictions(calibration),
            heading(_verdict(calibration)),
            *(() if fails else (*_ranges(calibration), *_advice(calibration))),
            *(paragraph(f"Note: {note}") for note in calibration.notes),
        ]
    )


def _label(figure: "FittedFigure") -> str:
    name = label_name(figure.metric).replace("in both", "here and")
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
                label_name(each.statistic),
                *(amount(value, 3) for value in (each.observed, each.fitted, each.low, each.high)),
                "outside"
                * (each.observed is not None and not each.low <= each.observed <= each.high),
            ],
        )
        for each in shown
    )
    title = "Statistics that were held out of the fit, with its 95% bands"
    return table(title, ["", "observed", "fitted", "from", "to", ""], lines) if shown else ""


def _verdict(calibration: "Calibration") -> str:
    test = calibration.test
    spent = f"{counted(test.fitted, 'parameter')} fitted to {counted(test.figures, 'figure')}"
    if calibration.verdict == "untestable":
        return (
            f"The fit is untestable: with {spent}, no degree of freedom is left. Meeting the "
            "figures is no evidence that the model is right."
        )
    score = (
        f"chi-square {test.chi_square:,.1f} on {counted(test.degrees_of_freedom, 'degree')} of "
        f"freedom ({spent}), where up to {test.limit:.1f} is chance"
    )
    if calibration.verdict == "fits":
        return f"The model fits: {score}."
    misses = [
        f" It misses {each.protocol} minus {each.reference} in {each.metric} by "
        f"{percent(abs(each.observed - each.fitted))} points, which is more than chance."
        for each in calibration.contrasts
        if each.missed
    ]
    return (
        f"Nothing fits. The closest fit has {score}.{''.join(misses[:2])} This judge does "
        "something that the model, with these protocols and fixed values, cannot."
    )


def _listed(names: Sequence[str], word: str) -> str:
    return f" {word} ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _ranges(calibration: "Calibration") -> Iterator[str]:
    yield table(
        f"Parameters among {counted(calibration.good_fits, 'good fit')}",
        ["", "typical", "from", "to", ""],
        (
            [it.parameter, *(amount(x, 2) for x in (it.value, it.low, it.high)), it.status]
            for it in calibration.spreads
        ),
    )
    yield paragraph(
        "Read the ranges: the typical fit is one of many, and is not the cause. "
        '"Not identified" means that the figures leave the parameter largely open, and "no '
        'evidence" that it acts in none of these protocols.'
    )
    searched = ("narrowed", "not identified")
    if any(it.parameter in LOSSES and it.status in searched for it in calibration.spreads):
        yield heading(_causes(calibration.causes))


def _causes(causes: "Causes") -> str:
    if not causes.needed and not causes.needs_more:
        return "The figures demand no loss: they fit with every loss that was searched at zero."
    demands = [*causes.needed]
    if causes.needs_more:
        demands.append("some further loss" if causes.needed else "some loss")
    text = f"Within the model, the figures demand {_listed(demands, 'and')}."
    if causes.enough:
        return (
            f"{text} The simplest is {_listed(causes.enough, 'or')} alone; a mixture may fit too."
        )
    return f"{text} No single one would do." if causes.needs_more else text


def _advice(calibration: "Calibration") -> Iterator[str]:
    yield table(
        "What the good fits predict (%; simulated)",
        ["", *HEADLINE, "observed"],
        (
            [
                each.protocol,
                *(
                    f"{percent(low)} to {percent(high):>4}"
                    for low, high in (each.agreement, each.inconsistency)
                ),
                "yes" if each.observed else "no",
            ]
            for each in calibration.forecasts
        ),
    )
    if calibration.options:
        yield table(
            "What another experiment would narrow the losses' ranges by (simulated)",
            ["", "calls a\njudgment", "narrowing\n(%)"],
            (
                [each.name, amount(each.calls), amount(100 * each.narrowing)]
                for each in calibration.options[:_MOST_OPTIONS]
            ),
        )
    best = calibration.run_next
    if best is None:
        yield heading("Run next: nothing. No experiment here would narrow the losses by much.")
        return
    mostly = f", mostly in {_listed(best.narrows, 'and')}" if best.narrows else ""
    yield heading(
        f"Run next: {best.name}. For {counted(best.calls, 'more call')} in each order, it would "
        f"narrow the losses' ranges by about {best.narrowing:.0%}{mostly}."
    )
    if best.variant:
        keys = (f"{key} = {json.dumps(value)}" for key, value in best.variant.items())
        name = json.dumps(best.name) if "." in best.name else best.name
        yield "\n".join(map(printable, ["Add this to the study:", "", f"[variants.{name}]", *keys]))
