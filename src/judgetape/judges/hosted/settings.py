"""A study's table for a judge that is reached over HTTP."""

from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from judgetape.core.settings import Settings

PROVIDER_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
DEFAULT_MAX_TOKENS = 32_000


class PriceOverride(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class RemoteSettings(Settings):
    provider: Literal["anthropic", "openai"]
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
    def url(self) -> str:
        return (self.base_url or PROVIDER_URLS[self.provider]).rstrip("/")

    @property
    def at_provider(self) -> bool:
        return self.url == PROVIDER_URLS[self.provider]

    @property
    def api_name(self) -> str:
        return self.api or ("messages" if self.provider == "anthropic" else "responses")

    @property
    def token_limit(self) -> int | None:
        """None leaves it to a server whose context may be far smaller than our default."""
        is_needed = self.at_provider or self.provider == "anthropic"
        return self.max_tokens or (DEFAULT_MAX_TOKENS if is_needed else None)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        is_anthropic = self.provider == "anthropic"
        if is_anthropic != (self.api_name == "messages"):
            raise ValueError(f"provider {self.provider!r} has no api {self.api!r}. Take `api` out.")
        if self.thinking_budget and not is_anthropic:
            raise ValueError("thinking_budget is Anthropic's setting. Use `effort`.")
        if self.thinking_budget and self.thinking_budget >= (self.token_limit or 0):
            raise ValueError("thinking_budget must be below max_tokens. Raise max_tokens.")
        if is_anthropic and self.effort in ("none", "minimal"):
            raise ValueError(f"Anthropic has no effort {self.effort!r}. Use low or above.")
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
