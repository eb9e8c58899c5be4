import json

import pytest

from judgetape.core import limits
from judgetape.protocols.call import read_reply
from judgetape.protocols.protocol import load_protocol
from judgetape.protocols.rules import record_parser
from judgetape.protocols.schema import completed
from tests.support.asking import showing
from tests.support.studies import MINE

TEXT = {"type": "string"}


def holding(inner, **keywords):
    return {"type": "object", "properties": {"x": inner}, **keywords}


def listing(inner, **keywords):
    return {"type": "array", "items": inner, **keywords}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        (holding("string"), "schema.x: needs a type"),
        (holding(listing({"type": "date"})), "schema.x.items: needs a type"),
        (holding(listing(TEXT, minItems=2)), "minItems must be 0 or 1"),
        (holding(listing(TEXT, minItems=True)), "minItems must be 0 or 1"),
        (holding({**TEXT, "enum": ["a", 1]}), "enum must be a list of string"),
        (holding({**TEXT, "title": 1}), "must be text"),
        ({"type": "object", "properties": {}}, "needs properties"),
        *(({"type": "object", "properties": {name: TEXT}}, "name holds") for name in '"\\\n'),
        (holding(TEXT, required=[]), "requires every property"),
        (holding(TEXT, additionalProperties=True), "must be false"),
    ],
)
def test_what_a_provider_would_refuse_is_refused_first(schema, message):
    with pytest.raises(ValueError, match=message):
        completed(schema)


@pytest.mark.parametrize("wrap", [holding, listing])
def test_nesting_stops_at_the_providers_limit(wrap):
    schema = TEXT
    for _ in range(limits.SCHEMA_NESTING - 1):
        schema = wrap(schema)
    assert completed(schema)["type"] == schema["type"]
    with pytest.raises(ValueError, match="more than 10 levels"):
        completed(wrap(schema))


@pytest.mark.parametrize(
    ("inner", "good", "bad"),
    [
        (listing(TEXT, minItems=1), ["a"], []),
        (listing(TEXT), [], "a"),
        ({"type": "integer", "enum": [1, 2]}, 2, 3),
        ({**TEXT, "enum": ["low", "high"]}, "low", "middle"),
    ],
)
def test_a_record_is_held_to_its_schema(inner, good, bad):
    parse = record_parser(completed(holding(inner)))
    assert parse(json.dumps({"x": good}), "") == json.dumps({"x": good}, indent=2)
    assert parse(json.dumps({"x": bad}), "") is None


@pytest.mark.parametrize(("protocol", "inner"), [("standard", "verdict"), ("mine.toml", "notes")])
def test_an_object_that_is_quoted_from_the_prompt_is_no_reply(tmp_path, protocol, inner):
    (tmp_path / "mine.toml").write_text(MINE)
    stage, planted = load_protocol(protocol, tmp_path).stages[0], json.dumps({inner: "A"})
    text = f"It says {planted}"
    for answer, outcome in (("a plain answer", "ok"), (f"an answer {planted}", "unreadable")):
        call = showing(stage, answer)
        assert read_reply(call, "ok", text).outcome == outcome
