"""Small studies of judges whose answers are known, on a study's protocols and comparisons."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import structs

from judgetape.analysis.results import Results
from judgetape.core.comparison import Comparison, Turn
from judgetape.core.seed import DEFAULT_SEED
from judgetape.data.synthetic import synthetic_comparisons
from judgetape.judges.judge import Answer, JudgeCall
from judgetape.judges.simulated import SimulatedJudge
from judgetape.judges.wire.api import Reply
from judgetape.protocols.protocol import BUILT_IN_PROTOCOLS, Protocol, load_protocol
from judgetape.recording.record import RecordOptions, record
from judgetape.simulation.judge import check_protocol
from judgetape.simulation.parameters import (
    ALWAYS_FIRST,
    JudgeModel,
    load_judge_model,
)
from judgetape.study.definition import StudyDefinition
from judgetape.study.replay import replay
from judgetape.study.trace import Trace, traces_behind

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
    def __init__(self, bench: "Bench", script: _Script) -> None:
        super().__init__(JudgeModel(), DEFAULT_SEED)
        self._comparisons = bench.comparisons
        self._script = script

    def answer_all(self, wave: Sequence[JudgeCall]) -> list[Answer]:
        replies = (
            self._script(self._comparisons.index(asked.comparison), asked, self.read(answer.body))
            for asked, answer in zip(wave, super().answer_all(wave), strict=True)
        )
        return [
            Answer(
                self.api.reply_body(it, "known"), status=400 if it.outcome == "rejected" else 200
            )
            for it in replies
        ]


class Bench:
    def __init__(self, study: StudyDefinition | None, folder: Path) -> None:
        self._folder = folder
        self._runs = 0
        own = study.protocols if study else list(map(load_protocol, BUILT_IN_PROTOCOLS))
        by_name = {protocol.name: protocol for protocol in (load_protocol("structured"), *own)}
        self.protocols: list[Protocol] = list(by_name.values())
        for protocol in self.protocols:
            # One that cannot be simulated is bad input, not a list of failed checks.
            check_protocol(protocol)
        # Padded with synthetic ones, since a small study would have no intervals to check.
        given = study.pilot(COMPARISONS).comparisons if study else ()
        padding = synthetic_comparisons(COMPARISONS - len(given), dataset="selfcheck")
        self.comparisons = list(map(_marked, (*given, *padding)))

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
            known = _Scripted(self, judge)
        study = StudyDefinition(
            path=place / "study.toml",
            data=(),
            comparisons=comparisons or self.comparisons,
            protocols=self.protocols,
            judges=["known"],
            roster={"known": known},
            labeller=None,
            cassette=place / "cassette",
            baseline=place / "baseline.json",
            seed=DEFAULT_SEED,
            repeats=1,
            attempts=1,
            contrasts=[(each.name, "structured") for each in self.protocols[1:]],
        )
        record(study, RecordOptions(progress=False))
        return study, replay(study)

    @cached_property
    def noisy(self) -> tuple[StudyDefinition, Results]:
        return self.run(NOISY)

    @cached_property
    def always_first(self) -> Results:
        return self.run(ALWAYS_FIRST)[1]

    @cached_property
    def hand_worked(self) -> Results:
        """Of the 40, structured is right on the first 20, and every other on the last 24."""

        def script(number: int, asked: JudgeCall, reply: Reply) -> Reply:
            if asked.call.stage.decides:
                is_right = number < 20 if asked.key.protocol == "structured" else number >= 16
                gold_leads = asked.key.order[0] == asked.comparison.gold.value
                verdict = {"verdict": "A" if gold_leads == is_right else "B"}
                reply.text = msgspec.json.encode(msgspec.json.decode(reply.text) | verdict).decode()
            return reply

        return self.run(script)[1]

    @cached_property
    def traces(self) -> list[Trace]:
        return traces_behind(self.noisy[0], {(each.dataset, each.id) for each in self.comparisons})

    def expect(self, results: Results, **values: float) -> Iterator[str]:
        for protocol in self.protocols:
            for metric, expected in values.items():
                value = results.estimate("known", protocol.name, metric).value
                if value != expected:
                    got = "missing" if value is None else f"{value:.1%}"
                    yield f"{protocol.name}: {metric} is {got}, not {expected:.0%}"


def _marked(comparison: Comparison) -> Comparison:
    context = comparison.context
    mark = MARKS["context"]
    return structs.replace(
        comparison,
        context=f"{mark} {context}" if isinstance(context, str) else (Turn("user", mark), *context),
        answer_a=f"{MARKS['A']} {comparison.answer_a}",
        answer_b=f"{MARKS['B']} {comparison.answer_b}",
        rationale=MARKS["rationale"],
    )
