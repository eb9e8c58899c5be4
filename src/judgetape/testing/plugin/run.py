"""What a pytest run knows of its cassettes. Every run imports this, so it stays light."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zlib import crc32

FOLDER = "cassettes"
_LONGEST_NAME = 100


def default_folder(module: Path, test_name: str) -> Path:
    name = re.sub(r"[^A-Za-z0-9_.\[\]-]", "-", test_name)[:_LONGEST_NAME]
    if name != test_name:
        name += f"-{crc32(ascii(test_name).encode()):08x}"
    return module.parent / FOLDER / module.stem / name


class OpenedCassettes:
    """One process's view, in forms that xdist can send. Folders are resolved paths."""

    def __init__(self) -> None:
        self.modules: set[str] = set()
        """The test files that were collected whole, and have cassettes beside them."""
        self.collected: Counter[str] = Counter()
        """For each folder, the tests that it would belong to, deselected ones too."""
        self.passed: Counter[str] = Counter()
        self.used: set[str] = set()
        self.is_partial = False
        """Whether any test was left out or did not pass."""

    def sendable(self) -> dict[str, Any]:
        return {**vars(self), "collected": dict(self.collected), "passed": dict(self.passed)}

    def add(self, worker: dict[str, Any]) -> None:
        self.modules |= worker["modules"]
        self.collected |= Counter(worker["collected"])
        self.passed += Counter(worker["passed"])
        self.used |= worker["used"]
        self.is_partial |= worker["is_partial"]

    def unused(self) -> list[Path]:
        """Only what is certain: a test that did not run may have opened any cassette by name."""
        modules = set(map(Path, self.modules))
        excused = self.used | (self.collected - self.passed).keys()
        is_partial = self.is_partial or self.collected != self.passed
        return sorted(
            folder
            for home in {module.parent for module in modules}
            for folder in _cassettes_under(home / FOLDER)
            if str(folder.resolve()) not in excused
            and (not is_partial or _is_named_for_a_test(folder, home, modules))
        )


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


class Run:
    def __init__(self, record: bool) -> None:
        self.record = record
        self.opened = OpenedCassettes()


RUNS: list[Run] = []
"""The last is the current one. A test may run pytest within pytest."""
