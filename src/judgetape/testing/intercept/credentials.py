"""Which parts of an HTTP call are credentials. They are neither stored nor matched."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from urllib.parse import parse_qsl, urlsplit

REDACTED = "[redacted]"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
# Narrow, because a parameter that is taken for a credential can no longer tell two calls apart.
_CREDENTIAL = re.compile(
    r"key|token|auth|client-assertion|(x-amz-|x-goog-|oauth-|hmac-)?(signature|sig|credentials?)"
    r"|(?!is-|has-|with-|include-|show-)(.*-)?(secret|password|passwd|pwd|authorization|jwt"
    r"|(api|access|secret|subscription|auth|private|app|client|license|functions|user)-?key(-id)?"
    r"|(access|auth|api|id|refresh|session|security|bearer|private|oauth|subject|app)-?token)"
)
# Wide, because no header is matched.
_SECRET_HEADER = re.compile(
    r"(?!.*(idempotency|cache|page|next|continuation|partition|routing|surrogate))"
    r"(.*-)?(key|token|auth|signature)|(openai|anthropic)-(organization|project|workspace)(-id)?"
)
_SECRET_VARIABLES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
_SIGNING = re.compile(r"x-(amz|goog)-(date|expires|signedheaders|algorithm)", re.IGNORECASE)
_KEY_STARTS = ("Bearer ", "Basic ", "sk-")
# Within a prompt the quotes are escaped, so only JSON's own fields match.
_FIELD = re.compile(
    rb'("(?:(?:access|refresh|id|subject|authorization)_token|client_secret|api_key'
    rb"|(?:access|refresh|id)Token|clientSecret|apiKey|(?:x-)?api-key"
    rb'|[Aa]uthorization|assertion(?=":"eyJ))":"(?:Bearer )?)(?:[^"\\]|\\.)*"'
)


@lru_cache(4096)
def is_credential(name: str) -> bool:
    """Whether a query parameter is one, by whole words: `keyword` is not."""
    return bool(_CREDENTIAL.fullmatch(_in_words(name)) or _SIGNING.fullmatch(name))


def is_credential_field(field: bytes) -> bool:
    """For a form's `name=value`. An assertion is one only if it is a signed token."""
    name = field.partition(b"=")[0][:100].decode("latin-1")
    return is_credential(name) or field.startswith(b"assertion=eyJ")


@lru_cache(4096)
def is_secret_header(name: str) -> bool:
    words = _in_words(name)
    return bool(_CREDENTIAL.fullmatch(words) or _SECRET_HEADER.fullmatch(words))


def _in_words(name: str) -> str:
    return "-".join(_WORD.findall(name)).lower()


def without_credential_fields(encoded: bytes) -> bytes:
    """Compact JSON with the same value in every credential's field, whatever stood there."""
    return _FIELD.sub(rb'\1[redacted]"', encoded)


def keys_sent(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    """The secrets in a request's address and headers."""
    for name, value in headers.items():
        if is_secret_header(name) or value.startswith(_KEY_STARTS):
            yield value.rpartition(" ")[2]
    if "@" in url or "?" in url:
        parts = urlsplit(url)
        yield parts.password or ""
        yield from (value for name, value in parse_qsl(parts.query) if _is_secret(name))


def credentials_in_environment() -> list[str]:
    """Those of any service, such as SEARCH_API_KEY, under whatever name they are then sent."""
    return [os.getenv(name, "") for name in os.environ if name.endswith(_SECRET_VARIABLES)]


def _is_secret(parameter: str) -> bool:
    return is_credential(parameter) and not _SIGNING.fullmatch(parameter)


def cookie_values(pairs: list[str]) -> list[str]:
    return [pair.partition("=")[2].strip() for pair in pairs]


def public_header(name: str, value: str) -> str:
    """A response's header as it is stored."""
    if name.lower() == "set-cookie":
        return re.sub("=[^;]+", f"={REDACTED}", value, count=1)
    if is_secret_header(name):
        return REDACTED
    # A redirect or a link to the next page may carry a key in its query.
    return re.sub(
        r"([?&])([\w.-]+)=[^&#>;\s]*",
        lambda found: f"{found[1]}{found[2]}=redacted" if _is_secret(found[2]) else found[0],
        re.sub(r"(?<=://)[^/@\s]*@", "", value),
    )
