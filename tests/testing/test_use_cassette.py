import asyncio
import gzip
import json
import os
import pickle
import random
import signal
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vcr.cassette import Cassette
from vcr.request import Request

from judgetape import CassetteMiss, InputError, RecordingIncomplete, use_cassette
from judgetape.judges.wire.api import Reply
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import draw, sent_of
from judgetape.testing.intercept.stored_request import RequestForms, in_fixed_order
from tests.conftest import ROOT
from tests.support.provider import API_NAMES, Http, error
from tests.support.sdk_calls import KEY, ask, ask_async, client_for, create, lines_in, numbered
from tests.support.studies import on_disk


@pytest.fixture
def player(tmp_path):
    return tmp_path / "player"


@pytest.fixture
def client(provider):
    """Made before any block, as a module's client would be."""
    provider.respond = numbered()
    with client_for("chat", provider.url) as made:
        yield made


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", API_NAMES)
def test_what_is_recorded_replays_sync_and_async(provider, player, api, stream):
    provider.respond = numbered()

    async def later(prompt):
        async with client_for(api, provider.url, is_async=True) as client:
            return await ask_async(client, prompt, api, stream=stream)

    with client_for(api, provider.url) as client:
        for record in (True, False):
            with use_cassette(player, record=record):
                assert ask(client, "één", api, stream=stream) == "reply 1 to één"
                assert asyncio.run(later("two")) == "reply 2 to two"
    assert len(provider.requests) == 2


@pytest.mark.parametrize("api", API_NAMES)
def test_a_miss_is_neither_retried_nor_disguised(provider, player, api):
    with client_for(api, provider.url, max_retries=5) as client, use_cassette(player) as played:
        with pytest.raises(CassetteMiss, match="does not exist") as caught:
            ask(client, "x", api)
        assert len(played.errors) == 1
    assert type(pickle.loads(pickle.dumps(caught.value))) is CassetteMiss
    assert not provider.requests
    assert not player.exists()


@pytest.mark.parametrize(
    ("prompt", "change", "shown"),
    [
        ("Is y better than x?", {}, ["messages[0].content", "Is x better", "Is y better"]),
        ("Is x worse than y?", {}, ["x better than", "x worse than"]),
        ("Is x better than y?", {"model": "other"}, ["model", '"test-model"', '"other"']),
        ("Is x better than y?", {"reasoning_effort": "low"}, ["reasoning_effort", "(absent)"]),
        ("Is x better than y?", {"max_tokens": 7}, ["max_tokens", "7"]),
    ],
)
def test_a_changed_request_is_a_miss_that_shows_the_change(client, player, prompt, change, shown):
    with use_cassette(player, record=True):
        for each in ("Something else altogether", "Is x better than y?", "A third thing"):
            ask(client, each)
    with pytest.raises(CassetteMiss) as caught, use_cassette(player):
        ask(client, prompt, **change)
    assert [text for text in shown if text not in str(caught.value)] == []


def test_repeats_are_separate_draws(provider, client, player):
    answers = iter("ABAC")
    provider.respond = lambda request: next(answers)
    with use_cassette(player, record=True):
        assert [ask(client, "x") for _ in range(3)] == list("ABA")
    with use_cassette(player):
        assert [ask(client, "x") for _ in range(3)] == list("ABA")
        with pytest.raises(CassetteMiss, match="recorded 3 times"):
            ask(client, "x")
    for record in (True, False):
        with use_cassette(player, record=record):
            assert [ask(client, "x") for _ in range(4)] == list("ABAC")


@pytest.mark.parametrize("is_identical", [False, True])
def test_fifty_concurrent_calls_keep_their_replies_in_reverse(
    provider, client, player, is_identical
):
    reply, rng = numbered(), random.Random(0)
    provider.respond = lambda request: time.sleep(rng.random() / 100) or reply(request)

    def call(number):
        if not is_identical:
            return number, ask(client, f"q{number}")
        with draw("pair"), draw(number):
            return number, ask(client, "the same")

    with use_cassette(player, record=True), ThreadPoolExecutor(10) as pool:
        recorded = dict(pool.map(call, range(50)))
    with use_cassette(player), ThreadPoolExecutor(10) as pool:
        assert dict(pool.map(call, reversed(range(50)))) == recorded
    assert len(set(recorded.values())) == len(provider.requests) == 50


