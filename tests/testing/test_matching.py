import json
import re
import socket
import urllib.request
from uuid import uuid4

import httpx2
import pytest

from judgetape import CassetteMiss, InputError, use_cassette
from judgetape.cassettes.recording import Provenance, Response, encode_request, new_recording
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey
from judgetape.testing.intercept.rules import Rules
from tests.support.provider import Http
from tests.support.sdk_calls import ask, client_for, lines_in, numbered
from tests.support.studies import on_disk


@pytest.fixture
def http():
    """Answered within this process, with the number of the call."""
    seen = []

    def answer(request):
        seen.append(request)
        return httpx2.Response(200, text=str(len(seen)))

    with httpx2.Client(transport=httpx2.MockTransport(answer), base_url="http://localhost") as made:
        yield made


@pytest.fixture
def client(provider):
    provider.respond = numbered()
    with client_for("chat", provider.url) as made:
        yield made


PARAMETERS = """keyword country_code code author max_tokens page_token pageToken sort_key design
assertion pass method_signature is_secret"""


@pytest.mark.parametrize("path", ["/search", "/v1/chat/completions"])
@pytest.mark.parametrize(
    ("recorded", "asked"),
    [
        *((f"{name}=cats", f"{name}=dogs") for name in PARAMETERS.split()),
        ("by=a&by=b", "by=b&by=a"),
        ("q=%ff", "q=%fe"),
        ("keyword=cats", ""),
    ],
)
def test_any_other_query_is_a_miss(http, tmp_path, path, recorded, asked):
    with use_cassette(tmp_path, record=True):
        http.post(f"{path}?{recorded}")
    with pytest.raises(CassetteMiss, match="query"), use_cassette(tmp_path):
        http.post(f"{path}?{asked}")


@pytest.mark.parametrize("keys", [("MARKER-0123456789abcdef", "x y"), ("MARKER1x2", "a" * 40)])
@pytest.mark.parametrize(
    "sending",
    [
        lambda key: {"params": {"q": "cats", "key": key}},
        lambda key: {"params": {"apiKey": key, "X-Amz-Signature": key, "access_token": key}},
        lambda key: {"json": {"q": "cats", "api_key": key, "options": {"apiKey": key}}},
        lambda key: {"json": {"tools": [{"authorization": f"Bearer {key}"}]}},
        lambda key: {"data": {"grant_type": "a", "client_secret": key, "assertion": f"eyJ{key}"}},
    ],
)
def test_matching_never_depends_on_a_secret(http, tmp_path, keys, sending):
    for record, key in zip((True, False), keys, strict=True):
        with use_cassette(tmp_path, record=record):
            assert http.post("/search", **sending(key)).text == "1"
    assert b"MARKER" not in on_disk(tmp_path)


def test_a_released_recording_with_a_short_key_in_its_body_still_plays(http, tmp_path):
    request = {"api": "POST", "url": "http://localhost/search", "body": {"api_key": "none"}}
    call = (encode_request(request), Response(200, {"a": 1}), Provenance())
    with Cassette(tmp_path) as cassette:
        cassette.append(new_recording(JudgmentKey("", "", "", "", "", 1), "", 1, *call))
    with use_cassette(tmp_path):
        assert http.post("/search", json={"api_key": "none"}).json() == {"a": 1}


def test_the_miss_names_ignore_which_then_finds_the_paid_calls(provider, client, tmp_path):
    def program():
        return [ask(client, "x", metadata={"run": uuid4().hex, "team": "a"}) for _ in range(2)]

    with use_cassette(tmp_path, record=True):
        seen = program()
    with pytest.raises(CassetteMiss) as miss, use_cassette(tmp_path):
        program()
    assert "normalize" not in str(miss.value)
    ignore = json.loads(re.search(r"ignore=(.*)\.", str(miss.value))[1])
    assert ignore == ["metadata.run"]
    with use_cassette(tmp_path, ignore=ignore):
        assert program() == seen
        with pytest.raises(CassetteMiss, match=r"metadata\.team"):
            ask(client, "x", metadata={"run": "1", "team": "b"})
    assert len(provider.requests) == 2


