import json
import shutil
from pathlib import Path

import pytest

from judgetape import use_cassette
from tests.released import users_code_2

CORPUS = Path(__file__).with_name("format-2")
STUDIES = ("variants", "renamed", "retries", "truncated", "functions", "settings")


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_passes_check_and_lacks_no_call(cli, name):
    cli("check", CORPUS / f"{name}.toml")
    found = json.loads(cli("cassette", "verify", CORPUS / f"{name}.toml", "--json").stdout)
    assert found["missing"] == 0
    assert [call for call in found["unused"] if "old-name" not in call] == []


@pytest.mark.parametrize("name", STUDIES)
def test_recording_again_buys_nothing(cli, name, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_BETA", "context-1m-2025-08-07")
    monkeypatch.setenv("JUDGE_TEAM", "evals")
    folder = shutil.copytree(CORPUS, tmp_path / "corpus")
    cli("record", folder / f"{name}.toml", "--yes", "--allow-invalid")
    assert {path.name for path in (folder / name).glob("*.jsonl*")} == {
        path.name for path in (CORPUS / name).glob("*.jsonl*")
    }


def test_a_users_own_code_sees_what_it_saw_with_any_key():
    with use_cassette(CORPUS / "sdk-calls"):
        seen = users_code_2.run("http://127.0.0.1:9", "none")
    assert seen == json.loads((CORPUS / "sdk-calls.json").read_text("utf-8"))
