"""Writing a cassette as one of vcrpy's YAML files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec
from vcr.serialize import CASSETTE_FORMAT_VERSION
from vcr.serializers import compat, yamlserializer

from judgetape.cassettes.draws import FAULT, in_draw_order
from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording, digest_of, encode_request
from judgetape.cassettes.store import Cassette
from judgetape.core.errors import InputError
from judgetape.core.files import replacing
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Json
from judgetape.maintenance.played_calls import distinct_calls, played_calls_of
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import check_intact
from judgetape.testing.intercept.stored_response import answer_of

SIMULATED_URL = "http://simulated.invalid/v1"
"""A simulated judge has no address, and vcrpy needs one. This one can never be reached."""

CALL_HEADER = "judgetape-call"
"""Carries a study call's identity, or a draw's label, which YAML has no other place for."""


def export_yaml(folder: Path, study: StudyDefinition | None, path: Path) -> int:
    """Write the calls in the order in which they were made. Of a study's, only those it plays."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{path}: vcrpy's files end in .yaml. Name such a file.")
    with Cassette(folder) as cassette:
        calls = distinct_calls(cassette)
        if study:
            study.guard_output(path)
            used = played_calls_of(study, cassette).used
            calls = [entry for entry in calls if entry.sort_key() in used]
        calls = list(_in_call_order(calls))
        if not calls:
            raise InputError(f"{folder}: has no calls to export. Record some first.")
        with replacing(path) as stream:
            stream.write(b"version: %d\ninteractions:\n" % CASSETTE_FORMAT_VERSION)
            for entry in calls:
                check_intact(entry)
                stream.write(yamlserializer.serialize([_interaction(entry.read())]).encode())
    return len(calls)


def _in_call_order(calls: list[Entry]) -> Iterator[Entry]:
    """By time, but a request's repeats by draw: the first to start may be the last to end."""
    alike: dict[object, list[Entry]] = defaultdict(list)
    for entry in calls:
        is_a_draw = not entry.key.judge
        alike[(entry.key.comparison, entry.digest) if is_a_draw else entry.sort_key()].append(entry)
    timed: list[tuple[str, Entry]] = []
    for entries in alike.values():
        played = in_draw_order(entries).values()
        timed += zip(sorted(entry.time for entry in played), played, strict=True)
    for _, entry in sorted(timed, key=lambda pair: (pair[0], pair[1].sort_key())):
        # vcrpy has no form for a call that ended in an exception.
        if entry.stage != FAULT or not entry.read().response.raised:
            yield entry


def _interaction(call: Recording) -> Json:
    request = call.request_value()
    if "api" not in request:
        raise InputError(f"Judge {call.judge} makes no HTTP calls, so vcrpy has no form for them.")
    api = APIS.get(request["api"])
    url = call.provenance.url or request.get("url") or f"{SIMULATED_URL}{APIS['chat'].path}"
    headers = {"content-type": ["application/json"]} if "body" in request else {}
    headers |= {name: [value] for name, value in request.get("headers", {}).items()}
    if call.comparison:
        name = identity_of(call) if call.judge else call.comparison
        headers[CALL_HEADER] = [name]
    return {
        "request": {
            "method": "POST" if api else request["api"],
            "uri": f"{url}?{request['query']}" if "query" in request else url,
            "body": encode_request(request["body"]).decode() if "body" in request else None,
            "headers": headers,
        },
        "response": compat.convert_to_unicode(answer_of(call.response)),
    }


def identity_of(call: Recording) -> str:
    return f"study:{digest_of(msgspec.json.encode((call.key, call.stage, call.attempt)))[:16]}"
