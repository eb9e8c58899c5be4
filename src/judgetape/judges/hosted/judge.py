"""A judge at a provider, or at a server that speaks a provider's API."""

from contextlib import suppress

from judgetape.cassettes.recording import endpoint_of
from judgetape.core.comparison import Comparison
from judgetape.judges.hosted.credentials import key_for
from judgetape.judges.hosted.settings import HostedSettings
from judgetape.judges.judge import Connection
from judgetape.judges.prices import Price
from judgetape.judges.wire import APIS
from judgetape.judges.wire.api import Decoding, Json
from judgetape.judges.wire_judge import WireJudge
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

    def request(self, call: Call, comparison: Comparison) -> Json:
        settings = self.settings
        decoding = Decoding(
            settings.model,
            call.stage.max_tokens or settings.token_limit,
            settings.thinking_budget,
            settings.effort,
            settings.temperature,
            settings.at_provider,
        )
        body = self.api.request_body(decoding, call.prompt, call.stage.schema, call.system or None)
        return {"api": self.api.name, "url": endpoint_of(settings.call_url), "body": body}

    def check_ready(self, place: str) -> None:
        key_for(self.settings, place)

    def connect(self, place: str) -> Connection:
        # Here, since replay imports no SDK.
        from judgetape.judges.hosted.connection import HostedConnection

        return HostedConnection(self.settings, place)

    def price(self) -> Price | None:
        """The study's price, else the list price at the judge's address or the model's maker."""
        settings = self.settings
        if settings.price:
            return Price.per_million(settings.price.input, settings.price.output, _BATCH_SHARE)
        from genai_prices import Usage, calc_price

        listed, no_usage = None, Usage(input_tokens=0, output_tokens=0)
        with suppress(LookupError):
            listed = calc_price(no_usage, self.model, provider_id=settings.provider)
        with suppress(LookupError):
            listed = calc_price(no_usage, self.model, provider_api_url=settings.call_url)
        # A model that is listed without a price has an unknown price, not none.
        if listed is None or listed.model_price.output_mtok is None:
            return None

        def cost(input_tokens: int, output_tokens: int, cached: int, written: int) -> float:
            usage = Usage(
                input_tokens=input_tokens,
                output_tokens=output_tokens,
                cache_read_tokens=cached,
                cache_write_tokens=written,
            )
            return float(listed.model_price.calc_price(usage)["total_price"])

        return Price(cost, _BATCH_SHARE)
