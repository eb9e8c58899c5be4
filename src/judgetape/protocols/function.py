"""Protocols in Python: a function that asks for whatever it likes, and returns a verdict.

The function never waits. It is run from its start each time, on the replies so far, and is stopped
where it reads one that is still to come. So it must depend on nothing but those replies.
"""

import inspect
import re
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from types import MappingProxyType
from typing import Any

import msgspec

from judgetape.core import limits
from judgetape.core.errors import InputError, JudgetapeError, choices
from judgetape.core.text import shortened
from judgetape.core.verdict import Position
from judgetape.protocols.asking import Asked, Showing
from judgetape.protocols.call import Reading, record_in, render_call, visible_text
from judgetape.protocols.inputs import visible_inputs
from judgetape.protocols.protocol import HIDDEN, SOURCES, Protocol
from judgetape.protocols.stage import NAME, Stage, asked_stage

_OTHER = {Position.FIRST: Position.SECOND, Position.SECOND: Position.FIRST}
_VERDICTS = {position.value: Reading("ok", "", position) for position in Position}


class _Stop(BaseException):
    """Ends a run of the function. It is no `Exception`, so the function's handlers let it pass."""


class _Misuse(JudgetapeError):
    """The function did something that no protocol may."""


class _Run:
    """What one run of the function has asked and read."""

    __slots__ = ("asks", "counts", "ending", "is_stopped", "read")

    def __init__(self) -> None:
        self.asks: list[Asked] = []
        self.counts: dict[tuple[bool, str], int] = {}
        self.read: dict[tuple[bool, str], None] = {}
        self.is_stopped = False
        self.ending: Reading | None = None

    def stop(self, ending: Reading | None) -> _Stop:
        if not self.is_stopped:
            self.is_stopped, self.ending = True, ending
        return _Stop()


class Said:
    """What a judge said to `Case.ask`. The call is waited for only when this is read.

    Reading anything but `ok` of an unusable reply ends the judgment as invalid.
    """

    __slots__ = ("_ask", "_is_swapped", "_run")

    def __init__(self, run: _Run, ask: Asked, is_swapped: bool) -> None:
        """@private"""
        self._run, self._ask, self._is_swapped = run, ask, is_swapped

    def __eq__(self, other: object) -> bool:
        """`case.ask(stage) == "A"` would otherwise be false whatever the judge said. @private"""
        raise _Misuse("it compares what an ask gave. Compare its `.verdict` or its `.score`.")

    @property
    def ok(self) -> bool:
        """Whether the reply was usable, within the study's `attempts`."""
        reading = self._ask.reading
        if reading is None:
            raise self._run.stop(None)
        self._run.read[self._is_swapped, self._ask.call.stage.name] = None
        return reading.outcome == "ok"

    @property
    def text(self) -> str:
        """The whole reply, without its thinking."""
        self._reading()
        return visible_text(self._ask.call, self._ask.reply_text)

    @property
    def verdict(self) -> str:
        """ "A" for the answer that the function's own case shows first, "B" or "tie".

        That holds for an ask of `case.swapped` too, so equal verdicts mean agreement.
        """
        verdict = self._decision().verdict
        assert verdict
        return verdict.value

    @property
    def preference(self) -> float:
        """The chance that answer "A" is the better. Without probabilities it is 1, 0 or 0.5."""
        return self._decision().preference or 0.0

    @property
    def score(self) -> float:
        """The score of a stage that has the key `score`."""
        self._need("score", self._ask.call.stage.score)
        return self._reading().score or 0.0

    @property
    def data(self) -> dict[str, Any]:
        """The object of a stage that has a `schema`."""
        self._need("schema", self._ask.call.stage.schema)
        self._reading()
        record = record_in(self._ask.call, self._ask.reply_text)
        if not record:
            # A verdict can be read from an object that lacks the schema's other fields.
            raise self._run.stop(Reading("unreadable"))
        return msgspec.json.decode(record, type=dict[str, Any])

    def _reading(self) -> Reading:
        is_usable, reading = self.ok, self._ask.reading
        if not (is_usable and reading):
            raise self._run.stop(reading)
        return reading

    def _decision(self) -> Reading:
        """The reading, as it stands in the order of the function's own case."""
        self._need("verdict", self._ask.call.stage.verdict)
        reading = self._reading()
        if not (self._is_swapped and reading.verdict):
            return reading
        chance = None if reading.chance is None else 1 - reading.chance
        verdict = _OTHER.get(reading.verdict, reading.verdict)
        return Reading("ok", reading.text, verdict, chance=chance)

    def _need(self, key: str, given: object) -> None:
        if not given:
            name = self._ask.call.stage.name
            raise _Misuse(f"the stage {name!r} has no {key} to read. Give it the key `{key}`.")


