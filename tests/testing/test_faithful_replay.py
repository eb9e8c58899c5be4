"""Code that passed while recording passes on replay, and sees the same thing."""

import asyncio
import gzip
import multiprocessing
import os
import random
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing.pool import ThreadPool

import httpx2
import openai
import pytest

from judgetape import CassetteMiss, draw, use_cassette
from tests.conftest import ROOT
from tests.support.provider import API_NAMES, Http, error
from tests.support.sdk_calls import ask, ask_async, client_for, lines_in, numbered
from tests.support.studies import on_disk
from tests.support.workers import fetch, fetch_quietly


def twice(folder, program, **rules):
    """What the program sees while recording, which it must see on replay too."""
    with use_cassette(folder, record=True, **rules):
        seen = program()
    with use_cassette(folder, **rules) as player:
        assert program() == seen
    assert player.unplayed == 0
    return seen


def outcome_of(call):
    try:
        return call()
    except Exception as failure:
        response = getattr(failure, "response", None)
        sent = response and (response.status_code, response.content, response.headers.multi_items())
        return type(failure).__name__, str(failure), sent


@pytest.fixture
def http():
    with httpx2.Client(verify=False, trust_env=False) as client:
        yield client


@pytest.mark.parametrize(("status", "asked"), [(400, 1), (404, 1), (401, 2), (429, 2), (503, 2)])
def test_a_caught_error_replays_and_only_a_passing_one_is_asked_again(
    provider, tmp_path, capsys, status, asked
):
    provider.respond = lambda request: error(status, headers={"x-trace": "abc"})
    with client_for("chat", provider.url) as client:
        program = partial(outcome_of, lambda: ask(client, "x"))
        assert twice(tmp_path, program)[2][0] == status
        assert f"/v1/chat/completions: HTTP {status}" in capsys.readouterr().err
        with use_cassette(tmp_path, record=True):
            program()
    assert len(provider.requests) == asked


@pytest.mark.parametrize("api", ["chat", "messages"])
@pytest.mark.parametrize("faults", [2, 3])
@pytest.mark.parametrize("fault", [error(503), Http(200, b"{}", cut=True)], ids=["503", "cut"])
def test_replay_never_sleeps(provider, tmp_path, monkeypatch, api, faults, fault):
    slept = []
    monkeypatch.setattr(time, "sleep", slept.append)
    provider.respond = lambda request: fault if len(provider.requests) <= faults else "at last"
    with client_for(api, provider.url, max_retries=2) as client:
        seen = twice(tmp_path, lambda: outcome_of(lambda: ask(client, "x", api)))
    assert (seen == "at last") == (faults == 2)
    assert (len(slept), len(lines_in(tmp_path))) == (2, 1)


@pytest.mark.parametrize(
    ("content", "headers"),
    [
        (b'{\n  "b": 1.50, "a": "\\u00e9 \\ud83d"\n}\n', {"content-type": "application/json"}),
        (b'{"a":1}', {"x-ratelimit-remaining-tokens": "99", "link": "</v1?page_token=2>"}),
        (b"caf\xe9", {"content-type": "text/plain; charset=latin-1"}),
        (b"aGk=", {"content-transfer-encoding": "base64"}),
        (gzip.compress(b"packed", mtime=0), {"content-encoding": "gzip"}),
        (b"", {"access-control-allow-credentials": "true", "www-authenticate": "Bearer"}),
    ],
)
def test_the_bytes_and_headers_are_the_servers(provider, tmp_path, http, cli, content, headers):
    provider.model = Http(200, content, headers)

    def program():
        got = http.get(f"{provider.url}/v1/models/m")
        return got.content, got.headers.multi_items(), got.reason_phrase, got.http_version

    received, pairs, *_ = twice(tmp_path, program)
    assert received == (b"packed" if "content-encoding" in headers else content)
    assert headers.items() <= dict(pairs).items()
    cli("cassette", "verify", tmp_path)


def test_a_long_value_that_is_no_secret_stays(provider, tmp_path):
    provider.respond = lambda request: f"{request.headers['x-gateway-model']} {request.path}"
    options = {
        "default_headers": {"x-gateway-model": "gpt-4o-2024-08-06"},
        "default_query": {"deployment": "a-long-name-of-a-deployment"},
    }
    with client_for("chat", provider.url, **options) as client:
        assert "redacted" not in twice(tmp_path, lambda: ask(client, "x"))


