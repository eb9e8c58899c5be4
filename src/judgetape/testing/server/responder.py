"""From the body of a request to a simulated judge's reply, in five steps.

1. apis.py reads the prompt, the schema and the tools, whichever API they came by.
2. recognise.py finds the study's comparison in the prompt, and the order of its answers.
3. shapes.py settles which reply is wanted. For that, schemas.py simplifies the caller's schema,
   slots.py finds the properties that take the verdict, and wording.py reads the caller's words.
4. The simulated judge decides, and forms.py puts its verdict in the caller's terms.
5. apis.py wraps the reply as the API would.
"""

from collections import Counter
from copy import deepcopy
from hashlib import sha256

import msgspec

from judgetape.core.errors import InputError
from judgetape.core.verdict import Position
from judgetape.judges.simulated import labelled, simulated_among
from judgetape.judges.wire.api import SIMULATED_MODEL, Json, Reply
from judgetape.protocols.labelling import labelling_protocol
from judgetape.simulation.judge import CHARACTERS_A_TOKEN, Question, TextIdentity, answer
from judgetape.simulation.notes import find_records
from judgetape.simulation.roles import Role, SeenRecord
from judgetape.simulation.stages import BOTH, SIDES
from judgetape.simulation.voice import token_chances
from judgetape.study.definition import StudyDefinition
from judgetape.testing.server.apis import Served, client_request_in
from judgetape.testing.server.forms import Form, JudgedReply, set_verdict
from judgetape.testing.server.recognise import Recogniser
from judgetape.testing.server.shapes import Material, Shape, Shaper

_NOTES_SCHEMA = {"type": "object", "properties": {"notes": {"type": "string"}}}
_STRICT = {Position.FIRST: 1, Position.SECOND: -1}


class Responder:
    def __init__(self, study: StudyDefinition, shaper: Shaper) -> None:
        self.judges = simulated_among(study.roster)
        if not self.judges:
            raise InputError(
                f'{study.path}: has no judge to serve. Add one with provider = "simulated".'
            )
        self._shaper = shaper
        self._recogniser = Recogniser(study.comparisons)
        self._times_asked: Counter[bytes] = Counter()

    def replies(self, body: Json) -> list[Served]:
        asked = client_request_in(body)
        name = asked.model if asked.model in self.judges else next(iter(self.judges))
        found = self._recogniser.find(asked.prompt)

        def reply(text: str, tokens: int) -> Reply:
            model = f"{SIMULATED_MODEL}/{name}"
            return Reply("ok", text, model, len(asked.prompt) // CHARACTERS_A_TOKEN, tokens)

        labelling = labelling_protocol().stages[0]
        if found and asked.schema == labelling.schema:
            judge, shown = self.judges[name], [labelling.template.inputs_in(asked.prompt)]
            texts = labelled(judge.parameters, judge.seed, [found.comparison], shown)
            return [Served(reply(*texts[0][:2]))] * asked.replies
        sources = {"context": ""} if found and found.has_context else {}
        sources.update(zip(SIDES, found.answers if found else (), strict=False))
        digest = sha256(f"{name}\n{asked.prompt}".encode()).digest()
        material = Material(name, digest, found, sources, find_records(asked.prompt))
        shape = self._shaper.shape(asked, material)
        served = []
        for _ in range(asked.replies):
            said, tokens = self._said(material, shape)
            draw = reply(shape.worded(said.reply), tokens)
            if asked.logprobs is not None:
                draw.logprobs = _logprobs(shape, said, asked.logprobs)
            served.append(Served(draw, shape.tool))
        return served

    def _said(self, material: Material, shape: Shape) -> tuple[JudgedReply, int]:
        # A prompt that is sent again is a fresh draw, as it is at a real model.
        self._times_asked[material.digest] += 1
        if not shape.decides:
            said, tokens = self._ask(material, Form(shape.schema, {}, shape.scores), decides=False)
            if shape.verdicts and material.can_decide:
                lean = self._ask(material, Form(_NOTES_SCHEMA, {("notes",): _STRICT}, {}), True)[0]
                set_verdict(said.reply, shape.verdicts, lean.verdict or Position.TIE)
            return said, tokens
        said, tokens = self._ask(material, Form(shape.schema, shape.verdicts, {}), decides=True)
        if shape.text and not material.records:
            # Nothing tells a request for a verdict from one for a lock's record, so it gets both.
            record = self._ask(material, Form(_NOTES_SCHEMA, {}, {}), decides=False)[0].reply
            said.reply["explanation"] = f"{record['notes']}. {said.reply['explanation']}"
        return said, tokens

    def _ask(self, material: Material, form: Form, decides: bool) -> tuple[JudgedReply, int]:
        judge = self.judges[material.judge]
        identity = TextIdentity(
            material.judge, f"{material.digest.hex()} {self._times_asked[material.digest]}"
        )
        subjects = {
            name: SeenRecord(SIDES.get(name.split()[-1], BOTH), frozenset())
            for name in material.records
        }
        comparison = material.found.comparison if material.found else None
        inputs = material.sources | material.records
        question = Question(comparison, identity, None, decides, inputs, Role(form, subjects))
        text, tokens, _ = answer(judge.parameters, judge.seed, [question])[0]
        return msgspec.json.decode(text, type=JudgedReply), tokens


def _logprobs(shape: Shape, said: JudgedReply, top: int) -> list[Json]:
    """Log-probabilities in which a reply's verdict is the likeliest, and the rest is certain."""
    texts = {said.verdict: shape.worded(said.reply)}
    for verdict in Position if said.verdict else ():
        if all(verdict in values for values in shape.verdicts.values()):
            set_verdict(other := deepcopy(said.reply), shape.verdicts, verdict)
            texts[verdict] = shape.worded(other)
    return token_chances(texts, said.verdict, said.lean, top)
