"""The simulated judge, call by call: text in, text out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import Choice
from judgetape.protocols.protocol import SOURCES
from judgetape.simulation import notes, stages
from judgetape.simulation.draws import Draws, key_of
from judgetape.simulation.parameters import JudgeModel, Parameters
from judgetape.simulation.replies import Schema
from judgetape.simulation.roles import NO_ROOM, Role
from judgetape.simulation.roles import check_protocol as check_protocol
from judgetape.simulation.stages import BOTH, SIDES, Record, Sight
from judgetape.simulation.voice import PLAIN_WORDS, Logprobs, Voice
from judgetape.simulation.world import EQUAL_WEIGHT, K, World, comparison_keys, preferred_choice

CHARACTERS_A_TOKEN = 4
_NO_COMPARISON = Comparison("", "", "", "", Choice.A, "")


class CallIdentity(NamedTuple):
    key: JudgmentKey
    stage: str
    attempt: int
    reader: str | None = None
    """The judge that answers, where that is not the one whose judgment it is."""


class TextIdentity(NamedTuple):
    """For a call from outside a study. Each distinct text is a fresh draw."""

    judge: str
    text: str


class Question(Struct, frozen=True, gc=False):
    comparison: Comparison | None
    """May be None if `inputs` holds no source."""
    identity: CallIdentity | TextIdentity
    schema: Schema | None
    decides: bool
    inputs: Mapping[str, str]
    """The texts in the prompt, in its order: context, first, second, and records by any name."""
    role: Role | None = None
    """From `check_protocol`. Without it, an assessment is placed by its position."""


class SimulatedReply(NamedTuple):
    text: str
    output_tokens: int
    logprobs: Logprobs | None = None


def answer(model: JudgeModel, seed: int, questions: Sequence[Question]) -> list[SimulatedReply]:
    """Each answer depends on its own question alone, however the questions are batched."""
    voices: dict[tuple[int, bool], Voice] = {}
    alike: dict[_Kind, list[tuple[int, list[list[float]]]]] = defaultdict(list)
    for index, question in enumerate(questions):
        form = (id(question.schema), question.decides)
        if not question.role and form not in voices:
            voices[form] = Voice(question.schema, PLAIN_WORDS if question.decides else None)
        voice = question.role.voice if question.role else voices[form]
        subjects, numbers = _records_in(question)
        sources = tuple(name for name in SOURCES if name in question.inputs)
        if sources and question.comparison is None:
            raise ValueError("A question that shows a source needs its comparison.")
        parameters = model.on(question.comparison.dataset) if question.comparison else model.base
        kind = _Kind(parameters, voice, question.decides, sources, subjects)
        alike[kind].append((index, numbers))
    answers: dict[int, SimulatedReply] = {}
    for kind, members in alike.items():
        indices, records = zip(*members, strict=True)
        batch = [questions[index] for index in indices]
        answers.update(zip(indices, _answer_alike(kind, seed, batch, records), strict=True))
    return [answers[index] for index in range(len(questions))]


class _Kind(NamedTuple):
    """What questions must share to go through the array functions together."""

    parameters: Parameters
    voice: Voice
    decides: bool
    sources: tuple[str, ...]
    subjects: tuple[int, ...]


def _records_in(question: Question) -> tuple[tuple[int, ...], list[list[float]]]:
    # A protocol in Python passes a record on in a slot of any name.
    if question.role is None or not (question.role.records or SIDES.keys() & question.inputs):
        return _records_by_position(question.inputs)
    subjects, numbers = [], []
    for name, text in question.inputs.items():
        if source := question.role.records.get(name):
            # An edit may have left no note of a record.
            _, noted = notes.read_record(text) or (False, [0.0] * (2 * K))
            if source.is_unweighted(text):
                noted[:K] = [EQUAL_WEIGHT if weight else 0 for weight in noted[:K]]
            subjects.append(source.subject)
            numbers.append(noted)
    return tuple(subjects), numbers


def _records_by_position(inputs: Mapping[str, str]) -> tuple[tuple[int, ...], list[list[float]]]:
    subjects: list[int] = []
    numbers = []
    for name, text in inputs.items():
        record = None if name in SOURCES else notes.read_record(text)
        if record is not None:
            side = notes.side_by_position(len(subjects) - subjects.count(BOTH))
            subjects.append(BOTH if record[0] else SIDES[side])
            numbers.append(record[1])
    return tuple(subjects), numbers


def _answer_alike(
    kind: _Kind, seed: int, questions: list[Question], numbers: Sequence[list[list[float]]]
) -> Iterator[SimulatedReply]:
    parameters, voice = kind.parameters, kind.voice
    comparisons = [question.comparison or _NO_COMPARISON for question in questions]
    keys = comparison_keys(seed, comparisons)
    judges, salts = np.array([_salts(question) for question in questions], np.uint64).T
    draws = Draws(keys, salts)
    tables = np.array(numbers, np.float32).reshape(len(questions), -1, 2, K).transpose(1, 2, 3, 0)
    sight = Sight(
        World(keys, judges, comparisons) if kind.sources else None,
        "context" in kind.sources,
        {
            side: np.array([_shows_preferred(question, name) for question in questions])
            for name, side in SIDES.items()
            if name in kind.sources
        },
        [Record(subject, *table) for subject, table in zip(kind.subjects, tables, strict=True)],
    )
    usual, texts = (_decisions if kind.decides else _records)(parameters, voice, sight, draws)
    spent = np.rint((draws.uniform("tokens")[0] + 0.5) * usual).tolist()
    for (text, logprobs), tokens in zip(texts, spent, strict=True):
        yield SimulatedReply(text, max(int(tokens), len(text) // CHARACTERS_A_TOKEN), logprobs)


def _decisions(
    parameters: Parameters, voice: Voice, sight: Sight, draws: Draws
) -> tuple[float, list[tuple[str, Logprobs | None]]]:
    """The usual tokens of such a reply, and each one's text with any log-probabilities."""
    decision = stages.decide(parameters, sight, draws, voice.has_notes, voice.can_tie)
    columns = (decision.verdicts.tolist(), decision.terms.T.tolist(), decision.scores.tolist())
    replies = []
    for verdict, terms, lean in zip(*columns, strict=True):
        listed = notes.decision_notes(terms) if voice.has_notes else ()
        decided = listed, notes.explanation(verdict, terms), verdict, lean
        replies.append((voice.decision(*decided), voice.logprobs(*decided)))
    return parameters.structured_tokens if voice.has_notes else parameters.decision_tokens, replies


