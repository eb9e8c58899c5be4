"""What is known of each provider. No other module names one."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Sdk:
    module: str
    client_class: str
    models_path: str
    variables: tuple[str, ...]
    """Those from which it takes a secret or an account's id."""
    headers_variable: str
    url_variable: str
    """Would send its calls elsewhere."""


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    key_variable: str
    sdk: Sdk
    apis: tuple[str, ...]
    """The first is the default."""
    current_model: str
    """Suggested in place of a retired one."""
    needs_token_limit: bool = False
    """Whether its API refuses a request that has none, at any address."""
    takes_thinking_budget: bool = False
    refused_efforts: tuple[str, ...] = ()
    reasons_unasked: bool = False


_ANTHROPIC = Provider(
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_API_KEY",
    Sdk(
        "anthropic",
        "Anthropic",
        "/v1/models",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_CUSTOM_HEADERS",
        "ANTHROPIC_BASE_URL",
    ),
    ("messages",),
    "claude-sonnet-5-6",
    needs_token_limit=True,
    takes_thinking_budget=True,
    refused_efforts=("none", "minimal"),
)
_OPENAI = Provider(
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_API_KEY",
    Sdk(
        "openai",
        "OpenAI",
        "/models",
        ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
        "OPENAI_CUSTOM_HEADERS",
        "OPENAI_BASE_URL",
    ),
    ("responses", "chat"),
    "gpt-5.5-2026-04-23",
    reasons_unasked=True,
)
PROVIDERS = {provider.name: provider for provider in (_ANTHROPIC, _OPENAI)}


def secrets_in_environment() -> list[str]:
    found = []
    for provider in PROVIDERS.values():
        sdk = provider.sdk
        found += [os.environ.get(name, "") for name in (provider.key_variable, *sdk.variables)]
        headers = os.environ.get(sdk.headers_variable, "").splitlines()
        found += [line.partition(":")[2] for line in headers]
    return [secret for secret in dict.fromkeys(map(str.strip, found)) if secret]


def key_variables() -> list[str]:
    return [each.key_variable for each in PROVIDERS.values() if each.key_variable]
