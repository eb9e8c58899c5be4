"""What a run of a test suite asks of every block. The pytest plugin says so through this.

Every pytest run imports this module, so it imports the rest only when a block is opened.
"""

from __future__ import annotations

import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable

    from judgetape.testing.intercept.player import Player
    from judgetape.testing.intercept.rules import Rules
    from judgetape.testing.intercept.shelf import SpareShelves


@dataclass(frozen=True)
class Mode:
    record: bool = False
    afresh: bool = False
    """Whether stored replies are asked again too."""
    run: str = field(default_factory=lambda: os.urandom(6).hex())
    """What one run has asked, it does not ask again: its tests must all see what replay gives."""


@dataclass
class Suite:
    mode: Mode
    prunes: bool
    settings: dict[str, Any]
    """The arguments of `Rules.of`, with `normalize` as `module:function` or empty."""
    note: Callable[[Player, bool], None]
    """Takes each block's Player as it ends, and whether the run is to report what it stored."""
    ending: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def shelves(self) -> SpareShelves:
        from judgetape.testing.intercept.shelf import SpareShelves

        shelves = SpareShelves()
        self.ending.callback(shelves.close)
        return shelves

    def rules(self) -> Rules:
        """They are built late, as `normalize` may stand in a conftest.py."""
        from pkgutil import resolve_name

        from judgetape.core.errors import InputError
        from judgetape.testing.intercept.rules import Rules

        name = self.settings["normalize"]
        try:
            normalize = resolve_name(name) if name else None
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"judgetape_normalize = {name!r} cannot be imported: {error}. "
                'Write it as "module:function", with a module that the tests can import.'
            ) from None
        settings: dict[str, Any] = self.settings | {"normalize": normalize}
        return Rules.of(**settings)


SUITES: list[Suite] = []
"""The last is the current one. A test may run pytest within pytest."""


def failure_lines(failed: list[str]) -> list[str]:
    """How a recording lists the calls that failed, with those that failed alike on one line."""
    alike = sorted(Counter(failed).items())
    lines = [f"  {line}" + f", {times:,} times" * (times > 1) for line, times in alike]
    return lines and [f"{len(failed):,} of them failed, and replay as they failed:", *lines]
