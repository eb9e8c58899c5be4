"""A study's table for a judge that is reached over HTTP."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, JsonValue, model_validator

from judgetape.cassettes.recording import public_url
from judgetape.core.settings import Settings
from judgetape.judges.providers import PROVIDERS, Provider, Structured
from judgetape.judges.wire import APIS

DEFAULT_MAX_TOKENS = 32_000

# The fields that carry what a stage may see, and those that `body` and `omit` cannot touch.
_MESSAGE_FIELDS = ("messages", "input", "system", "instructions", "prompt")
_OWN_FIELDS = {
    "model": "Set the judge's `model`.",
    "stream": "Set the judge's `stream`.",
    "background": "Record in batches instead: --batch, or batch=True in Python.",
    "n": "Set the study's `repeats`.",
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class PriceOverride(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class HostedSettings(Settings):
    provider: str
    model: str = Field(min_length=1)
    api: Literal["messages", "responses", "chat"] | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    headers_env: dict[str, str] = {}  # noqa: RUF012
    match_headers: list[str] = []  # noqa: RUF012
    max_tokens: int | None = Field(None, ge=1)
    thinking_budget: int | None = Field(None, ge=1024)
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    structured: Structured | None = None
    body: dict[str, JsonValue] = {}  # noqa: RUF012
    omit: Annotated[
        list[str], BeforeValidator(lambda given: [given] if type(given) is str else given)
    ] = []  # noqa: RUF012
    finish_reasons: list[str] = []  # noqa: RUF012
    """More of this server's words for a reply that ended normally."""
    stream: bool | None = None
    timeout: float = Field(1800, gt=0, le=86_400)
    """Seconds without output after which a call has failed. Thinking can be silent for long."""
    price: PriceOverride | None = None
    tier: Literal["default", "flex", "priority"] | None = None

    @property
    def facts(self) -> Provider:
        return PROVIDERS[self.provider]

    @cached_property
    def url(self) -> str:
        url = (self.base_url or self.facts.url).rstrip("/")
        parts = urlsplit(url)
        if self.facts.customer_domains and not parts.path.strip("/"):
            # The portal shows an address without the API's path.
            return parts._replace(path=urlsplit(self.facts.url).path).geturl()
        return url

    @cached_property
    def server_url(self) -> str:
        """`url` without the query, which can hold a secret."""
        return public_url(self.url).rstrip("/")

    @property
    def call_url(self) -> str:
        return self.server_url + APIS[self.api_name].path

    @cached_property
    def at_provider(self) -> bool:
        """Whether its address is the provider's own, so that the provider's key may go there."""
        parts, domains = urlsplit(self.url), self.facts.customer_domains
        is_customers = parts.scheme == "https" and (parts.hostname or "").endswith(domains)
        return is_customers or self.url == self.facts.url

    @property
    def at_sdk_maker(self) -> bool:
        """Whether it is at Anthropic or OpenAI, where all that their SDKs send is welcome."""
        return self.at_provider and self.provider == self.facts.sdk.module

    @property
    def key_variable(self) -> str | None:
        is_given = self.facts.key_header in map(str.lower, self.headers_env)
        usual = self.facts.key_variable if self.at_provider and not is_given else None
        return self.api_key_env or usual

    @property
    def api_name(self) -> str:
        return self.api or self.facts.apis[0]

    @property
    def enforced(self) -> Structured:
        return self.structured or self.facts.structured

    @property
    def streams(self) -> bool:
        return self.facts.streams if self.stream is None else self.stream

    @property
    def asked_tier(self) -> str:
        """The service tier that its live calls ask for, if any."""
        return str(self.tier or self.body.get("speed") or self.body.get("service_tier") or "")

    @property
    def may_think(self) -> bool:
        if self.effort:
            return self.effort != "none"
        is_asked = not self.body.keys().isdisjoint(("thinking", "reasoning"))
        return is_asked or not re.search(self.facts.thinks_if_asked, self.model)

    @cached_property
    def unsent(self) -> frozenset[str]:
        """The fields that this server does not get, unless `body` gives them."""
        is_other_chat = self.api_name == "chat" and not self.at_sdk_maker
        refused = set(self.facts.refuses if is_other_chat else ()) - self.body.keys()
        if "max_completion_tokens" in self.omit:
            refused.discard("max_tokens")
        return frozenset((*refused, *self.omit))

    @cached_property
    def limit_field(self) -> str | None:
        """This server's name for the limit on a reply. None if it takes none."""
        names = list(APIS[self.api_name].limit_fields)
        names = names[::-1] if self.at_sdk_maker else names
        names.sort(key=lambda name: name not in self.body)
        return next((name for name in names if name not in self.unsent), None)

    @property
    def token_limit(self) -> int | None:
        """The limit on a reply. Other servers get no default, as their models may allow less."""
        if self.limit_field is None:
            return None
        if isinstance(in_body := self.body.get(self.limit_field), int):
            return in_body
        is_needed = self.at_sdk_maker or self.facts.needs_token_limit
        return self.max_tokens or (DEFAULT_MAX_TOKENS if is_needed else None)

    def limit_for(self, stage_limit: int | None) -> int | None:
        """The limit that is sent for a stage, whose own takes the place of the judge's."""
        return (stage_limit or self.token_limit) if self.limit_field else None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.base_url is not None:
            _check_url(self.base_url)
        elif self.facts.customer_domains:
            raise ValueError(f'name your resource, as in base_url = "{self.facts.url}".')
        if self.api_name not in self.facts.apis:
            raise ValueError(f"provider {self.provider!r} has no api {self.api!r}. Take `api` out.")
        if self.thinking_budget and not self.facts.takes_thinking_budget:
            raise ValueError("thinking_budget is Anthropic's setting. Use `effort`.")
        if self.thinking_budget and self.thinking_budget >= (self.token_limit or 0):
            raise ValueError("thinking_budget must be below max_tokens. Raise max_tokens.")
        if self.effort in self.facts.refused_efforts:
            raise ValueError(f"{self.provider} has no effort {self.effort!r}. Use low or above.")
        if self.structured == "json" and APIS[self.api_name].json_mode is None:
            raise ValueError(f'{self.provider} has no structured = "json". Use "schema" or "none".')
        if self.tier and self.api_name == "messages":
            raise ValueError(f"{self.provider} takes no `tier`. For half price, record in batches.")
        if self.tier and "service_tier" in (*self.body, *self.omit):
            raise ValueError("`tier` sets service_tier, so take that out of body and omit.")
        self._check_variables()
        self._check_fields()
        return self

    def _check_variables(self) -> None:
        named = [("headers_env", name) for name in self.headers_env.values()]
        for key, name in [*named, ("api_key_env", self.api_key_env)]:
            if name is not None and not (name.isidentifier() and name.isascii()):
                raise ValueError(f"{key} takes the name of an environment variable, not a key.")
        if not all(map(_HEADER_NAME.fullmatch, self.headers_env)):
            raise ValueError('headers_env: that is no header. Write { "api-key" = "MY_KEY" }.')
        if not {*map(str.lower, self.match_headers)} <= {*map(str.lower, self.headers_env)}:
            raise ValueError("match_headers: each must be one of the headers in headers_env.")

    def _check_fields(self) -> None:
        for key, names in (("body", self.body), ("omit", self.omit)):
            for name in names:
                if name in _MESSAGE_FIELDS:
                    raise ValueError(f"{key} cannot have {name!r}. A protocol writes the messages.")
                if name in _OWN_FIELDS and (key, name) != ("omit", "n"):
                    raise ValueError(f"{key} cannot have {name!r}. {_OWN_FIELDS[name]}")
        if both := [name for name in self.omit if name in self.body]:
            raise ValueError(f"{both[0]!r} is in both body and omit. Take it out of one.")
        limits = [self.body[name] for name in APIS[self.api_name].limit_fields if name in self.body]
        if any(type(limit) is not int or limit < 1 for limit in limits):
            raise ValueError("body: a limit on tokens must be a whole number above 0.")
        if len({*limits, self.max_tokens} - {None}) > 1:
            raise ValueError("body gives a second limit on tokens. Keep max_tokens alone.")


def _check_url(url: str) -> None:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not is_web or not url.isprintable() or " " in url:
        raise ValueError('base_url must look like "http://127.0.0.1:8080/v1".')
    if "@" in parts.netloc:
        raise ValueError("base_url holds a user or password. Name a key with api_key_env instead.")
