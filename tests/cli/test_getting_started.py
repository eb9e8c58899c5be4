import subprocess
import sys
from pathlib import Path

import pytest

from judgetape import Study

ROOT = Path(__file__).parents[2]


def test_the_demo_says_that_it_is_simulated(cli, tmp_path):
    printed = cli("demo", tmp_path, "-n", 12).stdout
    assert printed.startswith("SIMULATED")
    assert "576 judgments of 36 comparisons" in printed
    assert "are synthetic" in printed
    assert all(len(line) <= 80 for line in printed.splitlines() if str(tmp_path) not in line)
    assert sum(row.recorded for row in Study.load(tmp_path).plan().rows) == 36 * 28


def test_init_gives_a_study_whose_test_passes_until_it_drifts(cli, tmp_path):
    def run_pytest():
        return subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True)

    cli("init", tmp_path)
    assert (tmp_path / ".github/workflows/judgetape.yml").exists()
    assert b"1 passed" in run_pytest().stdout
    study = tmp_path / "study.toml"
    study.write_text(study.read_text().replace("paper-claude", "paper-gpt"))
    cli("record", study)
    assert b"1 failed" in run_pytest().stdout


@pytest.mark.parametrize("command", [["init"], ["init", "--paper"], ["demo"]])
def test_no_file_is_overwritten(cli, tmp_path, command):
    (tmp_path / "study.toml").write_text("mine")
    assert "would be lost" in cli(*command, tmp_path, exit_code=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_help_imports_nothing_heavy():
    program = (
        "import sys; from judgetape.cli.main import main; main(['--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'pydantic', 'msgspec', 'rich'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


@pytest.mark.parametrize("name", ["simulated", "smollm2"])
def test_the_committed_cassettes_meet_their_baselines(cli, name):
    """They were stored by a release, so they must go on opening. Never record them again."""
    printed = cli("check", ROOT / "cassettes" / name / "study.toml").stdout
    assert ("SIMULATED" in printed) == (name == "simulated")
    assert "model-labelled" in printed
