"""One attempt at one HTTP call, through the provider's own SDK. Only recording imports this."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib import import_module
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2

from judgetape.cassettes.recording import is_loopback
from judgetape.cassettes.secrets import redacted
from judgetape.core.errors import InputError
from judgetape.judges.failures import Failure, Kind, failure_from
from judgetape.judges.hosted.bodies import sent_body
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Answer
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Correction, NotAReply, count, is_error
from judgetape.judges.wire.streams import decoded

CONNECT_SECONDS = 10
_BUNCH_BYTES = 256_000

# All that another server gets. The SDKs would add the organisation, project and custom headers.
_PLAIN_HEADERS = frozenset(
    (
        *("host", "accept", "accept-encoding", "connection"),
        *("content-type", "content-length", "transfer-encoding", "anthropic-version"),
    )
)


class Client:
    def __init__(
        self, settings: HostedSettings, key: str | None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.settings = settings
        self.api = APIS[settings.api_name]
        self._headers = dict(headers or {})
        if key and not settings.at_sdk_maker:
            name = settings.facts.key_header
            self._headers = {
                name: f"Bearer {key}" if name == "authorization" else key
            } | self._headers
        query = dict(parse_qsl(urlsplit(settings.url).query))
        query_secrets = [
            value for name, value in query.items() if name != settings.facts.versioned_by
        ]
        # A header may be "Bearer KEY", and a server may echo the key alone.
        in_headers = [
            word for value in self._headers.values() for word in (value, value.split()[-1])
        ]
        self._secrets = [key or "", *in_headers, *query_secrets, *secrets_in_environment()]
        self._module: Any = import_module(settings.facts.sdk.module)
        self._network_errors = (self._module.APIError, httpx2.HTTPError)
        self.sdk = getattr(self._module, settings.facts.sdk.client_class)(
            # Without a key of some kind, an SDK would look for one in the environment.
            api_key=key or "none",
            base_url=settings.server_url,
            default_query=query,
            max_retries=0,
            timeout=httpx2.Timeout(settings.timeout, connect=CONNECT_SECONDS),
            http_client=self._http_client(),
        )

    def _http_client(self) -> Any:
        url = self.settings.call_url
        try:
            return self._module.DefaultHttpxClient(
                follow_redirects=False,
                # A proxy cannot reach this machine's server, and could read what is sent to it.
                trust_env=not (is_loopback(url) and url.startswith("http:")),
                event_hooks={"request": [self._set_headers]},
            )
        except ImportError as error:
            raise InputError(f"The proxy in the environment cannot be used: {error}") from None
        except (OSError, ValueError, httpx2.InvalidURL):
            # The error's text is left out, as a proxy's address may hold a password.
            raise InputError(
                "A proxy or certificate setting in the environment cannot be used.\n"
                "Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE."
            ) from None

    def _set_headers(self, request: httpx2.Request) -> None:
        if not self.settings.at_sdk_maker:
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            request.headers["user-agent"] = "judgetape"
        for name, value in self._headers.items():
            request.headers[name] = value

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn whatever the SDK raises into a Failure."""
        try:
            yield
        except self._module.APIStatusError as error:
            answer = error.response
            try:
                body = decoded(answer.content)
            except (ValueError, RecursionError):
                body = answer.text
            raise self.failure(answer.status_code, body, answer.headers) from None
        except self._network_errors as error:
            cause = error.__cause__ or error
            reached = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            text = redacted(f"{type(cause).__name__}: {cause}", self._secrets, is_error=True)
            timed_out = isinstance(cause, httpx2.ReadTimeout)
            raise Failure(Kind.PASSING, text, maybe_billed=reached, timed_out=timed_out) from None

    def failure(
        self, status: int, body: Any, headers: Any = None, had_output: bool = False
    ) -> Failure:
        body = redacted(body, self._secrets, is_error=True)
        return failure_from(status, body, headers, self.settings.token_limit, had_output)

    def get(self, path: str, **options: Any) -> httpx2.Response:
        with self.failures():
            answer: httpx2.Response = self.sdk.get(path, cast_to=httpx2.Response, options=options)
        return answer

    def post(self, path: str, body: Any, stream: bool = False) -> httpx2.Response:
        # The raw reply, because the SDK's typed one would drop, add and convert fields.
        with self.failures():
            answer: httpx2.Response = self.sdk.post(
                path, cast_to=httpx2.Response, body=body, stream=stream
            )
        return answer

    def send(self, request: bytes, is_read_back: bool = False) -> Answer:
        """Make one call. What comes back is a whole reply or a rejection; all else is raised."""
        body = sent_body(self.settings, request, is_live=True, is_read_back=is_read_back)
        request_id = ""
        try:
            with closing(self.post(self.api.path, body, stream=True)) as answer:
                headers = answer.headers
                request_id = headers.get("request-id") or headers.get("x-request-id") or ""
                reply = self._reply_in(answer)
        except Failure as failure:
            if failure.timed_out and failure.status is None:
                waited = f"no output for {self.settings.timeout:g} s"
                failure.args = (f"{waited}. If the model needs longer, raise its `timeout`.",)
            reply = failure
        return self.answer_of(reply, request_id)

    def _reply_in(self, answer: httpx2.Response) -> Any:
        arrival = _Arrival(answer, self.settings.timeout, self._network_errors)
        content_type = answer.headers.get("content-type", "")
        try:
            body = self.api.body_from(arrival.chunks, content_type, arrival.note_output)
            self.api.read(body)
        except NotAReply as error:
            if arrival.error and not is_error(error.body):
                with self.failures():
                    raise arrival.error from None
            raise self._failure_in_a_200(error, arrival.had_output) from None
        # Reading the last bytes lets the connection be used again.
        list(islice(arrival.chunks, 2))
        return body

    def answer_of(self, reply: Any, request_id: str) -> Answer:
        """The answer to store for `reply`, which is a body or a Failure.

        A rejected prompt and a withheld reply are stored. Any other Failure is raised.
        """
        url = self.settings.call_url
        if not isinstance(reply, Failure):
            body = redacted(reply, self._secrets)
            try:
                return Answer(body, self.api.read(body).model, request_id, url)
            except NotAReply as error:
                reply = self._failure_in_a_200(error)
        if reply.kind is Kind.BAD_SAMPLE:
            found = Correction("refused" if "blocked" in str(reply) else "unreadable", str(reply))
            return Answer(found.beside(reply.body), "", request_id, url)
        if reply.kind is not Kind.REJECTED:
            raise reply
        status = reply.status if reply.status not in (None, 200) else 400
        return Answer(reply.body, "", request_id, url, status)

    def _failure_in_a_200(self, error: NotAReply, had_output: bool = False) -> Failure:
        if not is_error(error.body):
            return self.failure(200, str(error))
        usage = error.body.get("usage")
        was_counted = count(usage, "output_tokens") or count(usage, "completion_tokens")
        return self.failure(200, error.body, had_output=had_output or bool(was_counted))


