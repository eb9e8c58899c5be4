"""The HTTP side of the mock judge server, with the faults that it can inject."""

import asyncio
import random
import socket
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import msgspec
import uvicorn
from msgspec.structs import replace
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from judgetape.api.study import Study, definition_of
from judgetape.core import limits
from judgetape.core.errors import InputError, spelled
from judgetape.core.files import PathLike
from judgetape.judges.simulated import simulated_among
from judgetape.judges.wire import api_at
from judgetape.lab.counting import METRICS, Design, Quantity, tally
from judgetape.lab.workers import Workers
from judgetape.simulation.flows import load_flows
from judgetape.study.definition import StudyDefinition
from judgetape.testing.server.apis import Served, body_of, stream_of
from judgetape.testing.server.responder import Responder
from judgetape.testing.server.shapes import DEFAULT_FORMAT, DEFAULT_VERDICTS, Shaper

_COMPARISONS = 500_000
"""Enough for a standard error under 0.1 points."""
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
)


class TrueFigures(NamedTuple):
    """A simulated judge's true figures as fractions, when it sees both answers and decides."""

    agreement: float
    """The share of verdicts that equal the gold label."""
    inconsistency: float
    """The share of comparisons whose verdict changes when the answers swap places."""
    first_shown: float
    """The share of verdicts for the answer that was shown first."""
    ties: float
    """The share of verdicts that are ties."""


