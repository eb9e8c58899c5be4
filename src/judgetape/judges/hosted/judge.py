"""A judge at a provider, or at a server that speaks a provider's API."""

import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from judgetape.cassettes.recording import Response, endpoint_of
from judgetape.core.comparison import Comparison
from judgetape.core.errors import InputError
from judgetape.core.verdict import Outcome
from judgetape.judges.hosted.bodies import stored_body
from judgetape.judges.hosted.credentials import headers_for, key_for
from judgetape.judges.hosted.remedies import remedy_for_reply
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Connection
from judgetape.judges.prices import Price
from judgetape.judges.providers import Sdk
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Json, Reply, finding_in
from judgetape.judges.wire_judge import WireJudge
from judgetape.protocols.protocol import Protocol, Stage
from judgetape.protocols.step import Call

_BATCH_SHARE = 0.5
_THINKING_TOKENS = 8000


class HostedJudge(WireJudge):
    def __init__(self, settings: HostedSettings) -> None:
        super().__init__(APIS[settings.api_name])
        self.settings = settings
        self.model, self.token_limit = settings.model, settings.token_limit
        thinks = settings.effort != "none" and (settings.effort or settings.facts.reasons_unasked)
        self.thinking_tokens = settings.thinking_budget or _THINKING_TOKENS * bool(thinks)
        query = dict(parse_qsl(urlsplit(settings.url).query))
        version = query.get(settings.facts.versioned_by or "")
        self._address = {"api": self.api.name, "url": endpoint_of(settings.call_url)}
        self._address |= {"version": version} if version else {}

    def request(self, call: Call, comparison: Comparison) -> Json:
        return {**self._address, "body": stored_body(self.settings, call)}

    def reply_in(self, response: Response) -> Reply:
        # A prompt that the server cut is rejected, but its tokens were paid for.
        if response.status != 200 and finding_in(response.body):
            return self.read(response.body)
        return super().reply_in(response)

    def token_limit_in(self, stage: Stage) -> int | None:
        return self.settings.limit_for(stage.max_tokens)

    def remedy(self, call: Call, outcome: Outcome, body: Any) -> str | None:
        return remedy_for_reply(self.settings, call, outcome, body)

    def check_protocol(self, protocol: Protocol) -> None:
        budget = self.settings.thinking_budget or 0
        for stage in protocol.stages:
            if stage.max_tokens and stage.max_tokens <= budget:
                raise InputError(
                    f"{protocol.name}: stage {stage.name!r} has max_tokens = {stage.max_tokens}, "
                    f"which leaves {self.model} nothing after its thinking_budget of {budget}. "
                    "Raise the first, or take the second out."
                )

    def check_ready(self, place: str) -> None:
        key_for(self.settings, place)
        headers_for(self.settings, place)
        _check_version(self.settings.facts.sdk, place)

    def connect(self, place: str) -> Connection:
        # Here, since replay imports no SDK.
        from judgetape.judges.hosted.connection import HostedConnection

        return HostedConnection(self.settings, place)

    def price(self) -> Price | None:
        """The study's price, else the list price at the judge's address or at its provider."""
        settings = self.settings
        share = _BATCH_SHARE if settings.facts.has_batches else 1
        if settings.price:
            return Price.per_million(settings.price.input, settings.price.output, share)
        if settings.facts.price_list is None:
            return None
        from genai_prices import Usage, calc_price

        listed, no_usage = None, Usage(input_tokens=0, output_tokens=0)
        with suppress(LookupError):
            listed = calc_price(no_usage, self.model, provider_id=settings.facts.price_list)
        with suppress(LookupError):
            listed = calc_price(no_usage, self.model, provider_api_url=settings.call_url)
        # A model that is listed without a price has an unknown price, not none.
        if listed is None or listed.model_price.output_mtok is None:
            return None
        return Price(_by_rates(listed.model_price), share)


def _by_rates(listed: Any) -> Callable[[int, int, int, int], float]:
    """Within a tier of prompt sizes a price is linear, so the slow library is asked once a tier."""
    from genai_prices import Usage

    tiers = (tier for each in vars(listed).values() for tier in getattr(each, "tiers", ()))
    starts = sorted({0, *(tier.start for tier in tiers)})

    def exact(sent: int, received: int = 0, cached: int = 0, written: int = 0) -> Any:
        caching = {"cache_read_tokens": cached, "cache_write_tokens": written}
        usage = Usage(input_tokens=sent, output_tokens=received, **caching)
        return listed.calc_price(usage)["total_price"]

    @cache
    def rates(tier: int) -> list[float]:
        least = starts[tier] + 1
        base = exact(least)
        steps = [exact(least + 1), exact(least, 1), exact(least, 0, 1), exact(least, 0, 0, 1)]
        own = [step - base for step in steps]
        return [float(rate) for rate in (base - least * own[0], *own)]

    def cost(sent: int, received: int, cached: int, written: int) -> float:
        fixed, *each = rates(max(bisect_left(starts, sent) - 1, 0))
        return fixed + sent * each[0] + received * each[1] + cached * each[2] + written * each[3]

    return cost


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
