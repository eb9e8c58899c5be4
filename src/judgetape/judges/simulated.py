"""The simulated judge behind the same request, cassette and parser as any other."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from judgetape.core.comparison import Comparison
from judgetape.core.judgment import RATIONALE_LABELS
from judgetape.core.verdict import Choice, Position
from judgetape.judges.judge import Answer, Connection, Judge, JudgeCall
from judgetape.judges.templated import TemplatedJudge
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import SIMULATED_MODEL, Decoding, Json, Reply
from judgetape.protocols.call import Call
from judgetape.protocols.inputs import sources_shown, stored_name
from judgetape.protocols.labelling import LABEL_STAGE
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.rules import PLAIN_LABELS, VerdictRule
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
from judgetape.simulation.voice import Logprobs, certain_tokens
from judgetape.simulation.world import length_lead


class SimulatedJudge(TemplatedJudge, Connection):
    model = "simulated"
    simulated = True

    def __init__(self, parameters: JudgeModel, seed: int) -> None:
        self.api = APIS["chat"]
        self.parameters = parameters
        self.seed = seed
        self._minds_length = any(
            model.length_bias for model in (parameters.base, *parameters.datasets.values())
        )
        self._roles = cache(check_protocol)

    def check_protocol(self, protocol: Protocol) -> None:
        self._roles(protocol)

    def _template_key(self, stage: Stage, comparison: Comparison) -> Hashable:
        key = stage, comparison.dataset, comparison.gold
        return (key, length_lead(comparison)) if self._minds_length else key

    def request(self, call: Call, comparison: Comparison) -> Json:
        stage, parameters = call.stage, self.parameters.digest_fields(comparison.dataset)
        body = self.api.request_body(
            Decoding(SIMULATED_MODEL), call.prompt, stage.schema, call.system or None
        )
        simulated = {
            "parameters": parameters,
            "seed": self.seed,
            "gold": comparison.gold and comparison.gold.value,
        }
        # Each of these enters only where it is set, so that older recordings still match.
        further = {
            "length_lead": "length_bias" in parameters and length_lead(comparison),
            "max_tokens": stage.max_tokens,
            "wording": _wording(stage),
            "probabilities": bool(stage.alternatives),
        }
        simulated |= {name: value for name, value in further.items() if value}
        return {"api": self.api.name, "simulated": simulated, "body": body}

    def read(self, body: Any) -> Reply:
        return self.api.read(body)

    def connect(self, place: str) -> Connection:
        return self

    def answer(self, asked: JudgeCall) -> Answer:
        return self.answer_all([asked])[0]

    def answer_all(self, wave: Sequence[JudgeCall]) -> list[Answer]:
        """Answer a wave of calls, the labeller's too, from their prompts' text."""
        labels = [asked for asked in wave if asked.call.stage.name == LABEL_STAGE]
        others = [asked for asked in wave if asked.call.stage.name != LABEL_STAGE]
        questions = [self._question(asked, _as_perceived(asked)) for asked in others]
        texts = answer(self.parameters, self.seed, questions) if others else []
        if labels:
            comparisons = [asked.comparison for asked in labels]
            shown = [asked.call.inputs for asked in labels]
            texts += labelled(self.parameters, self.seed, comparisons, shown)
        by_call = dict(zip(map(id, [*others, *labels]), texts, strict=True))
        replies = (_reply(asked.call, *by_call[id(asked)]) for asked in wave)
        return [
            Answer(self.api.reply_body(reply, "simulated"), SIMULATED_MODEL) for reply in replies
        ]

    def _question(self, asked: JudgeCall, inputs: Mapping[str, str]) -> Question:
        stage = asked.call.stage
        identity = CallIdentity(asked.key, stage.name, asked.call.attempt, stage.judge)
        role = self._roles(asked.protocol)[stage.name]
        return Question(asked.comparison, identity, stage.schema, stage.decides, inputs, role)


def _as_perceived(asked: JudgeCall) -> Mapping[str, str]:
    """The model knows only of answers, so an answer's own input stands for that answer."""
    inputs, comparison = asked.call.inputs, asked.comparison
    if not comparison.inputs:
        return inputs
    answers = sources_shown(comparison, "BA" if asked.key.order == "BA" else "AB")
    paired = (slot for slot in inputs if stored_name(slot, "AB", comparison.inputs) != slot)
    sides = (slot.partition("_")[0] for slot in paired)
    return {side: answers[side] for side in sides} | dict(inputs)


def _reply(call: Call, text: str, tokens: int, logprobs: Logprobs | None) -> Reply:
    """A stage's `max_tokens` caps the count. The text stays whole, as the model needs all of it."""
    read = (len(call.system) + len(call.prompt)) // CHARACTERS_A_TOKEN
    if call.stage.alternatives:
        logprobs = logprobs or certain_tokens(text)
    written = min(tokens, call.stage.max_tokens or tokens)
    return Reply("ok", text, SIMULATED_MODEL, read, written, logprobs=logprobs)


def _wording(stage: Stage) -> list[object] | None:
    """What shapes a reply's label, which a real judge would take from the prompt."""
    rule = stage.verdict or stage.score
    if rule is None or (rule.field == "verdict" and stage.verdict and _is_plain(stage.verdict)):
        return None
    words = sorted(rule.labels) if isinstance(rule, VerdictRule) else rule.range
    return [rule.field, rule.pattern and rule.pattern.pattern, words]


def _is_plain(rule: VerdictRule) -> bool:
    return rule.labels.keys() == PLAIN_LABELS.keys()


def simulated_among(judges: Mapping[str, Judge]) -> dict[str, SimulatedJudge]:
    return {name: judge for name, judge in judges.items() if isinstance(judge, SimulatedJudge)}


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
