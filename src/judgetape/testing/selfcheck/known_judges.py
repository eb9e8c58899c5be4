"""Small studies of judges whose answers are known, on a study's protocols and comparisons."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from msgspec import structs

from judgetape.analysis.results import Results
from judgetape.core.comparison import Comparison, Turn
from judgetape.core.seed import DEFAULT_SEED
from judgetape.core.verdict import Choice, Position
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.judges.judge import Answer, JudgeCall
from judgetape.judges.simulated import SimulatedJudge
from judgetape.judges.wire.api import Reply
from judgetape.protocols.function import FunctionProtocol, inputs_offered
from judgetape.protocols.inputs import SIDES
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol, Stage, load_protocol
from judgetape.protocols.variants.variant import Variant
from judgetape.recording.record import RecordOptions, record
from judgetape.simulation.notes import OUTLINE
from judgetape.simulation.parameters import JudgeModel, load_judge_model
from judgetape.simulation.roles import check_protocol
from judgetape.simulation.voice import Voice, certain_tokens
from judgetape.study.definition import StudyDefinition
from judgetape.study.playback import traces_behind
from judgetape.study.replay import replay
from judgetape.study.walk import Trace

COMPARISONS = 40

NOISY = {"preset": "paper-claude"}
MARKS = {
    "context": "selfcheck-context-7f3a",
    "A": "selfcheck-answer-1c9e",
    "B": "selfcheck-answer-b52d",
    "rationale": "selfcheck-rationale-e804",
}


_Script = Callable[[int, JudgeCall, Reply], Reply]
"""From a comparison's number, a call and an oracle's reply to it, to the reply that is given."""


class _Scripted(SimulatedJudge):
    def __init__(self, script: _Script) -> None:
        super().__init__(JudgeModel(), DEFAULT_SEED)
        self._script = script

    def answer_all(self, wave: Sequence[JudgeCall]) -> list[Answer]:
        replies = (
            self._script(int(asked.comparison.cluster), asked, self.read(answer.body))
            for asked, answer in zip(wave, super().answer_all(wave), strict=True)
        )
        return [
            Answer(
                self.api.reply_body(reply, "known"),
                status=400 if reply.outcome == "rejected" else 200,
            )
            for reply in replies
        ]


class Bench:
    def __init__(self, study: StudyDefinition | None, folder: Path) -> None:
        self._folder = folder
        self._runs = 0
        listed = study.protocols if study else list(map(load_protocol, BUILT_IN_PROTOCOLS))
        # A variant changes the record on purpose, so it has no known answers. Its base does.
        bases = (
            # One judge answers every stage, since two have no known answer together.
            replace(protocol, stages=tuple(replace(stage, judge=None) for stage in protocol.stages))
            for protocol in listed
            if not isinstance(protocol, Variant | FunctionProtocol)
        )
        self.functions = [protocol for protocol in listed if isinstance(protocol, FunctionProtocol)]
        """These may overrule their judges, so only an oracle's results are known for them."""
        self._names = ["known", *(study.roster if study else ())]
        by_name = {protocol.name: protocol for protocol in (load_protocol("structured"), *bases)}
        self.protocols: list[Protocol] = list(by_name.values())
        for protocol in self.protocols:
            # One that cannot be simulated is bad input, not a list of failed checks.
            check_protocol(protocol)
        # Padded with synthetic ones, since a small study would have no intervals to check.
        given = study.pilot(COMPARISONS).comparisons if study else ()
        padding = synthetic_comparisons(COMPARISONS - len(given), dataset="selfcheck")
        self.inputs = {name for protocol in self.protocols for name in protocol.inputs}
        if self.functions:
            self.inputs.update(
                name for comparison in given for name in inputs_offered(comparison.inputs)
            )
        self.comparisons = [
            _marked(number, comparison, self.inputs)
            for number, comparison in enumerate((*given, *padding))
        ]

    def run(
        self, judge: Mapping[str, object] | _Script, comparisons: Sequence[Comparison] | None = None
    ) -> tuple[StudyDefinition, Results]:
        """`judge` is a simulated judge's parameters, or a script."""
        self._runs += 1
        place = self._folder / str(self._runs)
        if isinstance(judge, Mapping):
            model = load_judge_model(judge, self._folder, "selfcheck")
            known = SimulatedJudge(model, DEFAULT_SEED)
        else:
            known = _Scripted(judge)
        study = StudyDefinition(
            path=place / "study.toml",
            data=(),
            comparisons=comparisons or self.comparisons,
            protocols=[*self.protocols, *(self.functions if isinstance(judge, Mapping) else ())],
            judges=["known"],
            roster=dict.fromkeys(self._names, known),
            labeller=None,
            cassette=place / "cassette",
            baseline=place / "baseline.json",
            seed=DEFAULT_SEED,
            repeats=1,
            attempts=1,
            contrasts=[(protocol.name, "structured") for protocol in self.protocols[1:]],
            intervals="bootstrap",
            by=(),
        )
        record(study, RecordOptions(progress=False))
        return study, replay(study, audit=False)

    @cached_property
    def noisy(self) -> tuple[StudyDefinition, Results]:
        return self.run(NOISY)

    def run_saying(
        self, verdict_of: Callable[[int, JudgeCall], Position]
    ) -> tuple[StudyDefinition, Results]:
        """A judge that gives these verdicts, in the words that each protocol maps to them."""

        def script(number: int, asked: JudgeCall, reply: Reply) -> Reply:
            if asked.call.stage in asked.protocol.final_stages:
                reply.text = _saying(asked.protocol, asked.call.stage, verdict_of(number, asked))
                reply.logprobs = reply.logprobs and certain_tokens(reply.text)
            return reply

        return self.run(script)

    @cached_property
    def always_first(self) -> Results:
        return self.run_saying(lambda *_: Position.FIRST)[1]

    @cached_property
    def hand_worked(self) -> tuple[Results, Results]:
        """Of the 40, structured is right on the first 20, and every other on the last 24.

        The results come by each of the two interval methods.
        """

        def verdict_of(number: int, asked: JudgeCall) -> Position:
            is_right = number < 20 if asked.key.protocol == "structured" else number >= 16
            gold_leads = (asked.key.order == "AB") == (asked.comparison.gold is Choice.A)
            return Position.FIRST if gold_leads == is_right else Position.SECOND

        study, results = self.run_saying(verdict_of)
        return results, replay(study, audit=False, intervals="robust")

    @cached_property
    def traces(self) -> list[Trace]:
        return traces_behind(self.noisy[0], {comparison.full_id for comparison in self.comparisons})