class _Arrival(httpx2.SyncByteStream):
    """A reply's bytes as they come. They end early, with an `error`, if the server stalls.

    The socket's own time-out is not enough, since a server that is stuck may still send pings.
    """

    def __init__(
        self, answer: httpx2.Response, patience: float, errors: tuple[type[Exception], ...]
    ) -> None:
        self.error: Exception | None = None
        self.had_output = False
        self._patience = patience
        self._deadline = time.monotonic() + patience
        assert isinstance(answer.stream, httpx2.SyncByteStream)
        self._sent, answer.stream = answer.stream, self
        self.chunks = self._unpacked(answer, errors)

    def note_output(self) -> None:
        self.had_output = True
        self._deadline = time.monotonic() + self._patience

    def __iter__(self) -> Iterator[bytes]:
        """The bytes in bunches, since decoding many small events together is far quicker."""
        bunch, pause, due = bytearray(), min(1, self._patience / 4), 0.0
        try:
            for chunk in self._sent:
                bunch += chunk
                if (now := time.monotonic()) >= due or len(bunch) > _BUNCH_BYTES:
                    yield bytes(bunch)
                    bunch.clear()
                    due = now + pause
                    if now > self._deadline:
                        raise httpx2.ReadTimeout("only pings")
        except httpx2.HTTPError:
            # What came before it may be a whole reply.
            yield bytes(bunch)
            raise
        yield bytes(bunch)

    def close(self) -> None:
        self._sent.close()

    def _unpacked(
        self, answer: httpx2.Response, errors: tuple[type[Exception], ...]
    ) -> Iterator[bytes]:
        try:
            yield from answer.iter_bytes()
        except errors as error:
            self.error = error
