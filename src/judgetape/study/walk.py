"""The one walk: running protocols on their tapes, as far as the stored replies go.

Replay, planning and every way of recording get their judgments from here alone.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from msgspec import Struct, structs

from judgetape.cassettes.file import Entry
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import ORDERS, Choice, to_canonical
from judgetape.protocols.asking import Showing
from judgetape.protocols.call import Reading
from judgetape.protocols.function import FunctionProtocol, inputs_offered
from judgetape.protocols.inputs import sources_shown
from judgetape.protocols.labelling import ask_for_labels, labelling_protocol
from judgetape.protocols.protocol import Stage
from judgetape.protocols.variants.variant import Variant
from judgetape.study.definition import StudyDefinition
from judgetape.study.tape import Pending, Played, Stored, Tape, Task, chains_of


class Trace(Struct, gc=False):
    """One judgment, as far as it has got."""

    task: Task
    sources: dict[str, str]
    tape: Tape
    base: "Trace | None" = None
    """For a variant, the judgment whose record it reads."""
    ending: Reading | None = None
    """The verdict, or the reading that left the judgment without one."""
    labels: Reading | None = None
    """What the labeller said of the verdict's explanation."""
    is_finished: bool = False
    """Whether it has its ending and, where they are due, its labels."""
    swapped: Tape | None = None
    """For a protocol in Python, the other order's tape, on which it may ask too."""

    @property
    def tapes(self) -> list[Tape]:
        return [self.tape, self.swapped] if self.swapped else [self.tape]

    @property
    def played(self) -> list[Played]:
        """The calls that are filed under the task's own key, the labeller's included."""
        return self.tape.played

    @property
    def pending(self) -> list[Pending]:
        """The calls that can be made now.

        There are none while a variant waits for its base's record. Only the base ever asks for
        that record, so no way of recording can buy it twice.
        """
        return self.tape.pending

    @property
    def choice(self) -> Choice | None:
        """The answer that won. None if the judgment is invalid or unfinished."""
        shown = self.ending.verdict if self.ending else None
        return None if shown is None else to_canonical(shown, self.task.order)

    @property
    def borrowed(self) -> list[Played]:
        """For a variant, the calls of its base that wrote the record."""
        shared = self.base.calls if self.base else ()
        return [played for played in shared if not played.call.stage.decides]

    @property
    def calls(self) -> list[Played]:
        """Every call that the verdict rests on."""
        made = self.tape.played
        if self.task.study.labeller:
            made = [played for played in made if not played.is_label]
        return [*self.borrowed, *made] if self.base else made

    @property
    def simulated(self) -> bool:
        """Whether the verdict comes, or will come, from a simulated judge."""
        study = self.task.study
        if any(is_simulated(played, study) for played in self.calls):
            return True
        return not self.ending and any(study.roster[call.judge].simulated for call in self.pending)

    def records(self) -> dict[str, str]:
        """What each stage that is done passed on, by its name."""
        return {
            played.call.stage.name: played.reading.text
            for played in self.calls
            if played.reading.outcome == "ok"
        }

    def records_shown(self) -> dict[str, str]:
        """`records`, with a variant's edit made to those that its deciding call sees."""
        protocol, records = self.task.protocol, self.records()
        if isinstance(protocol, Variant) and protocol.record_stages.keys() <= records.keys():
            return records | protocol.shown(records, self.task.key)
        return records

    def stages_left(self) -> list[Stage]:
        """The stages that it has still to buy, if every reply to come is readable."""
        if self.is_finished:
            return []
        if isinstance(self.task.protocol, FunctionProtocol):
            # What it will ask after these is not known yet.
            return [pending.call.stage for pending in self.pending]
        done, labeller = self.records(), _labeller_of(self.task)
        stages = () if self.ending else self.task.protocol.own_stages
        labelling = labelling_protocol(labeller).stages if labeller else ()
        return [stage for stage in (*stages, *labelling) if stage.name not in done]


