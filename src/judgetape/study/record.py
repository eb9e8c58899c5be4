"""Making the calls that a cassette lacks."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from math import isfinite
from time import monotonic

from judgetape.cassettes.recording import Provenance
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.credentials import key_for
from judgetape.judges.judge import Judge, RemoteJudge
from judgetape.judges.prices import Price, price_of
from judgetape.judges.simulated import Asked, SimulatedJudge
from judgetape.judges.wire.api import SIMULATED_MODEL
from judgetape.study.budget import Budget
from judgetape.study.design import Design
from judgetape.study.plan import Plan, make_plan
from judgetape.study.progress import Progress, Tally
from judgetape.study.session import Account, Session
from judgetape.study.trace import Task, follow, traces_of
from judgetape.study.turns import sole_recorder

MOST_CONCURRENCY = 1000
_TASKS_A_WAVE = 2000


@dataclass(frozen=True)
class RecordOptions:
    concurrency: int = 8
    """Calls in flight, over all judges."""
    max_cost: float | None = None
    batch: bool = False
    allow_truncated: bool = False
    progress: bool = True
    confirm: Callable[[Plan], None] | None = None
    """Is shown the plan before any paid call, and raises to decline."""

    def __post_init__(self) -> None:
        if not 1 <= self.concurrency <= MOST_CONCURRENCY:
            raise InputError(f"Concurrency must be from 1 to {MOST_CONCURRENCY:,}.")
        if self.max_cost is not None and not (isfinite(self.max_cost) and self.max_cost >= 0):
            raise InputError("The cap on cost must be a number of US dollars, 0 or more.")


def record(design: Design, options: RecordOptions) -> int:
    """Complete the cassette, or raise. Return the number of replies that were added."""
    progress = Progress(options.progress)
    try:
        with sole_recorder(design, progress):
            with Cassette(design.cassette) as cassette:
                if any(trace.pending for trace in traces_of(design, cassette)):
                    plan = make_plan(design, cassette, options.batch)
                    budget = Budget(options.max_cost)
                    session = Session(design, cassette, budget, progress, options.allow_truncated)
                    _make_calls(session, plan, options)
            try:
                finish(design.cassette)
            except InputError as error:
                raise RecordingIncomplete(
                    f"Every reply is stored, but not sorted: {error}"
                ) from None
    except KeyboardInterrupt:
        raise _resumable(design, options, "Interrupted.") from None
    except RecordingIncomplete as error:
        raise _resumable(design, options, str(error)) from None
    return cassette.appended


def _resumable(design: Design, options: RecordOptions, cause: str) -> RecordingIncomplete:
    command = design.command("record") + (" --batch" if options.batch else "")
    return RecordingIncomplete(f"{cause}\nStored replies are kept. To resume:\n  {command}")


def _make_calls(session: Session, plan: Plan, options: RecordOptions) -> None:
    design = session.design
    expected: Counter[str] = Counter()
    for row in plan.rows:
        expected[row.judge] += row.calls
    tallies = {
        judge: Tally(judge.name, isinstance(judge, SimulatedJudge), expected[judge.name])
        for judge in (*design.judges, design.labeller)
        if judge and expected[judge.name]
    }
    with ExitStack() as connections:
        if plan.paid_calls:
            _open_accounts(session, plan, options, tallies, connections)
        with session.progress.watching(list(tallies.values())):
            judgments = [task for task in plan.unfinished if task.to_label is None]
            _run(session, judgments, options, tallies)
            if design.labeller:
                traces = traces_of(design, session.cassette)
                labels = [each.task for each in traces if each.task.to_label and each.pending]
                _run(session, labels, options, tallies)
            failed = sum(tally.failed for tally in tallies.values())
            if failed:
                raise RecordingIncomplete(
                    f"{counted(failed, 'call')} brought no reply. The last was for "
                    f"{session.last_failure}"
                )
            # A judgment that turns out invalid needs fewer calls than were planned for it.
            for tally in tallies.values():
                tally.expected = tally.done


def _open_accounts(
    session: Session,
    plan: Plan,
    options: RecordOptions,
    tallies: dict[Judge, Tally],
    connections: ExitStack,
) -> None:
    """Whatever can refuse the run does so here, before the first paid call."""
    design = session.design
    judges = [judge for judge in tallies if isinstance(judge, RemoteJudge)]
    keys = [key_for(judge, design.place_of(judge)) for judge in judges]
    prices = [price_of(judge) for judge in judges]
    if options.max_cost is not None:
        for judge, price in zip(judges, prices, strict=True):
            _check_cappable(judge, price, design.place_of(judge))
    if options.confirm:
        options.confirm(plan)

    from judgetape.judges.client import Client
    from judgetape.judges.preflight import preflight

    for judge, key, price in zip(judges, keys, prices, strict=True):
        client = Client(judge, key)
        connections.callback(client.close)
        preflight(client, design.place_of(judge))
        tallies[judge].is_cost_known = price is not None
        session.accounts[judge] = Account(judge, client, price, tallies[judge])


def _check_cappable(judge: RemoteJudge, price: Price | None, place: str) -> None:
    if price is None:
        raise InputError(
            f"{place}: the price of {judge.settings.model} is unknown, so a cap on cost cannot "
            "hold.\nAdd price = { input = 3, output = 15 }, in US dollars a million tokens."
        )
    if judge.settings.token_limit is None:
        raise InputError(
            f"{place}: a reply may be of any length, so a cap on cost cannot hold.\nSet max_tokens."
        )


def _run(
    session: Session, tasks: Sequence[Task], options: RecordOptions, tallies: dict[Judge, Tally]
) -> None:
    for judge, tally in tallies.items():
        if isinstance(judge, SimulatedJudge):
            own = [task for task in tasks if task.judge is judge]
            _simulate(session.cassette, judge, own, tally)
    remote = [task for task in tasks if task.judge in session.accounts]
    if remote:
        from judgetape.study.batches import BatchRun
        from judgetape.study.live import LiveRun

        batches = BatchRun(session)
        batches.collect_earlier(remote)
        (batches if options.batch else LiveRun(session, options.concurrency)).run(remote)


def _simulate(cassette: Cassette, judge: SimulatedJudge, tasks: list[Task], tally: Tally) -> None:
    """In waves, so that the model's array functions have many calls to work on at once."""
    tally.started = tally.started or monotonic()
    provenance = Provenance(model=SIMULATED_MODEL)
    for start in range(0, len(tasks), _TASKS_A_WAVE):
        unfinished = tasks[start : start + _TASKS_A_WAVE]
        while unfinished:
            traces = [trace for task in unfinished if (trace := follow(task, cassette)).pending]
            wave = [pending for trace in traces for pending in trace.pending]
            asked = [Asked(each.task.comparison, each.task.key, each.call) for each in wave]
            for pending, response in zip(wave, judge.respond(asked), strict=True):
                cassette.append(pending.recording(response, provenance))
            tally.done += len(wave)
            # A simulated reply always fits its schema, so a last stage needs no second look.
            unfinished = [trace.task for trace in traces if trace.calls_left() > len(trace.pending)]
