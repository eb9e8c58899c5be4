"""The pytest hooks that end a run: sort what it recorded, and report or prune what is left over."""

from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from judgetape.core.errors import JudgetapeError
from judgetape.core.text import counted, printable
from judgetape.testing.intercept.suite import Suite, failure_lines
from judgetape.testing.plugin.marks import folder_of, named_path
from judgetape.testing.plugin.usage import FOLDER, Usage

_COUNTED_UNDER = pytest.StashKey[str]()
_HAS_PASSED = pytest.StashKey[bool]()
_SENT_AS = "judgetape_usage"
_MOST_LISTED = 20
_MAY_BE_RENAMED = (
    "A test that did not run or pass may need these under a new name. If so, rename its cassette. "
    "Otherwise, prune once all tests pass, or delete the folders."
)


class Upkeep:
    def __init__(self, suite: Suite, usage: Usage, config: pytest.Config) -> None:
        self._suite, self._usage, self._config = suite, usage, config
        self._sections: list[tuple[str, list[str]]] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._usage.is_partial = True
            self._usage.modules.discard(str(collector.path))
        elif isinstance(collector, pytest.Module) and (collector.path.parent / FOLDER).is_dir():
            self._usage.modules.add(str(collector.path))
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        collected = list(items)
        yield
        usage, option = self._usage, config.option
        for argument in config.args:
            name, is_within_a_file, _ = argument.partition("::")
            path = config.invocation_params.dir / name
            usage.is_partial |= not path.is_dir()
            usage.tops.add(str(path.resolve()))
            if is_within_a_file:
                usage.modules -= {file for file in usage.modules if Path(file).name == path.name}
        if config.args_source is pytest.Config.ArgsSource.TESTPATHS:
            usage.tops.add(str(config.rootpath.resolve()))
        usage.is_partial |= bool(option.ignore or option.ignore_glob)
        if getattr(option, "lf", False):
            # --last-failed drops tests before they are collected.
            usage.is_partial = True
            usage.modules.clear()
        for item in collected:
            is_marked = item.get_closest_marker("judgetape") is not None
            folder = str(folder_of(item).resolve()) if is_marked or usage.modules else ""
            item.stash[_COUNTED_UNDER] = folder
            usage.collected[folder] += 1
            if is_marked and named_path(item) is None:
                usage.private.add(folder)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        folder = item.stash.get(_COUNTED_UNDER, "")
        if report.when == "call" and report.passed:
            self._usage.passed[folder] += 1
            item.stash[_HAS_PASSED] = True
        elif report.when == "teardown":
            self._usage.passed[folder] -= report.failed
            self._usage.end_test(item.stash.get(_HAS_PASSED, False) and not report.failed)
        return report

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if sent := getattr(node, "workeroutput", {}).get(_SENT_AS):
            self._usage.add(sent)
        else:
            self._usage.is_partial = True

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        yield
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput[_SENT_AS] = self._usage.sendable()
            return
        try:
            self._end_the_recording()
            self._bring_replies_back()
            if self._suite.prunes or self._suite.mode.afresh:
                self._prune_leftovers()
            else:
                self._report_leftovers()
        except JudgetapeError as error:
            self._sections.append(("cassettes cannot be sorted", [str(error)]))
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for title, lines in self._sections:
            terminalreporter.section(f"judgetape: {title}")
            for line in lines:
                terminalreporter.line(printable(line))

    def _end_the_recording(self) -> None:
        stored, failed = self._usage.stored, self._usage.failed
        if not stored:
            return
        from judgetape.cassettes.tidy import finish

        lines = self._listed({Path(folder): calls for folder, calls in stored.items() if calls})
        lines += failure_lines(failed)
        self._sections.append((f"stored {counted(stored.total(), 'call')}", lines))
        for folder in stored:
            finish(Path(folder))

    def _bring_replies_back(self) -> None:
        """A server that is down must not cost a test the replies that it was to replace."""
        usage = self._usage
        faults = {Path(folder): ids - usage.relied_on for folder, ids in usage.hiding.items()}
        if restored := {folder: _prune(folder, ids) for folder, ids in faults.items() if ids}:
            title = f"kept the old reply to {counted(sum(restored.values()), 'call')}"
            cause = "Each failed when it was asked afresh, and its test did not pass."
            self._sections.append((title, [*self._listed(restored), cause]))

    def _prune_leftovers(self) -> None:
        """A recording afresh drops the calls that it replaced, but no whole cassette."""
        usage, prunes = self._usage, self._suite.prunes
        unused = usage.unused() if prunes else []
        doomed: dict[Path, set[str] | None] = {**usage.unplayed()}
        if unused and usage.may_hide_a_rename:
            title = f"kept {counted(len(unused), 'unused cassette')}"
            self._sections.append((title, [*map(self._shown, unused), _MAY_BE_RENAMED]))
        else:
            doomed |= dict.fromkeys(unused)
        pruned = {folder: _prune(folder, ids) for folder, ids in doomed.items()}
        lines = self._listed(pruned)
        if prunes and not usage.is_whole:
            lines.append("A shared cassette is pruned only after every test has run and passed.")
        self._sections.append((f"pruned {counted(sum(pruned.values()), 'call')}", lines))

    def _report_leftovers(self) -> None:
        unused, unplayed = self._usage.unused(), self._usage.unplayed()
        if unplayed:
            counts = {folder: len(ids) for folder, ids in unplayed.items()}
            title = f"{counted(sum(counts.values()), 'call')} that no test used"
            remedy = "To drop them, run pytest with --judgetape-prune."
            self._sections.append((title, [*self._listed(counts), remedy]))
        if unused:
            remedy = "If a test was renamed, rename its cassette. --judgetape-prune drops the rest."
            title = counted(len(unused), "unused cassette")
            self._sections.append((title, [*map(self._shown, unused), remedy]))

    def _listed(self, calls: dict[Path, int]) -> list[str]:
        lines = [f"{self._shown(path)}: {counted(calls[path], 'call')}" for path in sorted(calls)]
        more = len(lines) - _MOST_LISTED
        return lines if more < 2 else [*lines[:_MOST_LISTED], f"and {more:,} more cassettes"]

    def _shown(self, folder: Path) -> str:
        root = self._config.rootpath
        return str(folder.relative_to(root) if folder.is_relative_to(root) else folder)


def _prune(folder: Path, ids: set[str] | None) -> int:
    """Drop these calls of `use_cassette` or, with None, all of them. A study's calls stay."""
    from judgetape.cassettes.locks import remove_locks
    from judgetape.cassettes.store import cassette_paths
    from judgetape.cassettes.tidy import tidy

    dropped = tidy(folder, drop=lambda call: not call.key.judge and (ids is None or call.id in ids))
    if not cassette_paths(folder):
        remove_locks(folder)
        with suppress(OSError):
            folder.rmdir()
            folder.parent.rmdir()
    return dropped
