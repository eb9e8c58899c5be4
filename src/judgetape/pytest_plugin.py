"""The pytest plugin. Every pytest run loads it, so the rest is imported only when it is used."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from judgetape.testing.plugin.run import FOLDER, RUNS, Run, default_folder

if TYPE_CHECKING:
    from collections.abc import Callable, Generator, Iterator

    from judgetape.core.files import PathLike
    from judgetape.testing.intercept.player import Player
    from judgetape.testing.plugin.study_fixture import SharedWork, StudyUnderTest
    from judgetape.testing.server import RunningServer

_RUN = pytest.StashKey[Run]()
_PLAYER: pytest.StashKey[Player] = pytest.StashKey()
_COUNTED_UNDER = pytest.StashKey[str]()
_SENT_AS = "judgetape_usage"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("judgetape").addoption(
        "--judgetape-record",
        action="store_true",
        help="Make the calls that cassettes lack, and store their replies. This may cost money.",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "judgetape(path=None): answer the test's HTTP calls from a cassette, by default "
        "cassettes/<test file>/<test>/ beside the test file.",
    )
    run = config.stash[_RUN] = Run(config.getoption("--judgetape-record"))
    RUNS.append(run)
    config.add_cleanup(lambda: RUNS.remove(run))


@pytest.fixture(autouse=True)
def _judgetape_cassette(request: pytest.FixtureRequest) -> Iterator[None]:
    __tracebackhide__ = True
    item = request.node
    marker = item.get_closest_marker("judgetape")
    if marker is None:
        yield
        return
    from judgetape.testing.intercept.sdk_cassette import use_cassette

    if _named_by(marker) is None and (marker.args or marker.kwargs):
        pytest.fail(
            "pytest.mark.judgetape takes only a cassette's path. "
            "To record, run pytest with --judgetape-record.",
            pytrace=False,
        )
    if item.get_closest_marker("vcr") and "vcr" in request.fixturenames:
        # The innermost cassette gets the calls, so pytest-recording's must open first.
        request.getfixturevalue("vcr")
    with use_cassette(_folder_of(item)) as item.stash[_PLAYER]:
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, object, object]:
    """Fixtures of wider scope start before the cassette. They need no key, and cannot go live."""
    __tracebackhide__ = True
    if item.get_closest_marker("judgetape") is None:
        return (yield)
    from judgetape.testing.intercept.offline import offline_unless_recording
    from judgetape.testing.intercept.raising import Block, raising_swallowed

    block = Block(_folder_of(item), item.config.stash[_RUN].record)
    with offline_unless_recording(block), raising_swallowed(block):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    """A swallowed miss fails the test itself, and not just its teardown."""
    __tracebackhide__ = True
    player = item.stash.get(_PLAYER, None)
    if player is None:
        return (yield)
    from judgetape.testing.intercept.raising import raising_swallowed

    with raising_swallowed(player):
        return (yield)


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
    from judgetape.testing.plugin.study_fixture import StudyUnderTest

    def study(path: PathLike = "study.toml") -> StudyUnderTest:
        __tracebackhide__ = True
        may_record = request.config.stash[_RUN].record
        return StudyUnderTest(request.path.parent / path, _judgetape_work, may_record)

    return study


@pytest.fixture
def judgetape_server(request: pytest.FixtureRequest) -> Iterator[Callable[..., RunningServer]]:
    """Serve a study's simulated judges until the test ends: see .anthropic_url and .openai_url."""
    from judgetape.testing.server import serving

    with ExitStack() as servers:

        def server(path: PathLike = "study.toml", **options: Any) -> RunningServer:
            return servers.enter_context(serving(request.path.parent / path, **options))

        yield server


def _named_by(marker: pytest.Mark) -> str | Path | None:
    given = [*marker.args, *marker.kwargs.values()]
    is_a_path = len(given) == 1 and marker.kwargs.keys() <= {"path"}
    return given[0] if is_a_path and isinstance(given[0], str | Path) else None


def _folder_of(item: pytest.Item) -> Path:
    marker = item.get_closest_marker("judgetape")
    if named := marker and _named_by(marker):
        return item.path.parent / named
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return default_folder(item.path, ".".join([*classes, item.name]))


# The rest finds the cassettes that no test used.


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    opened = collector.config.stash[_RUN].opened
    if not report.passed:
        opened.is_partial = True
        opened.modules.discard(str(collector.path))
    elif isinstance(collector, pytest.Module) and (collector.path.parent / FOLDER).is_dir():
        opened.modules.add(str(collector.path))
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield
    opened, option = config.stash[_RUN].opened, config.option
    start = config.invocation_params.dir
    for argument in config.args:
        path, is_within_a_file, _ = argument.partition("::")
        opened.is_partial |= not (start / path).is_dir()
        if is_within_a_file:
            opened.modules -= {
                each for each in opened.modules if Path(each).name == Path(path).name
            }
    opened.is_partial |= bool(option.ignore or option.ignore_glob) or len(items) < len(collected)
    if getattr(option, "lf", False):
        # --last-failed drops tests before they are collected.
        opened.modules.clear()
    for item in collected if opened.modules else ():
        folder = item.stash[_COUNTED_UNDER] = str(_folder_of(item).resolve())
        opened.collected[folder] += 1


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and report.passed and _COUNTED_UNDER in item.stash:
        item.config.stash[_RUN].opened.passed[item.stash[_COUNTED_UNDER]] += 1
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput[_SENT_AS] = session.config.stash[_RUN].opened.sendable()


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if sent := getattr(node, "workeroutput", {}).get(_SENT_AS):
        node.config.stash[_RUN].opened.add(sent)


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    if unused := config.stash[_RUN].opened.unused():
        from judgetape.core.text import counted, printable

        terminalreporter.section(f"judgetape: {counted(len(unused), 'unused cassette')}")
        for folder in unused:
            is_within = folder.is_relative_to(config.rootpath)
            shown = folder.relative_to(config.rootpath) if is_within else folder
            terminalreporter.line(printable(str(shown)))
        terminalreporter.line("Delete each, or rename it if its test was renamed.")
