"""Cassettes to and from vcrpy's YAML."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml
from vcr.serialize import CASSETTE_FORMAT_VERSION, deserialize
from vcr.serializers import compat, yamlserializer

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Recording, Response, digest_of, encode_request
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import reading, replacing
from judgetape.core.text import shortened
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Json
from judgetape.judges.wire.stored import whole_body
from judgetape.maintenance.played_calls import distinct_calls, played_calls_of
from judgetape.study.definition import StudyDefinition
from judgetape.study.misses import check_intact
from judgetape.study.trace import Pending, Trace, in_waves, traces_of
from judgetape.testing.intercept.exchange import (
    CapturedRequest,
    Kept,
    answer_of,
    captured_from,
    in_fixed_order,
    kept_of,
)
from judgetape.testing.intercept.player import precise_time

SIMULATED_URL = "http://simulated.invalid/v1"
"""A simulated judge has no address, and vcrpy needs one. This one can never be reached."""

_CALL_HEADER = "judgetape-call"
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
        if not calls:
            raise InputError(f"{folder}: has no calls to export. Record some first.")
        with replacing(path) as stream:
            stream.write(b"version: %d\ninteractions:\n" % CASSETTE_FORMAT_VERSION)
            for entry in _in_call_order(calls):
                check_intact(entry)
                stream.write(yamlserializer.serialize([_interaction(entry.read())]).encode())
    return len(calls)


def _in_call_order(calls: list[Entry]) -> Iterator[Entry]:
    """By time, but a request's repeats by draw: the first to start may be the last to end."""
    repeats: dict[str, list[Entry]] = defaultdict(list)
    for entry in sorted(calls, key=Entry.sort_key, reverse=True):
        if not entry.key.comparison:
            repeats[entry.digest].append(entry)
    for entry in sorted(calls, key=lambda entry: (entry.time, entry.sort_key())):
        yield entry if entry.key.comparison else repeats[entry.digest].pop()


def _interaction(call: Recording) -> Json:
    request = call.request_value()
    if "api" not in request:
        raise InputError(f"Judge {call.judge} makes no HTTP calls, so vcrpy has no form for them.")
    api = APIS.get(request["api"])
    url = call.provenance.url or request.get("url") or f"{SIMULATED_URL}{APIS['chat'].path}"
    headers = {"content-type": ["application/json"]} if "body" in request else {}
    if call.comparison:
        name = _identity(call) if call.judge else call.comparison
        headers[_CALL_HEADER] = [name]
    return {
        "request": {
            "method": "POST" if api else request["api"],
            "uri": f"{url}?{request['query']}" if "query" in request else url,
            "body": encode_request(request["body"]).decode() if "body" in request else None,
            "headers": headers,
        },
        "response": compat.convert_to_unicode(answer_of(call.response)),
    }


def _identity(call: Recording) -> str:
    return f"study:{digest_of(msgspec.json.encode((call.key, call.stage, call.attempt)))[:16]}"


class Imported(NamedTuple):
    added: int
    failed: int
    """Calls that brought no reply, which a cassette never holds."""
    passed_over: int
    """Replies that the cassette has already, or that the study does not ask for."""


class _Call(NamedTuple):
    name: str
    asked: CapturedRequest
    kept: Kept


def import_yaml(path: Path, folder: Path, study: StudyDefinition | None) -> Imported:
    """Add the file's replies for `use_cassette`, or those that the study lacks."""
    read = _calls_in(path)
    calls = [call for call in read if call]
    with Cassette(folder) as cassette:
        if study:
            _add_to_study(calls, study, cassette)
        else:
            _add_as_draws(calls, cassette)
        cassette.sync()
    finish(folder)
    return Imported(cassette.appended, len(read) - len(calls), len(calls) - cassette.appended)