@pytest.mark.parametrize(
    ("path", "body", "left"),
    [
        ("a.b", {"a": {"b": 1}, "c": 2}, {"c": 2}),
        ("a.b", {"a": 5}, {"a": 5}),
        ("m.*.id", {"m": [{"id": 1, "t": 2}, 3]}, {"m": [{"t": 2}, 3]}),
        ("m.id", {"m": [{"id": 1}, {"id": 2}]}, {"m": [{}, {}]}),
        ("m[1].id", {"m": [{"id": 1}, {"id": 2}]}, {"m": [{"id": 1}, {}]}),
    ],
)
def test_dotted_paths(path, body, left):
    assert Rules.of([path]).matched_part(body, "") == left


def test_a_query_parameter_can_be_ignored(http, tmp_path):
    for record in (True, False):
        with use_cassette(tmp_path, record=record, ignore=["?at"]):
            assert http.get("/search", params={"q": "cats", "at": uuid4().hex}).text == "1"


def without_dates(body):
    for message in body["messages"]:
        message["content"] = re.sub(r"\d{4}-\d\d-\d\d", "DATE", message["content"])
    return body


def test_normalize_changes_what_is_matched_and_not_what_is_sent(provider, client, tmp_path):
    with use_cassette(tmp_path, record=True, normalize=without_dates):
        said = ask(client, "Today is 2026-01-01.")
    assert said == "reply 1 to Today is 2026-01-01."
    with use_cassette(tmp_path, normalize=without_dates):
        assert ask(client, "Today is 2026-01-02.") == said
        with pytest.raises(CassetteMiss, match="Tomorrow"):
            ask(client, "Tomorrow is 2026-01-02.")
    with pytest.raises(CassetteMiss, match="normalize=") as miss, use_cassette(tmp_path):
        ask(client, "Today is 2026-01-02.")
    assert "ignore=" not in str(miss.value)


def test_a_normalize_may_know_only_todays_date_and_a_rule_may_change(client, tmp_path):
    def without(today):
        return lambda body: json.loads(json.dumps(body).replace(today, "TODAY"))

    for today, normalize, record in (
        ("2026-01-01", without("2026-01-01"), True),
        ("2026-01-02", without("2026-01-02"), False),
        ("2026-01-03", without_dates, False),
    ):
        with use_cassette(tmp_path, record, normalize=normalize):
            assert ask(client, today) == "reply 1 to 2026-01-01"


@pytest.mark.parametrize("normalize", [lambda body: None, lambda body: body["absent"], set])
def test_a_faulty_normalize_is_refused_before_any_call(provider, client, tmp_path, normalize):
    with pytest.raises(InputError, match="normalize"), use_cassette(tmp_path, True, [], normalize):
        ask(client, "x")
    assert not provider.requests


def test_the_miss_names_passthrough_which_lets_only_that_address_by(provider, client, tmp_path):
    provider.model = Http(200, b"weights")
    url = f"{provider.url}/v1/models/m"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(CassetteMiss) as miss, use_cassette(tmp_path):
        opener.open(url)
    passthrough = json.loads(re.search(r"passthrough=(.*)\.", str(miss.value))[1])
    for record in (True, False):
        with use_cassette(tmp_path, record=record, passthrough=passthrough):
            assert opener.open(url).read() == httpx2.get(url, verify=False).content == b"weights"
            assert ask(client, "x") == "reply 1 to x"
    assert (len(provider.other_requests), len(lines_in(tmp_path))) == (4, 1)


def test_the_guard_lets_a_passing_host_be_reached(tmp_path, monkeypatch):
    reached = []
    monkeypatch.setattr("socket.getaddrinfo", lambda host, port: [(0, 0, 0, "", ("its-ip", port))])
    monkeypatch.setattr("socket.socket.connect", lambda own, address: reached.append(address[0]))
    with use_cassette(tmp_path, passthrough=["*.hub.invalid/files"]), socket.socket() as plug:
        plug.connect(socket.getaddrinfo("cdn.hub.invalid", 443)[0][4])
        with pytest.raises(CassetteMiss):
            socket.getaddrinfo("provider.invalid", 443)
    assert reached == ["its-ip"]


