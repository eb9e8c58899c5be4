"""A model's list prices, from genai-prices. They depend on the service tier and on the hour."""

import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any

from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.prices import Cost, Price

_DEARER_TIERS = ("priority", "fast", "ultrafast")
# Prices change on the hour or the half hour.
_PERIOD_SECONDS = 1800
_PERIODS_A_DAY = 48


@dataclass(frozen=True, kw_only=True)
class ListPrice(Price):
    """Its `cost` is the most to be foreseen: a cheap tier may be denied, or a peak may begin."""

    tier: str
    """The one that the judge asks for."""
    costs: Callable[[str, range], Sequence[Cost]]
    """The costs that apply to a tier in some periods. There are none if the list lacks the tier."""
    day: range

    def expected(self, input_tokens: float, output_tokens: float, batch: bool) -> list[float]:
        tokens = round(input_tokens), round(output_tokens), 0, 0
        tier, share = ("", self.batch_share) if batch else (self.tier, 1)
        return [share * cost(*tokens) for cost in self.costs(tier, self.day)]

    def _cost_at(self, tier: str, sent: float | None) -> Cost | None:
        periods = self.day if sent is None else range(_period(sent), _period(time.time()) + 1)
        costs = self.costs(tier or (self.tier if self.tier in _DEARER_TIERS else ""), periods)
        return _dearest(costs) if costs else None


def list_price(settings: HostedSettings, batch_share: float) -> Price | None:
    """The price at the judge's address, else at its provider. None if neither is listed."""
    from genai_prices import Usage, calc_price

    listed, no_usage = None, Usage(input_tokens=0, output_tokens=0)
    with suppress(LookupError):
        listed = calc_price(no_usage, settings.model, provider_id=settings.facts.price_list)
    with suppress(LookupError):
        listed = calc_price(no_usage, settings.model, provider_api_url=settings.call_url)
    # A model that is listed without a price has an unknown price, not none.
    if listed is None or listed.model_price.output_mtok is None:
        return None
    model = listed.model
    # A reseller's entry can be the maker's, whose tiers say nothing of the reseller's.
    has_tiers = any(known is model for known in listed.provider.models)

    @cache
    def costs(tier: str, periods: range) -> Sequence[Cost]:
        context = {"service_tier": tier, "speed": tier} if has_tiers else None
        found = []
        for period in periods:
            moment = datetime.fromtimestamp(period * _PERIOD_SECONDS, UTC)
            rates = model.get_prices(moment, context)
            if tier in _DEARER_TIERS and vars(rates) == vars(model.get_prices(moment)):
                return ()
            if rates not in found:
                found.append(rates)
        return [_by_rates(rates) for rates in found]

    today, tier = _period(time.time()), settings.asked_tier
    day = range(today, today + _PERIODS_A_DAY)
    if not costs(tier, day):
        return None
    most = _dearest([*costs(tier, day), *costs("", day)])
    return ListPrice(most, batch_share, tier=tier, costs=costs, day=day)


def _period(seconds: float) -> int:
    return int(seconds // _PERIOD_SECONDS)


def _dearest(costs: Sequence[Cost]) -> Cost:
    return costs[0] if len(costs) == 1 else lambda *tokens: max(cost(*tokens) for cost in costs)


def _by_rates(listed: Any) -> Cost:
    """Within a band of prompt sizes a price is linear, so the slow library is asked once a band."""
    from genai_prices import Usage

    bands = (band for rate in vars(listed).values() for band in getattr(rate, "tiers", ()))
    starts = sorted({0, *(band.start for band in bands)})

    def exact(sent: int, received: int = 0, cached: int = 0, written: int = 0) -> Any:
        caching = {"cache_read_tokens": cached, "cache_write_tokens": written}
        usage = Usage(input_tokens=sent, output_tokens=received, **caching)
        return listed.calc_price(usage)["total_price"]

    @cache
    def rates(band: int) -> list[float]:
        least = starts[band] + 1
        base = exact(least)
        steps = [exact(least + 1), exact(least, 1), exact(least, 0, 1), exact(least, 0, 0, 1)]
        slopes = [step - base for step in steps]
        return [float(rate) for rate in (base - least * slopes[0], *slopes)]

    def cost(sent: int, received: int, cached: int, written: int) -> float:
        fixed, *rate = rates(max(bisect_left(starts, sent) - 1, 0))
        return fixed + sent * rate[0] + received * rate[1] + cached * rate[2] + written * rate[3]

    return cost
