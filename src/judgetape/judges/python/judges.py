"""The two kinds of function that can be a judge: one that answers prompts, and one that scores."""

import inspect
import json
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import cache, partial
from typing import Annotated, Any, ClassVar

import msgspec
from pydantic import BeforeValidator, Field

from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.settings import Settings
from judgetape.core.text import shortened
from judgetape.core.verdict import Outcome
from judgetape.judges.hosted.settings import PriceOverride
from judgetape.judges.judge import Answer, Connection, JudgeCall
from judgetape.judges.prices import Price
from judgetape.judges.python.connection import FunctionConnection, WrongResult, awaited
from judgetape.judges.python.importing import NamedFunction
from judgetape.judges.python.source import is_outdated, marks_in_file, marks_of
from judgetape.judges.templated import TemplatedJudge
from judgetape.judges.wire.api import Json, NotAReply, Reply
from judgetape.protocols.call import Call
from judgetape.protocols.protocol import Protocol, protocol_of

_UNLIMITED = 1_000_000


def _as_text(version: Any) -> Any:
    return str(version) if type(version) is int else version


class FunctionSettings(Settings):
    version: Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
    concurrency: int | None = Field(None, ge=1)
    price: PriceOverride | None = None
    max_tokens: int | None = Field(None, ge=1)


class _PythonJudge(TemplatedJudge):
    key: ClassVar[str]
    """Names the function in a study file."""
    arguments: ClassVar[tuple[str, str]]

    def __init__(self, function: Callable[..., Any] | NamedFunction, **settings: Any) -> None:
        kind = type(self).__name__
        self._settings = FunctionSettings.checked(settings, kind)
        self._function = function
        if isinstance(function, NamedFunction):
            self._name = function.name.rpartition(".")[2]
        elif callable(function):
            named = function.func if isinstance(function, partial) else function
            self._name = getattr(named, "__name__", type(named).__name__)
            self._check_arguments(function, kind)
            self._marks, self._is_outdated = marks_of(function), is_outdated(function)
        else:
            raise InputError(f"{kind}: takes a function, not a {type(function).__name__}.")
        self.model = f"{self._name}, version {self._settings.version}"
        self.token_limit = self._settings.max_tokens

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.model}>"

    def _check_arguments(self, function: Callable[..., Any], place: str) -> None:
        try:
            inspect.signature(function).bind(*self.arguments)
        except TypeError as error:
            raise InputError(
                f"{place}: {self._name} cannot be called with two arguments: {error}. "
                f"Define it as {self._name}({', '.join(self.arguments)})."
            ) from None
        except ValueError:
            # Some compiled functions have no signature to look at.
            return

    def _callable(self, place: str) -> Callable[..., Any]:
        if isinstance(self._function, NamedFunction):
            function = self._function.imported(f"{place}.{self.key}")
            self._check_arguments(function, f"{place}.{self.key}")
            is_stale = is_outdated(function)
        else:
            function, is_stale = self._function, self._is_outdated
        if is_stale:
            raise InputError(
                f"{place}: the file of {self._name} was edited after it was imported, so the old "
                "code would be recorded as the new. Reload its module, or restart Python."
            )
        return function

    def check_ready(self, place: str) -> None:
        self._callable(place)

    def connect(self, place: str) -> Connection:
        function = self._callable(place)

        def ask(asked: JudgeCall) -> Answer:
            return Answer(self._stored(awaited(function(*self._given(asked.call)))), self.model)

        return FunctionConnection(ask, self._settings.concurrency or _UNLIMITED, place)

    def _request_with(self, body: Json, call: Call) -> Json:
        # A call for another judge is filed under that judge, and must not pass for one of its own.
        name = call.stage.judge
        answerer = {"judge": name if call.stage.names_judge else True} if name else {}
        return {"python": self.key, "version": self._settings.version, **answerer, "body": body}

    def marks(self) -> dict[str, str]:
        function = self._function
        return marks_in_file(*function) if isinstance(function, NamedFunction) else self._marks

    def price(self) -> Price | None:
        given = self._settings.price
        return Price.per_million(given.input, given.output) if given else None

    @abstractmethod
    def _given(self, call: Call) -> tuple[Any, Any]:
        """The function's arguments."""

    @abstractmethod
    def _stored(self, result: Any) -> Json:
        """What the function returned, as it is kept."""


