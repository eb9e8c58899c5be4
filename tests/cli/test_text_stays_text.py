"""No id, name or reply can start a line of a message, or give a CI system a command."""

import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from judgetape import Study
from judgetape.cli.main import main
from judgetape.core.text import printable
from judgetape.report.terminal.layout import paragraph
from tests.support.studies import SIMULATED, pairs, write_study

ODD = "x\n::error::boom\nFORGED ##[error]bang\r\x1b[31m\u2028end"


def acted_on(text):
    """The lines that a terminal or GitHub's runner would obey, or that a name has started."""
    acts = re.compile(r"^\s*(::|FORGED)|##\[|[\r\x1b\u2028]")
    return [line for line in text.split("\n") if acts.search(line)]


def odd_rows(**changes):
    rows = pairs(4, dataset=f"d{ODD}", context=ODD, rationale=ODD, metadata={"topic": ODD})
    return [row | {"id": row["id"] + ODD} | changes for row in rows]


@pytest.fixture
def study(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    path = write_study(tmp_path, SIMULATED, odd_rows(), protocols=["standard", "evidence-lock"])
    Study.load(path).record(progress=False)
    cli("check", path, "--update")
    return path


def rewrite(study, rows):
    (study.parent / "pairs.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


@pytest.mark.parametrize(
    ("rows", "command", "exit_code"),
    [
        (odd_rows(), ["replay", "--all", "--by", "topic"], 0),
        (odd_rows(), ["show", f"q0{ODD}"], 0),
        (odd_rows(), ["show", "absent"], 2),
        (odd_rows(), ["replay", "--by", ODD], 2),
        (odd_rows(gold="tie"), ["check"], 1),
        (odd_rows()[1:], ["check"], 1),
        (odd_rows(answer_a=ODD), ["check"], 1),
        (odd_rows(answer_a=ODD), ["cassette", "verify"], 1),
        (odd_rows()[1:], ["cassette", "verify"], 0),
        (odd_rows(dataset=f"e{ODD}"), ["replay"], None),
        (odd_rows(dataset=f"e{ODD}"), ["plan"], 0),
    ],
)
def test_in_a_command_and_its_step_summary(study, rows, command, exit_code):
    rewrite(study, rows)
    words = 2 if command[0] == "cassette" else 1
    arguments = [*command[:words], str(study), *command[words:]]
    result = CliRunner(env={"COLUMNS": "300"}).invoke(main, arguments, catch_exceptions=False)
    assert exit_code in (None, result.exit_code), result.output
    assert acted_on(result.output) == []
    assert acted_on((study.parent / "summary.md").read_bytes().decode()) == []


def test_in_the_output_of_pytest(study, pytester, monkeypatch):
    # Under CI, pytest's closing summary repeats each message whole, and with no margin.
    monkeypatch.setenv("CI", "true")
    rewrite(study, odd_rows(gold="tie"))
    pytester.makepyfile(f"def test_it(judgetape_study): judgetape_study({str(study)!r}).check()")
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    assert r"q0x\n::error::boom" in result.stdout.str()
    assert acted_on(result.stdout.str()) == []


def test_wrapping_starts_no_line_with_a_command(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    assert paragraph("An id of ours is ::error::boom") == "An id of ours is\n\\::error::boom"


@given(st.lists(st.sampled_from(["::", ":", "#", "[", " ", "\xa0", "\n", "\r", "\x1b", "a"])))
def test_any_text_is_made_inert_once(pieces):
    inert = printable("".join(pieces))
    assert acted_on(inert) == []
    assert printable(inert) == inert
