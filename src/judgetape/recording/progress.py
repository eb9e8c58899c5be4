"""How far a recording is: bars on a terminal, plain lines elsewhere. Both go to standard error."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from judgetape.core.text import counted, one_line, printable
from judgetape.recording.budget import dollars

_SECONDS_BETWEEN_LINES = 10


@dataclass
class CallCounts:
    """One judge's calls in this run."""

    judge: str
    simulated: bool
    expected: int
    done: int = 0
    failed: int = 0
    spent: float = 0.0
    """US dollars, for the replies whose cost is known."""
    maybe_billed: int = 0
    """Attempts that failed after the model may have begun, as with a stream that was cut."""
    maybe_spent: float = 0.0
    """The most that those can have cost."""
    is_cost_known: bool = True
    started: float = 0.0

    def start(self) -> None:
        self.started = self.started or time.monotonic()

    def status(self) -> str:
        spent = f"{dollars(self.spent)} spent"
        if not self.is_cost_known:
            spent = f"over {spent}" if self.spent else "cost unknown"
        if self.maybe_billed:
            billed = f"may have been billed for {counted(self.maybe_billed, 'failed attempt')}"
            most = f"up to {dollars(self.spent + self.maybe_spent)} spent"
            within = f"{most}, with {dollars(self.maybe_spent)} that {billed}"
            spent = within if self.is_cost_known else f"{spent}, and more {billed}"
        parts = [f"{self.done:,}/{max(self.done, self.expected):,} done"]
        parts += ["simulated"] if self.simulated else [f"{self.failed:,} failed", spent]
        left = self.expected - self.done - self.failed
        if left > 0 and self.done and self.started:
            seconds = left * (time.monotonic() - self.started) / self.done
            parts.append(f"{timedelta(seconds=round(seconds))} left")
        return ", ".join(parts)


class Progress:
    def __init__(self, shown: bool) -> None:
        # A notebook gets plain lines: bars there would need ipywidgets.
        is_terminal = sys.stderr.isatty()
        self._console = Console(
            stderr=True, quiet=not shown, force_terminal=is_terminal, force_jupyter=False
        )
        self._heading = ""

    def head(self, heading: str) -> None:
        """Put a line above the counts, such as the look that is under way."""
        self._heading = one_line(heading)
        if not self._console.is_terminal:
            self.say(self._heading)

    def say(self, message: str) -> None:
        self._console.print(Text(printable(message)), soft_wrap=True)

    @contextmanager
    def watching(self, all_counts: Sequence[CallCounts]) -> Iterator[None]:
        if self._console.is_terminal:
            with Live(
                get_renderable=lambda: _bars(self._heading, all_counts), console=self._console
            ):
                yield
            return
        ended = threading.Event()

        def write_lines() -> None:
            for counts in all_counts:
                self.say(f"{counts.judge}: {counts.status()}")

        def keep_writing() -> None:
            while not ended.wait(_SECONDS_BETWEEN_LINES):
                if self._heading:
                    self.say(self._heading)
                write_lines()

        threading.Thread(target=keep_writing, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            write_lines()


def _bars(heading: str, all_counts: Sequence[CallCounts]) -> Group:
    grid = Table.grid(padding=(0, 1))
    for counts in all_counts:
        bar = ProgressBar(max(counts.expected, counts.done), counts.done, width=12)
        grid.add_row(bar, Text(f"{printable(counts.judge)}\n{counts.status()}"))
    return Group(Text(heading), grid) if heading else Group(grid)
