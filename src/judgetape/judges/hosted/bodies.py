"""A request's body in two forms: the one that is stored and hashed, and the one that is sent.

The first holds all that can change a reply. How a server wants a field spelled cannot, nor can
what a call costs. Those are settled in the second, so that changing them keeps the recordings.
"""

import json
import re

import msgspec

from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Decoding, Json
from judgetape.protocols.stage import Stage

# Recordings depend on this text, so it is frozen.
_SCHEMA_NOTICE = "Reply with one JSON object, and nothing else. It must follow this JSON schema:\n"


def stored_body(settings: HostedSettings, stage: Stage, prompt: str, system: str) -> Json:
    api, schema = APIS[settings.api_name], stage.schema
    decoding = Decoding(
        settings.model,
        settings.limit_for(stage.max_tokens),
        settings.thinking_budget,
        settings.effort,
        settings.temperature,
        settings.at_sdk_maker,
    )
    more: Json = {}
    if schema and settings.enforced != "schema":
        # A schema that the server does not get would otherwise never reach the model.
        notice = _SCHEMA_NOTICE + json.dumps(schema, ensure_ascii=False)
        schema, system = None, f"{system}\n\n{notice}" if system else notice
        more = (api.json_mode or {}) if settings.enforced == "json" else {}
    if stage.alternatives:
        more = more | api.logprob_fields(stage.alternatives)
    body = api.request_body(decoding, prompt, schema, system or None)
    given = {name: settings.body[name] for name in sorted(settings.body.keys() - api.limit_fields)}
    dropped = settings.unsent - {"store", *api.limit_fields}
    merged = _merged(_merged(body, more), given)
    return {name: value for name, value in merged.items() if name not in dropped}


def sent_body(
    settings: HostedSettings, request: bytes, is_live: bool = False, is_read_back: bool = False
) -> Json:
    """A prompt `is_read_back` if it will be sent again, so that caching it saves money."""
    api = APIS[settings.api_name]
    body: Json = msgspec.json.decode(request)["body"]
    if is_live and settings.streams:
        body = _merged(api.stream_options, body)
    if is_live and settings.tier:
        body["service_tier"] = settings.tier
    if settings.facts.routes:
        body = _merged({"provider": {"require_parameters": True}}, body)
    caching = settings.facts.charges_cache_writes
    if caching and not is_read_back and re.match(caching, settings.model):
        body.setdefault("prompt_cache_options", {"mode": "explicit"})
    renamed = dict.fromkeys(api.limit_fields, settings.limit_field or "")
    spelled = {renamed.get(name, name): value for name, value in body.items()}
    return {name: value for name, value in spelled.items() if name not in settings.unsent}


def _merged(body: Json, more: Json) -> Json:
    merged = dict(body)
    for name, value in more.items():
        earlier = merged.get(name)
        # An object of another type, as with a response_format, has none of the old one's fields.
        is_alike = (
            isinstance(earlier, dict)
            and isinstance(value, dict)
            and value.get("type", earlier.get("type")) == earlier.get("type")
        )
        merged[name] = _merged(merged[name], value) if is_alike else value
    return merged