class FunctionJudge(_PythonJudge):
    """A function that answers any protocol's prompts, as a model behind an API would.

    `function(messages, schema)` is given a list of dicts with `role` and `content`, and the
    reply's JSON schema, which is None for free text. It returns the reply's text. To report tokens
    or a truncation, or to give probabilities, it returns a `Reply` instead.

    Recorded calls are played only for the same source text and `version`. Change `version` when
    anything else that the function depends on does, such as its model. Several threads call the
    function at once, unless `concurrency` is 1.

    Its cost is unknown unless `price` gives US dollars for a million tokens, as in
    `{"input": 3, "output": 15}`. A cap on cost also needs `max_tokens`, the most that it writes.

    `protocols` lists those that it is run under, in place of the study's.
    """

    key = "function"
    arguments = ("messages", "schema")

    def __init__(
        self,
        function: Callable[[list[dict[str, str]], Json | None], Any] | NamedFunction,
        version: str,
        *,
        concurrency: int | None = None,
        price: Mapping[str, float] | None = None,
        max_tokens: int | None = None,
        protocols: Sequence[Any] | None = None,
    ) -> None:
        super().__init__(
            function, version=version, concurrency=concurrency, price=price, max_tokens=max_tokens
        )
        self.protocols = list(protocols) if isinstance(protocols, tuple) else protocols

    def request(self, call: Call, comparison: Comparison) -> Json:
        body: Json = {"messages": call.messages, "schema": call.stage.schema}
        body |= {"probabilities": True} if call.stage.alternatives else {}
        return self._request_with(body, call)

    def remedy(self, call: Call, outcome: Outcome, body: Any) -> str | None:
        if outcome == "unreadable" and call.stage.alternatives:
            return (
                "The stage asks for probabilities, so the function must give them with its label, "
                'as in Reply("ok", "A", probabilities={"A": 0.8, "B": 0.2}).'
            )
        if outcome == "unreadable":
            return "Make the prompt ask for the form that the stage reads, or mend the function."
        return "Let the function's model write more." if outcome == "truncated" else None

    def _given(self, call: Call) -> tuple[Any, Any]:
        # A copy, since a function that edits the schema would change every later request.
        return call.messages, deepcopy(call.stage.schema)

    def _stored(self, result: Any) -> Json:
        try:
            text = json.dumps(result, ensure_ascii=False) if isinstance(result, dict) else result
            reply = Reply("ok", str(text)) if isinstance(text, str) else text
            given = msgspec.structs.asdict(reply) | _plain_chances(reply)
            fields = {name: value for name, value in given.items() if value or value == 0}
            self.read(fields)
        except (TypeError, ValueError, AttributeError, NotAReply):
            raise WrongResult(f"returned {_shown(result)}. Return the reply's text.") from None
        return fields

    def read(self, body: Any) -> Reply:
        try:
            reply = msgspec.convert(body, Reply)
        except msgspec.ValidationError as error:
            raise NotAReply(f"the body is not a function's reply: {error}") from None
        return reply


class Scorer(_PythonJudge):
    """A function that scores one answer at a time, such as a reward model. The higher score wins.

    `function(context, answer)` is given two texts, and returns a number. A scorer has no prompts,
    so its results stand under the one protocol `score`, whatever protocols the study lists.

    Recorded scores are played only for the same source text and `version`. Change `version` when
    anything else that the function depends on does, such as its model. It is called once for each
    context and answer in a repeat, by one thread at a time unless `concurrency` allows more.

    Its cost is unknown unless `price` gives US dollars for a million tokens, as in
    `{"input": 0, "output": 0}`.
    """

    key = "scorer"
    arguments = ("context", "answer")
    shares_replies = True

    def __init__(
        self,
        function: Callable[[str, str], Any] | NamedFunction,
        version: str,
        *,
        concurrency: int = 1,
        price: Mapping[str, float] | None = None,
    ) -> None:
        super().__init__(
            function, version=version, concurrency=concurrency, price=price, max_tokens=1
        )
        self.own_protocol = _score_protocol()

    def request(self, call: Call, comparison: Comparison) -> Json:
        body = dict(zip(self.arguments, self._given(call), strict=True))
        return self._request_with(body, call)

    def _given(self, call: Call) -> tuple[Any, Any]:
        context, answer = call.inputs.values()
        return context, answer

    def _stored(self, result: Any) -> Json:
        # `item` takes the one number out of NumPy's or PyTorch's array, of whatever shape.
        try:
            number = result.item() if hasattr(result, "item") else result
            score = math.nan if isinstance(number, str | bytes) else float(number)
        except (TypeError, ValueError, OverflowError, RuntimeError):
            score = math.nan
        if not math.isfinite(score):
            raise WrongResult(f"returned {_shown(result)}. Return one finite number.")
        return {"score": score}

    def read(self, body: Any) -> Reply:
        if not isinstance(body, dict) or type(body.get("score")) not in (int, float):
            raise NotAReply("the body holds no score")
        return Reply("ok", repr(body["score"]))


def _plain_chances(reply: Reply) -> Json:
    """The probabilities in `reply` as JSON, though they be an SDK's objects or NumPy's numbers."""
    chances = {str(label): float(chance) for label, chance in (reply.probabilities or {}).items()}
    if not all(0 <= chance <= 1 for chance in chances.values()):
        raise WrongResult(f"gave the probabilities {_shown(chances)}. Each must be from 0 to 1.")
    tokens = msgspec.to_builtins(reply.logprobs, enc_hook=lambda token: token.model_dump())
    return {"probabilities": chances, "logprobs": tokens}


def _shown(result: object) -> str:
    return shortened(repr(result), 80)


@cache
def _score_protocol() -> Protocol:
    stages = [
        {
            "name": f"score-{side}",
            "sees": ["context", side],
            "prompt": f"{{{{ context }}}}\n\n{{{{ {side} }}}}",
            "quote": False,
            "score": {},
        }
        for side in ("first", "second")
    ]
    keys = {
        "name": "score",
        "description": "A function scores each answer alone, and the higher score wins.",
        "stages": stages,
        "compare": {"first": "score-first", "second": "score-second"},
    }
    return protocol_of(keys, "score")
