"""Adding the replies in one of vcrpy's YAML files to a cassette."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TextIO

import msgspec
import yaml
from vcr.request import Request
from vcr.serializers import compat, yamlserializer

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Provenance, Recording, Response, digest_of, encode_request
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import add_sorted, finish
from judgetape.core import limits
from judgetape.core.errors import InputError
from judgetape.core.files import reading
from judgetape.core.text import shortened
from judgetape.judges.failures import Kind, failure_from
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Json
from judgetape.judges.wire.stored import whole_body
from judgetape.protocols.call import EDITION
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending
from judgetape.study.walk import Walk, in_families
from judgetape.testing.intercept.rules import Rules
from judgetape.testing.intercept.sent import sent_of
from judgetape.testing.intercept.stored_request import (
    ANY_FIELD,
    HIDDEN,
    RequestForms,
    in_fixed_order,
)
from judgetape.testing.intercept.stored_response import StoredCall, content_of, json_in, stored_call
from judgetape.testing.vcr_files.exporting import CALL_HEADER, identity_of


class Imported(NamedTuple):
    added: int
    failed: int
    """Calls that met a passing fault, which a recording would ask again."""
    passed_over: int
    """Replies that the cassette has already, or that the study does not ask for."""


class _ImportedCall(NamedTuple):
    name: str
    """What our own export called it, if it is one."""
    stored: StoredCall


def import_yaml(path: Path, folder: Path, study: StudyDefinition | None) -> Imported:
    """Add the file's replies for `use_cassette`, or those that the study lacks.

    The file is read a call at a time. If it turns out to be damaged, nothing is added.
    """
    faults: Counter[bool] = Counter()

    def replies() -> Iterator[_ImportedCall]:
        for call in _calls_in(path):
            faults[call.stored.is_fault] += 1
            if not call.stored.is_fault:
                yield call

    with TemporaryDirectory() as spare, Cassette(Path(spare)) as read, Cassette(folder) as cassette:
        if study:
            calls = [
                (name, read.append(stored.recording("", number)))
                for number, (name, stored) in enumerate(replies())
            ]
            _add_to_study(calls, study, cassette)
            cassette.sync()
        elif new := list(map(read.append, _new_draws(replies(), cassette))):
            add_sorted(folder, new)
    finish(folder)
    added = (cassette if study else read).appended
    return Imported(added, faults[True], faults[False] - added)


def _calls_in(path: Path) -> Iterator[_ImportedCall]:
    forms, start = RequestForms(Rules()), datetime.now(UTC)
    with reading(path), path.open(encoding="utf-8-sig") as stream:
        if path.stat().st_size > limits.CASSETTE_FILE_BYTES:
            raise InputError(
                f"{path}: is over the limit of {limits.CASSETTE_FILE_BYTES // limits.MB} MB for "
                "one cassette file. Split it into smaller files."
            )
        try:
            for number, interaction in enumerate(interactions_in(stream)):
                request = Request(**interaction["request"])
                # The file has no times. These keep its order.
                moment = start + timedelta(microseconds=number)
                answer = _in_todays_form(compat.convert_to_bytes(interaction["response"]))
                stored = stored_call(forms, sent_of(request), answer, moment)
                yield _ImportedCall(request.headers.get(CALL_HEADER, ""), stored)
        except UnicodeDecodeError:
            raise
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


class _Loader(yamlserializer._CassetteLoader, yaml.composer.Composer):  # type: ignore[misc]
    """vcrpy's safe loader, which can also compose a single node."""


def interactions_in(stream: TextIO) -> Iterator[Any]:
    """One at a time, so that memory stays small."""
    loader = _Loader(stream)  # type: ignore[call-arg]
    loader.anchors = {}
    has_interactions = False
    for start in (yaml.StreamStartEvent, yaml.DocumentStartEvent, yaml.MappingStartEvent):
        _expect(loader, start)
    while not loader.check_event(yaml.MappingEndEvent):
        if _next_value(loader) != "interactions":
            loader.compose_node(None, None)
            continue
        has_interactions = True
        _expect(loader, yaml.SequenceStartEvent)
        while not loader.check_event(yaml.SequenceEndEvent):
            yield _next_value(loader)
        loader.get_event()
    if not has_interactions:
        raise LookupError("interactions")


