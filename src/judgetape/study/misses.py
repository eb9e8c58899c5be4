"""Explaining a call that the cassette does not hold."""

import shlex
from collections import Counter
from collections.abc import Iterable

import msgspec

from judgetape.cassettes.difference import describe_difference
from judgetape.cassettes.file import Entry, damaged
from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import CassetteMiss
from judgetape.core.text import counted
from judgetape.study.definition import StudyDefinition
from judgetape.study.trace import Pending


class Renames:
    """Finds missing calls that are recorded under a judge or data set that the study has lost."""

    def __init__(self, study: StudyDefinition, cassette: Cassette) -> None:
        self._study = study
        self._cassette = cassette
        self._orphans: dict[tuple[object, ...], list[Entry]] | None = None
        self._found: Counter[tuple[str, str, str]] = Counter()

    def look_for(self, pending: Iterable[Pending]) -> None:
        orphans = self._index()
        for each in pending if orphans else ():
            key = each.task.key
            alike = (digest_of(each.request), key.protocol, *key[3:], each.call.stage.name)
            for entry in orphans.get(alike, ()):
                for field in ("judge", "dataset"):
                    old, new = getattr(entry.key, field), getattr(key, field)
                    if old != new and old not in self._names[field]:
                        self._found[field, old, new] += 1

    def commands(self) -> list[str]:
        """The commands that keep those recordings, one for each old name and each new one."""
        commands, used = [], set[tuple[str, str]]()
        for (field, old, new), _ in self._found.most_common():
            if used.isdisjoint({(field, old), (field, new)}):
                used |= {(field, old), (field, new)}
                commands.append(rename_command(self._study, field, old, new))
        return commands

    def _index(self) -> dict[tuple[object, ...], list[Entry]]:
        if self._orphans is None:
            judges = set(self._study.judges)
            datasets = {comparison.dataset for comparison in self._study.comparisons}
            self._names = {"judge": judges, "dataset": datasets}
            self._orphans = {}
            for entry in self._cassette:
                key = entry.key
                if key.judge not in judges or key.dataset not in datasets:
                    alike = (entry.digest, key.protocol, *key[3:], entry.stage)
                    self._orphans.setdefault(alike, []).append(entry)
        return self._orphans


def rename_command(study: StudyDefinition, field: str, old: str, new: str) -> str:
    words = ["cassette", "rename", str(study.cassette), f"--{field}", old, new]
    return f"judgetape {shlex.join(words)}"


def rename_advice(commands: list[str]) -> str:
    listed = "".join(f"\n  {command}" for command in commands)
    return f"Some of these calls are recorded under another name. To keep them:{listed}"


def miss_error(
    study: StudyDefinition, cassette: Cassette, first: Pending, missing: int, renames: Renames
) -> CassetteMiss:
    call = first.call
    lines = [
        f"{study.cassette} has no recording of this call:",
        f"  {first.task.key}, stage {call.stage.name}, attempt {call.attempt}",
        _against_the_nearest(first, cassette),
    ]
    if missing > 1:
        lines.append(f"Also missing: {counted(missing - 1, 'other call')}.")
    if commands := renames.commands():
        lines.append(rename_advice(commands))
    lines.append(f"To record what is missing:\n  {study.command('record')}")
    return CassetteMiss("\n".join(lines))


def check_intact(entry: Entry) -> None:
    """A digest that no longer fits its request is damage, and must not pass for a stale call."""
    if not entry.read().is_intact():
        raise damaged(entry.place, "the request does not have the digest that is stored with it")


def _against_the_nearest(pending: Pending, cassette: Cassette) -> str:
    key, call, digest = pending.task.key, pending.call, digest_of(pending.request)

    def nearness(entry: Entry) -> tuple[object, ...]:
        is_same_stage = entry.stage == call.stage.name
        shared = sum(ours == theirs for ours, theirs in zip(key, entry.key, strict=True))
        return (
            is_same_stage and entry.key == key,
            entry.digest == digest,
            is_same_stage and (entry.key.comparison, entry.key.protocol) == (key[3], key[1]),
            shared,
            entry.attempt == call.attempt,
            entry.sort_key(),
        )

    nearest = max(cassette, key=nearness, default=None)
    if nearest is None:
        return "The cassette is empty."
    check_intact(nearest)
    ours = key._asdict() | {"stage": call.stage.name, "attempt": call.attempt}
    theirs = nearest.key._asdict() | {"stage": nearest.stage, "attempt": nearest.attempt}
    if any(nearness(nearest)[:3]):
        ours |= msgspec.json.decode(pending.request)
        theirs |= nearest.read().request_value()
    return (
        f"The nearest recording, {nearest.place}, differs in:\n{describe_difference(theirs, ours)}"
    )