class Case:
    """One comparison in one order, which a protocol's function is given. It has no gold label."""

    __slots__ = ("_is_swapped", "_run", "_showing", "_usual")

    def __init__(self, run: _Run, usual: Showing, is_swapped: bool = False) -> None:
        """@private"""
        self._run, self._usual, self._is_swapped = run, usual, is_swapped
        self._showing = usual.swapped if is_swapped and usual.swapped else usual

    @property
    def swapped(self) -> "Case":
        """The same comparison in the other order. Its asks are that order's own calls."""
        return Case(self._run, self._usual, not self._is_swapped)

    @property
    def sources(self) -> Mapping[str, str]:
        """The texts that fill a stage's slots: `context`, `first`, `second` and the inputs."""
        return MappingProxyType(self._showing.sources)

    def ask(self, stage: Mapping[str, Any], /, judge: str | None = None, **slots: Any) -> Said:
        """Make one recorded call. Asks that have not been read yet go out together.

        `stage` is a dict with the keys of a protocol file's `[[stages]]`, less `sees`. `judge`
        names who answers it, which is by default the judge that is being studied. `slots` give the
        text of each slot that `sources` does not fill.
        """
        run, showing, side = self._run, self._showing, self._is_swapped
        if run.is_stopped:
            raise _Stop
        if len(run.asks) == limits.ASKS:
            raise _Misuse(f"it asks more than {limits.ASKS} times in one judgment. End its loop.")
        keys, first = _stage_of(stage, judge)
        run.counts[side, first.name] = count = run.counts.get((side, first.name), 0) + 1
        known = _filled(first, showing.sources, slots)
        behind = [name for read_on, name in run.read if read_on is side]
        call = render_call(_numbered(first, count), known)
        # The other order's run may ask the very same, and then it is one call.
        ask = showing.tape.ask_at_once((keys, judge, count, *call.inputs.values()), call, behind)
        run.asks.append(ask)
        return Said(run, ask, side)


@dataclass(frozen=True, eq=False, kw_only=True)
class FunctionProtocol(Protocol):
    """A user's function as a protocol. It has no `stages`, since they are known only as it asks."""

    function: Callable[[Case], object]

    def decide(self, showing: Showing) -> Reading | None:
        run = self._run(showing)
        is_answered = all(ask.reading for ask in run.asks)
        if is_answered and not showing.tape.is_recording:
            return run.ending
        # Money is going, and replay will have to find these very calls and this verdict again.
        again = self._run(showing)
        asks_alike = list(map(id, again.asks)) == list(map(id, run.asks))
        if not asks_alike or again.ending != run.ending:
            raise self._error(
                showing,
                f"it {'gave another verdict' if asks_alike else 'asked for something else'} when "
                "it was run again on the same replies. Let it depend on nothing but them: not on "
                "chance, the time or a count of its own runs.",
            )
        return run.ending if is_answered else None

    @property
    def is_locked(self) -> bool:
        return False

    def around(self, stage: Stage) -> Protocol:
        return _alone(self.name, stage)

    def _run(self, showing: Showing) -> _Run:
        run = _Run()
        try:
            run.stop(_ending_of(self.function(Case(run, showing))))
        except _Stop:
            pass
        except _Misuse as error:
            raise self._error(showing, str(error), error) from None
        except JudgetapeError:
            raise
        except (Exception, SystemExit) as error:
            cause = f"it raised {type(error).__name__}: {shortened(str(error), 300)}"
            raise self._error(showing, f"{cause}\nMend the function.", error) from error
        return run

    def _error(
        self, showing: Showing, cause: str, raised: BaseException | None = None
    ) -> InputError:
        frames = traceback.extract_tb(raised.__traceback__) if raised else []
        at = next((frame for frame in frames if frame.filename != __file__), None)
        place = f"{at.filename}, line {at.lineno}" if at else f"protocol {self.name!r}"
        return InputError(f"{place}: for {showing.key}, {cause}")


