"""The simulated judge behind the same request, cassette and parser as any other."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from judgetape.cassettes.recording import Response
from judgetape.core.comparison import Comparison
from judgetape.core.judgment import RATIONALE_LABELS, JudgmentKey
from judgetape.core.verdict import Choice, Position
from judgetape.judges.judge import Judge
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import SIMULATED_MODEL, Decoding, Json, Reply
from judgetape.protocols.labelling import LABEL_STAGE
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.step import Call
from judgetape.simulation.judge import (
    CHARACTERS_A_TOKEN,
    CallIdentity,
    Question,
    SimulatedReply,
    answer,
    check_protocol,
)
from judgetape.simulation.labeller import Explained, label
from judgetape.simulation.parameters import JudgeModel


class Asked(NamedTuple):
    comparison: Comparison
    key: JudgmentKey
    call: Call


class SimulatedJudge(Judge):
    def __init__(
        self, name: str, model: JudgeModel, seed: int, protocols: Sequence[Protocol]
    ) -> None:
        super().__init__(name, APIS["chat"])
        self.model = model
        self.seed = seed
        self._subjects = {protocol.name: check_protocol(protocol) for protocol in protocols}

    def _form_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        return stage, comparison.dataset, comparison.gold is Choice.A

    def _request(self, stage: Stage, comparison: Comparison, prompt: str) -> Json:
        return {
            "api": self.api.name,
            "simulated": {
                "parameters": self.model.digest_fields(comparison.dataset),
                "seed": self.seed,
                "gold": comparison.gold.value,
            },
            "body": self.api.request_body(Decoding(SIMULATED_MODEL), prompt, stage.schema),
        }

    def respond(self, wave: Sequence[Asked]) -> list[Response]:
        """Answer a wave of judgments' calls, or of labelling calls, from their prompts' text."""
        shown = [each.call.stage.template.inputs_in(each.call.prompt) for each in wave]
        if wave and wave[0].call.stage.name == LABEL_STAGE:
            answers = labelled(self.model, self.seed, [each.comparison for each in wave], shown)
        else:
            answers = answer(self.model, self.seed, list(map(self._question, wave, shown)))
        replies = (
            Reply("ok", text, SIMULATED_MODEL, len(each.call.prompt) // CHARACTERS_A_TOKEN, tokens)
            for each, (text, tokens) in zip(wave, answers, strict=True)
        )
        return [Response(200, self.api.reply_body(reply, "simulated")) for reply in replies]

    def _question(self, asked: Asked, inputs: Mapping[str, str]) -> Question:
        stage = asked.call.stage
        identity = CallIdentity(asked.key, stage.name, asked.call.attempt)
        subjects = self._subjects[asked.key.protocol]
        return Question(asked.comparison, identity, stage.schema, stage.decides, inputs, subjects)


def labelled(
    model: JudgeModel,
    seed: int,
    comparisons: Sequence[Comparison],
    shown: Sequence[Mapping[str, str]],
) -> list[SimulatedReply]:
    """A simulated labeller's replies to the inputs of the labelling prompt."""
    cases = [
        Explained(
            comparison,
            Choice.A if inputs["first"] == comparison.answer_a else Choice.B,
            inputs["explanation"],
            Position(inputs["verdict"]),
        )
        for comparison, inputs in zip(comparisons, shown, strict=True)
    ]
    texts = [
        msgspec.json.encode(
            {"note": "Simulated.", **dict(zip(RATIONALE_LABELS, labels, strict=True))}
        ).decode()
        for labels in label(model, seed, cases)
    ]
    return [SimulatedReply(text, len(text) // CHARACTERS_A_TOKEN) for text in texts]
