"""From the body of a request to a simulated judge's reply."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

import msgspec

from judgetape.core.errors import InputError
from judgetape.judges.simulated import labelled, simulated_among
from judgetape.judges.wire.api import SIMULATED_MODEL, Json, Reply
from judgetape.protocols.labelling import labelling_protocol
from judgetape.protocols.protocol import load_protocol
from judgetape.simulation.judge import (
    CHARACTERS_A_TOKEN,
    Question,
    SimulatedReply,
    TextIdentity,
    answer,
)
from judgetape.simulation.notes import find_records
from judgetape.study.definition import StudyDefinition
from judgetape.testing.server.forms import form_of
from judgetape.testing.server.recognise import Recogniser

DEFAULT_FORMAT = "{explanation} [[{verdict}]]"
DEFAULT_VERDICTS = ("A", "B", "tie")

_NOTES_SCHEMA = {"type": "object", "properties": {"notes": {"type": "string"}}}


class Responder:
    def __init__(
        self, study: StudyDefinition, verdict_format: str, verdicts: Sequence[str]
    ) -> None:
        self.judges = simulated_among(study.roster)
        if not self.judges:
            raise InputError(
                f'{study.path}: has no judge to serve. Add one with provider = "simulated".'
            )
        if "{verdict}" not in verdict_format:
            raise InputError("The verdict format needs {verdict} in it, as in [[{verdict}]].")
        if len(verdicts) != 3 or verdicts[0] == verdicts[1]:
            raise InputError("Give three names for verdicts: first answer, second answer, tie.")
        self._format = verdict_format
        self._words = dict(zip(DEFAULT_VERDICTS, verdicts, strict=True))
        self._recogniser = Recogniser(study.comparisons)
        self._times_asked: Counter[bytes] = Counter()

    def reply(self, body: Json) -> Reply:
        if body.get("tools"):
            raise InputError("This server calls no tools. Ask for JSON or for plain text.")
        name = body["model"] if body["model"] in self.judges else next(iter(self.judges))
        fields = ("system", "instructions", "messages", "input")
        prompt = "\n".join(text for field in fields for text in _texts_in(body.get(field)))
        text, tokens = self._answer(name, prompt, _reply_format(body))
        model = f"{SIMULATED_MODEL}/{name}"
        return Reply("ok", text, model, len(prompt) // CHARACTERS_A_TOKEN, tokens)

    def _answer(self, name: str, prompt: str, wanted: Json) -> SimulatedReply:
        judge, found = self.judges[name], self._recogniser.find(prompt)
        labelling = labelling_protocol().stages[0]
        if found and wanted.get("schema") == labelling.schema:
            shown = [labelling.template.inputs_in(prompt)]
            return labelled(judge.parameters, judge.seed, [found.comparison], shown)[0]
        records, inputs = find_records(prompt), {}
        if found:
            inputs = {"context": ""} if found.has_context else {}
            inputs.update(zip(("first", "second"), found.answers, strict=False))
        can_decide = bool(records) or "second" in inputs
        own_schema = load_protocol("standard").stages[0].schema if can_decide else _NOTES_SCHEMA
        form = form_of(wanted.get("schema", own_schema), self._words)
        if can_decide and "schema" not in wanted:
            form.words["verdict"] = self._words
        decides = bool(form.words)
        # Only a schema can ask for criteria from the context alone.
        has_material = records or "first" in inputs or (inputs and "schema" in wanted)
        if not has_material or (decides and not can_decide):
            raise InputError(
                f"The prompt holds {'one' if 'first' in inputs else 'neither'} of the answers of "
                "a comparison in the study. Paste answers whole and unchanged."
            )
        # A prompt that is sent again is a fresh draw, as it is at a real model.
        digest = sha256(f"{name}\n{prompt}".encode()).digest()
        self._times_asked[digest] += 1
        identity = TextIdentity(name, f"{digest.hex()} {self._times_asked[digest]}")
        comparison = found.comparison if found else None
        question = Question(comparison, identity, form.schema, decides, inputs | records)
        text, tokens = answer(judge.parameters, judge.seed, [question])[0]
        reply = form.in_callers_terms(msgspec.json.decode(text))
        if decides and "schema" not in wanted and not records:
            # Nothing tells a request for a verdict from one for a lock's record, so it gets both.
            writing = Question(comparison, identity, _NOTES_SCHEMA, False, inputs)
            record = msgspec.json.decode(answer(judge.parameters, judge.seed, [writing])[0].text)
            reply["explanation"] = f"{record['notes']}. {reply['explanation']}"
        if wanted.get("type", "text") != "text":
            return SimulatedReply(msgspec.json.encode(reply).decode(), tokens)
        if not decides:
            return SimulatedReply(reply["notes"], tokens)
        text = self._format.replace("{verdict}", reply["verdict"])
        return SimulatedReply(text.replace("{explanation}", reply["explanation"]), tokens)


def _texts_in(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, list):
        for part in content:
            yield from _texts_in(part)
    elif isinstance(content, dict):
        yield from _texts_in(content.get("content") or content.get("text"))


def _reply_format(body: Json) -> Json:
    """The format that the caller asks for, wherever its API puts it."""
    chat = body.get("response_format") or {}
    holder = body.get("output_config") or body.get("text") or {}
    return holder.get("format") or {**chat, **chat.get("json_schema", {})}