def test_a_redirect_keeps_its_query_less_the_key(provider, tmp_path, http):
    provider.files = {"there": b"found"}
    provider.model = Http(302, b"", {"location": "/v1/files/there/content?page=2&sig=MARKER"})
    get = partial(http.get, f"{provider.url}/v1/models/m", follow_redirects=True)
    assert twice(tmp_path, lambda: (get().text, get().url.params["page"])) == ("found", "2")
    assert b"MARKER" not in on_disk(tmp_path)


def test_a_secret_that_a_reply_gave_can_be_sent_on(provider, tmp_path, http):
    provider.model = Http(200, b'{"access_token": "ya29.MARKER-0123456789"}')
    with client_for("chat", provider.url) as client:
        twice(tmp_path, lambda: ask(client, http.get(f"{provider.url}/v1/models/m").text))
    assert b"MARKER" not in on_disk(tmp_path)


def test_a_refused_connection_replays_as_the_same_exception(tmp_path, http):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        calls = (lambda: http.get(f"{url}/a"), lambda: opener.open(f"{url}/b"))
        seen = twice(tmp_path, lambda: list(map(outcome_of, calls)))
    assert [each[0] for each in seen] == ["ConnectError", "ConnectionRefusedError"]


def test_a_call_that_was_given_up_is_given_up_again(provider, tmp_path):
    has_ended = threading.Event()

    async def program():
        async with client_for("chat", provider.url, is_async=True) as client:
            with suppress(Exception):
                await ask_async(client, "warm")
            with suppress(TimeoutError):
                return await asyncio.wait_for(ask_async(client, "slow"), 0.1)
            return "gave up"

    provider.respond = lambda request: has_ended.wait(10 * (request.prompt == "slow")) and None
    assert twice(tmp_path, lambda: asyncio.run(program())) == "gave up"
    has_ended.set()


