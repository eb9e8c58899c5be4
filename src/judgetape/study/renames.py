"""Stored calls that a study needs under another name: of a judge, a data set or a protocol.

A reply is lent only if the study does not play it where it is, and then to one call alone. So
repeats, orders, and two judges with the same settings stay separate draws.
"""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import structs

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey
from judgetape.study.copies import COPY_MARK
from judgetape.study.definition import StudyDefinition
from judgetape.study.trace import Pending, Task, follow, traces_of

_Slot = tuple[str, str, int, str, int]
"""What a call keeps under any name: its digest, order, repeat, stage and attempt."""


def _slot_of(entry: Entry) -> _Slot:
    return entry.digest, entry.key.order, entry.key.repeat, entry.stage, entry.attempt


def _slot_for(pending: Pending) -> _Slot:
    key, call = pending.key, pending.call
    return digest_of(pending.request), key.order, key.repeat, call.stage.name, call.attempt


def _draw_of(entry: Entry) -> tuple[str, _Slot]:
    """The same for a reply and for each of its copies."""
    return entry.id, _slot_of(entry)


class Renames:
    """Show it the calls that are missing. It then reads as the cassette with those it found."""

    def __init__(self, study: StudyDefinition, cassette: Cassette, is_sure: bool = False) -> None:
        """With `is_sure` it searches though it has been shown nothing."""
        self._study = study
        self._cassette = cassette
        self._may_find = is_sure
        self._lent: dict[JudgmentKey, list[Entry]] = {}
        self._taken: set[tuple[str, _Slot]] = set()

    def look_for(self, pending: Iterable[Pending]) -> None:
        self._may_find = self._may_find or any(
            self._could_be(each, entry)
            for each in (pending if self._slots else ())
            for entry in self._slots.get(_slot_for(each), ())
        )

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]:
        own = self._cassette.entries_of(key)
        return [*own, *self._lent[key]] if self._lent.get(key) else own

    @cached_property
    def calls(self) -> list[tuple[JudgmentKey, Entry]]:
        """Each call that was found, after the name that it is needed under."""
        if self._may_find:
            self._search()
        return [(key, entry) for key, entries in self._lent.items() for entry in entries]

    def _search(self) -> None:
        # A variant's or a labeller's call is known only once those before it are found.
        while True:
            unfinished, may_follow = [], bool(self._study.labeller)
            for trace in traces_of(self._study, self):
                self._taken.update(_draw_of(played.entry) for played in trace.played)
                if trace.pending:
                    unfinished.append((trace.task, self._sources(trace.pending)))
                may_follow |= not (trace.pending or trace.ending)
            found = len(self._taken)
            for task, sources in unfinished:
                while sources:
                    sources = self._sources(self._lend_to(task, sources))
            if len(self._taken) == found or not may_follow:
                return

    def keep(self) -> None:
        """Copy what was found to its new name. The originals stay until they are pruned."""
        for key, entry in self.calls:
            fed = {**(entry.fed or {}), COPY_MARK: entry.id}
            self._cassette.append(structs.replace(entry.read(), **key._asdict(), fed=fed))
        self._cassette.sync()

    def commands(self) -> list[str]:
        """The commands that move those calls, for each name that is gone and has one heir."""
        study, commands = self._study, []
        in_use = {"judge": study.judges, "dataset": {each.dataset for each in study.comparisons}}
        for field, names in in_use.items():
            heirs = defaultdict(set)
            for key, entry in self.calls:
                heirs[getattr(entry.key, field)].add(getattr(key, field))
            for old, (new, *others) in heirs.items():
                if old not in names and not others:
                    words = ["cassette", "rename", str(study.cassette), f"--{field}", old, new]
                    commands.append(f"judgetape {shlex.join(words)}")
        return commands

    @cached_property
    def _slots(self) -> dict[_Slot, list[Entry]]:
        slots = defaultdict(list)
        for entry in self._cassette:
            slots[_slot_of(entry)].append(entry)
        return slots

    def _lend_to(self, task: Task, sources: Iterable[JudgmentKey]) -> Sequence[Pending]:
        """Lend it what it can play of one other judgment, so that a decision keeps its record.

        If any lent it something, return the calls that it still lacks.
        """
        key, before = task.key, self._lent.get(task.key, [])
        for source in sources:
            entries = self._cassette.entries_of(source)
            spare = {_draw_of(it): it for it in entries if _draw_of(it) not in self._taken}
            if not spare:
                continue
            self._lent[key] = [*before, *spare.values()]
            trace = follow(task, self)
            played = [each.entry for each in trace.played if _draw_of(each.entry) in spare]
            # Two protocols may begin alike and still be meant to draw records of their own.
            is_all_of_it = len(played) == len(set(map(_draw_of, entries)))
            if played and (trace.ending or is_all_of_it or source.protocol == key.protocol):
                self._lent[key] = [*before, *played]
                self._taken.update(map(_draw_of, played))
                return trace.pending
            self._lent[key] = before
        return ()

    def _sources(self, pending: Sequence[Pending]) -> list[JudgmentKey]:
        """The judgments that could lend one of these calls, those of the same id first."""
        likeness = {
            entry.key: [ours != theirs for ours, theirs in zip(each.key, entry.key, strict=True)]
            for each in pending
            for entry in self._slots.get(_slot_for(each), ())
            if _draw_of(entry) not in self._taken and self._could_be(each, entry)
        }
        return sorted(likeness, key=lambda key: (likeness[key][3], likeness[key], key))

    def _could_be(self, pending: Pending, entry: Entry) -> bool:
        key, old, study = pending.key, entry.key, self._study
        if old.protocol != key.protocol and any(it.name == old.protocol for it in study.protocols):
            return False
        # A pilot or a shard cannot tell whether the rest of the study plays another id's call.
        if old.comparison != key.comparison and study.selection:
            return False
        judge = study.roster[pending.judge]
        return old.judge == key.judge or judge.recognises(entry.response())
