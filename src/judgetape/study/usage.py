"""Which of a cassette's calls a study plays, and which are safe to drop."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.core.settings import read_toml
from judgetape.core.text import counted
from judgetape.study.design import Design
from judgetape.study.misses import Renames, rename_advice
from judgetape.study.trace import traces_of

CallName = tuple[object, ...]
"""An entry's `sort_key`, which every copy of its line shares."""

_SEARCH_DEPTH = 5
_NOT_SEARCHED = ("node_modules", "site-packages", "__pycache__")


def distinct_calls(cassette: Cassette) -> list[Entry]:
    """A crash, or copying cassettes together, can leave a line twice."""
    return list({entry.sort_key(): entry for entry in cassette}.values())


@dataclass
class Usage:
    used: set[CallName]
    stale: list[Entry]
    """Recorded for a stage that the study must ask again, as its request has changed."""
    unused: list[Entry]
    missing: int
    """The calls still to make, those for stale ones included."""
    renames: list[str]


def usage_of(design: Design, cassette: Cassette) -> Usage:
    used: set[CallName] = set()
    unfinished = set()
    missing = 0
    renames = Renames(design, cassette)
    for trace in traces_of(design, cassette):
        used.update(played.entry.sort_key() for played in trace.played)
        if trace.ending is None:
            missing += trace.calls_left()
            renames.look_for(trace.pending)
            stages = {stage.name for stage in trace.task.protocol.stages} - trace.records().keys()
            unfinished |= {(trace.task.key, stage) for stage in stages}
    usage = Usage(used, [], [], missing, renames.commands())
    for entry in distinct_calls(cassette):
        # A call without a judge is `use_cassette`'s, and no study can speak for it.
        if entry.key.judge and entry.sort_key() not in used:
            is_stale = (entry.key, entry.stage) in unfinished
            (usage.stale if is_stale else usage.unused).append(entry)
    return usage


@dataclass
class Pruning:
    calls: set[CallName]
    """Those that no known study of the cassette plays."""
    sharers: list[Path]
    doubts: list[str]
    """Why some of them may still be needed."""


def pruning_of(design: Design, cassette: Cassette) -> Pruning:
    usage = usage_of(design, cassette)
    calls = {entry.sort_key() for entry in (*usage.stale, *usage.unused)}
    pruning = Pruning(calls, list(_sharers_of(design)), _doubts(design, usage))
    for path in pruning.sharers:
        try:
            other = Design.load(path)
        except InputError as error:
            pruning.doubts.append(f"A study that shares the cassette cannot be read:\n  {error}")
            continue
        usage = usage_of(other, cassette)
        pruning.calls -= usage.used
        pruning.doubts += _doubts(other, usage)
    return pruning


def _doubts(design: Design, usage: Usage) -> list[str]:
    if not usage.missing:
        return []
    doubt = (
        f"{design.path} lacks {counted(usage.missing, 'call')}. "
        "Record them first, or undo the change to the study."
    )
    return [doubt, *([rename_advice(usage.renames)] if usage.renames else [])]


def _sharers_of(design: Design) -> Iterator[Path]:
    """Other study files that name the same cassette, in the repository or near the two."""
    own, cassette = design.path.resolve(), design.cassette.resolve()
    repositories = [folder for folder in own.parents if (folder / ".git").exists()]
    tops = {own.parent, cassette.parent, *repositories[:1]}
    for path in sorted({path.resolve() for top in tops for path in _toml_files(top)} - {own}):
        with suppress(InputError, OSError, ValueError):
            table = read_toml(path)
            named = path.parent / str(table.get("cassette", "cassette"))
            if "judges" in table and named.resolve() == cassette:
                yield path


def _toml_files(top: Path) -> Iterator[Path]:
    for name, folders, files in os.walk(top):
        folder = Path(name)
        is_deepest = len(folder.parts) - len(top.parts) == _SEARCH_DEPTH
        folders[:] = [
            each for each in folders if not (is_deepest or each[0] == "." or each in _NOT_SEARCHED)
        ]
        paths = (folder / each for each in files if each.lower().endswith(".toml"))
        yield from filter(Path.is_file, paths)
