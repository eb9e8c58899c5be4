"""Studies with prompts of about 4 KB, and replies of about 3 KB in the providers' shapes."""

import json
import random
from pathlib import Path
from typing import Any

from judgetape.cassettes.file import Entry
from judgetape.cassettes.recording import Provenance, Response, now
from judgetape.cassettes.store import Cassette
from judgetape.cassettes.tidy import finish
from judgetape.data.reader import write_comparisons
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Reply
from judgetape.protocols.call import EDITION
from judgetape.scaffold import PAPER_DATASETS
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import Playback
from judgetape.study.tape import Pending
from judgetape.study.walk import Walk, tasks_on
from tests.support.provider import Provider, Request
from tests.support.studies import write_study

CALLS_A_COMPARISON = 28
MODELS = {"messages": "claude-sonnet-4-6", "responses": "gpt-5.5-2026-04-23"}

_REPLY_CHARACTERS = 2400
_CRITERIA = 4
_PROSE = " ".join(each.answer_a for each in synthetic_comparisons(300, dataset="replies"))
_random = random.Random(0)


def _prose(length: int) -> str:
    start = _random.randrange(len(_PROSE) - length)
    return _PROSE[start : start + length]


def reply_text(schema: dict[str, Any]) -> str:
    properties = schema["properties"]
    share = _REPLY_CHARACTERS // (len(properties) - ("verdict" in properties))
    reply: dict[str, Any] = {}
    if "criteria" in properties:
        sides = [name for name in properties["criteria"]["items"]["properties"] if "evid" in name]
        length = (share // _CRITERIA - 70) // len(sides)
        reply["criteria"] = [
            {"name": _prose(20), "importance": "high", **{side: _prose(length) for side in sides}}
            for _ in range(_CRITERIA)
        ]
    if "verdict" in properties:
        reply |= {"explanation": _prose(share), "verdict": _random.choice("AB")}
    return json.dumps(reply)


def respond(request: Request) -> str:
    # inspect-ai opens with a greeting that has no schema.
    return reply_text(request.schema) if request.schema else "Hello."


def remote_judges(server: Provider) -> dict[str, Any]:
    return {api: server.judge(api, model=model) for api, model in MODELS.items()}


def study_of(folder: Path, calls: int, judges: dict[str, Any], **settings: Any) -> Path:
    """Three data sets, with `calls` calls if it has two judges and the paper's four protocols."""
    size = calls // CALLS_A_COMPARISON // len(PAPER_DATASETS)
    for name in PAPER_DATASETS:
        write_comparisons(folder / f"{name}.jsonl", synthetic_comparisons(size, dataset=name))
    data = [f"{name}.jsonl" for name in PAPER_DATASETS]
    path: Path = write_study(folder, judges, data=data, **settings)
    return path


def fill_cassette(path: Path) -> None:
    """The cassette that recording would leave, without the HTTP."""
    study = StudyDefinition.load(path)

    def reply_to(pending: Pending) -> Entry:
        model = MODELS[pending.judge]
        reply = Reply("ok", reply_text(pending.call.stage.schema), model, 1000, 700)
        response = Response(200, APIS[pending.judge].reply_body(reply, "0" * 24), edition=EDITION)
        return cassette.append(pending.recording(response, Provenance(now(), model)))

    with Cassette(study.cassette) as cassette:
        playback = Playback(study, cassette)
        for comparison in study.comparisons:
            Walk(tasks_on(study, comparison), playback).answer(reply_to)
    finish(study.cassette)
