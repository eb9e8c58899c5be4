"""One comparison's calls in a terminal: exactly what each stage saw, and what it replied."""

from collections.abc import Iterator, Sequence

from judgetape.analysis.results import SIMULATED_WARNING
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.text import counted, one_line, printable
from judgetape.core.verdict import ORDERS, to_canonical
from judgetape.protocols.step import Call
from judgetape.report.tables.numbers import NO_VALUE
from judgetape.report.tables.table import grouped
from judgetape.report.terminal.layout import heading, paragraph, table
from judgetape.study.definition import StudyDefinition
from judgetape.study.trace import Played, Trace

_ORDER_MEANS = {
    "AB": "Answer A is shown first.",
    "BA": 'Answer B is shown first, so the judge calls it "A".',
}


def find_comparison(study: StudyDefinition, name: str, dataset: str | None) -> Comparison:
    """The comparison that an id, or DATASET/ID, names."""
    among = [each for each in study.comparisons if dataset in (None, each.dataset)]
    found = [each for each in among if each.id == name]
    found = found or [each for each in among if f"{each.dataset}/{each.id}" == name]
    if len(found) > 1:
        raise InputError(
            f"{study.path}: the id {name!r} is in {len(found)} data sets: "
            f"{', '.join(each.dataset for each in found)}. Choose one with --dataset."
        )
    if not found:
        ids = list(dict.fromkeys(each.id for each in among))
        alike = [each for each in ids if name.lower() in each.lower()]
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
        f"The gold label is answer {comparison.gold.value}.",
        *(mark for mark, applies in marks.items() if applies),
    ]
    parts = [
        *warning,
        paragraph(" ".join(opening)),
        _quoted("Its rationale, which no judge sees", comparison.rationale)
        if comparison.rationale
        else "",
        _verdicts([trace for trace in traces if trace.task.to_label is None]),
        *(part for trace in traces for part in _judgment(trace, prompts)),
    ]
    if missing := sum(trace.calls_left() for trace in traces):
        parts.append(
            f"Not recorded: at least {counted(missing, 'call')}. To make them:\n"
            f"  {printable(study.command('record'))}"
        )
    return "\n\n".join(filter(None, [*parts, *warning]))


def _who(trace: Trace) -> str:
    return " and ".join(sorted(trace.task.judges())) + (" (simulated)" if trace.simulated else "")


def _repeat(trace: Trace) -> str:
    return f", repeat {trace.task.key.repeat}" if trace.task.key.repeat > 1 else ""


def _verdict(trace: Trace) -> str:
    if trace.ending is None:
        return "not recorded"
    if trace.ending.verdict is None:
        return f"invalid ({trace.ending.outcome})"
    choice = to_canonical(trace.ending.verdict, trace.task.order)
    return f"{choice.value} ({'right' if choice is trace.task.comparison.gold else 'wrong'})"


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
    if task.to_label is None:
        title = f"{_who(trace)}, {task.key.protocol}, order {task.order}{_repeat(trace)}"
        yield f"{heading(one_line(f'== {title}'))}\n{_ORDER_MEANS[task.order]}"
    else:
        yield heading(one_line(f"== That judgment, model-labelled by {_who(trace)}"))
    for played in trace.played:
        yield "\n".join([*_asked(played.call, prompts), _replied(played)])
    for pending in trace.pending:
        yield "\n".join([*_asked(pending.call, prompts), "Not recorded."])
    if task.to_label is None and ending:
        said = f' The judge said "{ending.verdict.value}".' if ending.verdict else ""
        yield f"Verdict: {_verdict(trace)}.{said}"


def _asked(call: Call, prompts: bool) -> Iterator[str]:
    attempt = f", attempt {call.attempt}" if call.attempt > 1 else ""
    yield heading(f"-- {call.stage.name}{attempt}: sees {', '.join(call.stage.sees)}")
    if prompts:
        yield _quoted("Prompt", call.prompt)


def _replied(played: Played) -> str:
    reply, outcome = played.reply, played.reading.outcome
    about = [
        *([outcome] if outcome != "ok" else []),
        *([one_line(reply.model)] if reply.model else []),
        *([counted(reply.output_tokens, "output token")] if reply.output_tokens else []),
    ]
    return _quoted(f"Reply ({', '.join(about)})" if about else "Reply", reply.text or reply.refusal)


def _quoted(title: str, text: str) -> str:
    """Behind a margin, so that no line of it can pass for ours. It is never wrapped or cut."""
    return "\n".join([f"{title}:", *(f"  | {line}" for line in printable(text).split("\n"))])
