"""Looking into a cassette without changing it: what it holds, and what is wrong with it."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from judgetape.cassettes.draws import FAULT
from judgetape.cassettes.file import Entry, Scanned, damaged
from judgetape.cassettes.recording import Response
from judgetape.cassettes.secrets import secret_in
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply, Reply
from judgetape.judges.wire.stored import reply_in
from judgetape.recording.tickets import WaitingBatch, waiting_batches

# What reads a study is slow to import, and a cassette may be looked into without one.
if TYPE_CHECKING:
    from judgetape.maintenance.played_calls import CallName
    from judgetape.study.definition import StudyDefinition


class _Addressed(Struct):
    api: str = ""


_decode_addressed = msgspec.json.Decoder(_Addressed).decode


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
    batches: list[WaitingBatch]
    used: int | None = None
    """None without a study, as are `stale`, `unused` and `missing`."""
    stale: int | None = None
    unused: int | None = None
    missing: int | None = None


def stats_of(folder: Path, study: "StudyDefinition | None") -> Stats:
    groups: dict[tuple[str, str], Group] = {}
    models: Counter[str] = Counter()
    calls: dict[CallName, str] = {}

    def count(entry: Entry, line: bytes, call: Scanned) -> None:
        # A crash, or copying cassettes together, can leave a line twice.
        if (name := entry.sort_key()) in calls:
            return
        calls[name] = entry.time
        cell = entry.key.cell
        group = groups.get(cell) or groups.setdefault(cell, Group(*cell))
        response = entry.response(line)
        group.calls += 1
        group.rejected += not 0 < response.status < 400
        if reply := _reply_at(entry, call, response):
            models[reply.model] += 1
            group.input_tokens += reply.input_tokens or 0
            group.output_tokens += reply.output_tokens or 0
            group.unmetered += reply.input_tokens is None or reply.output_tokens is None
            group.simulated |= reply.simulated

    with Cassette(folder, visit=count) as cassette:
        times = list(filter(None, calls.values()))
        stats = Stats(
            len(calls),
            len(cassette.files),
            sum(file.path.stat().st_size for file in cassette.files),
            [groups[name] for name in sorted(groups)],
            dict(sorted(models.items())),
            min(times, default=None),
            max(times, default=None),
            waiting_batches(folder),
        )
        if study:
            from judgetape.maintenance.played_calls import played_calls_of, unused_by_all

            calls_played = played_calls_of(study, cassette)
            stats.used, stats.missing = len(calls_played.used), calls_played.missing
            stats.stale = len(calls_played.stale)
            stats.unused = len(unused_by_all(study, cassette, calls_played))
    return stats


def _reply_at(entry: Entry, call: Scanned, response: Response) -> Reply | None:
    try:
        return reply_in(APIS.get(_decode_addressed(call.request).api), response)
    except (NotAReply, msgspec.ValidationError) as error:
        # A user's own code is given whatever came, and only a study needs a model's reply.
        if not entry.key.judge:
            return None
        raise damaged(entry.place, error) from None


class Verification(Struct):
    """What `cassette verify` found, as lists of places. Damage, secrets and stale calls fail it."""

    calls: int = 0
    cassettes: int = 0
    damage: list[str] = []
    secrets: list[str] = []
    stale: list[str] = []
    torn: list[str] = []
    duplicates: list[str] = []
    unused: list[str] = []
    missing: int = 0
    calls_saved: int = 0

    @property
    def is_sound(self) -> bool:
        return not (self.damage or self.secrets or self.stale)


def verify(cassettes: Mapping[Path, "StudyDefinition | None"], top: Path) -> Verification:
    """Check each cassette, with its study if it has one. Places are given from `top`."""
    found = Verification(cassettes=len(cassettes))
    for folder, study in cassettes.items():
        _verify(folder, study, found, str(top / "_")[:-1])
    return found


def _verify(folder: Path, study: "StudyDefinition | None", found: Verification, top: str) -> None:
    secrets = secrets_in_environment()
    damage: dict[str, None] = {}
    exposed: dict[str, None] = {}
    clean_runs: set[tuple[str, str, str]] = set()

    def note(error: InputError) -> None:
        first_line = str(error).partition("\n")[0].removeprefix(top)
        damage[first_line.replace("the cassette is damaged: ", "", 1)] = None

    def check(entry: Entry, line: bytes, call: Scanned) -> None:
        text = None
        try:
            if not call.is_intact():
                cause = "the request does not have the digest that is stored with it"
                raise damaged(entry.place, cause)
            # Of a study's reply that has its hash there is no more to learn by decoding it.
            if not (entry.key.judge and entry.response_size):
                text = entry.response(line).text
        except InputError as error:
            note(error)
        # In a study only a judge's settings can name a credential, and a run keeps to the same.
        run = (entry.key.judge, entry.stage, entry.time[:16])
        is_known = entry.key.judge and run in clean_runs
        if kind := secret_in(line, secrets, () if is_known else (line, (text or "").encode())):
            exposed[f"{entry.place.removeprefix(top)}: {kind}"] = None
        else:
            clean_runs.add(run)

    with Cassette(folder, visit=check, on_damage=note) as cassette:
        found.damage += damage
        found.secrets += exposed
        found.torn += [
            f"{file.path}, line {file.torn_line}".removeprefix(top)
            for file in cassette.files
            if file.torn_line
        ]
        replies: dict[CallName, dict[str, Entry]] = defaultdict(dict)
        for entry in cassette:
            replies[entry.sort_key()[:4]].setdefault(entry.id, entry)
        for (_, stage, *_), rivals in replies.items():
            found.calls += len(rivals)
            if len(rivals) > 1 and stage != FAULT:
                places = (entry.place.removeprefix(top) for entry in rivals.values())
                found.duplicates.append(" and ".join(places))
        if study and not damage:
            from judgetape.maintenance.played_calls import played_calls_of, unused_by_all

            calls_played = played_calls_of(study, cassette)
            found.stale += [f"{entry.key}, stage {entry.stage}" for entry in calls_played.stale]
            unused = unused_by_all(study, cassette, calls_played)
            found.unused += [f"{entry.key}, stage {entry.stage}" for entry in unused]
            found.missing += calls_played.missing
            found.calls_saved += calls_played.saved
