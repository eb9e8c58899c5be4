import shutil
import socket
import subprocess
import sys

import pytest

from judgetape import Study
from tests.conftest import ROOT
from tests.support.provider import error
from tests.support.sdk_calls import lines_in, numbered
from tests.support.studies import SIMULATED, write_study

HEAD = """
import httpx2, pytest
from judgetape import CassetteMiss, use_cassette

def ask(prompt):
    body = {{"model": "m", "messages": [{{"role": "user", "content": prompt}}]}}
    with httpx2.Client(verify=False, trust_env=False) as client:
        answer = client.post("{url}/v1/chat/completions", json=body)
    return answer.json()["choices"][0]["message"]["content"]
"""


@pytest.fixture
def write(pytester, provider):
    # A run within this process forgets the modules that it imports, so these come first.

    provider.respond = numbered()

    def write_tests(name, *parts):
        head = HEAD.format(url=provider.url)
        (pytester.path / f"{name}.py").write_text("\n".join([head, *parts]))

    return write_tests


@pytest.fixture
def run(pytester):
    return lambda *options: pytester.runpytest("-p", "no:hypothesispytest", "--tb=short", *options)


def marked(name, body="assert ask('x')", marks=""):
    return f"{marks}\n@pytest.mark.judgetape\ndef {name}():\n    {body}\n"


def unused_in(result):
    after = result.stdout.str().partition("unused cassette")[2].splitlines()
    return [line.replace("\\", "/") for line in after if line.startswith("cassettes")]


def test_nothing_goes_live_without_the_flag(write, run, provider, pytester):
    write(
        "test_own",
        marked("test_one", "assert ask('x') == 'reply 1 to x'"),
        "@pytest.mark.judgetape\nclass TestMany:",
        "    @pytest.mark.parametrize('text', ['a/b', 'a:b'])",
        "    def test_each(self, text): assert ask('same')",
        "def test_block():\n    with use_cassette('elsewhere'): assert ask('y')",
    )
    failed = run()
    failed.assert_outcomes(failed=4)
    failed.stdout.fnmatch_lines(["*CassetteMiss*test_own*test_one has no recording*"])
    failed.stdout.no_fnmatch_line("*httpx_stubs*")
    assert not provider.requests
    run("--judgetape-record").assert_outcomes(passed=4)
    replayed = run()
    replayed.assert_outcomes(passed=4)
    assert len(provider.requests) == 4
    assert len(list((pytester.path / "cassettes" / "test_own").iterdir())) == 3
    assert unused_in(replayed) == []


def test_a_swallowed_miss_fails_the_test_and_an_expected_one_does_not(write, run):
    write(
        "test_own",
        marked("test_swallows", "try: ask('x')\n    except Exception: pass"),
        marked("test_expects", "with pytest.raises(CassetteMiss): ask('x')"),
        "@pytest.mark.judgetape(mode='once')\ndef test_misused(): pass",
    )
    result = run()
    result.assert_outcomes(failed=1, passed=1, errors=1)
    result.stdout.fnmatch_lines(["*takes a cassette's path*", "*caught this error*"])


def test_a_fixture_of_wider_scope_needs_no_key_and_cannot_go_live(write, run, provider):
    write(
        "test_own",
        "import os",
        "@pytest.fixture(scope='module')\ndef key(): return os.environ['OPENAI_API_KEY']",
        "@pytest.fixture(scope='module')\ndef reply(): return ask('x')",
        "@pytest.mark.judgetape\ndef test_key(key): assert key",
        "@pytest.mark.judgetape\ndef test_reply(reply): assert reply",
    )
    result = run()
    result.assert_outcomes(passed=1, errors=1)
    result.stdout.fnmatch_lines(["*went round the cassette*"])
    assert not provider.requests


