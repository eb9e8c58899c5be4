"""Explaining a call that the cassette does not hold."""

from collections import Counter
from functools import partial

import msgspec

from judgetape.cassettes.difference import describe_difference
from judgetape.cassettes.file import Entry, damaged
from judgetape.cassettes.recording import digest_of
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import CassetteMiss
from judgetape.core.text import counted
from judgetape.study.definition import StudyDefinition
from judgetape.study.marks import doubts_text
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending


def miss_error(
    study: StudyDefinition,
    playback: Playback,
    first: Pending,
    lacking: Counter[tuple[str, str]],
) -> CassetteMiss:
    """`lacking` counts the missing calls of each comparison, by its data set and id."""
    call, missing = first.call, lacking.total()
    lines = [
        f"{study.cassette} has no recording of this call:",
        f"  {first.task.key}, stage {call.stage.name}, attempt {call.attempt}",
        _against_the_nearest(first, playback.cassette),
    ]
    if missing > 1:
        lines.append(f"Also missing: {counted(missing - 1, 'other call')}.")
    if study.stop_early and any(claim.method == "corrected" for claim in study.claims):
        lines.append("A claim on a corrected win rate needs every comparison, despite stop_early.")
    if playback.doubts:
        lines.append(doubts_text(playback.doubts, partial(study.command, "record")))
    else:
        lines.append(f"To record what is missing:\n  {study.command('record')}")
    size = len(study.comparisons) - len(lacking)
    is_pilot = not any(pair.full_id in lacking for pair in study.in_turn()[:size])
    if size and is_pilot and not study.selection:
        lines.append(
            f"For the results of the first {counted(size, 'comparison')}, which need no more:\n"
            f"  {study.pilot(size).command('replay')}"
        )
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
            is_same_stage
            and (entry.key.comparison, entry.key.protocol) == (key.comparison, key.protocol),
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
    both = pending.marks.keys() & (nearest.marks or {}).keys() if nearest.key == key else set()
    ours |= {f"marks.{name}": pending.marks[name] for name in sorted(both)}
    theirs |= {f"marks.{name}": (nearest.marks or {})[name] for name in sorted(both)}
    if any(nearness(nearest)[:3]):
        ours |= msgspec.json.decode(pending.request)
        theirs |= nearest.read().request_value()
    return (
        f"The nearest recording, {nearest.place}, differs in:\n{describe_difference(theirs, ours)}"
    )
