import pytest

from tests.support.studies import on_disk, write_study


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
