"""The headers of a request that change its reply or choose its model, and so must match."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from judgetape.cassettes.credentials import credentials_in, is_secret_header, without
from judgetape.cassettes.recording import digest_of

_STEERING = re.compile(
    r"(.*-)?(beta|model|deployment|provider)(-(id|name|override))?|(.*-)?api-version|range"
    r"|anthropic-version|x-amzn-bedrock-guardrail\w+"
    r"|x-amzn-sagemaker-(target-variant|inference-component)"
)
_ROUTING = ("x-portkey-config", "helicone-target-url")
"""These choose a model too, but may hold a key."""
_DEFAULTS = {"anthropic-version": "2023-06-01"}
"""What an SDK sends unasked is the same as no header."""


def steering_headers(headers: Mapping[str, str], named: Iterable[str] = ()) -> dict[str, str]:
    """The stored form of the headers that are known to steer a reply, or that are `named`.

    One of the others may hold a secret, so only a hash of it is given.
    """
    more, found = {*_ROUTING, *map(str.lower, named)}, {}
    for name, value in headers.items():
        if _is_known(name := name.lower()):
            # Frameworks join their beta features from a set, in no fixed order.
            parts = sorted({part.strip() for part in value.split(",")} - {""})
            if parts and value != _DEFAULTS.get(name):
                found[name] = ",".join(parts)
        elif name in more:
            text = value.encode(errors="replace")
            found[name] = f"sha256:{digest_of(without(text, credentials_in(text)))[:16]}"
    return dict(sorted(found.items()))


@lru_cache(1024)
def _is_known(name: str) -> bool:
    return bool(_STEERING.fullmatch(name)) and not is_secret_header(name)
