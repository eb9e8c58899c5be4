"""What the tests of a run did with their cassettes, and what is certain to be left over."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from judgetape.testing.intercept.player import Player

FOLDER = "cassettes"


class Usage:
    """One process's view, in forms that xdist can send. Folders are resolved paths."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        """The test files that were collected whole, and have cassettes beside them."""
        self.collected: Counter[str] = Counter()
        """For each folder, the tests that it would belong to, deselected ones too."""
        self.passed: Counter[str] = Counter()
        self.private: set[str] = set()
        """The folders that are named for one marked test."""
        self.is_partial = False
        """Whether any test file was left out, or could not be collected."""
        self.tops: set[str] = set()
        """The folders within which every test was collected."""
        self.held: dict[str, set[str]] = {}
        """For each folder that was opened, the ids of its calls."""
        self.used: dict[str, set[str]] = {}
        self.stored: Counter[str] = Counter()
        """For each folder that a recording opened, the calls that it added."""
        self.failed: list[str] = []
        self.hiding: dict[str, set[str]] = {}
        """For each folder, the faults that were recorded afresh in the place of a reply."""
        self.relied_on: set[str] = set()
        """Those that a test met, and passed."""
        self._faults_met: set[str] = set()

    def note(self, player: Player, is_reported: bool) -> None:
        folder = str(player.folder.resolve())
        # Tests that share a large cassette share this set, so it is not copied for each.
        if (known := self.held.setdefault(folder, player.held)) is not player.held:
            self.held[folder] = player.held if known <= player.held else known | player.held
        self.used.setdefault(folder, set()).update(player.used)
        if player.hiding:
            self.hiding.setdefault(folder, set()).update(player.hiding)
        self._faults_met |= player.faults_met
        if player.record and is_reported:
            self.stored[folder] += player.recorded
            test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
            self.failed += [f"{test}: {line}" for line in player.failed]

    def end_test(self, has_passed: bool) -> None:
        self.relied_on |= self._faults_met if has_passed else set()
        self._faults_met = set()

    def sendable(self) -> dict[str, Any]:
        return {
            name: dict(value) if isinstance(value, Counter) else value
            for name, value in vars(self).items()
        }

    def add(self, worker: dict[str, Any]) -> None:
        """Each worker collects every test, but runs only some."""
        self.collected |= Counter(worker["collected"])
        self.is_partial |= worker["is_partial"]
        self.failed += worker["failed"]
        for name in ("modules", "private", "tops", "relied_on", "passed", "stored"):
            getattr(self, name).update(worker[name])
        for name in ("held", "used", "hiding"):
            for folder, ids in worker[name].items():
                getattr(self, name).setdefault(folder, set()).update(ids)

    @property
    def is_whole(self) -> bool:
        """Whether every test ran and passed."""
        return not self.is_partial and self.collected == self.passed

    @property
    def may_hide_a_rename(self) -> bool:
        """Whether a test that did not pass may be an unused cassette's owner, under a new name."""
        unproven = self.private & (self.collected - self.passed).keys()
        return self.is_partial or not all(any(Path(name).glob("*.jsonl*")) for name in unproven)

    def unused(self) -> list[Path]:
        """Only what is certain: a test that did not run may have opened any cassette by name."""
        modules = set(map(Path, self.modules))
        excused = {folder for folder, ids in self.used.items() if ids}
        excused |= (self.collected - self.passed).keys()
        is_whole = self.is_whole
        return sorted(
            folder
            for home in {module.parent for module in modules}
            for folder in _cassettes_under(home / FOLDER)
            if str(folder.resolve()) not in excused
            and (is_whole or _is_named_for_a_test(folder, home, modules))
        )

    def unplayed(self) -> dict[Path, set[str]]:
        """The ids of the calls that no test played, in each cassette whose tests all passed."""
        tops = self.tops if self.is_whole else ()
        return {
            Path(folder): self.held[folder] - used
            for folder, used in sorted(self.used.items())
            if used and not self.held[folder] <= used
            if (folder in self.private and self.passed[folder] == self.collected[folder])
            or any(Path(folder).is_relative_to(top) for top in tops)
        }


def _is_named_for_a_test(folder: Path, home: Path, modules: set[Path]) -> bool:
    module = home / f"{folder.parent.name}.py"
    return (
        folder.parent.parent == home / FOLDER
        and folder.name.lower().startswith("test")
        and (module in modules or (module.name.startswith("test_") and not module.exists()))
    )


def _cassettes_under(top: Path) -> Iterator[Path]:
    """Those of `use_cassette`. A study's files are named for its judges."""
    for folder, _, names in os.walk(top):
        if any(re.fullmatch(r"calls\.\d+\.\w+\.jsonl(\.zst)?", name) for name in names):
            yield Path(folder)