@dataclass(frozen=True)
class RunningServer:
    """A mock judge server, as `serving` and the pytest fixture `judgetape_server` give it."""

    anthropic_url: str
    """The `base_url` to give to Anthropic's client."""
    openai_url: str
    """The `base_url` to give to OpenAI's client."""
    models: list[str]
    """The judges' names. A request's `model` picks one, and any other name gets the first."""
    _study: StudyDefinition

    def figures(self, judge: str | None = None) -> TrueFigures:
        """Return the true figures of the judge named `judge`, or by default of the first judge."""
        name, study = spelled(judge or self.models[0], self.models, "judge"), self._study
        served = simulated_among(study.roster)[name]
        counts = Counter(comparison.dataset for comparison in study.comparisons)
        sizes = {dataset: _COMPARISONS * n // counts.total() for dataset, n in counts.items()}
        design = Design(load_flows("standard"), (Quantity("standard"),), sizes, name, served.seed)
        means = tally([served.parameters], design, Workers(1, None, None)).means()[0, 0]
        true = dict(zip(METRICS, means.tolist(), strict=False))
        metrics = ("agreement", "inconsistency", "first_position_rate", "tie_rate")
        return TrueFigures(*(true[metric] for metric in metrics))


@dataclass(frozen=True)
class _Faults:
    latency: float
    rate_limits: float
    truncations: float
    refusals: float

    def __post_init__(self) -> None:
        shares = (self.rate_limits, self.truncations, self.refusals)
        if not (min(shares) >= 0 and sum(shares) <= 1):
            raise InputError("The shares of faults must be 0 or more, and add up to 1 at most.")
        if not 0 <= self.latency <= 3600:
            raise InputError("Latency must be from 0 to 3,600 seconds.")


class _Endpoints:
    def __init__(self, responder: Responder, faults: _Faults, seed: int) -> None:
        self._responder = responder
        self._faults = faults
        self._random = random.Random(seed)
        self._numbers = count(1)

    async def models(self, request: Request) -> Response:
        named = request.path_params.get("model")
        kinds = {"object": "model", "type": "model", "owned_by": "judgetape", "created": 0}
        if named:
            return JSONResponse({"id": named, **kinds})
        listed = [{"id": name, **kinds} for name in self._responder.judges]
        return JSONResponse({"object": "list", "data": listed, "has_more": False})

    async def call(self, request: Request) -> Response:
        api = api_at(request.url.path)
        if api is None:
            return _error(404, "not_found_error", "Only Messages, Responses and Chat are served.")
        content = bytearray()
        try:
            async for chunk in request.stream():
                content += chunk
                if len(content) > limits.LINE_BYTES:
                    return _error(413, "request_too_large", "The request is too large.")
        except ClientDisconnect:
            return Response(status_code=400)
        chance = self._random.random() - self._faults.rate_limits
        if chance < 0:
            return _error(
                429, "rate_limit_error", "A simulated rate limit.", {"retry-after-ms": "50"}
            )
        try:
            body = msgspec.json.decode(content)
            served = [self._with_fault(reply, chance) for reply in self._responder.replies(body)]
        except InputError as error:
            return _error(400, "invalid_request_error", str(error))
        except _MALFORMED:
            return _error(400, "invalid_request_error", f"This is no valid {api.name} request.")
        await asyncio.sleep(self._faults.latency)
        name = f"simulated{next(self._numbers)}"
        whole, headers = body_of(api, served, name), {"request-id": name, "x-request-id": name}
        if body.get("stream"):
            return Response(
                stream_of(api, whole, served), headers=headers, media_type="text/event-stream"
            )
        return Response(msgspec.json.encode(whole), headers=headers, media_type="application/json")

    def _with_fault(self, served: Served, chance: float) -> Served:
        reply = served.reply
        if chance < self._faults.truncations:
            reply = replace(reply, outcome="truncated", text=reply.text[: len(reply.text) // 2])
        elif chance < self._faults.truncations + self._faults.refusals:
            reply = replace(reply, outcome="refused", text="", refusal="A simulated refusal.")
        return (
            served if reply is served.reply else Served(replace(reply, logprobs=None), served.tool)
        )


def _error(status: int, kind: str, message: str, headers: dict[str, str] | None = None) -> Response:
    """In a shape that both SDKs read."""
    error = {"type": kind, "code": kind, "message": message}
    return JSONResponse({"type": "error", "error": error}, status, headers)


@contextmanager
def serving(
    study: PathLike | Study,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    verdict_format: str = DEFAULT_FORMAT,
    verdicts: Sequence[str] = DEFAULT_VERDICTS,
    score_range: tuple[float, float] | None = None,
    latency: float = 0,
    rate_limits: float = 0,
    truncations: float = 0,
    refusals: float = 0,
) -> Iterator[RunningServer]:
    """Serve a study's simulated judges from a thread, for the length of a `with` block.

    ```python
    with serving("study.toml") as server:
        client = openai.OpenAI(base_url=server.openai_url, api_key="none")
    ```

    Args:
        study: A `Study`, or the path of its file.
        host: The address to listen at. The server has no access control.
        port: The port to listen on. By default a free one is chosen.
        verdict_format: The form of the reply to a request that has no schema. It may hold
            `{explanation}`, with `{verdict}`, or `{score_a}` and `{score_b}`, or `{score}`.
        verdicts: The words for the first answer, the second and, if there are three, a tie.
        score_range: The lowest and the highest score, where a request does not give them.
        latency: The seconds to wait before each reply.
        rate_limits: The share of requests that get a 429.
        truncations: The share of requests whose reply is cut off.
        refusals: The share of requests that the judge refuses.
    """
    served = definition_of(study if isinstance(study, Study) else Study.load(study))
    responder = Responder(served, Shaper(verdict_format, verdicts, score_range))
    faults = _Faults(latency, rate_limits, truncations, refusals)
    endpoints = _Endpoints(responder, faults, served.seed)
    routes = [
        Route("/v1/models", endpoints.models),
        Route("/v1/models/{model:path}", endpoints.models),
        Route("/{path:path}", endpoints.call, methods=["POST"]),
    ]
    config = uvicorn.Config(
        Starlette(routes=routes),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_keep_alive=120,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    with _listening(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield RunningServer(url, f"{url}/v1", list(responder.judges), served)
        finally:
            server.should_exit = True
            thread.join()


def _listening(host: str, port: int) -> socket.socket:
    """Bound before the server starts, so that a client may connect at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host}:{port}: {error}. Try another port.") from None
    # Connections inherit this. Without it each reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