def test_labels_follow_tasks_and_a_wrong_one_is_a_miss(provider, player):
    provider.respond = numbered()

    async def both(*orders):
        async def one(order):
            with draw(order):
                return order, await ask_async(client, "Is x sound?")

        async with client_for("chat", provider.url, is_async=True) as client:
            return dict(await asyncio.gather(*map(one, orders)))

    with use_cassette(player, record=True):
        recorded = asyncio.run(both("AB", "BA"))
    with use_cassette(player):
        assert asyncio.run(both("BA", "AB")) == recorded
    with pytest.raises(CassetteMiss, match=r'draw\n.*"AB"\n.*"CD"'), use_cassette(player):
        asyncio.run(both("CD"))


def test_unlabelled_twins_keep_the_order_they_started_in_despite_a_retry(provider, player):
    has_started, other_is_done = threading.Event(), threading.Event()

    def respond(request):
        if not has_started.is_set():
            has_started.set()
            other_is_done.wait(10)
            return error(500, headers={"retry-after-ms": 1})
        return "to the first" if other_is_done.is_set() else "to the second"

    provider.respond = respond
    with client_for("chat", provider.url, max_retries=1) as client:
        with use_cassette(player, record=True), ThreadPoolExecutor() as pool:
            first = pool.submit(ask, client, "x")
            has_started.wait(10)
            second = ask(client, "x")
            other_is_done.set()
            assert [first.result(), second] == ["to the first", "to the second"]
        with use_cassette(player):
            assert [ask(client, "x"), ask(client, "x")] == ["to the first", "to the second"]


def test_tasks_of_one_thread_each_keep_their_own_cassette(provider, tmp_path):
    async def one(name, client):
        with use_cassette(tmp_path / name, record=True):
            await asyncio.sleep(0)
            await ask_async(client, name)

    async def both():
        async with client_for("chat", provider.url, is_async=True) as client:
            await asyncio.gather(one("a", client), one("b", client))

    asyncio.run(both())
    for name in "ab":
        (line,) = lines_in(tmp_path / name)
        assert line["request"]["body"]["messages"][0]["content"] == name


def test_three_failures_then_a_resume_makes_exactly_three_calls(provider, client, player):
    provider.respond = lambda request: error(500) if request.prompt in ("3", "7", "9") else None
    with use_cassette(player, record=True):
        for number in range(20):
            with suppress(openai.InternalServerError):
                ask(client, str(number))
    assert [line["stage"] for line in lines_in(player)].count("fault") == 3
    provider.respond, provider.requests = numbered(), []
    with use_cassette(player, record=True) as resumed:
        for number in range(20):
            ask(client, str(number))
    assert [request.prompt for request in provider.requests] == ["3", "7", "9"]
    assert (resumed.played, resumed.recorded) == (17, 3)


@pytest.mark.parametrize("fault", ["429", "401", "error in a 200", "html", "cut", "dropped"])
@pytest.mark.parametrize("api", API_NAMES)
def test_a_passing_fault_replays_and_the_next_recording_asks_again(provider, player, api, fault):
    def respond(request):
        whole = provider.whole(request)
        return {
            "429": error(429),
            "401": error(401),
            "error in a 200": error(200),
            "html": Http(200, b"<html>", {"content-type": "text/html"}),
            "cut": Http(200, whole.body[: whole.body.index(b"\n\n") + 2], whole.headers),
            "dropped": Http(200, whole.body, whole.headers, cut=True),
        }[fault]

    def outcome(record):
        with use_cassette(player, record=record):
            try:
                return ask(client, "x", api, stream=True)
            except Exception as failure:
                return type(failure), str(failure)

    provider.respond = respond
    with client_for(api, provider.url) as client:
        assert outcome(True) == outcome(False) != "mended"
        provider.respond = lambda request: "mended"
        assert [outcome(True), outcome(False), outcome(True)] == ["mended"] * 3
    assert len(provider.requests) == 2


