from pathlib import Path

import pytest

from judgetape.core.errors import InputError
from judgetape.simulation.parameters import load_judge_model, model_from, preset_text


def load(**table):
    return load_judge_model(table, Path(), "study.toml: judges.sim")


def test_the_digest_lists_only_what_is_not_neutral():
    model = load(noise=1, structure=1, taste=0, datasets={"CoVal": {"omission": 0.5}})
    assert model.digest_fields("mine") == {"noise": 1.0}
    assert model.digest_fields("coval") == {"noise": 1.0, "omission": 0.5}


def test_a_value_replaces_the_preset_s_on_every_data_set():
    assert len({own.omission for own in load(preset="paper-gpt").datasets.values()}) == 3
    model = load(preset="Paper-GPT", omission=0.4, datasets={"coval": {"omission": 0.6}})
    assert [model.on(name).omission for name in ("mine", "helpsteer3", "coval")] == [0.4, 0.4, 0.6]


def test_the_presets_share_their_labels_and_say_what_they_are():
    claude, gpt = load(preset="paper-claude"), load(preset="paper-gpt")
    assert claude.base.label_noise == gpt.base.label_noise
    assert "withdrawn" in claude.description and "withdrawn" in gpt.description


def test_a_preset_reads_back(tmp_path):
    model = model_from("paper-claude", {'my "set".v2.noise': 0.5})
    (tmp_path / "own.toml").write_text(preset_text(model, {"noise": "a comment"}))
    assert load_judge_model({"preset": "own.toml"}, tmp_path, "study") == model


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"omision": 0.1}, "Did you mean 'omission'.*label_noise"),
        ({"omission": 1.5}, "omission must be a number from 0 to 1"),
        ({"omission": True}, "must be a number"),
        ({"noise": "0.1"}, "must be a number"),
        ({"noise": float("nan")}, "must be a number"),
        ({"noise": 10**400}, "must be a number"),
        ({"preset": "claude"}, "paper-claude, paper-gpt"),
        ({"preset": 3}, "unknown preset"),
        ({"datasets": ["coval"]}, "a table for each data set"),
        ({"datasets": {"coval": {"nois": 1}}}, "data set 'coval'.*Did you mean 'noise'"),
    ],
)
def test_bad_tables_are_refused(table, message):
    with pytest.raises(InputError, match=f"study.toml: judges.sim.*{message}"):
        load(**table)
