"""What is known of each provider.

Addresses, keys and fields come from each provider's own SDK or documentation. These facts come only
from users' reports or other clients: Groq's limits on schemas; that Mistral, Groq and Together
report a stream's usage unasked; that Gemini refuses `store` and DeepSeek `json_schema`; Azure's
`api-key` header and `max_completion_tokens`; vLLM's port and fields; and which providers lack
log-probabilities.
"""

import os
from dataclasses import dataclass
from typing import Literal

Structured = Literal["schema", "json", "none"]


@dataclass(frozen=True)
class Sdk:
    module: str
    least_version: tuple[int, int]
    """The oldest that recording works with. `use_cassette` takes older ones."""
    client_class: str
    models_path: str
    variables: tuple[str, ...]
    """Those from which it takes a secret or an account's id."""
    headers_variable: str
    url_variable: str
    """Would send its calls elsewhere."""


_ANTHROPIC_SDK = Sdk(
    "anthropic",
    (2, 25),
    "Anthropic",
    "/v1/models",
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_BASE_URL",
)
_OPENAI_SDK = Sdk(
    "openai",
    (3, 77),
    "OpenAI",
    "/models",
    ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
    "OPENAI_CUSTOM_HEADERS",
    "OPENAI_BASE_URL",
)


@dataclass(frozen=True)
class Provider:
    name: str
    url: str
    """Where each customer has an address of their own, this is an example of one."""
    key_variable: str | None = None
    key_header: str = "authorization"
    customer_domains: tuple[str, ...] = ()
    """The ends of those customers' host names."""
    sdk: Sdk = _OPENAI_SDK
    apis: tuple[str, ...] = ("chat",)
    """The first is the default."""
    refuses: tuple[str, ...] = ("store",)
    """Fields of a Chat request that it refuses or does not document. None can change a reply."""
    structured: Structured = "schema"
    streams: bool = True
    has_batches: bool = False
    price_list: str | None = None
    """Its name in the genai-prices package."""
    versioned_by: str | None = None
    """A query parameter that can change its replies."""
    current_model: str = ""
    """Suggested in place of a retired one."""
    needs_token_limit: bool = False
    """Whether its API refuses a request that has none, at any address."""
    takes_thinking_budget: bool = False
    gives_logprobs: bool = True
    """Whether it gives log-probabilities, in OpenAI's form."""
    routes: bool = False
    """Whether it spreads calls over other hosts, which may ignore settings unless it is told."""
    refused_efforts: tuple[str, ...] = ()
    thinks_if_asked: str = r"claude-([a-z]+-)?[1-4]\b|gpt-[34]"
    """A pattern for the models that are known not to think unasked. Any other may."""
    charges_cache_writes: str | None = None
    """A pattern for the models that write each long prompt to a cache, and charge for it."""
    more_context: str = (
        "Raise the server's context size (for Ollama, OLLAMA_CONTEXT_LENGTH), or use a model "
        "that has a longer one."
    )


_BOTH_APIS = ("chat", "responses")
# They report a stream's usage unasked.
_BARE = ("store", "stream_options")

_ALL = (
    Provider(
        "anthropic",
        "https://api.anthropic.com",
        "ANTHROPIC_API_KEY",
        sdk=_ANTHROPIC_SDK,
        apis=("messages",),
        has_batches=True,
        price_list="anthropic",
        gives_logprobs=False,
        current_model="claude-sonnet-5-6",
        needs_token_limit=True,
        takes_thinking_budget=True,
        refused_efforts=("none", "minimal"),
    ),
    Provider(
        "openai",
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        apis=("responses", "chat"),
        has_batches=True,
        price_list="openai",
        current_model="gpt-5.5-2026-04-23",
        charges_cache_writes=r"gpt-(5\.([6-9]|\d\d)|[6-9]|\d\d+\.)",
    ),
    Provider(
        "azure",
        "https://YOUR-RESOURCE.openai.azure.com/openai/v1",
        "AZURE_OPENAI_API_KEY",
        key_header="api-key",
        customer_domains=(
            ".openai.azure.com",
            ".cognitiveservices.azure.com",
            ".services.ai.azure.com",
        ),
        apis=_BOTH_APIS,
        refuses=("store", "max_tokens"),
        price_list="azure",
        versioned_by="api-version",
    ),
    Provider(
        "gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        price_list="google",
        gives_logprobs=False,
    ),
    Provider(
        "openrouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        price_list="openrouter",
        routes=True,
    ),
    Provider(
        "mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        refuses=_BARE,
        price_list="mistral",
    ),
    Provider(
        "deepseek",
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        structured="json",
        price_list="deepseek",
    ),
    Provider(
        "groq",
        "https://api.groq.com/openai/v1",
        "GROQ_API_KEY",
        refuses=_BARE,
        # It enforces a schema on a few models only, and never in a stream.
        structured="json",
        streams=False,
        price_list="groq",
        gives_logprobs=False,
    ),
    Provider(
        "together",
        "https://api.together.ai/v1",
        "TOGETHER_API_KEY",
        refuses=_BARE,
        price_list="together",
        gives_logprobs=False,
    ),
    Provider(
        "cerebras",
        "https://api.cerebras.ai/v1",
        "CEREBRAS_API_KEY",
        refuses=("store", "max_tokens"),
        price_list="cerebras",
    ),
    Provider(
        "vllm",
        "http://127.0.0.1:8000/v1",
        apis=_BOTH_APIS,
        more_context="Start vLLM with a larger --max-model-len.",
    ),
    Provider(
        "ollama",
        "http://127.0.0.1:11434/v1",
        apis=_BOTH_APIS,
        more_context="Start Ollama with a larger context, as in OLLAMA_CONTEXT_LENGTH=32768.",
    ),
    Provider(
        "llama.cpp",
        "http://127.0.0.1:8080/v1",
        apis=_BOTH_APIS,
        more_context="Start llama-server with a larger --ctx-size, if the model allows one.",
    ),
    Provider(
        "lm-studio",
        "http://127.0.0.1:1234/v1",
        apis=_BOTH_APIS,
        more_context="Load the model in LM Studio with a larger context length.",
    ),
)
PROVIDERS = {provider.name: provider for provider in _ALL}


def key_variables() -> list[str]:
    return [provider.key_variable for provider in PROVIDERS.values() if provider.key_variable]


def secrets_in_environment() -> list[str]:
    found = [os.environ.get(name, "") for name in key_variables()]
    for sdk in (_ANTHROPIC_SDK, _OPENAI_SDK):
        found += [os.environ.get(name, "") for name in sdk.variables]
        headers = os.environ.get(sdk.headers_variable, "").splitlines()
        found += [line.partition(":")[2] for line in headers]
    return [secret for secret in dict.fromkeys(map(str.strip, found)) if secret]