def _expect(loader: _Loader, kind: type) -> None:
    if not isinstance(loader.get_event(), kind):
        raise TypeError("it has another shape")


def _next_value(loader: _Loader) -> Any:
    return loader.construct_document(loader.compose_node(None, None))


def _in_todays_form(answer: Json) -> Json:
    """vcrpy before 6 had another form for httpx's responses."""
    if "status_code" not in answer:
        return answer
    status, body = {"code": answer["status_code"]}, {"string": answer["content"]}
    return dict(compat.convert_to_bytes({**answer, "status": status, "body": body}))


def _new_draws(calls: Iterable[_ImportedCall], cassette: Cassette) -> Iterator[Recording]:
    draws: Counter[tuple[str, str]] = Counter()
    held: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
    for entry in cassette:
        held[entry.key, entry.digest].append(entry)
    for name, stored in calls:
        label, digest = "" if name.startswith("study:") else name, stored.request.digest
        draws[label, digest] += 1
        call = stored.recording(label, draws[label, digest])
        # vcrpy's filters may have taken a key out of the request before we saw it.
        call.marks[HIDDEN] = ANY_FIELD
        twins = (entry.read().response for entry in held.get((call.key, digest), ()))
        if all(_gist(twin) != _gist(call.response) for twin in twins):
            yield call


def _gist(response: Response) -> object:
    """The first release stored fewer headers, and JSON without its white space."""
    return response.status, json_in(response) or content_of(response)


def _add_to_study(
    calls: Iterable[tuple[str, Entry]], study: StudyDefinition, cassette: Cassette
) -> None:
    """A reply goes to the call that it was exported from or, failing that, to the first alike."""
    known = {digest_of(msgspec.json.encode(entry.read().response.body)) for entry in cassette}
    waiting: dict[str, list[tuple[str, Entry]]] = defaultdict(list)
    for name, entry in calls:
        call = entry.read()
        response = _as_a_study_stores_it(call)
        if response and (name or digest_of(msgspec.json.encode(response.body)) not in known):
            waiting[_unstreamed(call.request_value())].append((name, entry))

    def reply_to(pending: Pending) -> Entry | None:
        request = msgspec.json.decode(pending.request)
        alike = waiting[_unstreamed(request)] if "url" in request else []
        names = (identity_of(pending.recording(Response(0), Provenance())), "") if alike else ()
        for found in (found for name in names for found in alike if found[0] == name):
            alike.remove(found)
            call = found[1].read()
            response = _as_a_study_stores_it(call)
            assert response
            return cassette.append(pending.recording(response, call.provenance))
        return None

    playback = Playback(study, cassette)
    unfinished = (trace.task for trace in playback.traces() if not trace.is_finished)
    for family in in_families(unfinished):
        Walk(family, playback).answer(reply_to)


def _as_a_study_stores_it(call: Recording) -> Response | None:
    """None unless it is a model's reply, or the rejection of a prompt."""
    request, response = call.request_value(), call.response
    api = APIS.get(request["api"])
    if api is None or not isinstance(request.get("body"), dict) or "model" not in request["body"]:
        return None
    if response.status == 200:
        return Response(200, whole_body(api, response), edition=EDITION)
    body = json_in(response)
    is_rejected = failure_from(response.status, body).kind is Kind.REJECTED
    return Response(response.status, body) if is_rejected else None


def _unstreamed(request: dict[str, Any]) -> str:
    body = {key: value for key, value in request["body"].items() if not key.startswith("stream")}
    return digest_of(encode_request([request["url"], in_fixed_order(body)]))
