"""Which key a judge gets, and the guard that the study file alone says where calls go."""

import os

from judgetape.core.errors import InputError
from judgetape.judges.hosted.settings import HostedSettings


def key_for(settings: HostedSettings, place: str) -> str | None:
    """The judge's key, or None for a server that is to get none."""
    redirect = settings.facts.sdk.url_variable
    destination = os.environ.get(redirect, "").rstrip("/")
    if settings.base_url is None and destination not in ("", settings.facts.url):
        raise InputError(
            f"{place}: {redirect} is set, and would send this judge's calls elsewhere than "
            f"{settings.server_url}.\nUnset it, or put the address in the study as base_url."
        )
    variable = settings.key_variable
    if variable is None:
        return None
    key = os.environ.get(variable, "").strip()
    if not key:
        # A name in another style may be a key that was pasted there.
        name = variable if variable.isupper() else "the variable that api_key_env names"
        raise InputError(
            f"{place}: {name} is not set, and recording needs a key.\n"
            "Set it and record again. Replay needs no key."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{place}: {variable} holds characters that no key has. Set it again.")
    return key