def test_a_refusal_a_rejection_and_a_verdict_all_replay(provider, client, player):
    too_long = error(400, "prompt is too long", code="context_length_exceeded")
    replies = iter([Reply("refused", "", "m", 1, 1, refusal="No."), "B", too_long])
    provider.respond = lambda request: next(replies)
    for record in (True, False):
        with use_cassette(player, record=record):
            assert create(client, "chat", "x").choices[0].message.refusal == "No."
            assert ask(client, "x") == "B"
            with pytest.raises(openai.BadRequestError, match="too long"):
                ask(client, "long")


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_reply_is_stored_plain(provider, client, player, name, pack):
    provider.respond = lambda request: Http(
        200,
        pack(json.dumps(provider.whole(request, "plain").body).encode()),
        {"content-encoding": name},
    )
    for record in (True, False):
        with use_cassette(player, record=record):
            assert ask(client, "x") == "plain"


def test_other_calls_replay_too(provider, client, player):
    provider.files = {"binary": b"\xff\x00", "lines": b'{"a": 1}\n{"a": 2}\n'}
    for record in (True, False):
        with use_cassette(player, record=record):
            assert client.files.create(file=("x.jsonl", b"{}"), purpose="batch").id == "file_2"
            assert client.files.content("binary").content == b"\xff\x00"
            assert client.batches.list(after="one").data == []
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"{provider.url}/v1/files/lines/content") as answer:
                assert answer.read() == b'{"a": 1}\n{"a": 2}\n'
    assert len(provider.other_requests) == 4
    with pytest.raises(CassetteMiss, match="query"), use_cassette(player):
        client.batches.list(after="two")


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", API_NAMES)
def test_no_secret_reaches_the_disk_even_if_echoed(provider, player, api, stream, monkeypatch):
    monkeypatch.setenv("TEAM_TOKEN", "header-MARKER-012345")

    def respond(request):
        echo = [request.headers[name] for name in ("authorization", "x-team", "cookie")]
        whole = provider.whole(request, f"{echo} {request.path}")
        whole.headers |= {"set-cookie": "id=MARKER-set", "openai-organization": "org-MARKER"}
        return whole

    provider.respond = respond
    secrets = {
        "default_headers": {"x-team": "header-MARKER-012345", "cookie": "a=cookie-MARKER-012345"},
        "default_query": {"subscription-key": "query-MARKER-012345"},
    }
    with client_for(api, provider.url, **secrets) as client, use_cassette(player, record=True):
        assert ask(client, "x", api, stream=stream).count("MARKER") == 4
        ask(client, f"My key is {KEY}.", api)
    assert len(lines_in(player)) == 2
    assert b"MARKER" not in on_disk(player)


def test_no_credential_in_a_body_reaches_the_disk(provider, client, player):
    provider.files = {"sign-in": b'{"access_token": "ya29.MARKER-0123456789"}'}
    for record, token in ((True, "mcp-MARKER-0123456789"), (False, "another-0123456789")):
        tools = [{"type": "mcp", "server_label": "ours", "authorization": token}]
        with use_cassette(player, record=record):
            assert "access_token" in client.files.content("sign-in").json()
            assert ask(client, "x", "responses", tools=tools) == "reply 1 to x"
    assert b"MARKER" not in on_disk(player)


@pytest.mark.parametrize("api", ["messages", "chat"])
def test_replay_needs_no_key(provider, player, api):
    with client_for(api, provider.url) as client, use_cassette(player, record=True):
        said = ask(client, "x", api)
    provider.close()
    with use_cassette(player), client_for(api, "http://127.0.0.1:1", api_key=None) as client:
        assert ask(client, "x", api) == said
    assert not {"OPENAI_API_KEY", "ANTHROPIC_API_KEY"} & os.environ.keys()


