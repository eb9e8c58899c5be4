"""The hard cap on what one run spends."""

import threading
from collections import defaultdict
from dataclasses import dataclass
from math import inf

from judgetape.core.errors import RecordingIncomplete

UNASKED_DOLLARS = 10
"""The most that is spent for someone who has neither set a cap nor been shown the plan."""


@dataclass
class _Exposure:
    """One judge's calls whose cost is not known: those in flight, and those never reported."""

    calls: int = 0
    worst: float = 0.0
    """What they could cost together at the judge's price."""
    markup: float = 1.0
    """The most times that price that the server has been seen to charge."""
    dearest: float = 0.0
    """The dearest call that cost more than its worst case. No markup covers a price of zero."""

    def at_most(self, calls: int, worst: float) -> float:
        return max(worst * self.markup, calls * self.dearest)


class Budget:
    """An attempt reserves its worst case first, so no set of replies in flight can pass the cap.

    Without a cap, a run that nobody agreed to stops once it has spent `UNASKED_DOLLARS`.
    """

    def __init__(self, cap: float | None, is_agreed: bool = True) -> None:
        self._cap = inf if cap is None else cap
        self._unasked = inf if is_agreed or cap is not None else UNASKED_DOLLARS
        self._charged = 0.0
        self._exposures: dict[str, _Exposure] = defaultdict(_Exposure)
        self._reservations = 0
        self._settled = threading.Condition()

    def try_reserve(self, judge: str, worst: float) -> bool:
        with self._settled:
            exposure = self._exposures[judge]
            if self._charged >= self._unasked or (
                self._cap < inf and self._committed() + exposure.at_most(1, worst) > self._cap
            ):
                return False
            exposure.calls += 1
            exposure.worst += worst
            self._reservations += 1
            return True

    def reserve(self, judge: str, worst: float) -> None:
        """Wait for room. Most calls cost far less than their worst case, and give the rest back."""
        with self._settled:
            while not self.try_reserve(judge, worst):
                if not self._reservations:
                    raise self.exhausted(judge, worst)
                self._settled.wait()

    def settle(self, judge: str, worst: float, cost: float | None, markup: float = 1) -> None:
        """An unknown cost, as of a cut stream, is taken to be the worst.

        A `markup` over the judge's price is expected of all its calls whose cost is not known.
        """
        with self._settled:
            self._reservations -= 1
            if cost is not None:
                exposure = self._exposures[judge]
                exposure.calls -= 1
                exposure.worst = exposure.worst - worst if exposure.calls else 0
                exposure.markup = max(exposure.markup, markup)
                if cost > worst:
                    exposure.dearest = max(exposure.dearest, cost)
                self._charged += cost
            self._settled.notify_all()

    def _committed(self) -> float:
        exposures = self._exposures.values()
        return self._charged + sum(judge.at_most(judge.calls, judge.worst) for judge in exposures)

    def overrun(self) -> str | None:
        """A word on a cap that was passed, once no call is in flight."""
        if self._committed() <= self._cap * (1 + 1e-9):
            return None
        passed = "was passed" if self._charged > self._cap else "may have been passed"
        return (
            f"The cap of {dollars(self._cap)} {passed}: up to {dollars(self._committed())} is "
            "spent. The calls that were in flight cost more than the judge's price foretold."
        )

    def exhausted(self, judge: str, worst: float) -> RecordingIncomplete:
        if self._cap == inf:
            return RecordingIncomplete(
                f"Stopped after {dollars(self._charged)}, since a run with no cap spends about "
                f"{dollars(UNASKED_DOLLARS)} at most. To spend more in one run, set a cap."
            )
        return RecordingIncomplete(
            f"Stopped at the cap of {dollars(self._cap)}: up to {dollars(self._committed())} is "
            f"spent, and the next call could cost "
            f"{dollars(self._exposures[judge].at_most(1, worst))}.\n"
            "The cap is for one run. A lower max_tokens lowers the worst case."
        )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"
