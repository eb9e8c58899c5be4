import json
import re
import shutil
from pathlib import Path

import pytest

from judgetape import use_cassette
from tests.released import users_code

CORPUS = Path(__file__).with_name("format-1")
COMMITTED = sorted(Path(__file__).parents[2].glob("cassettes/*/study.toml"))


@pytest.mark.parametrize(
    "study", [CORPUS / "apis.toml", CORPUS / "repeats.toml", *COMMITTED], ids=lambda it: it.stem
)
def test_a_study_passes_check_and_plays_every_call(cli, study):
    cli("check", study)
    found = json.loads(cli("cassette", "verify", study, "--json").stdout)
    assert (found["missing"], found["unused"]) == (0, [])


def test_a_users_own_code_sees_what_it_saw():
    with use_cassette(CORPUS / "sdk-calls"):
        seen = users_code.run("http://127.0.0.1:9")
    assert seen == json.loads((CORPUS / "sdk-calls.json").read_text("utf-8"))


def test_a_waiting_batch_is_collected_and_not_bought_again(cli, provider, tmp_path):
    study = shutil.copytree(CORPUS, tmp_path / "corpus") / "waiting.toml"
    study.write_text(re.sub(r"http://[\d.:]+", provider.url, study.read_text()))
    provider.files["results"] = (CORPUS / "waiting-results.jsonl").read_bytes()
    provider.batches["batch_0"] = {"status": "completed", "output_file_id": "results"}
    results = json.loads(cli("record", study, "--yes", "--json").stdout)
    assert results["validity"][0]["judgments"] == 8
    assert provider.requests == []
