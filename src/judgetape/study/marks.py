"""Whose reply is it? What a request cannot show is stored beside it, as the judge's marks.

Two local servers can get the same request, and so can a function before and after an edit. A
stored reply fits a judge unless they differ in a mark that both have. So a call from an earlier
release, which has none, fits as it always did.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from judgetape.cassettes.file import Entry
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey
from judgetape.judges.judge import HEADERS, Judge

JUDGE = "judge"
"""The mark that names who answered. A decider's or a labeller's call is filed under another."""


class Doubt(NamedTuple):
    """Calls that `judge` lacks are `stored_under` another judge's name, or its earlier source."""

    judge: str
    stored_under: str

    def __str__(self) -> str:
        if self.judge == self.stored_under:
            return f"The function of {self.judge!r} has changed since its calls were recorded."
        return f"Calls that {self.judge!r} lacks are stored under the name {self.stored_under!r}."


def doubts_text(doubts: Iterable[Doubt], command: Callable[[str], str]) -> str:
    """`command` gives the user's way to record with an option."""
    return "\n".join(
        [
            *map(str, sorted(doubts)),
            f"If it is the same judge, take the stored replies:\n  {command('--reuse')}",
            f"If it is another judge, make new calls:\n  {command('--fresh')}",
        ]
    )


class Marks:
    def __init__(self, roster: Mapping[str, Judge], cassette: Cassette) -> None:
        self._cassette = cassette
        self._marks = {
            # A simulated judge's request holds all that there is to know of it.
            name: {} if judge.simulated else {JUDGE: name, **judge.marks()}
            for name, judge in roster.items()
        }

    def of(self, judge: str) -> dict[str, str]:
        return self._marks[judge]

    def fit(self, entry: Entry, judge: str) -> bool:
        stored, known = entry.marks, self._marks[judge]
        if stored is None or stored == known:
            return True
        if any(known.get(name, value) != value for name, value in stored.items()):
            return False
        # Replay may be unable to know a mark, as when the function's file is absent.
        return stored.keys() <= known.keys() or not self.is_replaced(entry)

    def is_replaced(self, entry: Entry) -> bool:
        """Whether its judge was changed later, and made the same calls afresh."""
        return bool(entry.marks) and _frozen(entry) in self._replaced

    def as_reused(self, entry: Entry, key: JudgmentKey) -> Entry:
        """The entry under `key`, without the marks that the user has said do not matter."""
        kept = {name: value for name, value in (entry.marks or {}).items() if name == HEADERS}
        return structs.replace(entry, key=key, marks=kept or None)

    @cached_property
    def _replaced(self) -> set[frozenset[tuple[str, str]]]:
        latest: dict[frozenset[tuple[str, str]], str] = defaultdict(str)
        calls: dict[object, list[Entry]] = defaultdict(list)
        for entry in self._cassette:
            if entry.marks:
                latest[_frozen(entry)] = max(latest[_frozen(entry)], entry.time)
                calls[entry.key, entry.stage, entry.digest, entry.marks.get(JUDGE)].append(entry)
        return {
            _frozen(old)
            for rivals in calls.values()
            for old in rivals
            for new in rivals
            if old.id != new.id and latest[_frozen(old)] < latest[_frozen(new)]
        }


def is_reusable(entry: Entry, marks: Mapping[str, str]) -> bool:
    """A name or a function's text may change and leave the judge the same. A header may not."""
    stored = (entry.marks or {}).get(HEADERS)
    return stored is None or marks.get(HEADERS, stored) == stored


def _frozen(entry: Entry) -> frozenset[tuple[str, str]]:
    return frozenset((entry.marks or {}).items())