def test_only_cassettes_that_no_test_can_need_are_reported(write, run, pytester):
    by_name = "def test_by_name():\n    with use_cassette('cassettes/shared'): ask('x')"
    names = ("test_kept", "test_skipped", "test_deselected", "test_idle", "test_deleted")
    write("test_own", *map(marked, names), by_name)
    write("test_gone", marked("test_it"))
    run("--judgetape-record").assert_outcomes(passed=7)
    (pytester.path / "test_gone.py").unlink()
    shutil.copytree(pytester.path / "cassettes/shared", pytester.path / "cassettes/forgotten")
    kept = [marked("test_kept"), marked("test_deselected"), marked("test_idle", "pass"), by_name]
    certain = [
        "cassettes/test_gone/test_it",
        "cassettes/test_own/test_deleted",
        "cassettes/test_own/test_idle",
    ]
    write("test_own", *kept, marked("test_skipped", marks="@pytest.mark.skip"))
    assert unused_in(run("-k", "not deselected and not by_name")) == certain
    assert unused_in(run("test_own.py::test_kept")) == []
    write("test_own", *kept, marked("test_skipped"))
    assert unused_in(run()) == ["cassettes/forgotten", *certain]


def test_calls_that_no_test_played_are_reported_and_pruned_on_request(write, run, pytester):
    shared = "@pytest.mark.judgetape('cassettes/shared')\ndef test_{0}(): assert ask('{1}')"

    def edition(prompt, *more):
        own = marked("test_own", f"assert ask('kept') and ask('{prompt}')")
        write("test_it", own, shared.format("a", prompt), shared.format("b", "kept"), *more)

    def prompts():
        lines = (line for each in pytester.path.glob("cassettes/**") for line in lines_in(each))
        return sorted(line["request"]["body"]["messages"][0]["content"] for line in lines)

    edition("old", marked("test_gone", "assert ask('gone')"))
    run("--judgetape-record").stdout.fnmatch_lines(["*stored 5 calls*", "*shared: 2 calls"])
    edition("new")
    run("--judgetape-record").stdout.fnmatch_lines(["*2 calls that no test used*"])
    run("--judgetape-prune", "-k", "not test_b").stdout.fnmatch_lines(["*pruned 2 calls*"])
    assert prompts() == ["kept", "kept", "new", "new", "old"]
    run("--judgetape-prune").assert_outcomes(passed=3)
    assert prompts() == ["kept", "kept", "new", "new"]
    assert not (pytester.path / "cassettes/test_it/test_gone").exists()
    write("test_it", marked("test_own", "assert ask('kept') and False"))
    run("--judgetape-prune").assert_outcomes(failed=1)
    assert len(prompts()) == 4


def test_one_test_is_recorded_afresh(write, run, provider, pytester):
    write("test_it", marked("test_one", "print(ask('x'))"), marked("test_two", "print(ask('y'))"))
    run("--judgetape-record")
    run("test_it.py::test_one", "--judgetape-rerecord").assert_outcomes(passed=1)
    run("-s").stdout.fnmatch_lines(["*reply 3 to x", "*reply 2 to y"])
    assert len(lines_in(pytester.path / "cassettes/test_it/test_one")) == 1


@pytest.mark.parametrize("selection", [(), ("-k", "not new"), ("test_other.py",)])
@pytest.mark.parametrize(("file", "name"), [("test_it", "test_new"), ("test_new", "test_one")])
def test_pruning_keeps_a_renamed_tests_calls(write, run, pytester, selection, file, name):
    write("test_it", marked("test_one"))
    write("test_other", marked("test_two"))
    run("--judgetape-record").assert_outcomes(passed=2)
    (pytester.path / "test_it.py").unlink()
    write(file, marked(name))
    run("--judgetape-prune", *selection).stdout.fnmatch_lines(["*pruned 0 calls*"])
    assert len(lines_in(pytester.path / "cassettes/test_it/test_one")) == 1


def test_a_fault_replaces_a_reply_only_if_its_test_passes(write, run, provider):
    tolerant = "try: print(ask('y'))\n    except KeyError: print('fell back')"
    write("test_it", marked("test_one", "print(ask('x'))"), marked("test_two", tolerant))
    run("--judgetape-record").assert_outcomes(passed=2)
    provider.respond = lambda request: error(503)
    afresh = run("--judgetape-rerecord")
    afresh.assert_outcomes(passed=1, failed=1)
    afresh.stdout.fnmatch_lines(["*kept the old reply to 1 call*"])
    replay = run("-s")
    replay.assert_outcomes(passed=2)
    replay.stdout.fnmatch_lines(["*reply 1 to x", "*fell back"])
    assert len(provider.requests) == 4