@pytest.mark.parametrize("seed", range(8))
def test_any_sequence_of_requests_errors_streams_and_threads(provider, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    rng, reply = random.Random(seed), numbered()

    def respond(request):
        whole = provider.whole(request, reply(request))
        return rng.choice(
            [whole] * 6
            + [error(status, f"no {rng.random()}") for status in (400, 404, 429, 503)]
            + [Http(200, whole.body, whole.headers, cut=True), error(200)]
        )

    def steps():
        return [
            (rng.choice(API_NAMES), rng.choice([0, 2]), rng.choice("ab"), rng.random() < 0.4)
            for _ in range(rng.randint(1, 8))
        ]

    def chain(number):
        seen = []
        with draw(number):
            for api, retries, prompt, stream in chains[number]:
                # Half of the prompts quote all that came before.
                text = prompt if prompt == "a" else repr(seen)[-300:]
                call = partial(ask, clients[api, retries], text, api, stream=stream)
                seen.append(outcome_of(call))
        return seen

    def program():
        order = rng.sample(range(len(chains)), len(chains))
        with ThreadPoolExecutor(3) as pool:
            return dict(zip(order, pool.map(chain, order), strict=True))

    provider.respond, chains = respond, [steps() for _ in range(rng.randint(1, 4))]
    clients = {
        (api, retries): client_for(api, provider.url, max_retries=retries)
        for api in API_NAMES
        for retries in (0, 2)
    }
    for _ in range(2):
        with use_cassette(tmp_path, record=True):
            seen = program()
        asked = len(provider.requests)
        with use_cassette(tmp_path):
            assert program() == seen
        assert len(provider.requests) == asked > 0
    for client in clients.values():
        client.close()


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize(
    "method", sorted({"spawn", "fork"} & {*multiprocessing.get_all_start_methods()})
)
def test_worker_processes_record_replay_and_miss(provider, tmp_path, method):
    provider.respond = numbered()
    with use_cassette(tmp_path, record=True):
        pool = multiprocessing.get_context(method).Pool(1 + (method == "fork"))
        recorded = sorted(pool.map(partial(fetch, provider.url), "xxxy", 1))
    with pool:
        assert len(set(recorded)) == len(lines_in(tmp_path)) == 4
        with pytest.raises(CassetteMiss, match="after the block"):
            pool.apply(fetch, (provider.url, "x"))
    with pytest.raises(CassetteMiss, match="no recording"), use_cassette(tmp_path):  # noqa: SIM117
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert sorted(pool.map(partial(fetch, provider.url), "yxxx", 1)) == recorded
            pool.apply(fetch_quietly, (provider.url, "new"))
    assert len(provider.requests) == 4


def test_two_recorders_of_one_cassette_buy_a_call_once(provider, tmp_path):
    both_are_in, reply = threading.Barrier(2), numbered()
    provider.respond = lambda request: time.sleep(0.1) or reply(request)

    async def program():
        async with client_for("chat", provider.url, is_async=True) as client:
            return await asyncio.gather(ask_async(client, "x"), ask_async(client, "y"))

    def recorder(_):
        with use_cassette(tmp_path, record=True):
            both_are_in.wait(10)
            return asyncio.run(program())

    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(recorder, range(2))
    assert one == other
    assert len(provider.requests) == len(lines_in(tmp_path)) == 2


def test_a_cassette_that_cannot_be_written_costs_no_call(provider, tmp_path):
    (tmp_path / "file").touch()
    block = use_cassette(tmp_path / "file/calls", record=True)
    with client_for("chat", provider.url) as client:  # noqa: SIM117
        with pytest.raises(Exception, match="cannot be written"), block:
            with suppress(openai.APIError):
                ask(client, "x")
    assert not provider.requests


@pytest.mark.parametrize("unpacks", [True, False])
def test_aiohttp_with_json_and_a_compressed_reply(provider, tmp_path, unpacks):
    aiohttp = pytest.importorskip("aiohttp")
    provider.respond = lambda request: Http(404, gzip.compress(b"no"), {"content-encoding": "gzip"})

    async def program():
        async with aiohttp.ClientSession(auto_decompress=unpacks) as session:
            answer = await session.post(f"{provider.url}/v1/chat/completions", json={"model": "m"})
            return await answer.read() if unpacks else gzip.decompress(await answer.read())

    assert twice(tmp_path, lambda: asyncio.run(program())) == b"no"


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
@pytest.mark.parametrize("kind", [multiprocessing.Pool, ProcessPoolExecutor, ThreadPool])
def test_a_pool_that_was_started_before_the_block(provider, tmp_path, kind):
    provider.respond = numbered()
    with kind(1) as pool:

        def program():
            return list(pool.map(partial(fetch, provider.url), "xy"))

        program()
        assert twice(tmp_path, program) == ["reply 3 to x", "reply 4 to y"]
        assert program() == ["reply 5 to x", "reply 6 to y"]


@pytest.mark.parametrize("tool", ["python", "shell", "curl"])
def test_a_subprocess_cannot_go_round_the_cassette(provider, tmp_path, monkeypatch, tool):
    if tool == "curl" and not shutil.which("curl"):
        pytest.skip("needs curl")
    monkeypatch.chdir(ROOT)
    code = f"from tests.support.workers import *; fetch_quietly({provider.url!r}, 'x')"
    url = f"{provider.url}/v1/chat/completions"
    body = '{"model": "m", "messages": [{"role": "user", "content": "x"}]}'
    call = {
        "python": lambda: subprocess.run([sys.executable, "-c", code], env={}),
        "shell": lambda: os.system(shlex.join([sys.executable, "-c", code])),
        "curl": lambda: subprocess.run(["curl", "-s", url, "-d", body]),
    }[tool]
    for record in (False, True):
        with pytest.raises(CassetteMiss, match="within the sub"), use_cassette(tmp_path, record):
            call()
    assert not provider.requests
    with use_cassette(tmp_path, passthrough=["127.0.0.1"]):
        call()
    assert len(provider.requests) == 1


def test_a_subprocess_with_a_cassette_of_its_own_prints_only_its_own_output(provider, tmp_path):
    code = f"""
from judgetape import use_cassette
from tests.support.workers import fetch
for record in (True, False):
    with use_cassette({str(tmp_path / "child")!r}, record):
        print(fetch({provider.url!r}, "x"))
"""
    provider.respond = numbered()
    with use_cassette(tmp_path / "parent"):
        ended = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True)
    assert ended.stdout.splitlines() == [b"reply 1 to x"] * 2
    assert b"stored 1 call" in ended.stderr


@pytest.mark.parametrize(("wanted", "asked"), [(1, 3), (3, 5)])
def test_a_reply_that_followed_a_fault_is_kept(provider, tmp_path, cli, wanted, asked):
    reply = numbered()
    provider.respond = lambda request: reply(request) if len(provider.requests) > 2 else error(503)

    def program():
        replies = []
        for _ in range(3):
            with suppress(openai.APIError):
                replies += [ask(client, "x")] if len(replies) < wanted else []
        return replies

    with client_for("chat", provider.url) as client:
        assert twice(tmp_path, program) == ["reply 1 to x"]
        for record in (True, False, True):
            with use_cassette(tmp_path, record):
                assert program() == [f"reply {n + 1} to x" for n in range(wanted)]
    assert len(provider.requests) == asked
    cli("cassette", "verify", tmp_path)
