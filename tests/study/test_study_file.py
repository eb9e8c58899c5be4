import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from judgetape import JudgetapeError, Study
from judgetape.core import limits
from judgetape.study.definition import StudyDefinition
from tests.support.studies import MINE, SIMULATED, cassette_files, pairs, write_study

OPENAI = {"provider": "openai", "model": "m"}
ANTHROPIC = {"provider": "anthropic", "model": "m"}


@pytest.mark.parametrize(
    ("judge", "others", "message"),
    [
        (SIMULATED, {"protocol": ["standard"]}, "Did you mean 'protocols'"),
        (SIMULATED, {"protocols": ["evidence_lock"]}, "Did you mean 'evidence-lock'"),
        (SIMULATED, {"protocols": ["standard", "Standard"]}, "two are called"),
        (SIMULATED, {"protocols": ["gone.toml"]}, "no such file"),
        (SIMULATED, {"repeats": 0}, "repeats: should be greater"),
        (SIMULATED, {"contrasts": [["standard", "other"]]}, "'other'"),
        (SIMULATED, {"contrasts": [["standard", "standard"]]}, "itself"),
        (SIMULATED, {"labeller": "nobody"}, "names no judge"),
        (SIMULATED, {"labeller": {**SIMULATED, "label_noise": 2}}, "another world"),
        (SIMULATED, {"cassette": "."}, "holds other files"),
        (SIMULATED, {"data": ["pairs.jsonl", "pairs.jsonl"]}, "the id 'q0'"),
        ({**SIMULATED, "datasets": {"covl": {"omission": 1}}}, {}, "Did you mean 'coval'"),
        ({**SIMULATED, "omission": 2}, {}, "from 0 to 1"),
        ({"provider": "antropic"}, {}, "Did you mean 'anthropic'"),
        ({"provider": "openai"}, {}, "judges.judge: model is missing"),
        ({**OPENAI, "api_key": "sk-SECRET"}, {}, "Did you mean 'api_key_env'"),
        ({**OPENAI, "api_key_env": "sk-SECRET"}, {}, "not a key"),
        ({**OPENAI, "base_url": "localhost:8080"}, {}, "must look like"),
        ({**OPENAI, "base_url": "http://me:SECRET@localhost"}, {}, "user or password"),
        ({**OPENAI, "thinking_budget": 2048}, {}, "Use `effort`"),
        ({**ANTHROPIC, "api": "chat"}, {}, "has no api"),
        ({**ANTHROPIC, "thinking_budget": 40_000}, {}, "below max_tokens"),
    ],
)
def test_a_bad_study_names_the_place_and_the_remedy(cli, tmp_path, judge, others, message):
    printed = cli("plan", write_study(tmp_path, judge, **others), exit_code=2).stderr
    assert message in printed
    assert str(tmp_path) in printed
    assert "SECRET" not in printed


def test_a_study_as_people_type_and_save_it(tmp_path):
    study = write_study(tmp_path, SIMULATED, protocols=["standard"])
    expected = Study.load(study).record().to_json()
    study.write_bytes(
        b'\xef\xbb\xbf# Mine\r\ndata = "pairs.jsonl"\r\nprotocols = "Standard"\r\n\r\n'
        b'[judges.judge]\r\nprovider = "Simulated"\r\npreset = "Paper-Claude"\r\n'
    )
    assert Study.load(tmp_path).replay().to_json() == expected


def test_a_pilot_takes_from_each_data_set(tmp_path):
    rows = pairs(3, dataset="one") + pairs(3, dataset="two")
    pilot = StudyDefinition.load(write_study(tmp_path, SIMULATED, rows)).pilot(3)
    assert [(it.dataset, it.id) for it in pilot.comparisons] == [
        *(("one", "q0"), ("two", "q0"), ("one", "q1"))
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("study.toml", "#" * (limits.SETTINGS_BYTES + 1), "over the limit"),
        ("study.toml", "a = " + "[" * 100_000, "nested too deeply"),
        ("cassette/a.jsonl", "{" * (limits.LINE_BYTES + 1), "over the limit"),
        ("cassette/a.jsonl", '{"request":' + "[" * 100_000 + "\n", "damaged"),
    ],
    ids=["large study", "deep study", "long line", "deep line"],
)
def test_input_past_a_limit_is_refused(cli, tmp_path, name, content, message):
    study = write_study(tmp_path, SIMULATED)
    (tmp_path / "cassette").mkdir()
    (tmp_path / name).write_text(content)
    assert message in cli("replay", study, exit_code=2).stderr


_PIECES = [*'{}[]",=:.\n\\', "0", "-1", "1e999", "true", "null", '""', "[]", "{}", "\\u0000", "é"]
edits = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(_PIECES) | st.text(max_size=3)),
    min_size=1,
    max_size=3,
)


@pytest.fixture(scope="module")
def whole_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    (folder / "mine.toml").write_text(MINE)
    study = write_study(folder, SIMULATED, 1, protocols=["mine.toml"], seed=1, repeats=1)
    Study.load(study).record()
    Study.load(study).check(update=True)
    return study


@pytest.mark.parametrize("name", ["study.toml", "mine.toml", "study.baseline.json", "cassette"])
@settings(max_examples=150, suppress_health_check=[HealthCheck.too_slow])
@given(edits)
def test_any_edit_gives_results_or_our_own_error(whole_study, name, changes):
    path = cassette_files(whole_study)[0] if name == "cassette" else whole_study.with_name(name)
    text = original = path.read_text()
    for where, length, piece in changes:
        start = int(where * len(text))
        text = text[:start] + piece + text[start + length :]
    try:
        path.write_text(text)
        with suppress(JudgetapeError):
            assert json.loads(Study.load(whole_study).check().to_json())["estimates"]
    finally:
        path.write_text(original)