def test_a_test_that_fails_on_a_stored_fault_says_so(write, run, provider):
    provider.respond = lambda request: error(503)
    write("test_it", marked("test_one"))
    run("--judgetape-record").stdout.no_fnmatch_line("*Nothing was sent*")
    run().stdout.fnmatch_lines(["*replayed as it failed. Nothing was sent*"])


def test_tests_that_share_a_fault_all_see_what_replay_gives(write, run, provider):
    provider.respond = lambda request: error(503) if len(provider.requests) == 1 else "mended"
    test = "def test_{0}():\n    with pytest.raises(KeyError): ask('x')"
    write("test_it", "pytestmark = pytest.mark.judgetape('shared')", *map(test.format, "ab"))
    recording = run("--judgetape-record")
    recording.assert_outcomes(passed=2)
    recording.stdout.fnmatch_lines(["*test_it.py::test_a: POST *: HTTP 503*asks again*"])
    run().assert_outcomes(passed=2)


def test_the_suites_settings_and_the_marks_add_up(write, run, provider, pytester):
    pytester.makeconftest("def lower(body): return eval(repr(body).lower())")
    pytester.makeini("[pytest]\njudgetape_normalize = conftest:lower\njudgetape_ignore = model")
    mark = "@pytest.mark.judgetape(ignore=['messages.role'], record={})\n"
    write("test_it", mark.format(True) + "def test_one(): assert ask('Today')")
    run().assert_outcomes(passed=1)
    write("test_it", mark.format(False) + "def test_one(): assert ask('TODAY')")
    path = pytester.path / "test_it.py"
    path.write_text(path.read_text().replace('"user"', '"system"').replace('"m"', '"other"'))
    run().assert_outcomes(passed=1)
    assert len(provider.requests) == 1


def test_the_network_can_be_blocked_in_unmarked_tests(write, run, provider, pytester):
    write_study(pytester.path, SIMULATED)
    write(
        "test_it",
        "def test_unmarked(): assert ask('x')",
        "def test_served(judgetape_server):",
        "    assert httpx2.get(judgetape_server().openai_url, verify=False, trust_env=False)",
        marked("test_marked"),
    )
    blocked = run("--judgetape-record", "-o", "judgetape_block_network=true")
    blocked.assert_outcomes(failed=1, passed=2)
    blocked.stdout.fnmatch_lines(["*CassetteMiss: A test without a cassette*"])
    assert len(provider.requests) == 1
    let_by = f"judgetape_passthrough={provider.url}/v1"
    run("-o", "judgetape_block_network=true", "-o", let_by).assert_outcomes(passed=3)


def test_beside_pytest_recording(write, run, provider, pytester):
    write(
        "test_own",
        "@pytest.mark.vcr\ndef test_theirs(): assert ask('theirs')",
        marked("test_ours", "assert ask('ours')"),
        marked("test_both", "assert ask('both')", "@pytest.mark.vcr"),
    )
    run("--judgetape-record", "--record-mode=once").assert_outcomes(passed=3)
    run("--block-network").assert_outcomes(passed=3)
    assert len(provider.requests) == 3
    assert socket.socket.connect is socket.SocketType.connect
    assert sorted(path.name for path in (pytester.path / "cassettes/test_own").iterdir()) == [
        "test_both",
        "test_ours",
        "test_theirs.yaml",
    ]


COUNTING = """
import judgetape.testing.plugin.study_fixture as module
real = module.replay
def counted(*given, **options):
    with open("replays", "a") as log: log.write("x")
    return real(*given, **options)
module.replay = counted
"""