@pytest.mark.parametrize(
    ("pattern", "url", "passes"),
    [
        ("hub.test", "https://hub.test/a/b?c=d", True),
        ("hub.test", "http://HUB.test:8080", True),
        ("hub.test", "https://hub.test.other.test/", False),
        ("hub.test", "https://other.test/?from=https://hub.test/", False),
        ("*.hub.test", "https://cdn.hub.test/a", True),
        ("https://hub.test/files", "https://hub.test/files/a", True),
        ("https://hub.test/files", "https://hub.test/files-2", False),
        ("https://hub.test/files", "http://hub.test/files", False),
        ("*/side/*", "http://127.0.0.1:1/v1/side/a.json", True),
        ("*.json", "http://127.0.0.1:1/prices.json", True),
        ("/side", "http://127.0.0.1:1/side/a", True),
        ("localhost:11434", "http://localhost:8000/", False),
    ],
)
def test_url_patterns(pattern, url, passes):
    assert Rules.of(passthrough=[pattern]).lets_pass(url) == passes


@pytest.mark.parametrize("rule", [{"ignore": [1]}, {"ignore": ["a..b"]}, {"normalize": "lower"}])
def test_a_bad_rule_is_refused(tmp_path, rule):
    with pytest.raises(InputError, match=next(iter(rule))):
        use_cassette(tmp_path, **rule)


@pytest.mark.parametrize(
    "values",
    [
        ("maths", "law"),
        ("high_school_mathematics", "report-2026-01-01.json"),
        ("0b5c1e52-7d0e-4f0a-9d47-1f6b0c2a9e11", "7c9e6679-7425-40de-944b-e07fc1f90ae7", "law"),
    ],
)
@pytest.mark.parametrize("name", ["key", "token"])
@pytest.mark.parametrize("place", ["params", "data"])
def test_a_key_that_is_data_keeps_its_reply(http, tmp_path, place, name, values):
    def replies(values):
        return {value: http.post("/search", **{place: {name: value}}).text for value in values}

    with use_cassette(tmp_path, record=True):
        recorded = replies(values)
    with use_cassette(tmp_path):
        assert replies(reversed(values)) == recorded
    for value in values:
        with use_cassette(tmp_path / "one-by-one", record=True):
            recorded |= replies([value])
    with use_cassette(tmp_path / "one-by-one"):
        assert replies(reversed(values)) == recorded
    assert len(set(recorded.values())) == len(values)


def test_a_stand_in_replays_only_where_a_credential_was_recorded(http, tmp_path, monkeypatch):
    monkeypatch.setenv("MAPS_KEY", "plain")
    with use_cassette(tmp_path, record=True):
        http.get("/search")
        http.get("/search?key=maths&token=abcdef0123456789")
        http.get("/maps?key=plain")
    monkeypatch.delenv("MAPS_KEY")
    with use_cassette(tmp_path):
        assert http.get("/search?key=maths&token=none").text == "2"
        assert http.get("/maps?key=none").text == "3"
        for query in ("key=law", "key=law&token=none"):
            with pytest.raises(CassetteMiss):
                http.get(f"/search?{query}")


@pytest.mark.parametrize(
    "name", ["anthropic-beta", "azureml-model-deployment", "x-portkey-config", "X-Tenant"]
)
def test_a_header_that_steers_the_reply_must_match(http, tmp_path, name):
    rules = {"match_headers": [name]} if name == "X-Tenant" else {}

    def ask_with(value):
        return http.get("/a", headers={"x-trace": uuid4().hex} | ({name: value} if value else {}))

    for record, values in ((True, ["", "a"]), (True, ["b"]), (False, ["b", "a", ""])):
        with use_cassette(tmp_path, record, **rules):
            for value in values:
                assert ask_with(value).text == {"": "1", "a": "2", "b": "3"}[value]
    with pytest.raises(CassetteMiss, match=name.lower()), use_cassette(tmp_path, **rules):
        ask_with("c")


def test_the_order_of_beta_features_is_no_miss(http, tmp_path):
    for record, features in ((True, "a,b"), (False, "b, a")):
        with use_cassette(tmp_path, record):
            assert http.get("/a", headers={"anthropic-beta": features}).text == "1"
