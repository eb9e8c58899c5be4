"""Each provider's request, against a loopback server that takes only what that provider documents.

The lists of fields come from the providers' own SDKs and documentation.
"""

import json
from dataclasses import replace
from typing import NamedTuple

import pytest

from judgetape import CassetteMiss, InputError, Study
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.providers import PROVIDERS
from judgetape.protocols.call import render_call
from judgetape.protocols.inputs import sources_shown
from tests.support.provider import Http, error
from tests.support.studies import on_disk, pairs, recorded, write_study

STANDARD = {"protocols": ["standard"]}
VERDICT = json.dumps({"explanation": "", "verdict": "A"})
COMMON = {"model", "messages", "temperature", "stream", "response_format"}
USAGE, OLD, NEW = "stream_options", "max_tokens", "max_completion_tokens"


class Documented(NamedTuple):
    url: str
    variable: str | None
    fields: set
    formats: tuple = ("json_schema", "json_object")


SERVERS = {
    "gemini": Documented(
        "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", {USAGE, OLD}
    ),
    "openrouter": Documented(
        "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", {USAGE, OLD, NEW, "provider"}
    ),
    "mistral": Documented("https://api.mistral.ai/v1", "MISTRAL_API_KEY", {OLD}),
    "deepseek": Documented(
        "https://api.deepseek.com", "DEEPSEEK_API_KEY", {USAGE, OLD}, ("json_object",)
    ),
    "groq": Documented(
        "https://api.groq.com/openai/v1", "GROQ_API_KEY", {OLD, NEW}, ("json_object",)
    ),
    "together": Documented("https://api.together.ai/v1", "TOGETHER_API_KEY", {OLD}),
    "cerebras": Documented("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY", {USAGE, OLD, NEW}),
    "vllm": Documented("http://127.0.0.1:8000/v1", None, {USAGE, OLD, NEW}),
    "ollama": Documented("http://127.0.0.1:11434/v1", None, {USAGE, OLD}),
    "llama.cpp": Documented("http://127.0.0.1:8080/v1", None, {USAGE, OLD}),
    "lm-studio": Documented("http://127.0.0.1:1234/v1", None, {USAGE, OLD}, ("json_schema",)),
}


def strictly(fields, formats=("json_schema", "json_object")):
    def respond(request):
        body = request.body
        for field in body.keys() - COMMON - fields:
            return error(400, f"Unsupported parameter: '{field}'.")
        kind = body.get("response_format", {}).get("type")
        if kind not in (*formats, None):
            return error(400, "This response_format type is unavailable now")
        if kind == "json_object" and "json" not in str(body["messages"]).lower():
            return error(400, "Prompt must contain the word 'json'")
        return VERDICT

    return respond


@pytest.fixture(autouse=True)
def keys(no_real_credentials, monkeypatch):
    for name in ("OPENAI_ORG_ID", *(each.key_variable for each in PROVIDERS.values())):
        if name:
            monkeypatch.setenv(name, f"SECRET-of-{name}")


def record(cli, folder, judge, *options, exit_code=0):
    study = write_study(folder, judge, 1, **STANDARD)
    return cli("record", study, "--yes", *options, exit_code=exit_code).stderr


@pytest.mark.parametrize("name", SERVERS)
def test_a_provider_and_a_model_are_enough(cli, provider, tmp_path, monkeypatch, name):
    server = SERVERS[name]
    assert HostedSettings(provider=name, model="m").call_url == f"{server.url}/chat/completions"
    monkeypatch.setitem(PROVIDERS, name, replace(PROVIDERS[name], url=f"{provider.url}/v1"))
    provider.respond = strictly(server.fields, server.formats)
    record(cli, tmp_path, {"provider": name, "model": "m", "max_tokens": 900})
    assert len(provider.requests) == 2
    for request in provider.requests + provider.other_requests:
        secrets = [value for value in request.headers.values() if "SECRET" in value]
        assert secrets == ([f"Bearer SECRET-of-{server.variable}"] if server.variable else [])
    assert 900 in map(provider.requests[0].body.get, (OLD, NEW))
    assert not (name == "groq" and provider.requests[0].body.get("stream"))
    assert b"SECRET" not in on_disk(tmp_path)


def test_a_providers_key_goes_to_no_other_address(cli, provider, tmp_path):
    for name in ("mistral", "azure"):
        record(
            cli, tmp_path / name, {"provider": name, "model": "m", "base_url": f"{provider.url}/v1"}
        )
    assert "SECRET" not in str([it.headers for it in provider.requests + provider.other_requests])


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://mine.openai.azure.com", "AZURE_OPENAI_API_KEY"),
        ("http://mine.openai.azure.com", None),
        ("https://mine.openai.azure.com.example", None),
    ],
)
def test_azures_key_is_for_azures_hosts(url, variable):
    settings = HostedSettings(provider="azure", model="m", base_url=url)
    assert (settings.key_variable, settings.server_url) == (variable, f"{url}/openai/v1")


def test_azure(cli, provider, tmp_path):
    def judge(version):
        url = f"{provider.url}/v1?api-version={version}"
        key = {"api_key_env": "AZURE_OPENAI_API_KEY"}
        return {"provider": "azure", "model": "m", "base_url": url, "max_tokens": 900, **key}

    provider.respond = strictly({USAGE, NEW})
    record(cli, tmp_path, judge("2025-04-01"))
    request = provider.requests[0]
    assert request.headers["api-key"] == "SECRET-of-AZURE_OPENAI_API_KEY"
    assert ("authorization" in request.headers, request.body[NEW]) == (False, 900)
    with pytest.raises(CassetteMiss, match="2026-01-01"):
        Study.load(write_study(tmp_path, judge("2026-01-01"), 1, **STANDARD)).replay()


