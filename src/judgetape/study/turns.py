"""Runs that could buy the same replies take turns. Other judges and other shards do not wait."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from judgetape.cassettes.locks import acquired_at_once, cassette_lock, lock_names
from judgetape.cassettes.recording import digest_of
from judgetape.core.files import writing
from judgetape.study.design import Design
from judgetape.study.progress import Progress


@contextmanager
def sole_recorder(design: Design, progress: Progress) -> Iterator[None]:
    def take(name: str, held: ExitStack) -> None:
        lock = cassette_lock(design.cassette, name)
        if not acquired_at_once(lock):
            progress.say("Another process is recording these calls. Waiting for it to end.")
            lock.acquire()
        held.callback(lock.release)

    with ExitStack() as held:
        with writing(design.cassette):
            # In one order everywhere, so that two runs never wait for each other.
            for judge in sorted(judge.name for judge in design.judges):
                whole = f"record-{digest_of(judge.encode())[:12]}"
                if design.part is None:
                    take(whole, held)
                    for shard in lock_names(design.cassette, f"{whole}-"):
                        take(shard, held)
                    continue
                with ExitStack() as briefly:
                    take(whole, briefly)
                    take("{}-{}-of-{}".format(whole, *design.part), held)
        yield
