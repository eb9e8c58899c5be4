"""All that depends on vcrpy's insides: the cassette that its stubs call, and a watch over them.

vcrpy's stubs report responses only. The watch sees the calls that end in an exception, and any
response that the stubs failed to report.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from typing import Any, NoReturn

import vcr
from vcr.cassette import Cassette
from vcr.request import Request
from vcr.stubs import VCRConnection, httpx_stubs

from judgetape.cassettes.recording import Response
from judgetape.core.errors import CassetteMiss, InputError, JudgetapeError
from judgetape.judges.wire.api import Json
from judgetape.testing.intercept.block import Answerer, Busy, raised_past_retries
from judgetape.testing.intercept.exceptions import Unanswered, cancelled_after, described, rebuilt
from judgetape.testing.intercept.offline import skip_sdk_waits
from judgetape.testing.intercept.sent import Sent, sent_of
from judgetape.testing.intercept.stored_response import answer_of

_OVERRIDDEN = ("can_play_response_for", "play_response", "_append_filtered_request")
_LIBRARIES = {"boto3": "botocore", "requests": "urllib3"} | {
    name: name for name in ("urllib3", "httplib2", "tornado", "aiohttp", "httpx")
}
_NOT_INSTALLED = [patcher for patcher, module in _LIBRARIES.items() if module not in sys.modules]
"""vcrpy has imported all that it could. It would look for the others again in every block."""
_POLL_SECONDS = 0.02
_PATIENCE_SECONDS = 600
"""How long a call waits for another process that is making it. It is the SDKs' own timeout."""
_GRACE_SECONDS = 5


class _Flight:
    """One call, from where the HTTP library hands it to vcrpy until it returns."""

    def __init__(self, packed: bool | None, is_async: bool = False) -> None:
        self.packed = packed
        """Whether the library expects a body that is still compressed. None if unknown."""
        self.is_async = is_async
        self.start = time.monotonic()
        self.answerer: Answerer | None = None
        self.live: Sent | None = None
        """Set from when it goes to the server until its outcome is stored."""

    def keep_error(self, error: Exception) -> None:
        # One of our own comes from a transport that sends through another.
        if not isinstance(error, JudgetapeError):
            self.keep_raised(described(error))

    def keep_raised(self, raised: Json) -> None:
        sent, self.live = self.live, None
        if sent and self.answerer:
            _keep(self.answerer, sent, {"raised": raised})

    def check_stored(self) -> None:
        if self.live and self.answerer:
            _raise(self.answerer, _unknown_vcrpy("a reply went past the cassette unstored"))


_flight: ContextVar[_Flight | None] = ContextVar("judgetape_flight", default=None)


class PlayerAsCassette(Cassette):  # type: ignore[misc]
    """The part of vcrpy's cassette that its HTTP stubs call. It holds no calls itself."""

    def __init__(self, answerer: Callable[[], Answerer]) -> None:
        for name in _OVERRIDDEN:
            if not hasattr(Cassette, name):
                raise _unknown_vcrpy(f"its cassettes have no method {name}")
        super().__init__("judgetape", custom_patches=_WATCH, skip_patchers=_NOT_INSTALLED)
        self._answerer = answerer

    @property
    def write_protected(self) -> bool:
        return not self._answerer().record

    def filter_request(self, request: Any) -> Any:
        return None if self._answerer().rules.lets_pass(request.uri) else request

    def can_play_response_for(self, request: Any) -> bool:
        """Whenever it may be stored: looking for a reply and taking it must be one step."""
        return self.filter_request(request) is not None

    def find_requests_with_most_matches(self, request: Any) -> list[tuple[Any]]:
        """aiohttp's stub follows a stored redirect through this."""
        return [(request,)]

    def play_response(self, request: Any) -> Json | None:
        __tracebackhide__ = True
        flight, answerer = _flight.get() or _Flight(None), self._answerer()
        flight.answerer = answerer
        try:
            sent = sent_of(request)
            response = _when_free(answerer, sent, flight)
        except JudgetapeError as error:
            _raise(answerer, error)
        if response is None:
            flight.live = sent
            return None
        if sent.retries is not None and not 200 <= response.status < 400:
            skip_sdk_waits()
        if response.raised:
            raise rebuilt(response.raised)
        return answer_of(response, flight.packed)

    def _append_filtered_request(self, request: Any, response: Json) -> None:
        flight, answerer = _flight.get() or _Flight(None), self._answerer()
        is_unread = "string" not in response["body"] and response["status"]["code"] == 200
        if self.filter_request(request) is None or (is_unread and request.method != "HEAD"):
            return
        sent, flight.live = flight.live, None
        if sent is None:
            sent = sent_of(request)
            if flight.answerer:
                # A later step of a redirect, which aiohttp's stub always replays as a GET.
                sent = sent._replace(method="GET", content=b"")
        _keep(flight.answerer or answerer, sent, response)


