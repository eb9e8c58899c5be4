"""What a judge's tokens cost, in US dollars."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from judgetape.judges.wire.api import Reply

# Providers add instructions of their own to a request that has a schema.
_HIDDEN_PROMPT_TOKENS = 1000

Cost = Callable[[int, int, int, int], float]


@dataclass(frozen=True)
class Price:
    """What a judge's tokens cost, in US dollars. Make one with `Price.per_million(3, 15)`."""

    cost: Cost
    """One call's cost, from its tokens: input, output, read from a cache, and written to one."""
    batch_share: float = 1
    """The share of the usual cost that a call in a batch has."""

    @classmethod
    def per_million(cls, input: float, output: float, batch_share: float = 1) -> Self:
        """Make a price from the US dollars for a million `input` tokens and a million `output`.

        A call in a batch costs the share `batch_share` of that.
        """
        return cls(lambda sent, received, *_: (sent * input + received * output) / 1e6, batch_share)

    def of_tokens(self, input_tokens: float, output_tokens: float) -> float:
        """Return the cost of one call that has so many `input_tokens` and `output_tokens`.

        Some models charge more for each token once the prompt passes a certain size.
        """
        return self.cost(round(input_tokens), round(output_tokens), 0, 0)

    def expected(self, input_tokens: float, output_tokens: float, batch: bool) -> list[float]:
        """What such a call costs, at each of the rates that it may meet. @private"""
        return [self.of_tokens(input_tokens, output_tokens) * (self.batch_share if batch else 1)]

    def of_reply(self, reply: Reply, sent: float | None = None) -> float | None:
        """The cost of `reply`, or None if the server reported no usage.

        If the price changes with the hour, it is the highest since the Unix time `sent`, or else
        the day's highest.
        """
        if reply.cost is not None:
            return reply.cost
        return _of_usage(self._cost_at(reply.tier, sent), reply)

    def foreseen(self, reply: Reply) -> float | None:
        """The most that the tokens of `reply` were expected to cost. @private"""
        return _of_usage(self.cost, reply)

    def _cost_at(self, tier: str, sent: float | None) -> Cost | None:
        return self.cost

    def at_worst(self, request: bytes, token_limit: int) -> float:
        """The most that `request` can cost, if its reply has at most `token_limit` tokens.

        No token is shorter than a byte, and every one of them might be written to a cache.
        """
        most = len(request) + _HIDDEN_PROMPT_TOKENS
        return self.cost(most, token_limit, 0, most)


def _of_usage(cost: Cost | None, reply: Reply) -> float | None:
    if reply.outcome == "rejected" and not reply.input_tokens:
        return 0
    # Zeros stand for "not counted" at gateways, and at OpenAI when reasoning is cut short.
    is_counted = reply.output_tokens or reply.outcome == "refused"
    if not (cost and reply.input_tokens and is_counted) or reply.output_tokens is None:
        return None
    cached, written = reply.cached_tokens or 0, reply.cache_write_tokens or 0
    return cost(max(reply.input_tokens, cached + written), reply.output_tokens, cached, written)
