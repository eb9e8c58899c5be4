"""Stopping early: which judgments a study needs, look by look.

The clusters are shuffled by the seed and taken a tenth at a time. After each tenth the open claims
are tested, and a judge's protocol goes on only while a claim on it is open. A look is at whole
clusters, never at whatever has come back so far, so the stop follows from the replies alone. It is
stored nowhere: recording, replay and every other command derive it here.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from judgetape.analysis.analyze import verdict_table
from judgetape.analysis.claims import is_known_from_verdicts, tested
from judgetape.analysis.contrasts import CellName
from judgetape.analysis.options import Options
from judgetape.analysis.result_rows import Claim, ClaimResult
from judgetape.analysis.robust import LOOKS
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import Judgment
from judgetape.core.text import counted, listed
from judgetape.study.claims import recorded_cells
from judgetape.study.definition import StudyDefinition
from judgetape.study.judgments import JudgmentMaker
from judgetape.study.walk import Trace

FEWEST_CLUSTERS = 20
"""A look at fewer is skipped."""


def _may_stop(claim: Claim) -> bool:
    """The precision of a corrected win rate comes from its labels, which are few already."""
    return claim.method != "corrected" and is_known_from_verdicts(claim)


class Looks:
    """Without `stop_early` there is one step, which holds the whole study."""

    def __init__(self, study: StudyDefinition) -> None:
        self._study = study
        self._parts = recorded_cells(study)
        self._maker = JudgmentMaker(study.roster, audit=False, costs=False)
        self._judgments: dict[str, list[Judgment]] = defaultdict(list)
        self._unfinished: set[CellName] = set()
        self._calls: Counter[CellName] = Counter()
        self._sizes: Counter[CellName] = Counter()
        self._last: dict[CellName, int] = {}
        self.open = list(filter(_may_stop, study.claims)) if study.stop_early else []
        """The claims that may yet be settled before the last look."""
        self.settled: dict[Claim, ClaimResult] = {}
        self.look = 0
        self.certain: set[CellName] = set()
        """Those of this step's cells that no missing reply could have stopped before it."""

    def steps(self) -> Iterator[tuple[Sequence[Comparison], set[CellName]]]:
        """Comparisons, with the cells to judge them in. `add` their traces before going on."""
        study = self._study
        cells = {(judge, protocol.name) for judge, protocol in study.cells}
        if not study.stop_early:
            self.certain = cells
            yield study.comparisons, cells
            return
        unclaimed = cells - self._needed_by(self.open)
        in_full = self._needed_by(set(study.claims) - set(self.open))
        in_full.update(part for cell in unclaimed for part in self._parts[cell])
        clusters, start = study.shuffled_clusters(), 0
        for self.look in range(1, LOOKS + 1):
            end = -(-self.look * len(clusters) // LOOKS)
            if self.look < LOOKS and (end < FEWEST_CLUSTERS or not self.open):
                continue
            needed = in_full | self._needed_by(self.open)
            self.certain = in_full | self._needed_by(filter(self._is_complete, self.open))
            comparisons = [comparison for cluster in clusters[start:end] for comparison in cluster]
            self._last |= dict.fromkeys(needed, self.look)
            self._sizes.update(dict.fromkeys(needed, len(comparisons)))
            if needed:
                yield comparisons, needed
            if self.look < LOOKS:
                self._settle()
            start = end

    def add(self, traces: Iterable[Trace]) -> None:
        for trace in traces if self._study.stop_early else ():
            cell = trace.task.key.cell
            self._calls[cell] += len(trace.played)
            if not trace.is_finished:
                self._unfinished.add(cell)
            elif self.open:
                self.add_judgment(self._maker.judgment(trace))

    def add_judgment(self, judgment: Judgment) -> None:
        self._judgments[judgment.judge].append(judgment)

    @property
    def last(self) -> dict[CellName, int]:
        """The last look of each judge or panel under each protocol. Empty without `stop_early`."""
        parts = self._parts if self._last else {}
        return {cell: min(self._last[part] for part in parts[cell]) for cell in parts}

    @property
    def calls_saved(self) -> int:
        """The calls that the comparisons left out would have taken, at the others' mean."""
        size = len(self._study.comparisons)
        return round(sum(self._calls[cell] * (size / n - 1) for cell, n in self._sizes.items()))

    def status(self) -> str:
        """The look that is under way, and the claims that it may settle."""
        unsettled = (claim.name for claim in self._study.claims if claim not in self.settled)
        names = list(dict.fromkeys(unsettled))
        claims = f"Open claims: {listed(names)}." if names else "Every claim is settled."
        return f"Look {self.look} of {LOOKS}. {claims}"

    def note(self) -> str:
        """What a reader of the results must know of the stop."""
        size = len(self._study.comparisons)
        widened = "Intervals are widened to hold at all ten looks."
        stopped = [n for n in self._sizes.values() if n < size]
        if not stopped:
            return f"With stop_early, nothing could be left out. {widened}"
        sizes = " to ".join(dict.fromkeys(f"{n:,}" for n in (min(stopped), max(stopped))))
        share = self.calls_saved / (self.calls_saved + self._calls.total())
        return (
            f"Stopping early saved {counted(self.calls_saved, 'call')} ({share:.0%}): where claims "
            f"were settled, it judged {sizes} of {size:,} comparisons. {widened} A difference "
            "that stopped early tends to be too large."
        )

    def _needed_by(self, claims: Iterable[Claim]) -> set[CellName]:
        return {part for claim in claims for cell in claim.cells for part in self._parts[cell]}

    def _is_complete(self, claim: Claim) -> bool:
        return self._unfinished.isdisjoint(self._needed_by([claim]))

    def _settle(self) -> None:
        study, ready = self._study, list(filter(self._is_complete, self.open))
        if not ready:
            return
        named = {judge for claim in ready for judge, _ in claim.cells}
        judges = sorted({judge for judge, _ in self._needed_by(ready)})
        options = Options(
            invalid=study.invalid,
            panels={name: members for name, members in study.panels.items() if name in named},
            looks=dict.fromkeys(self._parts, self.look),
        )
        table = verdict_table([row for judge in judges for row in self._judgments[judge]], options)
        for claim in ready:
            found = tested(claim, table, options)
            # A claim on one data set, or on one pair of models, rests on a part of the look.
            if found.status != "undecided" and found.clusters >= FEWEST_CLUSTERS:
                self.settled[claim] = found
                self.open.remove(claim)
