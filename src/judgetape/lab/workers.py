"""Where independent tasks run: in this process, on all cores, or on a Dask cluster."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from types import ModuleType
from typing import TypeVar

from judgetape.core.errors import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Called with the tasks done, and all tasks."""

_JUDGMENTS_WORTH_A_WORKER = 30_000_000
"""About what one core does while a worker starts."""
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    """None means as many cores as the work can use."""
    scheduler: str | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.count is not None and self.count < 1:
            raise InputError("workers must be 1 or more.")

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], judgments: int
    ) -> Iterator[Result]:
        """Results in the order of `tasks`, which make about so many `judgments` in all."""
        with self._executor(judgments, len(tasks)) as executor:
            if executor is None:
                results: Iterator[Result] = map(function, tasks)
            else:
                with _main_hidden():
                    results = executor.map(function, tasks)
            for done, result in enumerate(results, 1):
                if self.progress:
                    self.progress(done, len(tasks))
                yield result

    @contextmanager
    def _executor(self, judgments: int, tasks: int) -> Iterator[Executor | None]:
        count = min(self.count or min(_cores(), judgments // _JUDGMENTS_WORTH_A_WORKER), tasks)
        if self.scheduler:
            with _cluster(self.scheduler) as executor:
                yield executor
        elif count > 1:
            # Forking is unsafe in a process with threads, such as a notebook's kernel.
            # On Ctrl-C, workers end at once and with no traceback.
            quiet = (signal.SIGINT, signal.SIG_DFL)
            pool = ProcessPoolExecutor(count, get_context("spawn"), signal.signal, quiet)
            try:
                yield pool
            finally:
                pool.shutdown(cancel_futures=True)
        else:
            yield None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A new worker would run the user's script again, unless that has a main guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise InputError("A scheduler needs Dask: pip install 'dask[distributed]'") from None
    try:
        # A client that is given a malformed address hangs when the program ends.
        get_address_host_port(address, strict=False)
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. "
            "Check the address, which looks like tcp://127.0.0.1:8786."
        ) from None
    with client:
        yield client.get_executor()  # type: ignore[no-untyped-call]
