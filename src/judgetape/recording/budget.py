"""The hard cap on what one run spends."""

import threading
from math import inf

from judgetape.core.errors import RecordingIncomplete


class Budget:
    """An attempt reserves its worst case first, so no set of replies in flight can pass the cap."""

    def __init__(self, cap: float | None) -> None:
        self._cap = inf if cap is None else cap
        self._charged = 0.0
        self._reserved = 0.0
        self._reservations = 0
        self._settled = threading.Condition()

    def try_reserve(self, worst: float) -> bool:
        with self._settled:
            if self._charged + self._reserved + worst > self._cap:
                return False
            self._reserved += worst
            self._reservations += 1
            return True

    def reserve(self, worst: float) -> None:
        """Wait for room. Most calls cost far less than their worst case, and give the rest back."""
        with self._settled:
            while not self.try_reserve(worst):
                if not self._reservations:
                    raise self.exhausted(worst)
                self._settled.wait()

    def settle(self, worst: float, cost: float | None) -> None:
        """An unknown cost, as of a cut stream, is taken to be the worst."""
        with self._settled:
            self._reserved -= worst
            self._reservations -= 1
            self._charged += worst if cost is None else cost
            self._settled.notify_all()

    def exhausted(self, worst: float) -> RecordingIncomplete:
        return RecordingIncomplete(
            f"Stopped at the cap of {dollars(self._cap)}: up to {dollars(self._charged)} is spent, "
            f"and the next call could cost {dollars(worst)}.\n"
            "The cap is for one run. A lower max_tokens lowers the worst case."
        )


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"