def test_two_workers_keep_all_twenty_calls_and_share_one_replay(write, pytester, provider):
    Study.load(write_study(pytester.path, SIMULATED)).record(progress=False)
    pytester.makeconftest(COUNTING)
    write("test_old", marked("test_renamed"))
    pytester.runpytest("--judgetape-record", "--noconftest").assert_outcomes(passed=1)
    write(
        "test_old",
        "@pytest.mark.judgetape('cassettes/shared')\n@pytest.mark.parametrize('n', range(20))",
        "def test_call(n, judgetape_study):",
        "    assert ask(str(n)).endswith(f' to {n}')",
        "    assert ask('the same in every test')",
        "    assert len(judgetape_study('study.toml').results.rows) == 16",
    )
    result = pytester.runpytest_subprocess("-n2", "-v", "--judgetape-record")
    result.assert_outcomes(passed=20)
    assert "[gw0]" in result.stdout.str()
    assert "[gw1]" in result.stdout.str()
    assert len(lines_in(pytester.path / "cassettes/shared")) == len(provider.requests) - 1 == 21
    result.stdout.fnmatch_lines(["*stored 21 calls*"])
    assert (pytester.path / "replays").read_text() == "x"
    assert unused_in(result) == ["cassettes/test_old/test_renamed"]


def test_a_study_is_recorded_only_on_request_and_held_to_its_baseline(write, run, pytester):
    path = write_study(pytester.path / "sub", SIMULATED)
    (path.parent / "test_study.py").write_text(
        (ROOT / "src/judgetape/scaffold/test_study.py.txt").read_text()
    )
    run().stdout.fnmatch_lines(["*there is no baseline*"])
    assert not (path.parent / "cassette").exists()
    run("--judgetape-record").assert_outcomes(failed=1)
    Study.load(path).check(update=True)
    run().assert_outcomes(passed=1)


def test_a_study_follows_its_files(judgetape_study, tmp_path):
    path = write_study(tmp_path, SIMULATED, 4)
    Study.load(path).record(progress=False)
    Study.load(path).check(update=True)
    study = judgetape_study(path)
    assert study.results.rows is judgetape_study(tmp_path).results.rows
    assert len(study.check().rows) == 32
    data = tmp_path / "pairs.jsonl"
    data.write_text("".join(data.read_text().splitlines(keepends=True)[:3]))
    assert len(study.results.rows) == 24
    with pytest.raises(AssertionError, match="`pairs/q3` was removed"):
        study.check()
    shutil.rmtree(tmp_path / "cassette")
    with pytest.raises(Exception, match="has no recording"):
        study.check()


def test_claims(judgetape_study, tmp_path):
    # With no noise and a lock that drops almost everything, only the lock can be wrong.
    judge = {"provider": "simulated", "omission": 0.95}
    path = write_study(tmp_path, judge, 60, protocols=["standard", "structured", "evidence-lock"])
    Study.load(path).record(progress=False)
    study = judgetape_study(path)
    study.assert_claim("evidence-lock", "below")
    study.assert_claim("standard", "above", "evidence-lock", judge="judge")
    with pytest.raises(AssertionError, match=r"(?s)fails.*judge: .*not above 0.*SIMULATED"):
        study.assert_claim("evidence-lock", "above")
    with pytest.raises(AssertionError, match="undecided"):
        study.assert_claim("structured", "below")
    with pytest.raises(Exception, match="Did you mean 'evidence-lock'"):
        study.assert_claim("evidence_lock", "below")


def test_the_server_lasts_as_long_as_the_test(write, run, pytester):
    write_study(pytester.path, SIMULATED)
    write(
        "test_own",
        "import threading\nbefore = threading.active_count()",
        "def test_up(judgetape_server):",
        "    server = judgetape_server('study.toml')",
        "    assert server.openai_url == server.anthropic_url + '/v1'",
        "    assert httpx2.get(server.openai_url, verify=False, trust_env=False).status_code",
        "def test_down(): assert threading.active_count() == before",
    )
    run().assert_outcomes(passed=2)


def test_loading_the_plugin_imports_nothing_heavy():
    code = (
        "import sys, pytest; before = set(sys.modules); import judgetape.pytest_plugin; "
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    added = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert added - sys.stdlib_module_names == {"judgetape"}
