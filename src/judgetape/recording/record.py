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
from judgetape.judges.hosted.credentials import key_for
from judgetape.judges.judge import Judge, RemoteJudge
from judgetape.judges.prices import Price, price_of
from judgetape.judges.simulated import Asked, SimulatedJudge
from judgetape.judges.wire.api import SIMULATED_MODEL
from judgetape.recording.budget import Budget
from judgetape.recording.plan import Plan, make_plan
from judgetape.recording.progress import CallCounts, Progress
from judgetape.recording.session import Account, Session
from judgetape.recording.sole_recorder import sole_recorder
from judgetape.study.definition import StudyDefinition
from judgetape.study.trace import Task, follow, traces_of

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
    expected: Counter[str] = Counter()
    for row in plan.rows:
        expected[row.judge] += row.calls
    all_counts = {
        judge: CallCounts(judge.name, isinstance(judge, SimulatedJudge), expected[judge.name])
        for judge in (*study.judges, study.labeller)
        if judge and expected[judge.name]
    }
    with ExitStack() as connections:
        if plan.paid_calls:
            _open_accounts(session, plan, options, all_counts, connections)
        with session.progress.watching(list(all_counts.values())):
            judgments = [task for task in plan.unfinished if task.to_label is None]
            _run(session, judgments, options, all_counts)
            if study.labeller:
                traces = traces_of(study, session.cassette)
                labels = [each.task for each in traces if each.task.to_label and each.pending]
                _run(session, labels, options, all_counts)
            failed = sum(counts.failed for counts in all_counts.values())
            if failed:
                raise RecordingIncomplete(
                    f"{counted(failed, 'call')} brought no reply. The last was for "
                    f"{session.last_failure}"
                )
            # A judgment that turns out invalid needs fewer calls than were planned for it.
            for counts in all_counts.values():
                counts.expected = counts.done


def _open_accounts(
    session: Session,
    plan: Plan,
    options: RecordOptions,
    all_counts: dict[Judge, CallCounts],
    connections: ExitStack,
) -> None:
    """Whatever can refuse the run does so here, before the first paid call."""
    study = session.study
    judges = [judge for judge in all_counts if isinstance(judge, RemoteJudge)]
    keys = [key_for(judge, study.place_of(judge)) for judge in judges]
    prices = [price_of(judge) for judge in judges]
    if options.max_cost is not None:
        for judge, price in zip(judges, prices, strict=True):
            _check_cappable(judge, price, study.place_of(judge))
    if options.confirm:
        options.confirm(plan)

    from judgetape.judges.hosted.client import Client
    from judgetape.judges.hosted.preflight import preflight

    for judge, key, price in zip(judges, keys, prices, strict=True):
        client = Client(judge, key)
        connections.callback(client.close)
        preflight(client, study.place_of(judge))
        all_counts[judge].is_cost_known = price is not None
        session.accounts[judge] = Account(judge, client, price, all_counts[judge])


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
    session: Session,
    tasks: Sequence[Task],
    options: RecordOptions,
    all_counts: dict[Judge, CallCounts],
) -> None:
    for judge, counts in all_counts.items():
        if isinstance(judge, SimulatedJudge):
            own = [task for task in tasks if task.judge is judge]
            _simulate(session.cassette, judge, own, counts)
    remote = [task for task in tasks if task.judge in session.accounts]
    if remote:
        from judgetape.recording.batches import BatchRun
        from judgetape.recording.live import LiveRun

        batches = BatchRun(session)
        batches.collect_earlier(remote)
        (batches if options.batch else LiveRun(session, options.concurrency)).run(remote)


def _simulate(
    cassette: Cassette, judge: SimulatedJudge, tasks: list[Task], counts: CallCounts
) -> None:
    """In waves, so that the model's array functions have many calls to work on at once."""
    counts.started = counts.started or monotonic()
    provenance = Provenance(model=SIMULATED_MODEL)
    for start in range(0, len(tasks), _TASKS_A_WAVE):
        unfinished = tasks[start : start + _TASKS_A_WAVE]
        while unfinished:
            traces = [trace for task in unfinished if (trace := follow(task, cassette)).pending]
            wave = [pending for trace in traces for pending in trace.pending]
            asked = [Asked(each.task.comparison, each.task.key, each.call) for each in wave]
            for pending, response in zip(wave, judge.respond(asked), strict=True):
                cassette.append(pending.recording(response, provenance))
            counts.done += len(wave)
            # A simulated reply always fits its schema, so a last stage needs no second look.
            unfinished = [trace.task for trace in traces if trace.calls_left() > len(trace.pending)]