class Walk:
    """Follows some judgments of one comparison. A recorder then hands it each new reply."""

    def __init__(self, tasks: Iterable[Task], stored: Stored) -> None:
        self._stored = stored
        self._followed: dict[JudgmentKey, Trace] = {}
        self.traces = [self._follow(task) for task in tasks]

    @property
    def pending(self) -> list[Pending]:
        return [pending for trace in self._followed.values() for pending in trace.pending]

    def take(self, pending: Pending, entry: Entry) -> None:
        """Go on from a reply that was just stored, which may leave other calls pending.

        No earlier reply is read again, and no prompt is written twice.
        """
        self._followed[pending.key].tape.take(pending, entry)
        for trace in self._followed.values():
            if not trace.is_finished:
                self._run(trace)

    def answer(self, reply_to: Callable[[Pending], Entry | None]) -> None:
        """Go on for as long as `reply_to` can store a reply to the pending calls."""
        calls = deque(self.pending)
        while calls:
            if entry := reply_to(pending := calls.popleft()):
                known = self.pending
                self.take(pending, entry)
                calls += [call for call in self.pending if all(call is not old for old in known)]

    def _follow(self, task: Task) -> Trace:
        if task.key not in self._followed:
            if isinstance(task.protocol, FunctionProtocol):
                self._follow_both_orders(task)
            else:
                self._followed[task.key] = self._furthest(task)
        return self._followed[task.key]

    def _follow_both_orders(self, task: Task) -> None:
        """A function may ask in either order, so each order's tape serves both judgments."""
        traces, inputs = [], inputs_offered(task.comparison.inputs)
        for order in ORDERS:
            ordered = task if order == task.order else structs.replace(task, key=_swapped(task.key))
            entries, leads = chains_of(self._stored.entries_of(ordered.key))
            sources = sources_shown(task.comparison, order, inputs)
            traces.append(Trace(ordered, sources, Tape(ordered, self._stored, entries, leads[0])))
            self._followed[ordered.key] = traces[-1]
        for trace, other in zip(traces, reversed(traces), strict=True):
            trace.swapped = other.tape
            self._run(trace)
        if not all(trace.is_finished for trace in traces):
            for trace in traces:
                trace.is_finished &= not trace.pending

    def _furthest(self, task: Task) -> Trace:
        """The trace that gets furthest, of the ways to play a judgment's replies. Most have one."""
        base, protocol = None, task.protocol
        if isinstance(protocol, Variant):
            key = protocol.base_key(task.key)
            base = self._follow(Task(key, protocol.base, task.comparison, task.study))
        entries, leads = chains_of(self._stored.entries_of(task.key))
        tries = []
        for shown in _as_shown(task):
            sources = sources_shown(shown.comparison, task.order, protocol.inputs)
            for lead in leads:
                tape = Tape(shown, self._stored, entries, lead, base.played if base else ())
                self._run(trace := Trace(shown, sources, tape, base))
                if trace.is_finished:
                    return trace
                tries.append(trace)
        return max(tries, key=lambda trace: (bool(trace.ending), len(trace.played)))

    def _run(self, trace: Trace) -> None:
        task, tape, swapped = trace.task, trace.tape, None
        if trace.swapped:
            other = self._followed[trace.swapped.task.key]
            swapped = Showing(other.task.key, other.sources, other.tape)
        showing = Showing(task.key, trace.sources, tape, trace.base, swapped)
        trace.ending = ending = task.protocol.decide(showing)
        trace.is_finished = ending is not None
        if ending and ending.verdict and task.study.labeller and (labeller := _labeller_of(task)):
            trace.labels = ask_for_labels(tape, labeller, task.comparison, task.order, ending)
            trace.is_finished = trace.labels is not None


def _swapped(key: JudgmentKey) -> JudgmentKey:
    return key._replace(order=key.order[::-1])


def _as_shown(task: Task) -> Sequence[Task]:
    """The task and, where release 0.2.0 left tool calls out of its context, what that paid for."""
    context = task.comparison.released_context
    if not context:
        return (task,)
    return task, structs.replace(task, comparison=structs.replace(task.comparison, context=context))


def _labeller_of(task: Task) -> str | None:
    """Who is asked about this judgment's explanation, if anyone is."""
    study, comparison = task.study, task.comparison
    has_key = comparison.rationale and comparison.gold in (Choice.A, Choice.B)
    # A variant pays for one call and no more. A scorer or a function need not explain.
    is_explained = not (
        isinstance(task.protocol, Variant | FunctionProtocol)
        or study.roster[task.key.judge].own_protocol
    )
    return study.labeller if has_key and is_explained else None


def is_simulated(played: Played, study: StudyDefinition) -> bool:
    """Whether a reply is from a simulated judge, or from the mock server."""
    return played.reply.simulated or study.roster[played.judge].simulated


def tasks_on(study: StudyDefinition, comparison: Comparison) -> list[Task]:
    dataset, id_ = comparison.dataset, comparison.id
    return [
        Task(
            JudgmentKey(judge, protocol.name, dataset, id_, order, repeat),
            protocol,
            comparison,
            study,
        )
        for judge, protocol in study.cells
        for repeat in range(study.first_repeat, study.first_repeat + study.repeats)
        for order in ORDERS
    ]


def in_families(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    """The smallest groups that a `Walk` can follow alone: a protocol's two orders, with variants.

    `tasks` come comparison by comparison.
    """
    for _, of_comparison in groupby(tasks, lambda task: task.key.full_id):
        families: dict[object, list[Task]] = defaultdict(list)
        for task in of_comparison:
            families[task.key.judge, task.protocol.root.name, task.key.repeat].append(task)
        yield from families.values()
