"""A cassette as one study plays it, with the replies that are filed under other names.

Renaming a data set, a comparison or a protocol leaves its requests as they were, so its replies
are found again by their digests. Every command sees the cassette through here, and so they agree
on what is missing. Two rules keep the results right:

- A reply serves one call. So repeats, orders and two judges alike stay separate draws.
- Another judge's reply is played only if the user has said that the two are the same judge.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import chain
from typing import NamedTuple

from msgspec import structs

from judgetape.analysis.contrasts import CellName
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.study.definition import StudyDefinition
from judgetape.study.looks import Looks
from judgetape.study.marks import JUDGE, Doubt, Marks, is_reusable
from judgetape.study.tape import Pending, Played, Task
from judgetape.study.walk import Trace, Walk, tasks_on

COPIED = "copied:from"
"""A key of a copy's `fed`, which no stage can have as its name."""


class _Trial(NamedTuple):
    trace: Trace
    used: list[tuple[JudgmentKey, Played]]
    """The spare replies that it played, each with the key that would get it."""
    fits: bool
    """False if they seem to be another function's, and so serve only for want of better."""

    @property
    def merit(self) -> tuple[bool, int]:
        return self.fits, len(self.used)


class Playback:
    def __init__(self, study: StudyDefinition, cassette: Cassette, reuse: bool = False) -> None:
        """With `reuse`, the replies that would raise a `Doubt` are played."""
        self.cassette = cassette
        self.marks = Marks(study.roster, cassette)
        self.again = frozenset[str]()
        self.doubts: set[Doubt] = set()
        """Those met by `traces` so far."""
        self.study = study
        self.looks = Looks(study)
        """Where `traces` has got to, and where the study stops."""
        self._whole = study.whole or study
        self._reuse = reuse
        self._has_searched = False
        self._lent: dict[JudgmentKey, list[Entry]] = {}
        self._lent_by_digest: dict[str, list[Entry]] = defaultdict(list)
        self._taken: set[tuple[object, ...]] = set()
        self._borrowers: dict[tuple[JudgmentKey, str], tuple[Entry, str]] = {}

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]:
        stored = self.cassette.entries_of(key)
        return [*stored, *self._lent[key]] if key in self._lent else stored

    def entries_with(self, digest: str) -> Sequence[Entry]:
        return [*self.cassette.entries_with(digest), *self._lent_by_digest.get(digest, ())]

    def traces(self, record: Callable[[list[Task]], None] | None = None) -> Iterator[Trace]:
        """Comparison by comparison, so that an interrupted run leaves whole comparisons.

        With `stop_early` they come look by look, and end where the study stops. `record` is given
        each look's tasks before they are followed, to make the calls that they lack.
        """
        self._set_second_copies_aside()
        self.looks = looks = Looks(self.study)
        for comparisons, cells in looks.steps():
            if record:
                record([task for pair in comparisons for task in self._tasks_on(pair, cells)])
            for comparison in comparisons:
                traces = self._with_renames(self._tasks_on(comparison, cells))
                looks.add(traces)
                yield from traces

    def _tasks_on(self, comparison: Comparison, cells: Set[CellName]) -> list[Task]:
        tasks = tasks_on(self.study, comparison)
        if not self.study.stop_early:
            return tasks
        return [task for task in tasks if task.key.cell in cells]

    def _with_renames(self, tasks: Sequence[Task]) -> list[Trace]:
        traces = Walk(tasks, self).traces
        missing = _pending_in(traces)
        if missing and not self._has_searched and any(map(self._spares_for, missing)):
            self._search()
            traces = Walk(tasks, self).traces
            missing = _pending_in(traces)
        if missing and self._has_searched and not self._reuse:
            self._note_doubts(missing)
        return traces

    def found(self) -> list[tuple[JudgmentKey, Entry, str]]:
        """Each reply that `traces` found under another name, with its new key and its judge."""
        wanted = {comparison.full_id for comparison in self.study.comparisons}
        return [
            (key, entry, judge)
            for (key, _), (entry, judge) in self._borrowers.items()
            if key.full_id in wanted
        ]

    def keep(self) -> int:
        """Copy the replies found to their new names. The originals stay until they are pruned."""
        found = self.found()
        for key, entry, judge in found:
            fed, marks = {**(entry.fed or {}), COPIED: entry.id}, self.marks.of(judge)
            copy = structs.replace(entry.read(), **key._asdict(), fed=fed, marks=marks)
            self.cassette.append(copy)
        self.cassette.sync()
        return len(found)

    def refuse_a_mixture(self) -> None:
        """New calls for an edited function must not stand beside calls that fit any text of it."""
        edited = {doubt.judge for doubt in self.doubts if doubt.judge == doubt.stored_under}
        for comparison in self._whole.comparisons if edited else ():
            traces = self._traces_on(comparison)
            for played in chain.from_iterable(trace.played for trace in traces):
                if played.judge in edited and not played.entry.marks:
                    raise InputError(
                        f"{self.study.place_of(played.judge)}: some of its calls are from an "
                        "earlier release, and would still be played for the edited function.\n"
                        "To make every call anew, change its `version`."
                    )

    def _traces_on(self, comparison: Comparison) -> list[Trace]:
        return Walk(tasks_on(self.study, comparison), self).traces

    def _search(self) -> None:
        """Find replies under other names for the whole study, or a pilot might take the rest's."""
        self._has_searched = True
        unfinished = [
            [trace.task for trace in self._unfinished(tasks_on(self.study, comparison))]
            for comparison in self._whole.comparisons
        ]
        # Each judge first gets the chance to keep its own replies, as does each of two
        # comparisons that are alike. Only what is left is offered to a renamed judge.
        for reuse in (False, True) if self._reuse else (False,):
            self._reuse = reuse
            for is_same_id in (True, False):
                unfinished = [self._lend_among(tasks, is_same_id) for tasks in unfinished if tasks]

    def _unfinished(self, tasks: Sequence[Task]) -> list[Trace]:
        traces = Walk(tasks, self).traces
        self._taken.update(_draw_of(played.entry) for trace in traces for played in trace.played)
        return [trace for trace in traces if not trace.is_finished]

    def _lend_among(self, tasks: list[Task], is_same_id: bool) -> list[Task]:
        """Lend to one comparison's `tasks`, and return those that still lack calls.

        It goes round again, since a variant's call is known only once its base's record is found.
        """
        has_lent = True
        while tasks and has_lent:
            tries = [(trace, self._lend_to(trace, is_same_id)) for trace in self._unfinished(tasks)]
            has_lent = any(lent for _, lent in tries)
            tasks = [trace.task for trace, lent in tries if not (lent and lent.is_finished)]
        return tasks

    def _lend_to(self, trace: Trace, is_same_id: bool) -> Trace | None:
        """Lend it the replies of one other judgment, so that a decision keeps its own record."""
        task = trace.task
        if trace.swapped:
            # Its other order may just have found the replies of both.
            (trace,) = Walk([task], self).traces
        sources = {
            entry.key: pending
            for pending in trace.pending
            for entry in self._spares_for(pending)
            if self._reuse or self._is_own(entry, pending)
            if entry.key.comparison == task.key.comparison or not is_same_id
        }
        if self._reuse:
            self._refuse_rivals(trace.pending)
        best: _Trial | None = None
        for source in sorted(sources, key=lambda source: (_unlikeness(source, task.key), source)):
            trial = self._trial(trace, source)
            if trial.used and (best is None or trial.merit > best.merit):
                best = trial
                # The other order of a function may get further with another source.
                if trial.trace.is_finished and not trace.swapped:
                    break
        if best is None:
            return None
        for key, played in best.used:
            entry = played.entry
            self._lent.setdefault(key, []).append(entry)
            self._lent_by_digest[entry.digest].append(entry)
            self._taken.add(_draw_of(entry))
            self._borrowers[key, entry.id] = entry, played.judge
        return best.trace

    def _trial(self, trace: Trace, source: JudgmentKey) -> _Trial:
        """How far a judgment would get with the spare replies of `source`.

        A function's two orders rest on each other, so they take their replies together.
        """
        task, keys = trace.task, [tape.task.key for tape in trace.tapes]
        before = {key: self._lent.get(key, []) for key in keys}
        draws, offered = set[object](), set[int]()
        for key in keys:
            stored = self.cassette.entries_of(source._replace(order=key.order))
            # A reused reply stands twice, with its old marks and its new, and only one may fit.
            spare = [entry for entry in stored if self._is_spare(entry)]
            if self._reuse:
                name = source._replace(judge=key.judge, order=key.order)
                by_draw = {_draw_of(entry): self.marks.as_reused(entry, name) for entry in spare}
                spare = list(by_draw.values())
            self._lent[key] = [*before[key], *spare]
            draws.update(map(_draw_of, stored))
            offered.update(map(id, spare))
        (tried,) = Walk([task], self).traces
        used = [
            (tape.task.key, played)
            for tape in tried.tapes
            for played in tape.played
            if id(played.entry) in offered
        ]
        self._lent |= before
        # Two protocols may begin alike and still be meant to draw records of their own.
        is_heir = len(used) == len(draws) or source.protocol == task.key.protocol
        if tried.swapped:
            # A function can reach a verdict on the first few replies of quite another one.
            return _Trial(tried, used, is_heir)
        return _Trial(tried, used if is_heir or tried.ending else [], fits=True)

    def _is_spare(self, entry: Entry) -> bool:
        is_outdated = self._reuse and self.marks.is_replaced(entry)
        return _draw_of(entry) not in self._taken and not is_outdated

    def _spares_for(self, pending: Pending) -> list[Entry]:
        """The replies to the same call, under any name and from any judge, that nothing plays."""
        key, call = pending.key, pending.call
        slot = (key.order, key.repeat, call.stage.name, call.attempt)
        return [
            entry
            for entry in self.cassette.entries_with(digest_of(pending.request))
            if (entry.key.order, entry.key.repeat, entry.stage, entry.attempt) == slot
            and all((entry.fed or {}).get(stage) == fed for stage, fed in pending.fed.items())
            and (entry.key.protocol == key.protocol or not self._has_protocol(entry.key.protocol))
            and is_reusable(entry, self.marks.of(pending.judge))
            and self._is_spare(entry)
        ]

    def _has_protocol(self, name: str) -> bool:
        return any(protocol.name == name for protocol in self._whole.protocols)

    def _is_own(self, entry: Entry, pending: Pending) -> bool:
        return entry.key.judge == pending.key.judge and self.marks.fit(entry, pending.judge)

    def _note_doubts(self, missing: Sequence[Pending]) -> None:
        self.doubts.update(
            Doubt(pending.judge, _author_of(entry))
            for pending in missing
            # A simulated judge's calls are free, so it simply makes its own.
            if not self.study.roster[pending.judge].simulated
            for entry in self._spares_for(pending)
            if not self._is_own(entry, pending)
        )

    def _refuse_rivals(self, missing: Sequence[Pending]) -> None:
        """Saying "this is the same judge" does not say which, if two gave different replies."""
        for pending in missing:
            replies: dict[str, set[str]] = defaultdict(set)
            for entry in self._spares_for(pending):
                replies[_author_of(entry)].add(entry.id)
            if pending.judge not in replies and replies and not set.intersection(*replies.values()):
                raise InputError(
                    f"{self.study.place_of(pending.judge)}: its calls are stored under several "
                    f"names, with different replies: {', '.join(map(repr, sorted(replies)))}.\n"
                    "Say which judge it is by moving that one's calls:\n"
                    f"  {self.study.rename_command('OLD', pending.judge)}"
                )

    def _set_second_copies_aside(self) -> None:
        """When an old name returns beside its heir, it keeps the replies that were copied."""
        copied = {entry.id for entry in self.cassette if _is_copy(entry)}
        holders: dict[str, set[JudgmentKey]] = defaultdict(set)
        names = {comparison.full_id for comparison in self._whole.comparisons}
        for entry in self.cassette if copied else ():
            key = entry.key
            if entry.id in copied and key.judge in self._whole.judges and key.full_id in names:
                holders[entry.id].add(key)
        contested = {key.full_id for keys in holders.values() if len(keys) > 1 for key in keys}
        players: dict[str, dict[JudgmentKey, Entry]] = defaultdict(dict)
        for comparison in self._whole.comparisons if contested else ():
            if comparison.full_id in contested:
                for trace in self._traces_on(comparison):
                    for played in trace.played:
                        players[played.entry.id][played.entry.key] = played.entry
        for entries in players.values():
            _, *others = sorted(entries.values(), key=lambda entry: (_is_copy(entry), entry.key))
            for entry in filter(_is_copy, others):
                self.cassette.set_aside(entry)


def traces_behind(study: StudyDefinition, comparisons: set[tuple[str, str]]) -> list[Trace]:
    """The calls behind some comparisons, each given as (data set, id)."""
    chosen = [pair for pair in study.comparisons if pair.full_id in comparisons]
    with Cassette(study.cassette) as cassette:
        return list(Playback(study.only(chosen), cassette).traces())


def _pending_in(traces: Sequence[Trace]) -> list[Pending]:
    return [pending for trace in traces if not trace.is_finished for pending in trace.pending]


def _draw_of(entry: Entry) -> tuple[object, ...]:
    """The same for a reply and for each of its copies."""
    return entry.id, entry.key.order, entry.key.repeat, entry.stage


def _is_copy(entry: Entry) -> bool:
    return entry.fed is not None and COPIED in entry.fed


def _author_of(entry: Entry) -> str:
    return (entry.marks or {}).get(JUDGE, entry.key.judge)


def _unlikeness(source: JudgmentKey, key: JudgmentKey) -> list[bool]:
    return [theirs != ours for theirs, ours in zip(source, key, strict=True)]
