"""One comparison's calls in a terminal: exactly what each stage saw, and what it replied."""

from collections.abc import Iterator, Sequence

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.text import counted, one_line, printable
from judgetape.core.verdict import ORDERS, Choice
from judgetape.protocols.call import Call, Reading
from judgetape.report.calls import describe, remarks_on
from judgetape.report.tables.numbers import NO_VALUE
from judgetape.report.tables.table import grouped
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.study.definition import StudyDefinition
from judgetape.study.tape import Played, Task
from judgetape.study.walk import Trace, is_simulated

_ORDER_MEANS = {
    "AB": "Answer A is shown first.",
    "BA": 'Answer B is shown first, so the judge calls it "A".',
}
_GOLD_MEANS = {
    Choice.A: "The gold label is answer A.",
    Choice.B: "The gold label is answer B.",
    Choice.TIE: "The gold label is a tie.",
    None: "It has no label.",
}


def find_comparison(study: StudyDefinition, name: str, dataset: str | None) -> Comparison:
    """The comparison that an id, or DATASET/ID, names."""
    among = [pair for pair in study.comparisons if dataset in (None, pair.dataset)]
    found = [pair for pair in among if pair.id == name]
    found = found or [pair for pair in among if f"{pair.dataset}/{pair.id}" == name]
    if len(found) > 1:
        raise InputError(
            f"{study.path}: the id {name!r} is in {len(found)} data sets: "
            f"{', '.join(one_line(pair.dataset) for pair in found)}. Choose one with --dataset."
        )
    if not found:
        ids = list(dict.fromkeys(pair.id for pair in among))
        alike = [id_ for id_ in ids if name.lower() in id_.lower()]
        examples = ", ".join(map(repr, (alike or ids)[:3]))
        where = f" in data set {dataset!r}" if dataset else ""
        raise InputError(
            f"{study.path}: no comparison{where} has the id {name!r}. Its ids include {examples}."
        )
    return found[0]


def calls_text(study: StudyDefinition, traces: Sequence[Trace], prompts: bool) -> str:
    comparison = traces[0].task.comparison
    warning = [heading(SIMULATED_WARNING)] if any(trace.simulated for trace in traces) else []
    marks = {
        "Its text and label are synthetic.": comparison.metadata.get("synthetic") is True,
        "That label is model-labelled.": comparison.metadata.get("labels") == "model-labelled",
    }
    opening = [
        one_line(f"Comparison {comparison.id} of {comparison.dataset}."),
        _GOLD_MEANS[comparison.label],
        *(mark for mark, applies in marks.items() if applies),
    ]
    parts = [
        *warning,
        paragraph(" ".join(opening)),
        _quoted("Its rationale, which no judge sees", comparison.rationale)
        if comparison.rationale
        else "",
        _verdicts(traces),
        *(part for trace in traces for part in _judgment(trace, prompts)),
    ]
    if missing := sum(len(trace.stages_left()) for trace in traces):
        parts.append(
            f"Not recorded: at least {counted(missing, 'call')}. To make them:\n"
            f"  {printable(study.command('record'))}"
        )
    return "\n\n".join(filter(None, parts))


def _who(trace: Trace) -> str:
    return trace.task.key.judge + " (simulated)" * trace.simulated


def _repeat(trace: Trace) -> str:
    return f", repeat {trace.task.key.repeat}" if trace.task.key.repeat > 1 else ""


def _verdict(trace: Trace) -> str:
    if trace.ending is None:
        return "not recorded"
    choice, gold = trace.choice, trace.task.comparison.label
    if choice is None:
        return f"invalid ({trace.ending.outcome})"
    of_base = trace.base and trace.base.choice
    remarks = [
        *(["right" if choice is gold else "wrong"] if gold else []),
        *(["changed"] if of_base and of_base is not choice else []),
    ]
    return f"{choice.value} ({', '.join(remarks)})" if remarks else choice.value


def _verdicts(traces: Sequence[Trace]) -> str:
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for trace in traces:
        line = (_who(trace), trace.task.key.protocol + _repeat(trace))
        cells.setdefault(line, {})[trace.task.order] = _verdict(trace)
    orders = [order for order in ORDERS if any(order in found for found in cells.values())]
    lines = grouped(
        (judge, [protocol, *(found.get(order, NO_VALUE) for order in orders)])
        for (judge, protocol), found in cells.items()
    )
    return table("The answer that won", ["", *(f"order {order}" for order in orders)], lines)


def _judgment(trace: Trace, prompts: bool) -> Iterator[str]:
    task, ending = trace.task, trace.ending
    title = f"{_who(trace)}, {task.key.protocol}, order {task.order}{_repeat(trace)}"
    yield f"{heading(one_line(f'== {title}'))}\n{_ORDER_MEANS[task.order]}"
    if trace.base:
        yield _origin(trace, trace.base)
    yield from _calls(trace, False, prompts)
    if ending:
        yield f"Verdict: {_verdict(trace)}.{_said(trace, ending)}"
    if labelling := list(_calls(trace, True, prompts)):
        study = task.study
        simulated = any(is_simulated(played, study) for played in trace.played if played.is_label)
        labeller = f"{study.labeller}{' (simulated)' * simulated}"
        yield heading(one_line(f"== That judgment, model-labelled by {labeller}"))
        yield from labelling


def _calls(trace: Trace, of_labeller: bool, prompts: bool) -> Iterator[str]:
    for played in trace.played:
        if played.is_label == of_labeller:
            yield "\n".join([*_asked(played.call, prompts), _replied(played, trace.task)])
    for pending in trace.pending:
        if pending.is_label == of_labeller:
            yield "\n".join([*_asked(pending.call, prompts), "Not recorded."])


def _origin(trace: Trace, base: Trace) -> str:
    """The record is not printed again: it stands under the base, and in the prompt below."""
    protocol, key = trace.task.protocol, base.task.key
    if trace.played or trace.pending:
        state = f"The verdict there is {_verdict(base)}."
    else:
        state = "That record is " + ("invalid." if trace.ending else "not recorded yet.")
    return paragraph(
        one_line(
            f"{protocol.description} It reuses the calls of {key.protocol}, order {key.order}. "
            f"{state}"
        )
    )


def _said(trace: Trace, ending: Reading) -> str:
    if ending.verdict is None:
        return ""
    if trace.task.protocol.compare:
        return one_line(f" The scores were {ending.label}, in the order shown.")
    said = one_line(f' The judge said "{ending.label or ending.verdict.value}".')
    if ending.chance is None:
        return said
    return f"{said} It gave the answer shown first a chance of {ending.chance:.1%}."


def _asked(call: Call, prompts: bool) -> Iterator[str]:
    stage = call.stage
    attempt = f", attempt {call.attempt}" if call.attempt > 1 else ""
    yield heading(f"-- {stage.name}{attempt}: sees {', '.join(stage.sees)}")
    if prompts and call.system:
        yield _quoted("System message", call.system)
    if prompts:
        yield _quoted("Prompt", call.prompt)


def _replied(played: Played, task: Task) -> str:
    call = describe(played, task)
    about = [
        *[call.outcome] * (call.outcome != "ok"),
        *remarks_on(played, task),
        call.model,
        counted(call.output_tokens, "output token") if call.output_tokens else "",
    ]
    return _quoted(one_line(f"Reply ({', '.join(filter(None, about))})"), call.reply)


def _quoted(title: str, text: str) -> str:
    """Behind a margin, so that no line of it can pass for ours. It is never wrapped or cut."""
    return printable("\n  | ".join([f"{title}:", *text.split("\n")]))