def _records(
    parameters: Parameters, voice: Voice, sight: Sight, draws: Draws
) -> tuple[float, list[tuple[str, Logprobs | None]]]:
    record = stages.write(parameters, sight, draws)
    if record is None:
        return 0, [(voice.record(notes.OUTLINE), None)] * len(draws.keys)
    if voice.scale:
        places = stages.rate(parameters, sight, draws, len(voice.scale.marks)).tolist()
    elif voice.has_notes:
        places = [0] * len(draws.keys)
    else:
        raise InputError(f"The reply schema cannot be filled: {NO_ROOM}")
    of_both = record.subject == BOTH
    columns = (draws.keys.tolist(), record.weights.T.tolist(), record.values.T.tolist(), places)
    return parameters.record_tokens if of_both else parameters.assessment_tokens, [
        (voice.record(notes.record_notes(key, of_both, weights, values), place), None)
        for key, weights, values, place in zip(*columns, strict=True)
    ]


def _salts(question: Question) -> tuple[int, int]:
    """What sets apart the judge's lasting view, and this call's fresh draws."""
    if isinstance(question.identity, TextIdentity):
        return key_of(question.identity.judge), key_of(*question.identity)
    key, stage, attempt, reader = question.identity
    preferred = preferred_choice(question.comparison or _NO_COMPARISON)
    preferred_leads = (key.order == "AB") == (preferred is Choice.A)
    salt = stages.call_salt(key.judge, key.protocol, stage, preferred_leads, key.repeat, attempt)
    return key_of(reader or key.judge), salt


def _shows_preferred(question: Question, side: str) -> bool:
    """Found from the text alone: the call's order would hide a pipeline that forgets to swap."""
    comparison = question.comparison or _NO_COMPARISON
    preferred, other = comparison.answer_a, comparison.answer_b
    if preferred_choice(comparison) is Choice.B:
        preferred, other = other, preferred
    if question.inputs[side] not in (preferred, other):
        raise InputError(
            f"Comparison {comparison.dataset}/{comparison.id}: the simulated judge was shown a "
            f"{side} answer that is neither of the two. Pass answers on unchanged."
        )
    return question.inputs[side] == preferred