@pytest.mark.parametrize("api", ["messages", "chat"])
def test_a_call_that_slips_past_vcrpy_never_goes_live(provider, player, api):
    class Upgraded(httpx2.HTTPTransport):
        handle_request = httpx2.HTTPTransport.handle_request

    class UpgradedAsync(httpx2.AsyncHTTPTransport):
        handle_async_request = httpx2.AsyncHTTPTransport.handle_async_request

    async def later():
        http = httpx2.AsyncClient(transport=UpgradedAsync(verify=False))
        async with client_for(api, provider.url, True, http_client=http) as client:
            await ask_async(client, "x", api)

    http = httpx2.Client(transport=Upgraded(verify=False))
    with client_for(api, provider.url, http_client=http) as client:
        ask(client, "this opens a connection", api)
        for call in (lambda: ask(client, "x", api),) * 2 + (lambda: asyncio.run(later()),):
            with pytest.raises(CassetteMiss, match="went round"), use_cassette(player):
                call()
        assert len(provider.requests) == 1
        ask(client, "the guard ends with the block", api)


def test_the_guard_stops_a_connection_to_another_machine(player, monkeypatch):
    reached = []
    monkeypatch.setattr("socket.getaddrinfo", lambda host, port: reached.append(host))
    monkeypatch.setattr("socket.socket.connect", lambda own, address: reached.append(address[0]))

    with use_cassette(player), socket.socket() as plug:
        socket.getaddrinfo("localhost", 1)
        plug.connect(("::1", 1))
        with pytest.raises(CassetteMiss):
            socket.getaddrinfo("provider.invalid", 1)
        with pytest.raises(CassetteMiss):
            plug.connect(("provider.invalid", 1))
    assert reached == ["localhost", "::1"]


def test_the_guard_sees_a_request_before_it_is_encrypted(player):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    one, other = socket.socketpair()
    options = {"server_hostname": "localhost", "do_handshake_on_connect": False}
    with other, context.wrap_socket(one, **options) as secure, use_cassette(player):
        secure.setblocking(False)
        in_memory = context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost")
        for send in (secure.sendall, in_memory.write):
            with pytest.raises(CassetteMiss):
                send(b"POST /v1/messages HTTP/1.1\r\n")


def test_a_swallowed_miss_is_raised_when_the_block_ends(client, player):
    with pytest.raises(CassetteMiss) as caught, use_cassette(player), suppress(Exception):
        ask(client, "x")
    assert "caught this error" in caught.value.__notes__[0]
    with pytest.raises(CassetteMiss), use_cassette(player):
        try:
            ask(client, "x")
        except Exception:
            raise ValueError("no verdict") from None