@pytest.mark.parametrize(
    ("server", "named", "mend"),
    [
        (strictly({USAGE, NEW}), 'omit = ["max_tokens"]', {"omit": [OLD]}),
        (strictly({OLD}), 'omit = ["stream_options"]', {"omit": [USAGE]}),
        (strictly({USAGE, OLD}, ["json_object"]), 'structured = "json"', {"structured": "json"}),
        (
            lambda it: error(400, "Streaming is not supported") if "stream" in it.body else VERDICT,
            "stream = false",
            {"stream": False},
        ),
    ],
)
def test_a_refusal_names_the_key_that_mends_it(cli, provider, tmp_path, server, named, mend):
    provider.respond = server
    judge = provider.judge(max_tokens=900, price={"input": 1, "output": 1})
    assert named in record(cli, tmp_path, judge, exit_code=2)
    record(cli, tmp_path, judge | mend, "--max-cost", 1)
    assert 900 in map(provider.requests[-1].body.get, (OLD, NEW))


@pytest.mark.parametrize("reply", [Http(404, b"404 page not found"), error(501, "Not implemented")])
def test_a_server_with_only_chat_is_not_blamed_on_the_model(cli, provider, tmp_path, reply):
    provider.respond = lambda request: reply
    message = record(cli, tmp_path, provider.judge("responses"), exit_code=2)
    assert 'api = "chat"' in message
    assert "retired" not in message


@pytest.mark.parametrize(
    ("change", "is_kept"),
    [
        ({"omit": ["store", USAGE, OLD]}, True),
        ({"provider": "llama.cpp"}, True),
        ({"headers_env": {"x-team": "TEAM"}}, True),
        ({"structured": "schema", "body": {}}, True),
        ({"body": {"top_p": 0.9}}, False),
        ({"omit": ["response_format"]}, False),
        ({"structured": "none"}, False),
    ],
)
def test_only_what_can_change_a_reply_is_in_the_digest(change, is_kept, provider):
    def request(judge):
        study = Study(data=pairs(1), judges={"it": judge}, protocols="standard")
        (task, _) = study.plan().work.unfinished
        call = render_call(task.protocol.stages[0], sources_shown(task.comparison, "AB"))
        return task.study.roster["it"].encoded_request(call, task.comparison)

    judge = provider.judge(max_tokens=9)
    assert (request(judge) == request(judge | change)) is is_kept


def test_body_is_merged_and_the_schema_is_shown_when_it_is_not_sent(cli, provider, tmp_path):
    provider.respond = lambda request: VERDICT
    body = {"top_p": 0.9, "reasoning": {"summary": "auto"}}
    record(cli, tmp_path, provider.judge("responses", effort="low", body=body, structured="none"))
    sent = provider.requests[0].body
    assert (sent["top_p"], sent["reasoning"]) == (0.9, {"effort": "low", "summary": "auto"})
    assert "text" not in sent
    assert '"enum": ["A", "B", "tie"]' in sent["input"][0]["content"]


def test_headers_come_from_the_environment_and_are_never_stored(
    cli, provider, tmp_path, monkeypatch
):
    judge = provider.judge(headers_env={"X-Token": "MY_TOKEN"})
    assert "MY_TOKEN is not set" in record(cli, tmp_path, judge, exit_code=2)
    monkeypatch.setenv("MY_TOKEN", "Token SECRET-0123456789abcdef")
    provider.respond = lambda it: VERDICT.replace('""', f'"{it.headers["x-token"].split()[1]}"')
    record(cli, tmp_path, judge)
    assert "[redacted]" in str(recorded(tmp_path / "study.toml"))
    assert b"SECRET" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    ("keys_given", "message"),
    [
        ({"body": {"messages": []}}, "A protocol writes the messages"),
        ({"omit": ["input"]}, "A protocol writes the messages"),
        ({"body": {"n": 3}}, "repeats"),
        ({"body": {NEW: 5}, "max_tokens": 9}, "second limit"),
        ({"body": {"seed": float("nan")}}, "body"),
        ({"headers_env": {"api-key": "sk-pasted-key"}}, "name of an environment variable"),
        ({"headers_env": {"two words": "KEY"}}, "no header"),
        ({"provider": "azure"}, "base_url"),
        ({"provider": "anthropic", "structured": "json"}, '"schema" or "none"'),
    ],
)
def test_bad_settings_are_refused(keys_given, message):
    with pytest.raises(InputError, match=message) as raised:
        HostedSettings.checked({"provider": "mistral", "model": "m"} | keys_given, "here")
    assert "sk-pasted" not in str(raised.value)


def test_a_provider_without_batches_is_priced_and_asked_live(cli, provider, tmp_path):
    judge = provider.judge(provider="cerebras", price={"input": 1, "output": 1})
    study = Study.load(write_study(tmp_path, judge, 1, **STANDARD))
    assert study.plan(batch=True).cost == study.plan().cost
    assert "at full price" in record(cli, tmp_path, judge, "--batch")
    assert provider.batches == {}


def test_an_old_sdk_is_named_before_any_call(cli, provider, tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda _: "1.109.1")
    message = record(cli, tmp_path, provider.judge(), exit_code=2)
    assert "needs openai>=3.77, and 1.109.1 is installed" in message
