"""One rule finds a credential by its name, for recording and for `verify`."""

import json
from urllib.parse import quote, urlencode

import httpx2
import pytest
import yaml

from judgetape import CassetteMiss, use_cassette
from judgetape.cassettes.recording import Provenance, Response, encode_request, new_recording
from judgetape.cassettes.store import Cassette
from judgetape.core.judgment import JudgmentKey
from tests.support.studies import on_disk

SECRET = "MARKER/0123456789+abcdef=="
NAMES = """password Password user[password] pass_phrase token github_token access_token accessToken
ACCESS-TOKEN accesstoken SecretAccessKey SessionToken X-Api-Key client_secret private_key
db_pass dbpassword signing_key AccountKey code_verifier"""
FORMATS = {
    "json": lambda name, value: json.dumps({"a": [{name: value}], "kept": "yes"}, indent=1),
    "form": lambda name, value: urlencode({name: value, "kept": "yes"}),
    "xml": lambda name, value: "<r><s:{0} n='1'>{1}</s:{0}><kept>yes</kept></r>".format(
        plain(name), value
    ),
    "yaml": lambda name, value: f"---\na:\n  - {plain(name)}: {value}\nkept: yes\n",
    "env": lambda name, value: f'KEPT=yes\r\nexport {plain(name)}="{value}"\r\n',
    "stream": lambda name, value: f"data: {json.dumps({name: value})}\n\ndata: yes\n\n",
}


def plain(name):
    return name.replace("[", ".").strip("]")


def answering(text):
    transport = httpx2.MockTransport(lambda request: httpx2.Response(200, text=text))
    return httpx2.Client(transport=transport, base_url="http://localhost")


def store_as_released(folder, response, **request):
    encoded = encode_request({"api": "POST", "url": "http://localhost/a", **request})
    key = JudgmentKey("", "", "", "", "", 1)
    with Cassette(folder) as cassette:
        cassette.append(new_recording(key, "", 1, encoded, response, Provenance()))


@pytest.mark.parametrize("form", FORMATS)
def test_any_spelling_in_any_format_is_redacted_and_found(tmp_path, cli, form):
    for number, name in enumerate(NAMES.split()):
        text = FORMATS[form](name, SECRET)
        with answering(text) as http:
            with use_cassette(tmp_path / "new", record=True):
                assert http.get(f"/{number}").text == text
            with use_cassette(tmp_path / "new"):
                assert "yes" in http.get(f"/{number}").text
        store_as_released(tmp_path / "old", Response(200, text=text))
    assert b"MARKER" not in on_disk(tmp_path / "new")
    cli("cassette", "verify", tmp_path / "new")
    found = cli("cassette", "verify", tmp_path / "old", "--json", exit_code=1).stdout
    assert len(json.loads(found)["secrets"]) == len(NAMES.split())
    assert "MARKER" not in found


