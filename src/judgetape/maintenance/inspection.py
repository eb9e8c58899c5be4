"""Looking into a cassette without changing it: what it holds, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from judgetape.cassettes.file import Entry, damaged
from judgetape.cassettes.recording import Recording, encode_request, new_recording
from judgetape.cassettes.secrets import secret_in
from judgetape.cassettes.store import Cassette, cassette_paths
from judgetape.core.errors import InputError
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply, Reply
from judgetape.judges.wire.stored import reply_in
from judgetape.maintenance.played_calls import distinct_calls, played_calls_of
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import check_intact


class Group(Struct):
    judge: str
    """Empty, like `protocol`, for the calls of `use_cassette`."""
    protocol: str
    calls: int = 0
    rejected: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    unmetered: int = 0
    """Replies that do not say how many tokens they took."""
    simulated: bool = False


class Stats(Struct):
    calls: int
    files: int
    bytes: int
    groups: list[Group]
    models: dict[str, int]
    first: str | None
    last: str | None
    used: int | None = None
    """This and the next three need a study."""
    stale: int | None = None
    unused: int | None = None
    missing: int | None = None


def stats_of(folder: Path, study: StudyDefinition | None) -> Stats:
    groups: dict[tuple[str, str], Group] = {}
    models: Counter[str] = Counter()
    with Cassette(folder) as cassette:
        calls = distinct_calls(cassette)
        for entry in calls:
            group = groups.setdefault(entry.key[:2], Group(*entry.key[:2]))
            recording = entry.read()
            group.calls += 1
            group.rejected += recording.response.status >= 400
            if reply := _reply_at(entry, recording):
                models[reply.model] += 1
                group.input_tokens += reply.input_tokens or 0
                group.output_tokens += reply.output_tokens or 0
                group.unmetered += reply.input_tokens is None or reply.output_tokens is None
                group.simulated |= reply.simulated
        times = [entry.time for entry in calls if entry.time]
        stats = Stats(
            len(calls),
            len(cassette.files),
            sum(file.path.stat().st_size for file in cassette.files),
            [groups[name] for name in sorted(groups)],
            dict(sorted(models.items())),
            min(times, default=None),
            max(times, default=None),
        )
        if study:
            calls_played = played_calls_of(study, cassette)
            stats.used, stats.missing = len(calls_played.used), calls_played.missing
            stats.stale, stats.unused = len(calls_played.stale), len(calls_played.unused)
    return stats


def _reply_at(entry: Entry, recording: Recording) -> Reply | None:
    try:
        return reply_in(APIS.get(recording.request_value().get("api")), recording.response)
    except (NotAReply, AttributeError, TypeError) as error:
        raise damaged(entry.place, error) from None


class Findings(Struct):
    """Each list holds a line for each place. The first three fail the check."""

    calls: int = 0
    damage: list[str] = []
    secrets: list[str] = []
    stale: list[str] = []
    torn: list[str] = []
    duplicates: list[str] = []
    unused: list[str] = []
    missing: int = 0
    renames: list[str] = []

    @property
    def is_sound(self) -> bool:
        return not (self.damage or self.secrets or self.stale)


def verify(folder: Path, study: StudyDefinition | None) -> Findings:
    found, secrets = Findings(), secrets_in_environment()
    replies: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)

    def noting_damage(check: Callable[..., None], subject: object) -> None:
        try:
            check(subject)
        except InputError as error:
            found.damage.append(_short(str(error).partition("\n")[0], folder))

    def check_file(path: Path) -> None:
        with Cassette(folder, [path]) as cassette:
            if line := cassette.files[0].torn_line:
                found.torn.append(f"{path.name}, line {line}")
            for entry in cassette:
                place = _short(entry.place, folder)
                replies[entry.sort_key()[:4]].setdefault(entry.id, place)
                if kind := secret_in(entry.line(), secrets):
                    found.secrets.append(f"{place}: {kind}")
                noting_damage(_check_call, entry)

    # A file at a time, so that one damaged file hides nothing in the others.
    for path in cassette_paths(folder):
        noting_damage(check_file, path)
    found.calls = sum(map(len, replies.values()))
    found.duplicates = [" and ".join(own.values()) for own in replies.values() if len(own) > 1]
    if study and not found.damage:
        with Cassette(folder) as cassette:
            calls_played = played_calls_of(study, cassette)
        found.stale, found.unused = (
            [f"{entry.key}, stage {entry.stage}" for entry in entries]
            for entries in (calls_played.stale, calls_played.unused)
        )
        found.missing, found.renames = calls_played.missing, calls_played.renames
    return found


def _check_call(entry: Entry) -> None:
    check_intact(entry)
    call = entry.read()
    _reply_at(entry, call)
    request = encode_request(call.request_value())
    again = new_recording(
        call.key, call.stage, call.attempt, request, call.response, call.provenance
    )
    if again.id != call.id:
        raise damaged(entry.place, "the reply is not the one that was recorded")


def _short(text: str, folder: Path) -> str:
    text = text.removeprefix(str(folder / "_")[:-1])
    return text.replace("the cassette is damaged: ", "", 1)
