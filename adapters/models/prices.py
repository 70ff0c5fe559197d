"""What a call costs: by the prices that a seat was given, or else by those bundled with `genai-prices`."""

import re
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import NamedTuple

_MANY = 10**7  # Tokens, past every tier of a price list.


class Tokens(NamedTuple):
    """`sent` includes what was read from a cache or stored in one, and `written` includes thinking."""

    sent: int = 0
    written: int = 0
    cached: int = 0
    stored: int = 0


class GivenPrices(NamedTuple):
    """Dollars per million tokens."""

    sent: float
    written: float
    cached: float

    def dollars(self, used: Tokens) -> float:
        return ((used.sent - used.cached) * self.sent + used.cached * self.cached + used.written * self.written) / 1e6

    def most_dollars(self, sent: int, written: int) -> float:
        return (sent * max(self.sent, self.cached) + written * self.written) / 1e6


class ListedPrices:
    def __init__(self, model: str, base_url: str) -> None:
        self._model, self._base_url = model, base_url

    def dollars(self, used: Tokens, when: datetime | None = None) -> float:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=used.sent,
            output_tokens=used.written,
            cache_read_tokens=used.cached,
            cache_write_tokens=used.stored,
        )
        price = calc_price(usage, self._model, provider_api_url=self._base_url, genai_request_timestamp=when)
        return float(price.total_price)

    def most_dollars(self, sent: int, written: int) -> float:
        each_call, each_sent, each_written = self._highest
        return each_call + sent * each_sent + written * each_written

    @cached_property
    def _highest(self) -> tuple[float, float, float]:
        """A price may depend on the hour and on the length of the prompt. A ceiling takes the highest."""
        rates = []
        for when in (datetime.now(UTC) + timedelta(hours=hours) for hours in range(0, 7 * 24, 5)):
            empty, asked = self.dollars(Tokens(), when), self.dollars(Tokens(_MANY), when)
            stored, answered = self.dollars(Tokens(_MANY, stored=_MANY), when), self.dollars(Tokens(_MANY, _MANY), when)
            rates.append((empty, (max(asked, stored) - empty) / _MANY, (answered - asked) / _MANY))
        each_call, each_sent, each_written = map(max, zip(*rates, strict=True))
        return each_call, each_sent, each_written


@lru_cache
def is_self_hosted(base_url: str | None) -> bool:
    """Whether this is an address, and not that of a provider in the price list."""
    if not base_url or not base_url.startswith("https://"):
        return bool(base_url)
    from genai_prices.data_snapshot import get_snapshot

    return not any(re.match(provider.api_pattern, base_url) for provider in get_snapshot().providers)


def listed_prices(model: str, base_url: str) -> ListedPrices | None:
    """Only a known hosted endpoint has any, so a local model that shares a hosted one's name is free."""
    if not base_url.startswith("https://"):
        return None
    prices = ListedPrices(model, base_url)
    try:
        prices.most_dollars(0, 0)
    except LookupError:
        return None
    return prices
