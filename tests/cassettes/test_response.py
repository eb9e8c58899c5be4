"""Reading a line's response alone gives what reading the whole line gives."""

import json

import pytest

from judgetape.cassettes.recording import Provenance, Response, new_recording
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey

NESTED = Response(200, {"text": "é}\n", "response": {"status": 404}})
PLAIN = Response(200, {"text": "é}\n"})


@pytest.fixture(params=[NESTED, PLAIN])
def response(request):
    return request.param


@pytest.fixture
def path(tmp_path, response):
    key = JudgmentKey("judge", "standard", "data", "1", "AB", 1)
    with Cassette(tmp_path) as cassette:
        call = new_recording(key, "decide", 1, b'{"api":"chat"}', response, Provenance())
        return cassette.append(call).file.path


@pytest.mark.parametrize(
    "saved",
    [
        lambda line: line,
        lambda line: line[:-1],
        lambda line: line[:-1] + b"\r\n",
        lambda line: b"\xef\xbb\xbf" + line,
        lambda line: json.dumps({"response": None} | json.loads(line)).encode() + b"\n",
    ],
)
def test_the_response_is_found_however_the_line_was_saved(path, response, saved):
    path.write_bytes(saved(path.read_bytes()))
    with Cassette(path.parent) as cassette:
        assert [entry.response() for entry in cassette] == [response]


def test_a_damaged_response_is_named_with_its_place(path):
    path.write_bytes(path.read_bytes().replace(b'"status":200', b'"status":"?"'))
    with Cassette(path.parent) as cassette:
        (entry,) = cassette
        with pytest.raises(InputError, match=r"line 1: .*damaged.*\$\.response\.status"):
            entry.response()
