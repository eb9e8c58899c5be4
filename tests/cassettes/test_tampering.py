"""Files that are not as they were recorded: edited replies, and Git LFS pointers."""

import re

import pytest

from judgetape import InputError, Study, use_cassette
from tests.support.sdk_calls import ask, client_for
from tests.support.studies import SIMULATED, cassette_files, edit_cassette, write_study

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d' * 32}\nsize 12345\n"


@pytest.fixture
def study(cli, provider, tmp_path):
    provider.respond = lambda request: '{"explanation": "It is café-clear.", "verdict": "A"}'
    path = write_study(tmp_path, provider.judge(), protocols=["standard"])
    cli("record", path, "--yes")
    cli("check", path, "--update")
    return path


def replace_in(file, old, new):
    assert old in file.read_text("utf-8")
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    ("old", "new"),
    [('\\"A\\"}', '\\"B\\"}'), ("clear", "plain"), ('"prompt_tokens":100', '"prompt_tokens":101')],
)
def test_an_edited_reply_is_never_used(cli, provider, study, old, new):
    (file,) = cassette_files(study)
    replace_in(file, old, new)
    page = study.with_name("report.html")
    for command, *options in (
        ["replay"],
        ["check"],
        ["check", "--update"],
        ["report", "-o", page],
        ["record", "--yes"],
    ):
        message = cli(command, study, *options, exit_code=2).stderr
        assert re.search(r"line \d: the cassette is damaged: the reply is not the one", message)
        assert "Restore the file" in message
    assert (len(provider.requests), page.exists()) == (4, False)
    assert "Damaged: 4" in cli("cassette", "verify", study, exit_code=1).stdout


def test_an_edit_can_still_be_seen_in_a_diff(cli, study):
    (file,) = cassette_files(study)
    replace_in(file, "clear", "plain")
    assert "café-plain" in cli("cassette", "show", file).stdout


def test_the_same_json_written_another_way_is_no_edit(cli, study):
    edit_cassette(study, lambda line: None, forge=False)
    cli("check", study)


def test_use_cassette_refuses_an_edited_reply(provider, tmp_path):
    provider.respond = lambda request: "yes"
    client = client_for("chat", provider.url)
    with use_cassette(tmp_path, record=True):
        ask(client, "Well?")
    (file,) = tmp_path.glob("*.jsonl")
    replace_in(file, "yes", "no")
    with pytest.raises(InputError, match="the cassette is damaged"), use_cassette(tmp_path):
        ask(client, "Well?")


@pytest.mark.parametrize("files", ["cassette/*.jsonl", "cassette/*.zst", "*.jsonl", "*.json"])
def test_a_git_lfs_pointer_is_named(cli, tmp_path, files):
    study = write_study(tmp_path, SIMULATED, protocols=["standard"])
    Study.load(study).record()
    cli("check", study, "--update")
    if files.endswith("zst"):
        cli("cassette", "tidy", study, "--compress")
    (file,) = tmp_path.glob(files)
    file.write_text(POINTER)
    for command in (["check"], ["cassette", "verify"])[: 1 if files == "*.json" else 2]:
        message = cli(*command, study, exit_code=2).stderr
        assert "git lfs pull" in message
        assert "damaged" not in message
