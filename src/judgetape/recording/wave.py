"""The calls that can be made now, kept without their texts, which are written again when needed."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import digest_of
from judgetape.core.judgment import JudgmentKey
from judgetape.protocols.call import Call
from judgetape.recording.following import follow, follow_each
from judgetape.study.tape import Pending, Stored, Task


class Wave:
    def __init__(self, tasks: Iterable[Task], cassette: Stored) -> None:
        self._cassette = cassette
        self.marks, self.entries_with = cassette.marks, cassette.entries_with
        self.again = cassette.again
        self._entries: dict[JudgmentKey, Sequence[Entry]] = {}
        self.unfinished: list[Task] = []
        self.outlines: dict[str, Pending] = {}
        """Each call by its custom id, with no prompt and no request."""
        self.by_digest: dict[tuple[str, str], str] = {}
        """Their custom ids, by judge and digest."""
        for trace in follow_each(tasks, self):
            if not trace.is_finished:
                self.unfinished.append(trace.task)
            for pending in trace.pending:
                custom_id, call = _custom_id(pending), pending.call
                bare = Call(call.stage, call.attempt, {})
                self.outlines[custom_id] = replace(pending, call=bare, request=b"")
                self.by_digest[pending.judge, digest_of(pending.request)] = custom_id

    def entries_of(self, key: JudgmentKey) -> Sequence[Entry]:
        """As they were when the wave began, so that its replies do not change its calls."""
        if key not in self._entries:
            self._entries[key] = tuple(self._cassette.entries_of(key))
        return self._entries[key]

    def __getitem__(self, custom_id: str) -> Pending:
        outline = self.outlines[custom_id]
        calls = follow(outline.task, self).pending
        return next(each for each in calls if each.call.stage is outline.call.stage)

    def get(self, custom_id: str) -> Pending | None:
        return self[custom_id] if custom_id in self.outlines else None


def _custom_id(pending: Pending) -> str:
    identity = (pending.task.key, pending.call.stage.name, pending.call.attempt)
    return digest_of(msgspec.json.encode(identity) + pending.request)[:40]
