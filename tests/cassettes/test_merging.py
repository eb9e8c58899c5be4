"""Two branches that each record merge with plain git, and replay."""

import os
import shutil
import subprocess
import sys

import pytest

from judgetape import Study, use_cassette
from tests.support.provider import at_random
from tests.support.sdk_calls import ask, client_for, numbered
from tests.support.studies import pairs, write_study

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


@pytest.fixture
def git(tmp_path):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    def run(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@a.invalid", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | settings, text=True)

    run("init", "-qb", "main")
    return run


def merged(git, folder, base, ours, theirs):
    def commit(work):
        work()
        git("add", folder)
        git("commit", "-qm", "Record")

    commit(base)
    git("checkout", "-qb", "theirs")
    commit(theirs)
    git("checkout", "-q", "main")
    commit(ours)
    git("merge", "-qm", "Merge", "theirs")


def test_a_study(git, cli, provider, tmp_path):
    provider.respond, rows = at_random, pairs(5)

    def study(*chosen):
        return write_study(tmp_path, provider.judge(), [rows[number] for number in chosen])

    def recording(*chosen):
        return lambda: Study.load(study(*chosen)).record(progress=False)

    # Both branches also record comparison 4, and get different replies to it.
    merged(git, "cassette", recording(0), recording(0, 1, 2, 4), recording(0, 3, 4))
    assert len(Study.load(study(*range(5))).replay().rows) == 5 * 2 * 4
    cli("cassette", "verify", tmp_path)


def test_a_suite_and_the_account_that_git_gives_of_it(git, provider, tmp_path):
    provider.respond = numbered()
    folder, seen = tmp_path / "cassettes/shared", {}

    def recording(prompts):
        def record():
            with use_cassette(folder, record=True):
                seen.update({prompt: ask(client, prompt) for prompt in prompts})

        return record

    with client_for("chat", provider.url) as client:
        merged(git, "cassettes", recording("ab"), recording("abcd"), recording("abef"))
        with use_cassette(folder):
            assert {prompt: ask(client, prompt) for prompt in "abcdef"} == seen
    (tmp_path / ".gitattributes").write_text("**/cassette*/**/*.jsonl* diff=judgetape\n")
    textconv = f"diff.judgetape.textconv='{sys.executable}' -m judgetape cassette show"
    account = git("-c", textconv, "diff", "HEAD^", "HEAD")
    assert "+  user: e\n" in account
    assert "+  => 200: reply 3 to e\n" in account
    assert "user: a" not in account
