"""Which of a judgment's stored replies belong together, where a stage has several."""

from collections.abc import Sequence

from msgspec import Struct

from judgetape.cassettes.file import Entry
from judgetape.judges.wire.api import Reply
from judgetape.protocols.step import Call, Reading


class Played(Struct, frozen=True, gc=False):
    judge: str
    call: Call
    entry: Entry
    reply: Reply
    reading: Reading
    request_size: int


def leads_among(entries: Sequence[Entry]) -> list[Entry]:
    """The order in which to try the chains.

    A request has several replies when two machines recorded one judgment:

        machine 1, killed early:   record r1
        machine 2:                 record r2  ->  decision d2, whose `fed` is {record: r2}

    Taking the earliest reply at each stage would take r1, on which nobody decided, and buy a
    second decision. So each entry in turn leads a walk, the deepest and earliest first, and at
    each earlier stage the walk takes the reply that the lead was fed: d2 leads, and picks r2.
    `fed` names every stage behind a call, not just those it saw, so this holds at any depth.
    """
    return sorted(entries, key=lambda entry: (-len(entry.fed or ()), entry.time, entry.id))


def reopened_stages(
    again: frozenset[str], played: Sequence[Played], entries: Sequence[Entry]
) -> dict[str, Entry]:
    """The failed stages that get a new round of attempts, each with the last reply before it.

    A round's first call has that reply's id in `fed`, under its own stage, so replay finds it.
    """
    last = {each.call.stage.name: each for each in played}
    opened = {entry.fed.get(entry.stage) for entry in entries if entry.fed}
    return {
        name: each.entry
        for name, each in last.items()
        if each.reading.outcome != "ok" and (each.entry.id in again or each.entry.id in opened)
    }


def find_reply(
    call: Call, digest: str, entries: Sequence[Entry], lead: Entry | None
) -> tuple[Entry | None, bool]:
    """The reply to `call` on the chain behind `lead`, and whether that chain passed it over.

    It was passed over if the lead was fed a later attempt: this one could not be read back then.
    """
    stage = call.stage.name
    if lead is None:
        for entry in entries:
            if entry.digest == digest and entry.stage == stage and entry.attempt == call.attempt:
                return entry, False
        return None, False
    replies = [entry for entry in entries if entry.digest == digest and entry.stage == stage]
    candidates = [entry for entry in replies if entry.attempt == call.attempt]
    if not candidates:
        return None, False
    fed_id = (lead.fed or {}).get(stage)
    chosen = next((entry for entry in candidates if entry.id in (fed_id, lead.id)), candidates[0])
    return chosen, any(entry.id == fed_id and entry.attempt > call.attempt for entry in replies)


def fed_to(sees: Sequence[str], played: Sequence[Played]) -> dict[str, str]:
    """The id of each reply behind a call that `sees` these names, by its stage."""
    wanted, fed = set(sees), {}
    for each in reversed(played):
        stage = each.call.stage
        if stage.name in wanted and each.reading.outcome == "ok":
            fed[stage.name] = each.entry.id
            wanted.update(stage.sees)
    return dict(sorted(fed.items()))
