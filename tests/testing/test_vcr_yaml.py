import copy
import json
import shutil
from contextlib import suppress
from io import StringIO

import httpx2
import pytest
import vcr
import yaml
from hypothesis import given
from hypothesis import strategies as st

from judgetape import Study, use_cassette
from judgetape.testing.intercept.sent import draw
from judgetape.testing.vcr_files.exporting import SIMULATED_URL
from judgetape.testing.vcr_files.importing import interactions_in
from tests.support.provider import API_NAMES, at_random, error
from tests.support.sdk_calls import KEY, ask, client_for, lines_in, numbered
from tests.support.studies import SIMULATED, on_disk, recorded, write_study


def conversation(url):
    said = []
    for api in API_NAMES:
        with client_for(api, url) as client:
            said += [ask(client, prompt, api) for prompt in ("z", "å", "z")]
            said.append(ask(client, "z", api, stream=True))
    return said


@pytest.mark.parametrize("matching", [{}, {"match_on": ["method", "uri", "body"]}])
def test_an_export_replays_in_stock_vcrpy(provider, tmp_path, cli, matching):
    provider.respond = numbered()
    with use_cassette(tmp_path / "player", record=True):
        said = conversation(provider.url)
    cli("cassette", "export", tmp_path / "player", tmp_path / "out.yaml")
    with vcr.use_cassette(tmp_path / "out.yaml", record_mode="none", **matching) as stock:
        assert conversation(provider.url) == said
        assert stock.all_played
    assert len(set(said)) == len(provider.requests) == 12


def test_what_stock_vcrpy_recorded_imports_and_replays(provider, tmp_path, cli):
    provider.respond = lambda request: error(500)
    with vcr.use_cassette(tmp_path / "in.yaml"):
        with suppress(Exception):
            conversation(provider.url)
        provider.respond = numbered()
        said = conversation(provider.url)
    assert KEY in (tmp_path / "in.yaml").read_text()
    command = ("cassette", "import", tmp_path / "in.yaml", tmp_path / "player")
    assert "Left out 1 failed call" in cli(*command).output
    assert "Added 0 calls" in cli(*command).output
    with use_cassette(tmp_path / "player"):
        assert conversation(provider.url) == said
    assert len(lines_in(tmp_path / "player")) == 12
    assert KEY.encode() not in on_disk(tmp_path / "player")


def test_labels_survive_the_round_trip(provider, tmp_path, cli):
    provider.respond = numbered()
    with client_for("chat", provider.url) as client:
        with use_cassette(tmp_path / "a", record=True), draw("BA"):
            ask(client, "x")
        cli("cassette", "export", tmp_path / "a", tmp_path / "a.yaml")
        cli("cassette", "import", tmp_path / "a.yaml", tmp_path / "b")
        with use_cassette(tmp_path / "b"), draw("BA"):
            assert ask(client, "x") == "reply 1 to x"


def test_a_study_exports_to_stock_vcrpy(tmp_path, cli):
    path = write_study(tmp_path, SIMULATED, 1, protocols=["standard"])
    Study.load(path).record(progress=False)
    cli("cassette", "export", path, tmp_path / "out.yaml")
    stock = vcr.use_cassette(tmp_path / "out.yaml", record_mode="none", match_on=["uri", "body"])
    with stock, client_for("chat", SIMULATED_URL.removesuffix("/v1")) as client:
        for line in recorded(path):
            reply = client.chat.completions.create(**line["request"]["body"])
            assert reply.to_dict() == line["response"]["body"]


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_study_takes_back_its_replies(provider, tmp_path, cli, is_ours):
    provider.respond = at_random
    path = write_study(tmp_path, provider.judge("messages"), labeller="judge")
    file = tmp_path / "calls.yaml"
    if is_ours:
        before = Study.load(path).record(progress=False)
        cli("cassette", "export", path, file)
    else:
        with vcr.use_cassette(file):
            before = Study.load(path).record(progress=False, concurrency=1)
    shutil.rmtree(tmp_path / "cassette")
    cli("cassette", "import", file, path)
    assert Study.load(path).replay().rows == before.rows
    cli("cassette", "verify", path)


