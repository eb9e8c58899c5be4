"""A large cassette stays open from one block to the next, and none of them can tell."""

import os

import httpx2
import pytest

from judgetape import CassetteMiss, use_cassette
from judgetape.testing.intercept import shelf
from tests.support.sdk_calls import numbered


@pytest.fixture
def ask(provider, tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "_FEWEST_CALLS", 1)
    provider.respond = numbered()

    def ask(prompt):
        body = {"model": "m", "messages": [{"role": "user", "content": prompt}]}
        with httpx2.Client(verify=False, trust_env=False) as client:
            answer = client.post(f"{provider.url}/v1/chat/completions", json=body)
        return answer.json()["choices"][0]["message"]["content"]

    with use_cassette(tmp_path, record=True):
        assert [ask("x"), ask("x"), ask("y")] == ["reply 1 to x", "reply 2 to x", "reply 3 to y"]
    return ask


@pytest.fixture
def opened(ask, monkeypatch):
    folders, cassette = [], shelf.Cassette
    monkeypatch.setattr(shelf, "Cassette", lambda it: folders.append(it) or cassette(it))
    return folders


def test_it_is_read_once_and_each_block_starts_at_the_first_draw(ask, opened, tmp_path):
    for _ in range(3):
        with use_cassette(tmp_path) as player:
            assert ask("x") == "reply 1 to x"
        assert (player.played, player.unplayed) == (1, 2)
    assert len(opened) == 1


def test_a_block_within_a_block_has_its_own_draws(ask, tmp_path):
    with use_cassette(tmp_path):
        pass
    with use_cassette(tmp_path):
        assert ask("x") == "reply 1 to x"
        with use_cassette(tmp_path):
            assert ask("x") == "reply 1 to x"
        assert ask("x") == "reply 2 to x"


def test_a_change_on_disk_is_seen(ask, tmp_path):
    with use_cassette(tmp_path):
        ask("y")
    with use_cassette(tmp_path, record=True):
        ask("z")
    with use_cassette(tmp_path):
        assert ask("z") == "reply 4 to z"
    for path in tmp_path.glob("*.jsonl"):
        path.write_text("".join(it for it in path.read_text().splitlines(True) if "to y" not in it))
    with use_cassette(tmp_path), pytest.raises(CassetteMiss):
        ask("y")


def test_each_block_matches_by_its_own_rules(ask, tmp_path):
    alias = {}

    def normalize(body):
        prompt = body["messages"][0]["content"]
        return alias.get(prompt, prompt)

    with use_cassette(tmp_path, normalize=normalize):
        assert ask("y") == "reply 3 to y"
    alias.update(y="same", w="same")
    with use_cassette(tmp_path, normalize=normalize):
        assert ask("w") == "reply 3 to y"
    with use_cassette(tmp_path), pytest.raises(CassetteMiss):
        ask("w")


def test_a_forked_process_opens_its_own_files(ask, opened, tmp_path, monkeypatch):
    for process in (1, 2):
        monkeypatch.setattr(os, "getpid", lambda process=process: process)
        with use_cassette(tmp_path):
            pass
    assert len(opened) == 2
