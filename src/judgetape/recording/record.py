"""Making the calls that a cassette lacks."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from math import isfinite

from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.judge import Judge
from judgetape.judges.prices import Price
from judgetape.recording.batches import BatchRun
from judgetape.recording.budget import Budget
from judgetape.recording.live import LiveRun
from judgetape.recording.plan import Plan, make_plan
from judgetape.recording.progress import CallCounts, Progress
from judgetape.recording.session import Account, Session
from judgetape.recording.simulated import SimulatedRun
from judgetape.recording.sole_recorder import sole_recorder
from judgetape.study.definition import StudyDefinition
from judgetape.study.trace import Task, traces_of

MOST_CONCURRENCY = 1000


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


def record(study: StudyDefinition, options: RecordOptions) -> int:
    """Complete the cassette, or raise. Return the number of replies that were added."""
    progress = Progress(options.progress)
    try:
        with sole_recorder(study, progress):
            with Cassette(study.cassette) as cassette:
                if any(trace.pending for trace in traces_of(study, cassette)):
                    plan = make_plan(study, cassette, options.batch)
                    budget = Budget(options.max_cost)
                    session = Session(study, cassette, budget, progress, options.allow_truncated)
                    _make_calls(session, plan, options)
            try:
                finish(study.cassette)
            except InputError as error:
                raise RecordingIncomplete(
                    f"Every reply is stored, but not sorted: {error}"
                ) from None
    except KeyboardInterrupt:
        raise _resumable(study, options, "Interrupted.") from None
    except RecordingIncomplete as error:
        raise _resumable(study, options, str(error)) from None
    return cassette.appended


def _resumable(study: StudyDefinition, options: RecordOptions, cause: str) -> RecordingIncomplete:
    command = study.command("record") + (" --batch" if options.batch else "")
    return RecordingIncomplete(f"{cause}\nStored replies are kept. To resume:\n  {command}")


def _make_calls(session: Session, plan: Plan, options: RecordOptions) -> None:
    study = session.study
    with ExitStack() as connections:
        accounts = _open_accounts(study, plan, options, connections)
        all_counts = [account.counts for account in accounts]
        with session.progress.watching(all_counts):
            _run(session, accounts, [it for it in plan.unfinished if it.to_label is None], options)
            if study.labeller:
                traces = traces_of(study, session.cassette)
                labels = [each.task for each in traces if each.task.to_label and each.pending]
                _run(session, accounts, labels, options)
            if failed := sum(counts.failed for counts in all_counts):
                raise RecordingIncomplete(
                    f"{counted(failed, 'call')} brought no reply. The last was for "
                    f"{session.last_failure}"
                )
            # A judgment that turns out invalid needs fewer calls than were planned for it.
            for counts in all_counts:
                counts.expected = counts.done


def _open_accounts(
    study: StudyDefinition, plan: Plan, options: RecordOptions, connections: ExitStack
) -> list[Account]:
    """Whatever can refuse the run does so here, before the first paid call."""
    expected: Counter[str] = Counter()
    for row in plan.rows:
        expected[row.judge] += row.calls
    judges = {name: judge for name, judge in study.roster.items() if expected[name]}
    for name, judge in judges.items():
        judge.check_ready(study.place_of(name))
    prices = {name: judge.price() for name, judge in judges.items()}
    for name, judge in judges.items():
        if options.max_cost is not None and not judge.simulated:
            _check_cappable(judge, prices[name], study.place_of(name))
    if options.confirm and plan.paid_calls:
        options.confirm(plan)
    accounts = []
    for name, judge in judges.items():
        place, price = study.place_of(name), prices[name]
        connection = connections.enter_context(closing(judge.connect(place)))
        counts = CallCounts(name, judge.simulated, expected[name], is_cost_known=price is not None)
        accounts.append(Account(name, place, judge, connection, price, counts))
    return accounts


def _check_cappable(judge: Judge, price: Price | None, place: str) -> None:
    if price is None:
        raise InputError(
            f"{place}: the price of {judge.model or 'this judge'} is unknown, so a cap on cost "
            "cannot hold.\nAdd price = { input = 3, output = 15 }, in US dollars a million tokens."
        )
    if judge.token_limit is None:
        raise InputError(
            f"{place}: a reply may be of any length, so a cap on cost cannot hold.\nSet max_tokens."
        )


def _run(
    session: Session, accounts: Sequence[Account], tasks: Sequence[Task], options: RecordOptions
) -> None:
    """Each way of asking answers the calls of its own judges, as far as it can."""
    free = {each.name: each for each in accounts if each.judge.simulated}
    paid = {each.name: each for each in accounts if each.name not in free}
    with_batches = {name: each for name, each in paid.items() if each.connection.batches}
    batched = with_batches if options.batch else {}
    live = {name: each for name, each in paid.items() if name not in batched}

    def involving(own: Mapping[str, Account]) -> list[Task]:
        return [task for task in tasks if not task.judges().isdisjoint(own)] if own else []

    batches = BatchRun(session, with_batches)
    while tasks:
        appended = session.cassette.appended
        SimulatedRun(session, free).run(involving(free))
        if own := involving(with_batches):
            batches.collect_earlier(own)
        batches.run(involving(batched))
        LiveRun(session, live, options.concurrency).run(involving(live))
        # A task that is shared between two ways may now be waiting for an earlier one.
        is_stuck = session.cassette.appended == appended or session.last_failure
        tasks = [] if is_stuck else [task for task in tasks if task.may_wait]