def function_protocol(function: Callable[[Case], object]) -> FunctionProtocol:
    named = function.func if isinstance(function, partial) else function
    name = getattr(named, "__name__", "")
    if not re.match(NAME, name) or inspect.iscoroutinefunction(function):
        raise InputError(
            f"{name or type(function).__name__} cannot be a protocol. Define one as "
            "`def NAME(case):`, and its results will stand under that name."
        )
    summary = (inspect.getdoc(named) or "").partition("\n")[0]
    return FunctionProtocol(name, summary, (), function=function)


def inputs_offered(inputs: Mapping[str, str]) -> list[str]:
    """The names by which a function can see a comparison's `inputs`, as a protocol file would."""
    return [name for name in visible_inputs(inputs) if name not in (*SOURCES, *HIDDEN)]


def need_file(protocol: Protocol, user: str) -> None:
    """`user` is whatever must know a protocol's stages before it is run."""
    if isinstance(protocol, FunctionProtocol):
        raise InputError(
            f"{user} needs a protocol file, and {protocol.name} is a function in Python. Write its "
            "stages as a file, or record it with a simulated judge."
        )


def _ending_of(returned: object) -> Reading:
    if isinstance(returned, Said):
        return returned._decision()
    if isinstance(returned, str) and returned in _VERDICTS:
        return _VERDICTS[returned]
    raise _Misuse(
        f"it returned {shortened(repr(returned), 80)}, which is no verdict. Return "
        '"A", "B", "tie", or what an ask of a stage with a verdict gave.'
    )


def _filled(stage: Stage, sources: Mapping[str, str], slots: dict[str, Any]) -> Mapping[str, str]:
    for name, value in slots.items():
        if name not in stage.needs:
            raise _Misuse(
                f"the stage {stage.name!r} has no slot {name!r}. {choices(name, stage.sees)}"
            )
        if not isinstance(value, str | int | float):
            kind = type(value).__name__
            raise _Misuse(f"the slot {name!r} was given a {kind}. Give text.")
    known = {**sources, **{name: str(value) for name, value in slots.items()}} if slots else sources
    for name in stage.sees:
        if name not in known:
            raise _Misuse(
                f"nothing fills the slot {name!r} of the stage {stage.name!r}. Pass {name}=TEXT to "
                f"`ask`, or name one of: {', '.join(sources)}."
            )
    return known


def _stage_of(keys: Mapping[str, Any], judge: str | None) -> tuple[bytes, Stage]:
    try:
        encoded = msgspec.json.encode(keys)
        return encoded, _decoded(encoded, judge)
    except (TypeError, ValueError, InputError) as error:
        raise _Misuse(f"a stage is not valid: {error}") from None


@lru_cache(maxsize=1024)
def _decoded(keys: bytes, judge: str | None) -> Stage:
    """A dict is checked only once, however often it is asked."""
    return asked_stage(msgspec.json.decode(keys, type=dict) | ({"judge": judge} if judge else {}))


@lru_cache(maxsize=4096)
def _alone(name: str, stage: Stage) -> Protocol:
    return Protocol(name, "", (stage,))


@lru_cache(maxsize=4096)
def _numbered(stage: Stage, count: int) -> Stage:
    """A second ask of `vote` is filed as `vote#2`, a name that no stage can be given."""
    return stage if count == 1 else replace(stage, name=f"{stage.name}#{count}")
