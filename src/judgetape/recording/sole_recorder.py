"""Runs that could buy the same replies take turns. Other judges and other calls do not wait."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from math import gcd
from pathlib import Path

from judgetape.cassettes.locks import acquired_at_once, cassette_lock, lock_names
from judgetape.cassettes.recording import digest_of
from judgetape.core.errors import InputError
from judgetape.core.files import writing
from judgetape.recording.progress import Progress
from judgetape.study.definition import StudyDefinition


@contextmanager
def sole_recorder(study: StudyDefinition, progress: Progress) -> Iterator[None]:
    def take(name: str, held: ExitStack) -> None:
        lock = cassette_lock(study.cassette, name)
        if not acquired_at_once(lock):
            progress.say("Another process is recording these calls. Waiting for it to end.")
            lock.acquire()
        held.callback(lock.release)

    with ExitStack() as held:
        with writing(study.cassette):
            # In one order everywhere, so that two runs never wait for each other.
            for judge in sorted(study.judges):
                whole = f"record-{digest_of(judge.encode())[:12]}"
                if study.part is None:
                    take(whole, held)
                    for shard in lock_names(study.cassette, f"{whole}-"):
                        take(shard, held)
                    continue
                this_shard = "{}-{}-of-{}".format(whole, *study.part)
                with ExitStack() as briefly:
                    take(whole, briefly)
                    for shard in lock_names(study.cassette, f"{whole}-"):
                        if shard != this_shard and _overlaps(study.part, shard):
                            take(shard, briefly)
                    take(this_shard, held)
        yield


def _overlaps(part: tuple[int, int], lock_name: str) -> bool:
    """Whether a comparison can be in both shards, as it can in 1/2 and 3/4."""
    *_, index, _, count = lock_name.split("-")
    return (part[0] - int(index)) % gcd(part[1], int(count)) == 0


@contextmanager
def without_recorders(folder: Path) -> Iterator[None]:
    """A run that is recording counts on the calls that it found when it began."""
    with ExitStack() as held:
        for name in lock_names(folder, "record-"):
            lock = cassette_lock(folder, name)
            if not acquired_at_once(lock):
                raise InputError(f"{folder}: a study is recording here. Try again when it ends.")
            held.callback(lock.release)
        yield
