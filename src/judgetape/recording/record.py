"""Making the calls that a cassette lacks."""

import signal
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from math import ceil

from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.core.errors import InputError, RecordingIncomplete
from judgetape.core.text import counted
from judgetape.judges.judge import Judge
from judgetape.judges.prices import Price
from judgetape.recording.batches import BatchedCalls
from judgetape.recording.brake import Brake
from judgetape.recording.budget import UNASKED_DOLLARS, Budget, dollars
from judgetape.recording.invalid import NoVerdicts, account_of_invalid, stopped
from judgetape.recording.live import LiveCalls
from judgetape.recording.options import RecordOptions
from judgetape.recording.plan import Plan, make_plan, total_of
from judgetape.recording.progress import CallCounts, Progress
from judgetape.recording.scheduler import Executor, Scheduler
from judgetape.recording.session import Account, Session, uncappable
from judgetape.recording.simulated import SimulatedCalls
from judgetape.recording.sole_recorder import sole_recorder
from judgetape.study.definition import StudyDefinition
from judgetape.study.marks import doubts_text
from judgetape.study.playback import Playback
from judgetape.study.tape import Task

__all__ = ["RecordOptions", "record"]


class WhoseReplies(InputError):
    """Missing calls may be stored already, and only the user knows if the judge is the same."""

    def __init__(self, study: StudyDefinition, options: RecordOptions, plan: Plan) -> None:
        self.doubts = plan.doubts
        question = doubts_text(plan.doubts, partial(options.command, study))
        super().__init__(f"{study.path}: no call was made. {question}")


def record(study: StudyDefinition, options: RecordOptions) -> int:
    """Complete the cassette, or raise. Return the number of new replies, which copies are not."""
    progress = Progress(options.progress)
    budget = Budget(options.max_cost, is_agreed=options.confirm is not None)
    try:
        with _sigterm_as_ctrl_c(), sole_recorder(study, progress):
            try:
                with Cassette(study.cassette) as cassette:
                    playback = Playback(study, cassette)
                    session = Session(study, cassette, options, progress, budget, playback)
                    _complete(session)
            except NoVerdicts:
                _sort(study)
                raise
            finally:
                # Even a run that shows no progress must say this.
                if overrun := budget.overrun():
                    Progress(shown=True).say(overrun)
            _sort(study)
    except NoVerdicts:
        raise
    except (KeyboardInterrupt, RecordingIncomplete) as error:
        raise RecordingIncomplete(
            f"{str(error) or 'Interrupted.'}\n"
            f"Stored replies are kept. To resume:\n  {options.command(study)}"
        ) from None
    return cassette.appended - session.copied


def _sort(study: StudyDefinition) -> None:
    try:
        finish(study.cassette)
    except InputError as error:
        raise RecordingIncomplete(f"Every reply is stored, but not sorted: {error}") from None