def test_a_full_disk_is_not_retried_into_more_paid_calls(provider, player, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    client = client_for("messages", provider.url, max_retries=3)
    with client, use_cassette(player, record=True), monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(RecordingIncomplete, match="No space"):
            ask(client, "x", "messages")
    assert len(provider.requests) == 1


def test_a_reply_that_arrives_after_the_block_is_kept(provider, client, player):
    has_started, has_ended = threading.Event(), threading.Event()
    provider.respond = lambda request: has_started.set() or (has_ended.wait(10) and "late")
    with ThreadPoolExecutor() as pool:
        with use_cassette(player, record=True):
            pool.submit(ask, client, "x")
            has_started.wait(10)
        has_ended.set()
    with use_cassette(player):
        assert ask(client, "x") == "late"


def test_the_order_of_arrival_does_not_change_the_order_of_lines(client, tmp_path):
    for name in ("abcd", "dbca"):
        with use_cassette(tmp_path / name, record=True):
            for prompt in name:
                ask(client, prompt)
    one, other = ([line["request"] for line in lines_in(tmp_path / n)] for n in ("abcd", "dbca"))
    assert one == other


WORKER = """
import os, sys
from judgetape import use_cassette
from tests.support.sdk_calls import ask, client_for
url, player, count = sys.argv[1:]
with use_cassette(player, record=True):
    client = client_for("chat", url)
    for number in range(int(count)):
        ask(client, f"q{number}")
    os.kill(os.getpid(), 9)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_process_killed_after_fifty_calls_keeps_them_under_any_hash_seed(
    provider, client, player
):
    command = [sys.executable, "-c", WORKER, provider.url, player, "50"]
    ended = subprocess.run(command, cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert ended.returncode == -signal.SIGKILL
    with use_cassette(player):
        for number in range(50):
            assert ask(client, f"q{number}") == f"reply {number + 1} to q{number}"


def test_two_recordings_of_one_draw_both_play(client, tmp_path, player):
    player.mkdir()
    for name in "ab":
        with use_cassette(tmp_path / name, record=True):
            ask(client, "x"), ask(client, "x")
        for path in (tmp_path / name).glob("*.jsonl"):
            for copy in (path.name, f"again-{name}.jsonl"):
                (player / copy).write_bytes(path.read_bytes())
    for record in (True, False):
        with use_cassette(player, record=record):
            assert [ask(client, "x") for _ in range(5)] == [f"reply {n} to x" for n in range(1, 6)]


def digest(body):
    url = "https://api.openai.com/v1/chat/completions"
    return RequestForms(Rules()).of(sent_of(Request("POST", url, body, {}))).digest


def test_the_digest_is_pinned():
    # printf %s '{"api":"chat","url":"https://api.openai.com/v1/chat/completions",
    # "body":{"messages":[{"content":"é","role":"user"}],"model":"m"}}' | sha256sum
    body = '{"model": "m", "messages": [{"role": "user", "content": "\\u00e9"}]}'
    assert digest(body) == "3d3a5990f473e676ee06a5d21a90e82472b5dc97e94d65005dd999c12f09868d"


def test_the_order_of_keys_is_no_miss_but_that_of_a_schemas_properties_is():
    def schema(*names, **inner):
        properties = dict.fromkeys(names, inner)
        return json.dumps({"text": {"format": {"schema": {"properties": properties}}}})

    assert digest(schema("why", "verdict")) != digest(schema("verdict", "why"))
    assert digest(schema("properties", a=1, b=2)) == digest(schema("properties", b=2, a=1))


@given(
    st.recursive(
        st.integers(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=8,
    )
)
def test_fixed_order_is_sorted_order_outside_schemas(value):
    assert json.dumps(in_fixed_order(value)) == json.dumps(value, sort_keys=True)


def test_a_vcrpy_without_our_hook_fails_loudly(provider, client, player, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(Cassette, "_append_filtered_request")
        with pytest.raises(InputError, match="vcrpy"), use_cassette(player, record=True):
            ask(client, "x")
    assert not provider.requests
    monkeypatch.setattr(Cassette, "append", lambda *_: None)
    with pytest.raises(InputError, match="unstored"), use_cassette(player, record=True):
        ask(client, "x")


def test_pytest_is_patched_only_within_a_block(player):
    before = pytest.RaisesExc.__exit__
    with use_cassette(player):
        pass
    assert pytest.RaisesExc.__exit__ is before
    assert not hasattr(before, "__wrapped__")


def test_damage_is_not_a_miss(client, player):
    with use_cassette(player, record=True):
        ask(client, "x")
    (path,) = player.glob("*.jsonl")
    path.write_text(path.read_text().replace(lines_in(player)[0]["digest"], "0" * 64))
    with pytest.raises(InputError, match="line 1: the cassette is damaged"), use_cassette(player):
        ask(client, "x")


def test_misuse_is_refused(tmp_path):
    (tmp_path / "old.yaml").touch()
    with pytest.raises(InputError, match="cassette import"), use_cassette(tmp_path / "old.yaml"):
        pass
    with pytest.raises(InputError, match="True or False"):
        use_cassette(tmp_path, record="none")
    assert not callable(use_cassette(tmp_path))
