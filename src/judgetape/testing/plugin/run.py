"""What a pytest run knows of its cassettes. Every run imports this, so it stays light."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from judgetape.testing.plugin.usage import Usage

if TYPE_CHECKING:
    from judgetape.testing.intercept.rules import Rules
    from judgetape.testing.intercept.spare_shelves import SpareShelves


@dataclass
class Run:
    record: bool
    afresh: bool
    prunes: bool
    blocks_network: bool
    ignore: list[str]
    normalize: str
    """As `module:function`. Empty if there is none."""
    passthrough: list[str]
    match_headers: list[str]
    name: str = field(default_factory=lambda: os.urandom(6).hex())
    """Shared by the run's xdist workers."""
    usage: Usage = field(default_factory=Usage)
    ending: ExitStack = field(default_factory=ExitStack)

    @cached_property
    def shelves(self) -> SpareShelves:
        from judgetape.testing.intercept.spare_shelves import SpareShelves

        shelves = SpareShelves()
        self.ending.callback(shelves.close)
        return shelves

    def rules(self) -> Rules:
        """The suite's own. They are built late, as `normalize` may stand in a conftest.py."""
        from pkgutil import resolve_name

        from judgetape.core.errors import InputError
        from judgetape.testing.intercept.rules import Rules

        try:
            normalize = resolve_name(self.normalize) if self.normalize else None
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(
                f"judgetape_normalize = {self.normalize!r} cannot be imported: {error}. "
                'Write it as "module:function", with a module that the tests can import.'
            ) from None
        return Rules.of(self.ignore, normalize, self.passthrough, self.match_headers)


RUNS: list[Run] = []
"""The last is the current one. A test may run pytest within pytest."""