@pytest.mark.parametrize(
    "sending",
    [
        lambda secret: {"json": {"user": "ann", "password": secret}},
        lambda secret: {"json": {"tools": [{"headers": {"X-Api-Key": secret}}]}},
        lambda secret: {"json": {"headers": [{"name": "X-Api-Key", "value": secret}]}},
        lambda secret: {"json": {"authentication": {"key": secret, "type": "api_key"}}},
        lambda secret: {"json": {"client_secret": {"value": secret, "expires_at": 1}}},
        lambda secret: {"json": {"server_url": f"http://localhost/?a=1&api_key={quote(secret)}"}},
        lambda secret: {"json": {"database": f"postgres://ann:{quote(secret)}@localhost/a"}},
        lambda secret: {"json": {"body": json.dumps({"password": secret})}},
        lambda secret: {"json": {"password": 1234 * len(secret)}},
        lambda secret: {"content": f"user: ann\npassword: '{secret}'\n"},
        lambda secret: {"data": {"user[password]": secret}},
        lambda secret: {"data": {"password": secret}, "files": {"file": b"x"}},
        lambda secret: {"content": f"<SignIn><Password>{secret}</Password></SignIn>"},
    ],
)
def test_a_sign_in_with_a_short_password_replays_with_a_stand_in(tmp_path, sending):
    with answering('{"token": "MARKER123"}') as http:
        for record, password in ((True, "MARK é!"), (False, "none")):
            with use_cassette(tmp_path, record=record):
                token = http.post("/sign-in", **sending(password)).json()["token"]
                http.post("/next", json={"session": token}, params={"token": token})
    assert b"MARK" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    "body",
    [
        {"assertion": "the-sum-of-two-even-numbers-is-even"},
        {"content": [{"token": "token_id:1234567", "logprob": -0.5}]},
        {"bytes": [45], "logprob": -1.5, "token": "-" * 32},
        {"type": "thinking", "signature": "EqQBCgIYAhIM1gbcDa9GJwZA2b3hGgxBdjrkzLoky3dl1pk"},
        {"key": "0b5c1e52-7d0e-4f0a-9d47-1f6b0c2a9e11", "next_page_token": "Cg9hYmNkZWYxMjM0NTY3"},
        {"prompt": '{"password": "in a text"} <password>x</password>', "token": "ETH"},
        {"name": "city", "value": "0b5c1e52-7d0e-4f0a", "url": "http://localhost/?key=maths"},
        {"bos_token": "begin_of_text_marker", "pwd": "/home/ann", "sig": "take 1 tablet daily"},
        {"required": ["password", "user"], "eos_token": "<|end_of_sentence|>"},
    ],
)
def test_ordinary_data_is_kept_and_matched(tmp_path, cli, body):
    changed = {name: f"{value}s" if type(value) is str else value for name, value in body.items()}
    with answering(json.dumps(body)) as http:
        for record in (True, False):
            with use_cassette(tmp_path, record=record):
                assert http.post("/a", json=body).json() == body
        if changed != body:
            with pytest.raises(CassetteMiss), use_cassette(tmp_path):
                http.post("/a", json=changed)
    cli("cassette", "verify", tmp_path)


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        ({"password": "hunter2"}, {"password": "hunter2"}),
        ({"assertion": "[redacted]"}, {"assertion": "a-long-ordinary-value"}),
        ({"api_key": "[redacted]", "token": SECRET}, {"api_key": "none", "token": SECRET}),
    ],
)
@pytest.mark.parametrize("ignore", [[], ["run"]])
def test_a_released_call_matches_as_it_did(tmp_path, stored, sent, ignore):
    store_as_released(tmp_path, Response(200, text="old"), body=stored)
    with answering("new") as http:
        for record in (True, False):
            with use_cassette(tmp_path, record, ignore):
                ask = {"json": sent, "headers": {"anthropic-beta": "b"}, "params": {"key": "law"}}
                assert [http.post("/a", **ask).text for _ in range(2)] == ["old", "new"]


def texts_in(value):
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts_in(inner)
    elif isinstance(value, str):
        yield value


def test_nothing_in_real_replies_is_taken_for_a_credential(shared):
    from judgetape.cassettes.credentials import credentials_in

    bodies = [path.read_bytes() for path in (shared / "data").rglob("*.json*")]
    for path in (shared / "wire").glob("*.yaml"):
        calls = list(yaml.safe_load_all(path.read_text()))
        bodies += [json.dumps(calls, default=str).encode()]
        bodies += [
            text.encode() for text in texts_in(calls) if text.startswith(("{", "event", "data"))
        ]
    assert len(bodies) > 50
    assert [field.name for body in bodies for field in credentials_in(body)] == []


def test_a_sentence_after_a_credentials_name_is_kept(tmp_path):
    text = "Password: must have twelve characters\ntoken: ETH\n"
    for record in (True, False):
        with answering(text) as http, use_cassette(tmp_path, record=record):
            assert http.get("/rules").text == text
