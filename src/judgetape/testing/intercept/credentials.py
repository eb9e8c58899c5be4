"""The secrets in an HTTP call's address and headers, and in the environment."""

import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote_plus, urlsplit

from judgetape.cassettes.credentials import REDACTED, is_secret_header, suspect

_SECRET_VARIABLES = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")
_KEY_STARTS = ("Bearer ", "Basic ", "sk-")


def keys_sent(url: str, headers: Mapping[str, str]) -> Iterator[str]:
    """The secrets in a request's headers, and the password in its address."""
    for name, value in headers.items():
        if is_secret_header(name) or value.startswith(_KEY_STARTS):
            yield value.rpartition(" ")[2]
    if "@" in url:
        yield urlsplit(url).password or ""


def credentials_in_environment() -> list[str]:
    """Those of any service, such as SEARCH_API_KEY, under whatever name they are then sent."""
    return [os.getenv(name, "") for name in os.environ if name.endswith(_SECRET_VARIABLES)]


def cookie_values(pairs: list[str]) -> list[str]:
    return [pair.partition("=")[2].strip() for pair in pairs]


def public_header(name: str, value: str) -> str:
    """A response's header as it is stored."""
    if name.lower() == "set-cookie":
        return re.sub("=[^;]+", f"={REDACTED}", value, count=1)
    if is_secret_header(name):
        return REDACTED
    # A redirect or a link to the next page may carry a key in its query.
    without_user = re.sub(r"(?<=://)[^/@\s]*@", "", value)
    return re.sub(r"([?&])([\w.-]+)=([^&#>;\s]*)", _public_parameter, without_user)


def _public_parameter(parameter: re.Match[str]) -> str:
    field = suspect("query", parameter[2], unquote_plus(parameter[3]))
    return (
        f"{parameter[1]}{parameter[2]}=redacted" if field and field.is_credential else parameter[0]
    )
