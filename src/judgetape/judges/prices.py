"""What a judge's tokens cost, in US dollars."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal

from judgetape.judges.judge import RemoteJudge
from judgetape.judges.wire.api import Reply

BATCH_DISCOUNT = 0.5

# Providers add instructions of their own to a request that has a schema.
_HIDDEN_PROMPT_TOKENS = 1000


class Price:
    def __init__(self, judge: RemoteJudge, cost: Callable[[int, int, int, int], float]) -> None:
        self._token_limit = judge.settings.token_limit
        self._cost = cost

    def of_tokens(self, input_tokens: float, output_tokens: float) -> float:
        """For one call: some models cost more a token above a certain prompt size."""
        return self._cost(round(input_tokens), round(output_tokens), 0, 0)

    def of_reply(self, reply: Reply) -> float | None:
        """None if the server reported no usage."""
        if reply.outcome == "rejected":
            return 0
        # Zeros stand for "not counted" at gateways, and at OpenAI when reasoning is cut short.
        is_counted = reply.output_tokens or reply.outcome == "refused"
        if not (reply.input_tokens and is_counted) or reply.output_tokens is None:
            return None
        cached, written = reply.cached_tokens or 0, reply.cache_write_tokens or 0
        total = max(reply.input_tokens, cached + written)
        return self._cost(total, reply.output_tokens, cached, written)

    def at_worst(self, request: bytes) -> float:
        """No token is shorter than a byte, and every one of them might be written to a cache."""
        most = len(request) + _HIDDEN_PROMPT_TOKENS
        return self._cost(most, self._token_limit or 0, 0, most)


def price_of(judge: RemoteJudge) -> Price | None:
    """The study's price, else the list price at the judge's address or the model's maker."""
    import genai_prices
    from genai_prices.types import ModelPrice

    settings = judge.settings
    listed = None
    if settings.price:
        rates = ModelPrice(
            input_mtok=Decimal(str(settings.price.input)),
            output_mtok=Decimal(str(settings.price.output)),
        )
    else:
        no_usage = genai_prices.Usage(input_tokens=0, output_tokens=0)
        with suppress(LookupError):
            listed = genai_prices.calc_price(
                no_usage, settings.model, provider_id=settings.provider
            )
        with suppress(LookupError):
            listed = genai_prices.calc_price(no_usage, settings.model, provider_api_url=judge.url)
        # A model that is listed without a price has an unknown price, not none.
        if listed is None or listed.model_price.output_mtok is None:
            return None
        rates = listed.model_price

    def cost(input_tokens: int, output_tokens: int, cached: int, written: int) -> float:
        usage = genai_prices.Usage(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cached,
            cache_write_tokens=written,
        )
        return float(rates.calc_price(usage)["total_price"])

    return Price(judge, cost)
