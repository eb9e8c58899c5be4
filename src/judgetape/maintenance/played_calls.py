"""Which of a cassette's calls a study plays, and which are safe to drop."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.core.settings import read_toml
from judgetape.core.text import counted
from judgetape.maintenance.target import folders_under
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback

CallName = tuple[object, ...]
"""An entry's `sort_key`, which every copy of its line shares."""

_SEARCH_DEPTH = 5


def distinct_calls(cassette: Cassette) -> list[Entry]:
    """A crash, or copying cassettes together, can leave a line twice."""
    return list({entry.sort_key(): entry for entry in cassette}.values())


@dataclass
class PlayedCalls:
    used: set[CallName]
    stale: list[Entry]
    """Recorded for a stage that the study must ask again, as its request has changed."""
    unused: list[Entry]
    missing: int
    """The calls still to make, those for stale ones included."""
    saved: int = 0
    """The calls that `stop_early` made needless, once the study is whole."""


def played_calls_of(study: StudyDefinition, cassette: Cassette) -> PlayedCalls:
    used: set[CallName] = set()
    unfinished = set()
    missing = 0
    playback = Playback(study, cassette)
    for trace in playback.traces():
        used.update(played.entry.sort_key() for played in trace.played)
        if not trace.is_finished:
            missing += len(trace.stages_left())
            unfinished |= {(trace.task.key, stage.name) for stage in trace.stages_left()}
    if study.stop_early:
        # Replies beyond the stop are played again if a claim changes, or the key is turned off.
        used |= played_calls_of(study.only(study.comparisons), cassette).used
    calls_played = PlayedCalls(used, [], [], missing, 0 if missing else playback.looks.calls_saved)
    for entry in distinct_calls(cassette):
        # A call without a judge is `use_cassette`'s, and no study can speak for it.
        if entry.key.judge and entry.sort_key() not in used:
            is_stale = (entry.key, entry.stage) in unfinished
            (calls_played.stale if is_stale else calls_played.unused).append(entry)
    return calls_played


@dataclass
class Pruning:
    calls: set[CallName]
    """Those that no known study of the cassette plays."""
    sharers: list[Path]
    doubts: list[str]
    """Why some of them may still be needed."""


def pruning_of(study: StudyDefinition, cassette: Cassette, calls_played: PlayedCalls) -> Pruning:
    calls = {entry.sort_key() for entry in (*calls_played.stale, *calls_played.unused)}
    pruning = Pruning(calls, list(_sharers_of(study)), _doubts(study, calls_played))
    for path in pruning.sharers:
        try:
            other = StudyDefinition.load(path)
        except InputError as error:
            pruning.doubts.append(f"A study that shares the cassette cannot be read:\n  {error}")
            continue
        calls_played = played_calls_of(other, cassette)
        pruning.calls -= calls_played.used
        pruning.doubts += _doubts(other, calls_played)
    return pruning


def unused_by_all(study: StudyDefinition, cassette: Cassette, played: PlayedCalls) -> list[Entry]:
    """Another study may share the cassette, as one that adds variants does."""
    unplayed = pruning_of(study, cassette, played).calls if played.unused else set()
    return [entry for entry in played.unused if entry.sort_key() in unplayed]


def _doubts(study: StudyDefinition, calls_played: PlayedCalls) -> list[str]:
    if not calls_played.missing:
        return []
    doubt = (
        f"{study.path} lacks {counted(calls_played.missing, 'call')}. "
        "Record them first, or undo the change to the study."
    )
    return [doubt]


def _sharers_of(study: StudyDefinition) -> Iterator[Path]:
    """Other study files that name the same cassette, in the repository or near the two."""
    study_path, cassette = study.path.resolve(), study.cassette.resolve()
    repositories = [folder for folder in study_path.parents if (folder / ".git").exists()]
    tops = {study_path.parent, cassette.parent, *repositories[:1]}
    for path in sorted(
        {path.resolve() for top in tops for path in _toml_files(top)} - {study_path}
    ):
        with suppress(InputError, OSError, ValueError):
            table = read_toml(path)
            named = path.parent / str(table.get("cassette", "cassette"))
            if "judges" in table and named.resolve() == cassette:
                yield path


def _toml_files(top: Path) -> Iterator[Path]:
    for folder, files in folders_under(top, _SEARCH_DEPTH):
        paths = (folder / name for name in files if name.lower().endswith(".toml"))
        yield from filter(Path.is_file, paths)
