import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from judgetape.cli.main import main
from tests.support.provider import Provider

pytest_plugins = ["pytester"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def no_real_credentials(monkeypatch):
    for name in os.environ:
        if name.startswith(("ANTHROPIC_", "OPENAI_", "GITHUB_STEP_SUMMARY")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def shared():
    """Other people's data and recorded replies, which are read in place and never committed."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir() or not (folder / "wire").is_dir():
        pytest.skip("../shared/data and ../shared/wire are absent")
    return folder


@pytest.fixture(scope="session")
def cli():
    """Run the command in this process, 80 columns wide, and check its exit status."""

    def run(*arguments, exit_code=0, input=None):
        result = CliRunner(env={"COLUMNS": "80"}).invoke(
            main, [str(argument) for argument in arguments], input=input, catch_exceptions=False
        )
        assert result.exit_code == exit_code, result.output
        return result

    return run


@pytest.fixture
def provider():
    with Provider() as server:
        yield server


@pytest.fixture
def no_waiting(monkeypatch):
    """Retries and polls as many as ever, but at once."""
    monkeypatch.setattr("judgetape.judges.retry.FIRST_WAIT_SECONDS", 0.0001)
    monkeypatch.setattr("judgetape.recording.batches.FIRST_POLL_SECONDS", 0.001)