@contextmanager
def _sigterm_as_ctrl_c() -> Iterator[None]:
    """CI and job schedulers stop a run in that way. A program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    with ExitStack() as undo:
        if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            undo.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
        yield


def _complete(session: Session) -> None:
    study, cassette, options = session.study, session.cassette, session.options
    plan = _plan_with_renames_kept(session)
    if plan.work.unfinished:
        _make_calls(session, plan)
    if session.cut_prompt:
        raise stopped(study, options, "a prompt that was cut gives no verdict", session.cut_prompt)
    if (
        options.explains_invalid
        and session.troubled
        and (said := account_of_invalid(study, cassette, options, session.troubled))
    ):
        session.progress.say(said)


def _plan_with_renames_kept(session: Session) -> Plan:
    study, options = session.study, session.options
    playback = Playback(study, session.cassette, bool(options.reuse))
    plan = make_plan(study, playback, options.batch, options.retry_invalid)
    if plan.doubts and options.reuse is None:
        raise WhoseReplies(study, options, plan)
    playback.refuse_a_mixture()
    session.playback.again = playback.again
    session.troubled |= plan.work.troubled
    if kept := playback.keep():
        session.copied += kept
        session.progress.say(f"Kept {counted(kept, 'call')} that the cassette already held.")
    return plan


def _make_calls(session: Session, plan: Plan) -> None:
    with ExitStack() as connections:
        _open_accounts(session, plan, connections)
        all_counts = [account.counts for account in session.accounts.values()]
        with session.progress.watching(all_counts):
            _schedule(session, plan)
            if failed := sum(counts.failed for counts in all_counts):
                raise RecordingIncomplete(
                    f"{counted(failed, 'call')} brought no reply. The last was for "
                    f"{session.last_failure}"
                )
            # A judgment that turns out invalid needs fewer calls than were planned for it.
            for counts in all_counts:
                counts.expected = counts.done


def _open_accounts(session: Session, plan: Plan, connections: ExitStack) -> None:
    """Whatever can refuse the run does so here, before the first paid call."""
    study, options = session.study, session.options
    expected: Counter[str] = Counter()
    for row in plan.rows:
        expected[row.judge] += row.calls
    # A protocol in Python may ask any of them.
    askable = study.prompted if plan.work.open_ended else ()
    judges = {
        name: judge for name, judge in study.roster.items() if expected[name] or name in askable
    }
    for name, judge in judges.items():
        judge.check_ready(study.place_of(name))
    prices = {name: judge.price() for name, judge in judges.items()}
    for name, judge in judges.items():
        if options.max_cost is not None and not judge.simulated:
            _check_cappable(judge, prices[name], name in plan.work.unlimited, study.place_of(name))
    if options.confirm and not all(judge.simulated for judge in judges.values()):
        options.confirm(plan)
    elif options.max_cost is None:
        _check_cheap(study, plan)
    session.cassette.check_writable()
    for name, judge in judges.items():
        place, price = study.place_of(name), prices[name]
        connection = connections.enter_context(closing(judge.connect(place)))
        connection.repeats = study.repeats
        if options.batch and not (connection.batches or judge.simulated):
            session.progress.say(f"{name}: has no batches, so its calls are live, at full price.")
        counts = CallCounts(name, judge.simulated, expected[name])
        session.accounts[name] = Account(name, place, judge, connection, price, counts)
        session.accounts[name].is_capped = options.max_cost is not None


def _check_cheap(study: StudyDefinition, plan: Plan) -> None:
    """Nobody has been shown this plan, and there is no cap."""
    cost = total_of([row.cost for row in plan.rows if row.cost])
    if cost.high > UNASKED_DOLLARS:
        cap = ceil(cost.high)
        raise InputError(
            f"{study.path}: these calls may cost {dollars(cost.low)} to {dollars(cost.high)}. "
            f"Above ${UNASKED_DOLLARS}, a run needs a cap, so no call was made.\n"
            f"Set one, as in record(max_cost={cap}), or pytest --judgetape-max-cost {cap}."
        )


def _check_cappable(judge: Judge, price: Price | None, is_unlimited: bool, place: str) -> None:
    if price is None:
        raise InputError(
            f"{place}: the price of {judge.model or 'this judge'} is unknown, so a cap on cost "
            "cannot hold.\nAdd price = { input = 3, output = 15 }, in US dollars a million tokens."
        )
    if is_unlimited:
        raise uncappable(place)


def _schedule(session: Session, plan: Plan) -> None:
    batched = BatchedCalls(session)
    if batched.collect_earlier(plan.work.unfinished):
        # They arrived under the names that they were asked under.
        plan = _plan_with_renames_kept(session)
    session.brake = Brake(plan.work.proven)
    simulated = SimulatedCalls(session)
    with LiveCalls(session) as live:
        executors: dict[str, Executor] = dict.fromkeys(session.accounts, live)
        for name, account in session.accounts.items():
            if account.judge.simulated:
                executors[name] = simulated
            elif session.options.batch and account.connection.batches:
                executors[name] = batched
        scheduler = Scheduler(session, executors)
        if session.study.stop_early:
            _look_by_look(session, scheduler)
        else:
            scheduler.run(plan.work.unfinished)


def _look_by_look(session: Session, scheduler: Scheduler) -> None:
    def record_look(tasks: list[Task]) -> None:
        looks = session.playback.looks
        # After a call that brought no reply, it is unknown whether its claims need another look.
        if due := [task for task in tasks if task.key.cell in looks.certain]:
            session.progress.head(looks.status())
            scheduler.run(due)

    for _ in session.playback.traces(record_look):
        pass