def _calls_in(path: Path) -> list[_Call | None]:
    secrets, start = secrets_in_environment(), datetime.now(UTC)
    calls: list[_Call | None] = []
    with reading(path):
        if path.stat().st_size > limits.CASSETTE_FILE_BYTES:
            raise InputError(
                f"{path}: is over the limit of {limits.CASSETTE_FILE_BYTES // limits.MB} MB for "
                "one cassette file. Split it into smaller files."
            )
        text = path.read_text(encoding="utf-8-sig")
        try:
            requests, answers, *_ = deserialize(text, yamlserializer)
            for number, (request, answer) in enumerate(zip(requests, answers, strict=True)):
                asked = captured_from(request, secrets)
                # The file has no times. These keep its order.
                time = precise_time(start + timedelta(microseconds=number))
                kept = kept_of(asked, _in_todays_form(answer), secrets, time)
                calls.append(kept and _Call(request.headers.get(_CALL_HEADER, ""), asked, kept))
        except yaml.MarkedYAMLError as error:
            # Its own text would quote the line, which may hold a key.
            line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
            raise InputError(f"{path}{line}: is not valid YAML: {error.problem}.") from None
        except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError) as error:
            cause = shortened(str(error).partition("\n")[0], 80)
            raise InputError(
                f"{path}: is not a vcrpy cassette, with `interactions` that each have a request "
                f"and a response ({type(error).__name__}: {cause})."
            ) from None
    return calls


def _in_todays_form(answer: Json) -> Json:
    """vcrpy before 6 had another form for httpx's responses."""
    if "status_code" not in answer:
        return answer
    status, body = {"code": answer["status_code"]}, {"string": answer["content"]}
    return dict(compat.convert_to_bytes({**answer, "status": status, "body": body}))


def _add_as_draws(calls: list[_Call], cassette: Cassette) -> None:
    draws: Counter[tuple[str, str]] = Counter()
    stored: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for entry in cassette:
        stored[entry.key, entry.digest].append(entry)
    for name, asked, kept in calls:
        label = "" if name.startswith("study:") else name
        draws[label, asked.digest] += 1
        call = kept.recording(asked, label, draws[label, asked.digest])
        if all(each.read().response != call.response for each in stored[call.key, call.digest]):
            cassette.append(call)


def _add_to_study(calls: list[_Call], study: StudyDefinition, cassette: Cassette) -> None:
    """A reply goes to the call that it was exported from or, failing that, to the first alike."""
    known = {digest_of(msgspec.json.encode(entry.read().response.body)) for entry in cassette}
    waiting: dict[str, list[_Call]] = defaultdict(list)
    for name, asked, (response, provenance) in calls:
        if asked.api and isinstance(asked.value.get("body"), dict):
            body = whole_body(asked.api, response) if response.status == 200 else response.body
            if name or digest_of(msgspec.json.encode(body)) not in known:
                kept = Kept(Response(response.status, body), provenance)
                waiting[_unstreamed(asked.value)].append(_Call(name, asked, kept))

    def take(pending: Pending) -> bool:
        request = msgspec.json.decode(pending.request)
        alike = waiting[_unstreamed(request)] if "url" in request else []
        names = (_identity(pending.recording(*alike[0].kept)), "") if alike else ()
        for call in (call for name in names for call in alike if call.name == name):
            alike.remove(call)
            cassette.append(pending.recording(*call.kept))
            return True
        return False

    def answer(traces: list[Trace]) -> list[Trace]:
        return [trace for trace in traces if sum(map(take, trace.pending))]

    # A judgment's labelling can be followed only once the judgment is whole.
    for _ in range(2 if study.labeller else 1):
        for trace in traces_of(study, cassette):
            if trace.pending:
                in_waves([trace.task], cassette, answer)


def _unstreamed(request: dict[str, Any]) -> str:
    body = {key: value for key, value in request["body"].items() if not key.startswith("stream")}
    return digest_of(encode_request([request["url"], in_fixed_order(body)]))
