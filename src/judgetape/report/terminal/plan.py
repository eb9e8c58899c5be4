"""A plan, for the terminal."""

from functools import partial
from itertools import groupby

from judgetape.core.text import counted, printable
from judgetape.recording.budget import dollars
from judgetape.recording.plan import Plan, PlanRow, Range, total_of
from judgetape.recording.tickets import WaitingBatch
from judgetape.report.tables.numbers import NO_VALUE, amount
from judgetape.report.terminal.layout import paragraph, table
from judgetape.study.marks import doubts_text

_HEADER = ("", "recorded", "stale", "missing", "tokens\nin", "tokens\nout", "US$")


def plan_text(plan: Plan, in_python: bool = False) -> str:
    """With `in_python`, its advice names calls and keywords in place of options."""
    rows: list[list[str] | str] = []
    for (judge, simulated), of_judge in groupby(plan.rows, lambda row: (row.judge, row.simulated)):
        rows.append(f"{judge} (simulated)" if simulated else judge)
        rows += map(_cells, of_judge)
    parts = [table("Calls", _HEADER, rows), paragraph(" ".join(_summary(plan, in_python)))]
    if plan.renamed:
        parts.append(f"Found under other names, and counted as recorded: {plan.renamed:,}.")
    if plan.doubts:
        parts.append(
            printable(doubts_text(plan.doubts, partial(plan.work.playback.study.command, "record")))
        )
    parts += (paragraph(printable(_waiting(batch))) for batch in plan.batches)
    return "\n\n".join(parts)


def _waiting(batch: WaitingBatch) -> str:
    ids = "".join(f" ({id_})" for id_ in batch.batch_ids)
    return (
        f"A batch of {counted(batch.calls, 'call')} for {batch.judge} was submitted on "
        f"{batch.submitted[:10]}, and is not yet collected{ids}. "
        "Its calls are among the missing, but `record` collects them and buys none again."
    )


def _cells(row: PlanRow) -> list[str]:
    counts = [row.protocol, *map(amount, (row.recorded, row.stale, row.missing))]
    if row.simulated or not (row.calls or row.further.high):
        return [*counts, NO_VALUE, NO_VALUE, "free" if row.simulated else NO_VALUE]
    cost = "unknown" if row.cost is None else "-".join(map(_cost, row.cost))
    return [*counts, _tokens(row.input_tokens), _tokens(row.output_tokens), cost]


def _cost(usd: float) -> str:
    return f"{usd:,.0f}" if usd >= 10 else f"{usd:.2g}" if usd >= 0.01 or not usd else "<0.01"


def _tokens(tokens: Range) -> str:
    unit, suffix = (1e6, "M") if tokens.high >= 1e6 else (1e3, "k")
    ends = (end / unit for end in tokens)
    return "-".join(f"{end:.0f}" if end >= 10 else f"{end:.1f}" for end in ends) + suffix


def _summary(plan: Plan, in_python: bool) -> list[str]:
    if not plan.calls:
        return ["Every call is recorded."]
    sentences = [f"{counted(plan.calls, 'call')} to make."]
    if plan.least_calls < plan.calls:
        sentences = [
            f"{plan.least_calls:,} to {plan.calls:,} calls to make, depending on how soon the "
            "claims are settled."
        ]
    guesses = {}
    for name, is_foretold in plan.work.open_ended.items():
        low, high = total_of([row.further for row in plan.rows if row.protocol == name])
        if is_foretold:
            sentences.append(
                f"By its recorded calls, {name} will go on to ask {low:,} to {high:,} more."
            )
        else:
            guesses[name] = high
    if guesses:
        sentences.append(
            f"The later calls of {' and '.join(guesses)} are not known until some are recorded. "
            f"The guess is up to {sum(guesses.values()):,} more, but it may be any number."
        )
    if not plan.paid_calls:
        return [*sentences, "They are simulated, and cost nothing."]
    if plan.cost:
        sentences.append(f"At list prices they cost about {' to '.join(map(dollars, plan.cost))}.")
    else:
        unknown = ", ".join(dict.fromkeys(row.judge for row in plan.rows if row.cost is None))
        price = "price = { input = 3, output = 15 }"
        price = 'a `price` such as {"input": 3, "output": 15}' if in_python else price
        sentences.append(
            f"The cost is unknown: there is no price for {unknown}. To state one, add "
            f"{price} to the judge, in US$ a million tokens."
        )
    if not all(row.from_usage or row.simulated for row in plan.rows):
        pilot = "study.pilot(10).record()" if in_python else "record --limit 10"
        cap = "`max_cost`" if in_python else "--max-cost"
        advice = "" if plan.work.playback.study.pilot_of else f": try `{pilot}` first"
        sentences.append(
            f"The tokens are a guess until some usage is recorded{advice}. "
            f"To limit what a run can spend, set {cap}."
        )
    return sentences
