"""The simulated judge, call by call: text in, text out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.judgment import JudgmentKey
from judgetape.core.verdict import Choice, Position
from judgetape.protocols.protocol import SOURCES, Protocol
from judgetape.simulation import notes, stages
from judgetape.simulation.draws import Draws, key_of
from judgetape.simulation.parameters import JudgeModel, Parameters
from judgetape.simulation.replies import ReplyForm, Schema
from judgetape.simulation.stages import BOTH, SIDES, Record, Sight
from judgetape.simulation.world import K, World, comparison_keys

VERDICTS = {1: Position.FIRST, -1: Position.SECOND, 0: Position.TIE}

CHARACTERS_A_TOKEN = 4
_NO_ROOM = (
    "a simulated judge writes its evidence as text, and this schema has no place for any. "
    'Add a property such as evidence = { type = "string" }.'
)
_NO_COMPARISON = Comparison("", "", "", "", Choice.A, "")


class CallIdentity(NamedTuple):
    key: JudgmentKey
    stage: str
    attempt: int


class TextIdentity(NamedTuple):
    """For a call from outside a study. Each distinct text is a fresh draw."""

    judge: str
    text: str


class Question(Struct, frozen=True, gc=False):
    comparison: Comparison | None
    """May be None if `inputs` holds no source."""
    identity: CallIdentity | TextIdentity
    schema: Schema
    decides: bool
    inputs: Mapping[str, str]
    """The texts in the prompt, in its order: context, first, second, and records by any name."""
    subjects: Mapping[str, str] = {}
    """From `check_protocol`. An assessment that is not named here is placed by its position."""


class SimulatedReply(NamedTuple):
    text: str
    output_tokens: int


def check_protocol(protocol: Protocol) -> dict[str, str]:
    """Refuse a protocol that cannot be simulated. Return its questions' `subjects`.

    These say which answer, "first" or "second", each assessment of a lone answer is about. A real
    judge learns that from the words around it in the prompt.
    """
    about = dict(SIDES)
    for stage in protocol.stages[:-1]:
        about[stage.name] = stages.covered(about.get(name, 0) for name in stage.sees)
        if about[stage.name] and not ReplyForm(stage.schema, decides=False).has_notes:
            raise InputError(f"Protocol {protocol.name!r}: stage {stage.name!r}: {_NO_ROOM}")
    return {
        stage.name: side
        for stage in protocol.stages[:-1]
        for side, subject in SIDES.items()
        if about[stage.name] == subject
    }


def answer(model: JudgeModel, seed: int, questions: Sequence[Question]) -> list[SimulatedReply]:
    """Each answer depends on its own question alone, however the questions are batched."""
    forms: dict[tuple[int, bool], ReplyForm] = {}
    alike: dict[_Kind, list[tuple[int, list[list[float]]]]] = defaultdict(list)
    for index, question in enumerate(questions):
        form = (id(question.schema), question.decides)
        if form not in forms:
            forms[form] = ReplyForm(question.schema, question.decides)
        subjects, numbers = _records_in(question)
        sources = tuple(name for name in SOURCES if name in question.inputs)
        if sources and question.comparison is None:
            raise ValueError("A question that shows a source needs its comparison.")
        parameters = model.on(question.comparison.dataset) if question.comparison else model.base
        kind = _Kind(parameters, forms[form], question.decides, sources, subjects)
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
    form: ReplyForm
    decides: bool
    sources: tuple[str, ...]
    subjects: tuple[int, ...]


def _records_in(question: Question) -> tuple[tuple[int, ...], list[list[float]]]:
    subjects: list[int] = []
    numbers = []
    for name, text in question.inputs.items():
        record = None if name in SOURCES else notes.read_record(text)
        if record is not None:
            by_position = notes.side_by_position(len(subjects) - subjects.count(BOTH))
            subjects.append(BOTH if record[0] else SIDES[question.subjects.get(name, by_position)])
            numbers.append(record[1])
    return tuple(subjects), numbers


def _answer_alike(
    kind: _Kind, seed: int, questions: list[Question], numbers: Sequence[list[list[float]]]
) -> Iterator[SimulatedReply]:
    parameters, form = kind.parameters, kind.form
    keys = comparison_keys(seed, [each.comparison or _NO_COMPARISON for each in questions])
    judges, salts = np.array([_salts(question) for question in questions], np.uint64).T
    draws = Draws(keys, salts)
    tables = np.array(numbers, np.float32).reshape(len(questions), -1, 2, K).transpose(1, 2, 3, 0)
    sight = Sight(
        World(keys, judges) if kind.sources else None,
        "context" in kind.sources,
        {
            side: np.array([_shows_preferred(question, name) for question in questions])
            for name, side in SIDES.items()
            if name in kind.sources
        },
        [Record(subject, *table) for subject, table in zip(kind.subjects, tables, strict=True)],
    )
    if kind.decides:
        decision = stages.decide(parameters, sight, draws, structured=form.has_notes)
        usual = parameters.structured_tokens if form.has_notes else parameters.decision_tokens
        texts = [
            form.filled(
                notes.decision_notes(terms) if form.has_notes else (),
                notes.explanation(verdict, terms),
                VERDICTS[verdict].value,
            )
            for verdict, terms in zip(
                decision.verdicts.tolist(), decision.terms.T.tolist(), strict=True
            )
        ]
    elif record := stages.write(parameters, sight, draws):
        if not form.has_notes:
            raise InputError(f"The reply schema cannot be filled: {_NO_ROOM}")
        of_both = record.subject == BOTH
        usual = parameters.record_tokens if of_both else parameters.assessment_tokens
        columns = (draws.keys.tolist(), record.weights.T.tolist(), record.values.T.tolist())
        texts = [
            form.filled(notes.record_notes(key, of_both, weights, values))
            for key, weights, values in zip(*columns, strict=True)
        ]
    else:
        usual, texts = 0, [form.filled(notes.OUTLINE)] * len(questions)
    spent = np.rint((draws.uniform("tokens")[0] + 0.5) * usual).tolist()
    for text, tokens in zip(texts, spent, strict=True):
        yield SimulatedReply(text, max(int(tokens), len(text) // CHARACTERS_A_TOKEN))


def _salts(question: Question) -> tuple[int, int]:
    """What sets apart the judge's lasting view, and this call's fresh draws."""
    if isinstance(question.identity, TextIdentity):
        return key_of(question.identity.judge), key_of(*question.identity)
    key, stage, attempt = question.identity
    preferred_leads = (key.order == "AB") == (
        (question.comparison or _NO_COMPARISON).gold is Choice.A
    )
    salt = stages.call_salt(key.judge, key.protocol, stage, preferred_leads, key.repeat, attempt)
    return key_of(key.judge), salt


def _shows_preferred(question: Question, side: str) -> bool:
    """Found from the text alone: the call's order would hide a pipeline that forgets to swap."""
    comparison = question.comparison or _NO_COMPARISON
    preferred, other = comparison.answer_a, comparison.answer_b
    if comparison.gold is Choice.B:
        preferred, other = other, preferred
    if question.inputs[side] not in (preferred, other):
        raise InputError(
            f"Comparison {comparison.dataset}/{comparison.id}: the simulated judge was shown a "
            f"{side} answer that is neither of the two. Pass answers on unchanged."
        )
    return question.inputs[side] == preferred