def can_tie(protocol: Protocol) -> bool:
    rule = protocol.decision.verdict
    return rule is None or Position.TIE in rule.labels.values()


@lru_cache(maxsize=256)
def _saying(protocol: Protocol, stage: Stage, verdict: Position) -> str:
    """A final stage's part in `verdict`. A forced choice is given the first answer for a tie."""
    if stage.verdict:
        labels = {meant: [label] for label, meant in stage.verdict.labels.items()}
        sign = {Position.SECOND: -1, Position.TIE: int(not can_tie(protocol))}.get(verdict, 1)
        return Voice(stage.schema, labels, stage.verdict).decision((), "", sign, 0)
    winner = dict(zip((Position.FIRST, Position.SECOND), protocol.final_stages, strict=True))
    voice = check_protocol(protocol)[stage.name].voice
    return voice.record(OUTLINE, -1 if winner.get(verdict) is stage else 0)


def input_mark(name: str) -> str:
    return f"selfcheck-input-{name}-66d0"


def _marked(number: int, comparison: Comparison, inputs: Iterable[str]) -> Comparison:
    """The known answers need each comparison to stand alone, and to have a preferred answer."""
    context = comparison.context
    mark = MARKS["context"]
    has_winner = comparison.gold in (Choice.A, Choice.B)
    names = []
    for slot in inputs:
        side, _, name = slot.partition("_")
        names += [f"{name}_a", f"{name}_b"] if side in SIDES and name else [slot]
    return structs.replace(
        comparison,
        context=f"{mark} {context}" if isinstance(context, str) else (Turn("user", mark), *context),
        answer_a=f"{MARKS['A']} {comparison.answer_a}",
        answer_b=f"{MARKS['B']} {comparison.answer_b}",
        gold=comparison.gold if has_winner else (Choice.A, Choice.B)[number % 2],
        rationale=MARKS["rationale"],
        inputs={name: f"{input_mark(name)} {comparison.inputs.get(name, '')}" for name in names},
        cluster=str(number),
        sheet_label=None,
        random_label=False,
        votes={},
    )