def test_a_study_takes_back_its_variants_replies(tmp_path, provider, cli):
    variants = {"again": {"of": "evidence-lock"}}
    path = write_study(tmp_path, provider.judge(), protocols=["evidence-lock"], variants=variants)
    before = Study.load(path).record(progress=False)
    cli("cassette", "export", path, tmp_path / "calls.yaml")
    shutil.rmtree(tmp_path / "cassette")
    cli("cassette", "import", tmp_path / "calls.yaml", path)
    assert Study.load(path).replay().rows == before.rows


_SCALARS = (
    st.none() | st.booleans() | st.integers() | st.dates() | st.binary() | st.text("0.e~<:no \né")
)
_VALUES = st.recursive(_SCALARS, lambda it: st.lists(it) | st.dictionaries(_SCALARS, it))


@given(_VALUES, st.booleans())
def test_interactions_are_read_as_they_were_written(value, is_flow):
    # The second is written as an alias of the first.
    interactions = [value, value, {"own": copy.deepcopy(value)}]
    text = yaml.safe_dump({"interactions": interactions}, default_flow_style=is_flow)
    assert list(interactions_in(StringIO(text))) == interactions


def test_merged_keys_give_way_to_a_mapping_s_own():
    text = "x: &x {a: 1, b: 1}\ninteractions:\n- {a: 2, <<: [*x, {b: 3, c: 3}]}\n- <<: *x\n  b:"
    assert list(interactions_in(StringIO(text))) == [{"a": 2, "b": 1, "c": 3}, {"a": 1, "b": None}]


@pytest.mark.parametrize("query", ["", "&key=DUMMY"])
@pytest.mark.parametrize("key", ["none", "AIza0123456789abcdef"])
def test_a_key_that_vcrpy_filtered_is_no_miss(tmp_path, cli, query, key):
    request = {"method": "GET", "uri": f"http://localhost/a?q=1{query}", "body": "", "headers": {}}
    response = {"status_code": 200, "content": "hello", "headers": {}}
    (tmp_path / "in.yaml").write_text(
        json.dumps({"interactions": [{"request": request, "response": response}]})
    )
    cli("cassette", "import", tmp_path / "in.yaml", tmp_path / "player")
    with use_cassette(tmp_path / "player"):
        assert httpx2.get(f"http://localhost/a?q=1&key={key}", verify=False).text == "hello"


def test_the_older_form_of_response_imports(tmp_path, cli):
    request = {"method": "GET", "uri": "http://localhost/v1/models", "body": "", "headers": {}}
    response = {"status_code": 200, "content": "hello", "headers": {}}
    (tmp_path / "in.yaml").write_text(
        json.dumps({"interactions": [{"request": request, "response": response}]})
    )
    cli("cassette", "import", tmp_path / "in.yaml", tmp_path / "player")
    assert lines_in(tmp_path / "player")[0]["response"]["text"] == "hello"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is not a vcrpy cassette"),
        ("a: 1", "is not a vcrpy cassette"),
        (yaml.dump({"interactions": [{"request": 1}]}), "is not a vcrpy cassette"),
        ("a: 1\nb: [sk-MARKER", "is not valid YAML"),
    ],
)
def test_a_file_that_is_no_cassette_is_refused(tmp_path, cli, text, message):
    (tmp_path / "in.yaml").write_text(text)
    said = cli("cassette", "import", tmp_path / "in.yaml", tmp_path / "player", exit_code=2).output
    assert message in said
    assert "MARKER" not in said
    assert not (tmp_path / "player").exists()


def test_an_export_overwrites_no_input(tmp_path, cli):
    path = write_study(tmp_path, SIMULATED)
    before = on_disk(tmp_path)
    cli("cassette", "export", path, tmp_path / "pairs.jsonl", exit_code=2)
    assert "no calls" in cli("cassette", "export", path, tmp_path / "x.yaml", exit_code=2).output
    assert on_disk(tmp_path) == before
