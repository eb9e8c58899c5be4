"""The executor of simulated judges. They are free, and quickest when given many calls at once."""

from collections import defaultdict
from collections.abc import Iterator

from judgetape.recording.scheduler import MOST_HELD_BYTES, Executor, Finished
from judgetape.recording.session import Session
from judgetape.study.tape import Pending

_CALLS_A_WAVE = 2000


class SimulatedCalls(Executor):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._waves: dict[tuple[str, str], list[Pending]] = defaultdict(list)
        """By judge and stage."""
        self._calls = self._bytes = 0

    def has_room(self, judge: str) -> bool:
        return self._calls < _CALLS_A_WAVE and self._bytes < MOST_HELD_BYTES

    def add(self, pending: Pending) -> None:
        self._waves[pending.judge, pending.call.stage.name].append(pending)
        self._calls += 1
        self._bytes += len(pending.request)

    @property
    def is_busy(self) -> bool:
        return bool(self._waves)

    def work(self) -> Iterator[Finished]:
        waves, self._waves = self._waves, defaultdict(list)
        self._calls = self._bytes = 0
        for (judge, _), wave in waves.items():
            account = self._session.accounts[judge]
            account.counts.start()
            for pending, answer in zip(wave, account.connection.answer_all(wave), strict=True):
                # With no time in them, the same study always gives the same lines.
                recording = pending.recording(*answer.stored())
                yield pending, self._session.cassette.append(recording)
            account.counts.done += len(wave)
