import pytest

from judgetape.api.study import Study, definition_of
from tests.support.studies import on_disk, pairs, write_study


@pytest.mark.parametrize(("header", "named"), [("anthropic-beta", []), ("X-Tenant", ["x-tenant"])])
def test_a_header_that_steers_the_reply_is_a_miss(
    cli, provider, tmp_path, monkeypatch, header, named
):
    def record(**settings):
        provider.requests.clear()
        study = write_study(tmp_path, provider.judge(**settings), 1, protocols=["standard"])
        cli("record", study, "--yes")
        return len(provider.requests)

    settings = {"headers_env": {header: "STEER", "x-trace": "TRACE"}}
    settings |= {"match_headers": named} if named else {}
    assert record() == 2
    for steer, trace, calls in (("MARKER", "1", 2), ("MARKER", "2", 0), ("other", "2", 2)):
        monkeypatch.setenv("STEER", steer)
        monkeypatch.setenv("TRACE", trace)
        cli("replay", tmp_path, exit_code=int(steer == "other"))
        assert record(**settings) == calls
    monkeypatch.delenv("STEER")
    cli("replay", tmp_path)
    assert (b"MARKER" in on_disk(tmp_path / "cassette")) == (not named)


def test_a_credential_in_body_is_refused_before_any_call(cli, provider, tmp_path):
    body = {"search": {"headers": {"X-Api-Key": "MARKER"}}}
    study = write_study(tmp_path, provider.judge(body=body))
    said = cli("record", study, "--yes", exit_code=2).stderr
    assert "X-Api-Key" in said
    assert "MARKER" not in said
    assert not provider.requests


def test_the_headers_that_the_sdk_adds_are_marked_where_they_are_known(monkeypatch):
    study = Study(data=pairs(1), judges={"it": {"provider": "anthropic", "model": "m"}})
    marks = definition_of(study).roster["it"].marks
    assert marks() == {}
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    assert marks() == {"headers": ""}
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "x-trace: 1\nAnthropic-Beta: long")
    assert marks() == {"headers": "anthropic-beta=long"}
