import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from judgetape import Study
from judgetape.scaffold import PAPER_DATASETS
from judgetape.scaffold.origin import installed_origin, origin_of
from tests.support.studies import pairs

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


def test_help_groups_the_commands_and_ends_with_rare_options(cli):
    groups = cli("--help").stdout.split("\n\n")
    (guards,) = (group for group in groups if group.startswith("Guard the results:"))
    assert re.findall(r"^  (\w+)", guards, re.M) == ["check", "drift", "cassette"]
    options = re.findall(r"^  (?:-\w, )?(--[\w-]+)", cli("record", "--help").stdout, re.M)
    assert options[:2] + options[-2:] == ["--yes", "--max-cost", "--shard", "--help"]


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


def test_the_starter_is_small_and_its_workflow_s_checks_pass(cli, tmp_path, monkeypatch):
    cli("init", tmp_path)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 1_000_000
    workflow = yaml.safe_load((tmp_path / ".github/workflows/judgetape.yml").read_text())
    steps = workflow["jobs"]["check"]["steps"]
    install, *checks, _ = (shlex.split(step["run"]) for step in steps if "run" in step)
    assert install == ["pip", "install", installed_origin().requirement]
    monkeypatch.chdir(tmp_path)
    assert [cli(*words[1:]).exit_code for words in checks] == [0, 0]
    *_, drift = workflow["jobs"]["drift"]["steps"]
    assert "No drift found" in cli(*shlex.split(drift["run"])[1:]).stdout


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://example.org/o/j.git", "git+https://example.org/o/j.git@c0ffee"),
        ("https://me:token@example.org/o/j", "git+https://example.org/o/j@c0ffee"),
        ("ssh://git@example.org:22/o/j.git", "git+https://example.org/o/j.git@c0ffee"),
        ("file:///no/such/clone", "git+file:///no/such/clone@c0ffee"),
    ],
)
def test_the_workflow_pins_the_commit_and_no_secret(url, expected):
    origin = origin_of({"url": url, "vcs_info": {"vcs": "git", "commit_id": "c0ffee"}})
    assert origin == (f"judgetape @ {expected}", url.startswith("file:"))


def test_a_clone_stands_for_its_repository(tmp_path):
    def git(words):
        command = ["git", "-c", "user.name=n", "-c", "user.email=e", *words.split()]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    git("init -q")
    git("commit -q --allow-empty -m first")
    direct = {"url": tmp_path.as_uri(), "dir_info": {}}
    assert origin_of(direct) == (f"judgetape @ {tmp_path.as_uri()}", True)
    git("remote add origin git@example.org:o/j.git")
    pinned = f"judgetape @ git+https://example.org/o/j.git@{git('rev-parse HEAD')}"
    assert origin_of(direct) == (pinned, False)


@pytest.mark.parametrize("name", ["study.toml", "simulated.toml"])
def test_the_paper_s_commented_variants_load(cli, tmp_path, name):
    cli("init", "--paper", tmp_path)
    (tmp_path / "data").mkdir()
    for dataset in PAPER_DATASETS:
        (tmp_path / f"data/{dataset}.jsonl").write_text(json.dumps(pairs(1)[0]))
    path = tmp_path / name
    before = Study.load(path).plan().calls
    start, mark, rest = path.read_text().partition("# [variants.")
    path.write_text(start + re.sub(r"(?m)^# ", "", mark + rest))
    # Nine variants, for two judges in two orders on three comparisons.
    assert Study.load(path).plan().calls - before == 9 * 12


def test_each_study_in_a_repository_gets_a_workflow_at_its_top(cli, tmp_path):
    (tmp_path / ".git").mkdir()
    folders = ["evals", "more/my: evals"]
    for folder in folders:
        cli("init", "--paper", tmp_path / folder)
    paths = sorted(tmp_path.glob(".github/workflows/*.yml"))
    assert sorted(tmp_path.rglob("*.yml")) == paths
    for path, folder in zip(paths, folders, strict=True):
        job = yaml.safe_load(path.read_text())["jobs"]["check"]
        assert job["defaults"]["run"]["working-directory"] == folder
        assert tmp_path / job["steps"][1]["with"]["cache-dependency-path"] == path
