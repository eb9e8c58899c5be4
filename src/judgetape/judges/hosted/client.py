"""One attempt at one HTTP call, through the provider's own SDK. Only recording imports this."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx2
import msgspec

from judgetape.cassettes.recording import is_loopback
from judgetape.cassettes.secrets import redacted
from judgetape.core.errors import InputError
from judgetape.judges.failures import Failure, Kind, failure_from
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Answer
from judgetape.judges.providers import secrets_in_environment
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import NotAReply

CONNECT_SECONDS = 10

# All that a base_url gets. The SDKs would add the organisation, project and custom headers.
_PLAIN_HEADERS = frozenset(
    (
        *("host", "accept", "accept-encoding", "connection"),
        *("content-type", "content-length", "transfer-encoding", "anthropic-version"),
    )
)


class Client:
    def __init__(self, settings: HostedSettings, key: str | None) -> None:
        self.settings = settings
        self.api = APIS[settings.api_name]
        self._key = key
        query = dict(parse_qsl(urlsplit(settings.url).query))
        self._secrets = [key or "", *query.values(), *secrets_in_environment()]
        self._module: Any = import_module(settings.facts.sdk.module)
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
        url, at_provider = self.settings.call_url, self.settings.at_provider
        try:
            return self._module.DefaultHttpxClient(
                follow_redirects=False,
                # A proxy cannot reach this machine's server, and could read what is sent to it.
                trust_env=not (is_loopback(url) and url.startswith("http:")),
                event_hooks={"request": [] if at_provider else [self._strip_headers]},
            )
        except ImportError as error:
            raise InputError(f"The proxy in the environment cannot be used: {error}") from None
        except (OSError, ValueError, httpx2.InvalidURL):
            # The error's text is left out, as a proxy's address may hold a password.
            raise InputError(
                "A proxy or certificate setting in the environment cannot be used.\n"
                "Check HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE."
            ) from None

    def _strip_headers(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = "judgetape"
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    @contextmanager
    def failures(self) -> Iterator[None]:
        """Turn whatever the SDK raises into a Failure."""
        try:
            yield
        except self._module.APIStatusError as error:
            answer = error.response
            try:
                body = msgspec.json.decode(answer.content)
            except (ValueError, RecursionError):
                body = answer.text
            raise self.failure(answer.status_code, body, answer.headers) from None
        except (self._module.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ or error
            reached = not isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            text = redacted(f"{type(cause).__name__}: {cause}", self._secrets, is_error=True)
            raise Failure(Kind.PASSING, text, maybe_billed=reached) from None

    def failure(self, status: int, body: Any, headers: Any = None) -> Failure:
        body = redacted(body, self._secrets, is_error=True)
        return failure_from(status, body, headers, self.settings.token_limit)

    def get(self, path: str, **options: Any) -> httpx2.Response:
        with self.failures():
            answer: httpx2.Response = self.sdk.get(path, cast_to=httpx2.Response, options=options)
        return answer

    def post(self, path: str, body: Any) -> httpx2.Response:
        # The raw reply, because the SDK's typed one would drop, add and convert fields.
        with self.failures():
            answer: httpx2.Response = self.sdk.post(path, cast_to=httpx2.Response, body=body)
        return answer

    def send(self, request: bytes) -> Answer:
        """Make one call. What comes back is a whole reply or a rejection; all else is raised."""
        body = msgspec.json.decode(request)["body"]
        if self.settings.stream:
            body.update(self.api.stream_options)
        request_id = ""
        try:
            answer = self.post(self.api.path, body)
            headers = answer.headers
            request_id = headers.get("request-id") or headers.get("x-request-id") or ""
            with self._whole_replies_only():
                reply = self.api.body_of(answer.content, headers.get("content-type", ""))
        except Failure as failure:
            reply = failure
        return self.answer_of(reply, request_id)

    def answer_of(self, reply: Any, request_id: str) -> Answer:
        """What is stored for a reply's body, or for the Failure of a prompt that is rejected."""
        url = self.settings.call_url
        try:
            if isinstance(reply, Failure):
                raise reply
            body = redacted(reply, self._secrets)
            with self._whole_replies_only():
                return Answer(body, self.api.read(body).model, request_id, url)
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            status = failure.status if failure.status not in (None, 200) else 400
            return Answer(failure.body, "", request_id, url, status)

    @contextmanager
    def _whole_replies_only(self) -> Iterator[None]:
        try:
            yield
        except NotAReply as error:
            has_error = isinstance(error.body, dict) and (
                error.body.get("error") or error.body.get("type") == "error"
            )
            raise self.failure(200, error.body if has_error else str(error)) from None
