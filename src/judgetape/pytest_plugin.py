"""The pytest plugin. Every pytest run loads it, so the rest is imported only when it is used."""

from __future__ import annotations

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pytest

from judgetape.testing.intercept.suite import SUITES, Mode, Suite
from judgetape.testing.plugin.marks import ARGUMENTS, asked_by_marks, folder_of
from judgetape.testing.plugin.upkeep import Upkeep
from judgetape.testing.plugin.usage import Usage

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator

    from judgetape.core.files import PathLike
    from judgetape.testing.intercept.block import Block
    from judgetape.testing.intercept.player import Player
    from judgetape.testing.plugin.study_fixture import SharedWork, StudyUnderTest
    from judgetape.testing.server import RunningServer

_SUITE = pytest.StashKey[Suite]()
_PLAYER: pytest.StashKey[Player] = pytest.StashKey()
_OFFLINE: pytest.StashKey[Block] = pytest.StashKey()

_FLAGS = {
    "record": "Make the calls that cassettes lack, and store their replies. This may cost money.",
    "rerecord": "Make every call of the chosen tests again, in place of their stored replies. "
    "This may cost money.",
    "prune": "Drop the stored calls that no test played.",
}

_STORED_FAULT = (
    "A call failed while this test was recorded, and has been replayed as it failed. Nothing was "
    "sent. To make that call again, run pytest with --judgetape-record."
)


def pytest_addoption(parser: pytest.Parser) -> None:
    for name, text in _FLAGS.items():
        parser.getgroup("judgetape").addoption(
            f"--judgetape-{name}", action="store_true", help=text
        )
    parser.getgroup("judgetape").addoption(
        "--judgetape-max-cost",
        type=float,
        metavar="USD",
        help="Spend at most this on recording each study. One that may cost over $10 needs it.",
    )
    parser.addini("judgetape_ignore", "Dotted paths in JSON bodies that are not matched.", "args")
    parser.addini("judgetape_normalize", "module:function that gives the body to match.")
    parser.addini("judgetape_passthrough", "URL patterns neither recorded nor blocked.", "args")
    parser.addini("judgetape_match_headers", "More headers that must match.", "args")
    parser.addini("judgetape_record", "Always record, as --judgetape-record does.", "bool")
    parser.addini("judgetape_block_network", "Stop the calls of unmarked tests too.", "bool")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "judgetape(path=None, record=False, ignore=[], normalize=None, passthrough=[], "
        "match_headers=[]): answer the test's HTTP calls from a cassette, by default "
        "cassettes/<test file>/<test>/ beside the test file.",
    )
    record, afresh, prunes = (config.getoption(f"--judgetape-{name}") for name in _FLAGS)
    mode = Mode(record or afresh or config.getini("judgetape_record"), afresh)
    if worker := getattr(config, "workerinput", None):
        mode = replace(mode, run=worker["testrunuid"][:12])
    settings, usage = {name: config.getini(f"judgetape_{name}") for name in ARGUMENTS[2:]}, Usage()
    suite = config.stash[_SUITE] = Suite(mode, prunes, settings, usage.note)
    SUITES.append(suite)
    suite.ending.callback(SUITES.remove, suite)
    config.add_cleanup(suite.ending.close)
    config.pluginmanager.register(Upkeep(suite, usage, config))


@pytest.fixture(autouse=True)
def _judgetape_cassette(request: pytest.FixtureRequest) -> Iterator[None]:
    __tracebackhide__ = True
    item = request.node
    if item.get_closest_marker("judgetape") is None:
        yield
        return
    from judgetape.testing.intercept.sdk_cassette import in_use

    if item.get_closest_marker("vcr") and "vcr" in request.fixturenames:
        # The innermost cassette gets the calls, so pytest-recording's must open first.
        request.getfixturevalue("vcr")
    with in_use(folder_of(item), *asked_by_marks(item), by_mark=True) as item.stash[_PLAYER]:
        yield
    # Its index is large, and the item lasts as long as the run.
    del item.stash[_PLAYER]


@contextmanager
def _offline(item: pytest.Item, is_setup: bool = False) -> Iterator[None]:
    """Stop the calls that no cassette gets: those of wider fixtures, or of unmarked tests."""
    __tracebackhide__ = True
    suite, is_marked = item.config.stash[_SUITE], item.get_closest_marker("judgetape") is not None
    blocks_unmarked = item.config.getini("judgetape_block_network")
    if not (is_setup if is_marked else blocks_unmarked and not item.get_closest_marker("vcr")):
        yield
        return
    from judgetape.testing.intercept.block import Block, raising_swallowed
    from judgetape.testing.intercept.offline import offline_unless_recording

    if is_marked:
        record, rules = asked_by_marks(item)
        block = Block(folder_of(item), record or suite.mode.record, suite.rules() | rules)
    else:
        block = item.stash.setdefault(_OFFLINE, Block(None, False, suite.rules()))
    with offline_unless_recording(block), raising_swallowed(block):
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, object, object]:
    """Fixtures of wider scope start before the cassette. They need no key, and cannot go live."""
    __tracebackhide__ = True
    with _offline(item, is_setup=True):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, object, object]:
    __tracebackhide__ = True
    with _offline(item):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """A swallowed miss fails the test itself, and not just its teardown."""
    __tracebackhide__ = True
    player = item.stash.get(_PLAYER, None)
    if player is None:
        with _offline(item):
            return (yield)
    from judgetape.testing.intercept.block import raising_swallowed

    try:
        with raising_swallowed(player):
            return (yield)
    finally:
        if player.faults_met and not player.record:
            item.add_report_section("call", "judgetape", _STORED_FAULT)


@pytest.fixture(scope="session")
def _judgetape_work(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> SharedWork:
    from judgetape.testing.plugin.study_fixture import SharedWork

    worker = getattr(request.config, "workerinput", None)
    shared = worker and tmp_path_factory.getbasetemp().parent / f"judgetape-{worker['testrunuid']}"
    return SharedWork(shared)


@pytest.fixture
def judgetape_study(
    request: pytest.FixtureRequest, _judgetape_work: SharedWork
) -> Callable[[PathLike], StudyUnderTest]:
    """Open a study, by its path from the test file: see .results, .check() and .assert_claim()."""
    from judgetape.testing.intercept.block import Block
    from judgetape.testing.intercept.offline import offline_unless_recording
    from judgetape.testing.intercept.rules import Rules
    from judgetape.testing.plugin.study_fixture import StudyUnderTest

    def study(path: PathLike = "study.toml") -> StudyUnderTest:
        __tracebackhide__ = True
        may_record = request.config.stash[_SUITE].mode.record
        with offline_unless_recording(Block(None, True, Rules())) if may_record else ExitStack():
            cap = request.config.getoption("--judgetape-max-cost")
            return StudyUnderTest(request.path.parent / path, _judgetape_work, may_record, cap)

    return study


@pytest.fixture
def judgetape_server(request: pytest.FixtureRequest) -> Iterator[Callable[..., RunningServer]]:
    """Serve a study's simulated judges until the test ends: see .anthropic_url and .openai_url."""
    from judgetape.testing.server import serving

    with ExitStack() as servers:

        def server(path: PathLike = "study.toml", **options: Any) -> RunningServer:
            running = servers.enter_context(serving(request.path.parent / path, **options))
            if block := request.node.stash.get(_OFFLINE, None):
                passthrough = (*block.rules.passthrough, running.anthropic_url)
                block.rules = replace(block.rules, passthrough=passthrough)
            return running

        yield server
