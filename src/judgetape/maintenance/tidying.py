"""Tidying and pruning a cassette. A crash at any point loses no call."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import tidy
from judgetape.core.errors import InputError
from judgetape.core.files import writing
from judgetape.core.judgment import JudgmentKey
from judgetape.core.text import counted
from judgetape.maintenance.played_calls import CallName, distinct_calls, played_calls_of, pruning_of
from judgetape.recording.sole_recorder import without_recorders
from judgetape.study.definition import StudyDefinition


class Tidied(NamedTuple):
    calls: int
    files: int
    pruned: int
    rejected: int
    sharers: list[Path]
    calls_saved: int = 0


def tidy_up(
    folder: Path,
    compress: bool | None = None,
    prune_for: StudyDefinition | None = None,
    drop_rejected: bool = False,
    force: bool = False,
    confirm: Callable[[list[JudgmentKey]], None] | None = None,
) -> Tidied:
    """`confirm` is shown the key of each call that pruning would drop, and may raise."""
    pruned: set[CallName] = set()
    rejected: set[CallName] = set()
    sharers: list[Path] = []
    saved = 0
    with ExitStack() as stack:
        with Cassette(folder, skip_markers=True) as cassette:
            if not cassette.files:
                return Tidied(0, 0, 0, 0, [])
            if prune_for:
                played = played_calls_of(prune_for, cassette)
                pruning = pruning_of(prune_for, cassette, played)
                pruned, sharers, saved = pruning.calls, pruning.sharers, played.saved
                if pruned and pruning.doubts and not force:
                    cause = f"{folder}: --prune would drop {counted(len(pruned), 'call')}"
                    lines = [f"{cause} that may still be needed.", *pruning.doubts]
                    raise InputError("\n".join([*lines, "To drop them anyway, add --force."]))
                if pruned and confirm:
                    calls = distinct_calls(cassette)
                    confirm([entry.key for entry in calls if entry.sort_key() in pruned])
            if drop_rejected:
                rejected = {entry.sort_key() for entry in cassette if _is_rejected(entry)} - pruned
        dropped = pruned | rejected
        stack.enter_context(writing(folder))
        if dropped:
            stack.enter_context(without_recorders(folder))
        tidy(folder, compress, lambda entry: entry.sort_key() in dropped)
    with Cassette(folder) as cassette:
        held = len(distinct_calls(cassette))
        return Tidied(held, len(cassette.files), len(pruned), len(rejected), sharers, saved)


def _is_rejected(entry: Entry) -> bool:
    return entry.read().response.status >= 400
