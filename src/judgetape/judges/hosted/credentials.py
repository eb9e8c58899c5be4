"""Which secrets a judge gets, and the guard that the study file alone says where calls go."""

import os

import msgspec

from judgetape.cassettes.credentials import credentials_in
from judgetape.core.errors import InputError
from judgetape.judges.headers import steering_headers
from judgetape.judges.hosted.settings import HostedSettings


def key_for(settings: HostedSettings, place: str) -> str | None:
    """The judge's key, or None for a server that is to get none."""
    redirect = settings.facts.sdk.url_variable
    destination = os.environ.get(redirect, "").rstrip("/")
    is_at_default = settings.base_url is None and settings.at_sdk_maker
    if is_at_default and destination not in ("", settings.facts.url):
        raise InputError(
            f"{place}: {redirect} is set, and would send this judge's calls elsewhere than "
            f"{settings.server_url}.\nUnset it, or put the address in the study as base_url."
        )
    variable = settings.key_variable
    return None if variable is None else _secret(variable, "api_key_env", place)


def headers_for(settings: HostedSettings, place: str) -> dict[str, str]:
    return {
        header: _secret(variable, "headers_env", place)
        for header, variable in settings.headers_env.items()
    }


def steering_headers_for(settings: HostedSettings) -> dict[str, str] | None:
    """The headers that can change its replies. None where replay lacks the variables to tell."""
    named = settings.match_headers
    values = {header: os.getenv(name, "").strip() for header, name in settings.headers_env.items()}
    if steering_headers({header: "?" for header in values if not values[header]}, named):
        return None
    if not settings.at_sdk_maker:
        return steering_headers(values, named)
    # The SDK adds those of its own variable. A machine without the key may lack that too.
    lines = os.getenv(settings.facts.sdk.headers_variable, "").splitlines()
    added = {name.strip(): value for name, _, value in (line.partition(":") for line in lines)}
    headers = steering_headers(added | values, named)
    could_record = not settings.key_variable or os.getenv(settings.key_variable)
    return headers if headers or could_record else None


def check_body(settings: HostedSettings, place: str) -> None:
    for field in credentials_in(msgspec.json.encode(settings.body)):
        raise InputError(
            f"{place}: body holds a credential, {field.name!r}, which the cassette would store.\n"
            "Take it out. To send it as a header, name its variable in headers_env."
        )


def _secret(variable: str, setting: str, place: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not value:
        # A name in another style may be a key that was pasted there.
        name = variable if variable.isupper() else f"the variable that {setting} names"
        raise InputError(
            f"{place}: {name} is not set, and recording needs it.\n"
            "Set it and record again. Replay needs no key."
        )
    if not (value.isascii() and value.isprintable()):
        raise InputError(f"{place}: {variable} holds characters that no key has. Set it again.")
    return value
