"""A judge at a provider, or at a server that speaks a provider's API."""

import re
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from judgetape.cassettes.recording import Response, endpoint_of
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.verdict import Outcome
from judgetape.judges.hosted.bodies import stored_body
from judgetape.judges.hosted.credentials import (
    check_body,
    headers_for,
    key_for,
    steering_headers_for,
)
from judgetape.judges.hosted.list_prices import list_price
from judgetape.judges.hosted.remedies import remedy_for_reply, why_no_logprobs
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import HEADERS, Connection
from judgetape.judges.prices import Price
from judgetape.judges.providers import Sdk
from judgetape.judges.templated import TemplatedJudge
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Json, Reply, correction_in
from judgetape.protocols.call import Call
from judgetape.protocols.protocol import Protocol, Stage

_BATCH_SHARE = 0.5
_THINKING_TOKENS = 8000


class HostedJudge(TemplatedJudge):
    def __init__(self, settings: HostedSettings) -> None:
        self.api = APIS[settings.api_name]
        self.settings = settings
        self.model, self.token_limit = settings.model, settings.token_limit
        self.repeats_itself = settings.body.get("temperature", settings.temperature) == 0
        self.thinking_tokens = settings.thinking_budget or _THINKING_TOKENS * settings.may_think
        query = dict(parse_qsl(urlsplit(settings.url).query))
        version = query.get(settings.facts.versioned_by or "")
        self._address = {"api": self.api.name, "url": endpoint_of(settings.call_url)}
        self._address |= {"version": version} if version else {}

    def request(self, call: Call, comparison: Comparison) -> Json:
        return {
            **self._address,
            "body": stored_body(self.settings, call.stage, call.prompt, call.system),
        }

    def marks(self) -> dict[str, str]:
        headers = steering_headers_for(self.settings)
        return {} if headers is None else {HEADERS: urlencode(headers)}

    def read(self, body: Any) -> Reply:
        return self.api.read(body)

    def reply_in(self, response: Response) -> Reply:
        # A prompt that the server cut is rejected, but its tokens were paid for.
        if response.status == 200 or correction_in(response.body):
            return self.api.read(response.body)
        return super().reply_in(response)

    def token_limit_in(self, stage: Stage) -> int | None:
        return self.settings.limit_for(stage.max_tokens)

    def remedy(self, call: Call, outcome: Outcome, body: Any) -> str | None:
        return remedy_for_reply(self.settings, call, outcome, body)

    def check_protocol(self, protocol: Protocol) -> None:
        budget = self.settings.thinking_budget or 0
        for stage in protocol.stages:
            if stage.alternatives and (lack := why_no_logprobs(self.settings)):
                raise InputError(
                    f"{protocol.name}: stage {stage.name!r} asks for probabilities, but {lack}"
                )
            if stage.max_tokens and stage.max_tokens <= budget:
                raise InputError(
                    f"{protocol.name}: stage {stage.name!r} has max_tokens = {stage.max_tokens}, "
                    f"which leaves {self.model} nothing after its thinking_budget of {budget}. "
                    "Raise the first, or take the second out."
                )

    def check_ready(self, place: str) -> None:
        check_body(self.settings, place)
        key_for(self.settings, place)
        headers_for(self.settings, place)
        _check_version(self.settings.facts.sdk, place)

    def connect(self, place: str) -> Connection:
        # Here, since replay imports no SDK.
        from judgetape.judges.hosted.connection import HostedConnection

        return HostedConnection(self.settings, place)

    def price(self) -> Price | None:
        """The study's price, else the list price."""
        settings = self.settings
        share = _BATCH_SHARE if settings.facts.has_batches else 1
        if settings.price:
            return Price.per_million(settings.price.input, settings.price.output, share)
        return list_price(settings, share) if settings.facts.price_list else None


def _check_version(sdk: Sdk, place: str) -> None:
    from importlib.metadata import PackageNotFoundError, version

    try:
        installed = version(sdk.module)
    except PackageNotFoundError:
        installed = "none"
    if tuple(map(int, re.findall(r"\d+", installed)[:2])) < sdk.least_version:
        needed = "{}>={}.{}".format(sdk.module, *sdk.least_version)
        raise InputError(
            f"{place}: recording needs {needed}, and {installed} is installed. Replay does not.\n"
            f"  pip install --upgrade '{needed}'"
        )
