"""Recording simulated judges. They are free, and quickest when given many calls at once."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from judgetape.cassettes.recording import Response
from judgetape.judges.judge import Judge
from judgetape.protocols.call import read_reply
from judgetape.recording.following import in_waves
from judgetape.recording.session import Account, Session
from judgetape.study.tape import Pending, Task
from judgetape.study.walk import Trace

_TASKS_A_WAVE = 2000
_CHARACTERS_A_WAVE = 10_000_000


class SimulatedRun:
    def __init__(self, session: Session, accounts: Mapping[str, Account]) -> None:
        self._cassette = session.cassette
        self._playback = session.playback
        self._troubled = session.troubled
        self._accounts = accounts

    def run(self, tasks: Sequence[Task]) -> None:
        for wave in _in_parts(tasks):
            in_waves(wave, self._playback, self._run_wave)

    def _run_wave(self, traces: list[Trace]) -> list[Trace]:
        waves: dict[str, list[Pending]] = defaultdict(list)
        for pending in (each for trace in traces for each in trace.pending):
            waves[pending.judge].append(pending)
        unfinished = set()
        for name, account in self._accounts.items():
            wave = waves[name]
            account.counts.start()
            for pending, answer in zip(wave, account.connection.answer_all(wave), strict=True):
                # With no time in them, the same study always gives the same lines.
                response, provenance = answer.stored()
                self._cassette.append(pending.recording(response, provenance))
                if not _ends_its_task(pending, account.judge, response):
                    unfinished.add(pending.key)
                    if pending.call.attempt >= pending.task.study.attempts:
                        self._troubled.add((pending.key.dataset, pending.key.comparison))
            account.counts.done += len(wave)
        return [trace for trace in traces if trace.task.key in unfinished]


def _in_parts(tasks: Sequence[Task]) -> Iterator[Sequence[Task]]:
    """Few enough at once that their prompts fit in a little memory."""
    start = size = 0
    for end, task in enumerate(tasks, 1):
        size += sum(map(len, (task.comparison.answer_a, task.comparison.answer_b)))
        if end - start == _TASKS_A_WAVE or size > _CHARACTERS_A_WAVE or end == len(tasks):
            yield tasks[start:end]
            start, size = end, 0


def _ends_its_task(pending: Pending, judge: Judge, response: Response) -> bool:
    """Reading the last reply is far quicker than following the whole task again."""
    if pending.call.stage is not pending.protocol.decision or pending.task.study.labeller:
        return False
    reply = judge.reply_in(response)
    return read_reply(pending.call, reply.outcome, reply.text).outcome == "ok"
