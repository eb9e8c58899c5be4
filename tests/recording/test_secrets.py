import json
from dataclasses import replace

import pytest

from judgetape.judges.providers import PROVIDERS
from tests.support.provider import API_NAMES, Http, Provider, error
from tests.support.studies import on_disk, write_study

STANDARD = {"protocols": ["standard"]}
ENVIRONMENT = {
    "ANTHROPIC_API_KEY": "SECRET-anthropic-key-0123",
    "ANTHROPIC_AUTH_TOKEN": "SECRET-anthropic-token-0123",
    "ANTHROPIC_CUSTOM_HEADERS": "x-team: SECRET-anthropic-header\nUser-Agent: SECRET-agent",
    "OPENAI_API_KEY": "SECRET-openai-key-0123",
    "OPENAI_ORG_ID": "SECRET-organisation",
    "OPENAI_PROJECT_ID": "SECRET-project-0123",
    "OPENAI_CUSTOM_HEADERS": "x-team: SECRET-openai-header\nAuthorization: Bearer SECRET-custom",
}


@pytest.fixture(autouse=True)
def secrets(no_real_credentials, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def provider_at_home(provider, monkeypatch):
    """The loopback server, in the place of both providers' own addresses."""
    monkeypatch.setitem(PROVIDERS, "anthropic", replace(PROVIDERS["anthropic"], url=provider.url))
    monkeypatch.setitem(PROVIDERS, "openai", replace(PROVIDERS["openai"], url=f"{provider.url}/v1"))
    provider.model = Http(200, {"id": "m"})
    return provider


@pytest.mark.parametrize("api", API_NAMES)
@pytest.mark.parametrize("mode", [[], ["--batch"]])
def test_a_base_url_gets_no_providers_secret(cli, provider, tmp_path, api, mode):
    cli("record", write_study(tmp_path, provider.judge(api), 1, **STANDARD), "--yes", *mode)
    for request in provider.requests + provider.other_requests:
        assert "authorization" not in request.headers
        assert "SECRET" not in str(request.headers)


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_a_provider_gets_its_own_secrets_only(cli, provider_at_home, tmp_path, name):
    study = write_study(tmp_path, {"provider": name, "model": "m"}, 1, **STANDARD)
    cli("record", study, "--yes")
    sent = str(provider_at_home.requests[0].headers)
    assert f"SECRET-{name}-header" in sent
    assert f"SECRET-{({'anthropic', 'openai'} - {name}).pop()}" not in sent
    assert ("SECRET-organisation" in sent) == (name == "openai")
    assert b"SECRET" not in on_disk(tmp_path)


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [(error(401), "Check the key in OPENAI_API_KEY"), (error(404), "Set `model` to a current one")],
)
def test_a_provider_is_asked_about_key_and_model(cli, provider_at_home, tmp_path, reply, remedy):
    provider_at_home.model = reply
    study = write_study(tmp_path, {"provider": "openai", "model": "gpt-5"})
    assert remedy in cli("record", study, "--yes", exit_code=2).stderr
    assert provider_at_home.requests == []


@pytest.mark.parametrize("status", [200, 400, 401])
def test_echoed_secrets_reach_no_file_or_message(cli, provider, tmp_path, monkeypatch, status):
    def echo(request):
        heard = f"{request.path} {request.headers['authorization']}"
        reply = provider.whole(request, json.dumps({"explanation": heard, "verdict": "A"}))
        reply = reply if status == 200 else error(status, f"prompt is too long: {heard}")
        reply.headers["set-cookie"] = "SECRET-cookie"
        return reply

    provider.respond = echo
    monkeypatch.setenv("MY_KEY", "SECRET-my-own-key-0123")
    url = f"{provider.url}/v1?token=SECRET-in-the-query"
    study = write_study(tmp_path, provider.judge(base_url=url, api_key_env="MY_KEY"), **STANDARD)
    result = cli("record", study, "--yes", exit_code={200: 0, 400: 3, 401: 2}[status])
    assert "token=SECRET-in-the-query" in provider.requests[0].path
    assert "SECRET" not in result.output
    assert b"SECRET" not in on_disk(tmp_path / "cassette")


@pytest.mark.parametrize("name", ["anthropic", "openai"])
def test_the_environment_cannot_redirect_calls(cli, provider_at_home, tmp_path, monkeypatch, name):
    with Provider() as elsewhere:
        monkeypatch.setenv(f"{name.upper()}_BASE_URL", elsewhere.url)
        study = write_study(tmp_path, {"provider": name, "model": "m"})
        assert f"{name.upper()}_BASE_URL is set" in cli("record", study, "-y", exit_code=2).stderr
        assert elsewhere.other_requests == provider_at_home.other_requests == []


def test_a_redirect_is_not_followed(cli, provider, tmp_path):
    with Provider() as elsewhere:
        provider.respond = lambda it: Http(307, headers={"location": elsewhere.url + it.path})
        cli("record", write_study(tmp_path, provider.judge()), "--yes", exit_code=2)
        assert elsewhere.requests == []


def test_a_missing_key_stops_every_judge_before_any_call(cli, provider, tmp_path):
    judges = {"one": provider.judge(), "two": provider.judge(api_key_env="NO_SUCH_KEY")}
    message = cli("record", write_study(tmp_path, judges), "--yes", exit_code=2).stderr
    assert "judges.two: NO_SUCH_KEY is not set" in message
    assert provider.requests == provider.other_requests == []


@pytest.mark.parametrize("api", ["messages", "chat"])
def test_calls_to_this_machine_pass_no_proxy(cli, provider, tmp_path, monkeypatch, api):
    with type(provider)() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        cli("record", write_study(tmp_path, provider.judge(api), 1), "--yes")
    assert (len(provider.requests), proxy.requests, proxy.other_requests) == (14, [], [])


def test_a_proxy_that_cannot_be_used_is_bad_input(cli, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("https_proxy", provider.url.replace("http://", "odd://me:PASSWORD@"))
    monkeypatch.setenv("no_proxy", "")
    study = write_study(tmp_path, provider.judge(base_url=provider.url.replace("http", "https")))
    message = cli("record", study, "--yes", exit_code=2).stderr
    assert "HTTPS_PROXY" in message
    assert "PASSWORD" not in message
