"""Which secrets a judge gets, and the guard that the study file alone says where calls go."""

import os

from judgetape.core.errors import InputError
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