def _when_free(answerer: Answerer, sent: Sent, flight: _Flight) -> Response | None:
    while True:
        try:
            return answerer.play(sent, time.monotonic() - flight.start > _PATIENCE_SECONDS)
        except Busy:
            if flight.is_async:
                raise
            time.sleep(_POLL_SECONDS)


def _keep(answerer: Answerer, sent: Sent, answer: Json) -> None:
    try:
        answerer.keep(sent, answer)
    except JudgetapeError as error:
        _raise(answerer, error)


def _raise(answerer: Answerer, error: JudgetapeError) -> NoReturn:
    __tracebackhide__ = True
    skip_sdk_waits()
    raise raised_past_retries(answerer, error) from error.__cause__


def _unknown_vcrpy(cause: str) -> InputError:
    return InputError(
        f"judgetape cannot record or replay through vcrpy {vcr.__version__}: {cause}.\n"
        "Install a version that it knows: pip install 'vcrpy==10.0.*'"
    )


def _watched(stub: Any, packed: bool | None) -> Callable[..., Any]:
    @wraps(stub.__get__(None, object))
    def watched(connection: object, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        token = _flight.set(flight := _Flight(packed))
        try:
            response = stub.__get__(connection, type(connection))(*arguments, **options)
        except Exception as error:
            flight.keep_error(error)
            raise
        finally:
            _flight.reset(token)
        flight.check_stored()
        return response

    return watched


async def _watch(send: Callable[[_Flight], Awaitable[Any]], packed: bool) -> Any:
    __tracebackhide__ = True
    outer, flight = _flight.get(), _Flight(packed, is_async=True)
    _flight.set(flight)
    try:
        while True:
            try:
                response = await send(flight)
                break
            except Busy:
                await asyncio.sleep(_POLL_SECONDS)
    except Unanswered as unanswered:
        await asyncio.sleep(unanswered.seconds + _GRACE_SECONDS)
        assert flight.answerer
        _raise(flight.answerer, CassetteMiss(f"{unanswered} This time it was not. Record again."))
    except asyncio.CancelledError:
        flight.keep_raised(cancelled_after(time.monotonic() - flight.start))
        raise
    except Exception as error:
        flight.keep_error(error)
        raise
    finally:
        # Not by token: a coroutine that is dropped ends in whatever context is current.
        _flight.set(outer)
    flight.check_stored()
    return response


def _watched_async(stub: Any) -> Callable[..., Any]:
    @wraps(stub.__get__(None, object))
    def watched(transport: object, request: Any) -> Any:
        send = stub.__get__(transport, type(transport))
        return _watch(lambda _: send(request), packed=True)

    return watched


def _watched_aiohttp(stub: Any) -> Callable[..., Any]:
    @wraps(stub.__get__(None, object))
    async def watched(session: Any, *arguments: Any, **options: Any) -> Any:
        data = options.get("data")
        # A call that has to wait is handed to the stub again, and a generator is read only once.
        chunks = [chunk async for chunk in data] if isinstance(data, AsyncIterator) else None

        async def again() -> AsyncIterator[bytes]:
            for chunk in chunks or ():
                yield chunk

        async def send(flight: _Flight) -> Any:
            given = options if chunks is None else options | {"data": again()}
            response = await stub.__get__(session, type(session))(*arguments, **given)
            if flight.live:
                # The stub hides an error in reading the body. This raises it again.
                await response.read()
            return response

        unpacks = options.get("auto_decompress")
        return await _watch(send, not (session.auto_decompress if unpacks is None else unpacks))

    return watched


class _Watch:
    """vcrpy's `custom_patches`. It reads them once its own stubs are in place."""

    def __iter__(self) -> Iterator[tuple[object, str, Callable[..., Any]]]:
        # Only for speed. vcrpy passes over a name that is gone.
        yield httpx_stubs, "_make_vcr_request", _request_of
        name = "getresponse"
        yield VCRConnection, name, _watched(vars(VCRConnection)[name], None)
        for library in filter(None, map(sys.modules.get, ("httpx", "httpx2"))):
            for kind in (library.HTTPTransport, library.WSGITransport, library.MockTransport):
                name = "handle_request"
                yield kind, name, _watched(_stub(kind, name), True)
            for kind in (library.AsyncHTTPTransport, library.ASGITransport, library.MockTransport):
                name = "handle_async_request"
                yield kind, name, _watched_async(_stub(kind, name))
        if aiohttp := sys.modules.get("aiohttp"):
            kind, name = aiohttp.ClientSession, "_request"
            yield kind, name, _watched_aiohttp(_stub(kind, name))


def _request_of(request: Any, body: bytes) -> Any:
    """As vcrpy's own, which searches all of httpx's headers for each of them."""
    return Request(request.method, str(request.url), body, request.headers.items())


def _stub(kind: type, name: str) -> Any:
    if not hasattr(getattr(kind, name), "__wrapped__"):
        raise _unknown_vcrpy(f"it does not intercept {kind.__module__}.{kind.__name__}")
    return vars(kind)[name]


_WATCH = _Watch()
