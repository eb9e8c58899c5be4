"""A study's table for a judge that is reached over HTTP."""

from functools import cached_property
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from judgetape.cassettes.recording import public_url
from judgetape.core.settings import Settings
from judgetape.judges.providers import PROVIDERS, Provider
from judgetape.judges.wire import APIS

DEFAULT_MAX_TOKENS = 32_000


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
    max_tokens: int | None = Field(None, ge=1)
    thinking_budget: int | None = Field(None, ge=1024)
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    stream: bool = True
    timeout: float = Field(1800, gt=0, le=86_400)
    """Seconds of silence after which a call has failed. Thinking can be silent for long."""
    price: PriceOverride | None = None

    @property
    def facts(self) -> Provider:
        return PROVIDERS[self.provider]

    @property
    def url(self) -> str:
        return (self.base_url or self.facts.url).rstrip("/")

    @cached_property
    def server_url(self) -> str:
        """`url` without the query, which can hold a secret."""
        return public_url(self.url).rstrip("/")

    @property
    def call_url(self) -> str:
        return self.server_url + APIS[self.api_name].path

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or (self.facts.key_variable if self.at_provider else None)

    @property
    def at_provider(self) -> bool:
        return self.url == self.facts.url

    @property
    def api_name(self) -> str:
        return self.api or self.facts.apis[0]

    @property
    def token_limit(self) -> int | None:
        """None leaves it to a server whose context may be far smaller than our default."""
        is_needed = self.at_provider or self.facts.needs_token_limit
        return self.max_tokens or (DEFAULT_MAX_TOKENS if is_needed else None)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.api_name not in self.facts.apis:
            raise ValueError(f"provider {self.provider!r} has no api {self.api!r}. Take `api` out.")
        if self.thinking_budget and not self.facts.takes_thinking_budget:
            raise ValueError("thinking_budget is Anthropic's setting. Use `effort`.")
        if self.thinking_budget and self.thinking_budget >= (self.token_limit or 0):
            raise ValueError("thinking_budget must be below max_tokens. Raise max_tokens.")
        if self.effort in self.facts.refused_efforts:
            raise ValueError(f"{self.provider} has no effort {self.effort!r}. Use low or above.")
        name = self.api_key_env
        if name is not None and not (name.isidentifier() and name.isascii()):
            raise ValueError("api_key_env takes the name of an environment variable, not a key.")
        if self.base_url is not None:
            _check_url(self.base_url)
        return self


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
