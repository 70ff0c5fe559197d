"""What a call costs: by the prices that a seat was given, or else by those bundled with `genai-prices`."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

_MANY = 10**7  # Tokens, past every step of a price list.
# What those that charge for storing a prompt add to its price.
_FOR_STORING, _FOR_STORING_AN_HOUR = 0.25, 1.0
_AT_NO_PREMIUM = re.compile(r"auto|default|standard|flex|demand|pt_only")


class Tier(NamedTuple):
    """How fast a call is served, under the names that providers and the price list give to that."""

    service_tier: str | None = None
    speed: str | None = None

    @staticmethod
    def named_in(*sources: object) -> "Tier":
        """By a seat's settings, such as `anthropic_speed`, or by a response."""
        tier = STANDARD
        for source in sources:
            if not isinstance(source, Mapping):
                continue
            for name, value in source.items():
                if name.endswith("service_tier") and value:
                    tier = tier._replace(service_tier=str(value))
                elif name.endswith("speed") and value:
                    tier = tier._replace(speed=str(value))
        return tier

    @property
    def is_premium(self) -> bool:
        return any(value and not _AT_NO_PREMIUM.search(value) for value in self)


STANDARD = Tier()


class Tokens(NamedTuple):
    """`sent` includes what was read from a cache or stored in one, and `written` includes thinking."""

    sent: int = 0
    written: int = 0
    cached: int = 0
    stored: int = 0
    stored_for_an_hour: int = 0  # Of those stored.
    tier: Tier = STANDARD


class GivenPrices(NamedTuple):
    """Dollars per million tokens."""

    sent: float
    written: float
    cached: float
    most_premium: float = 0.0

    def dollars(self, used: Tokens) -> float:
        briefly = used.stored - used.stored_for_an_hour
        premium = briefly * _FOR_STORING + used.stored_for_an_hour * _FOR_STORING_AN_HOUR
        sent = used.sent - used.cached + premium
        return (sent * self.sent + used.cached * self.cached + used.written * self.written) / 1e6

    def most_dollars(self, sent: int, written: int) -> float:
        return (sent * max(self.sent * (1 + self.most_premium), self.cached) + written * self.written) / 1e6


def storing_premium(settings: Mapping[str, Any]) -> float:
    """The most that a seat's own cache settings, such as `anthropic_cache="1h"`, can add to the price of input."""
    asked = [str(value) for name, value in settings.items() if "cache" in name and value is not False]
    if any("1h" in value for value in asked):
        return _FOR_STORING_AN_HOUR
    return _FOR_STORING if asked else 0.0


class _Rates(NamedTuple):
    each_call: float
    each_sent: float
    each_written: float


class ListedPrices:
    """For a seat with these `settings`. Raises `LookupError` if the model is not in the list."""

    def __init__(self, model: str, base_url: str, settings: Mapping[str, Any]) -> None:
        self._model, self._base_url = model, base_url
        self._asked = Tier.named_in(settings, settings.get("extra_body"))
        self._stores_for_an_hour = storing_premium(settings) == _FOR_STORING_AN_HOUR
        standard = self._rates(STANDARD)
        self._highest: _Rates | None = standard
        if self._asked.is_premium:
            premium = self._rates(self._asked)
            self._highest = None if premium == standard else premium  # The list falls back on the standard price.

    def dollars(self, used: Tokens) -> float:
        """A response that names no tier was served as the seat asked, unless that would have made it cheaper."""
        if used.tier == STANDARD and self._asked.is_premium:
            used = used._replace(tier=self._asked)
        dollars = self._listed(used)
        most = self.most_dollars(used.sent, used.written)
        if used.tier.is_premium and used.tier != self._asked and most is not None and dollars > most:
            self._highest = self._rates(used.tier)  # An account may be set to a tier that no request names.
        return dollars

    def most_dollars(self, sent: int, written: int) -> float | None:
        rates = self._highest
        return None if rates is None else rates.each_call + sent * rates.each_sent + written * rates.each_written

    def _listed(self, used: Tokens, when: datetime | None = None) -> float:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=used.sent,
            output_tokens=used.written,
            cache_read_tokens=used.cached,
            cache_write_tokens=used.stored,
            cache_write_1h_tokens=used.stored_for_an_hour,
        )
        context = {name: value for name, value in used.tier._asdict().items() if value}
        price = calc_price(
            usage, self._model, provider_api_url=self._base_url, genai_request_timestamp=when, price_context=context
        )
        return float(price.total_price)

    def _rates(self, tier: Tier) -> _Rates:
        """A price may depend on the hour and on the length of the prompt. A ceiling takes the highest."""
        storing = Tokens(_MANY, stored=_MANY, stored_for_an_hour=_MANY if self._stores_for_an_hour else 0)
        calls = [used._replace(tier=tier) for used in (Tokens(), Tokens(_MANY), storing, Tokens(_MANY, _MANY))]
        rates = []
        for hours in range(0, 7 * 24, 5):
            when = datetime.now(UTC) + timedelta(hours=hours)
            empty, asked, stored, answered = (self._listed(used, when) for used in calls)
            rates.append((empty, (max(asked, stored) - empty) / _MANY, (answered - asked) / _MANY))
        return _Rates(*map(max, zip(*rates, strict=True)))


@lru_cache
def is_self_hosted(base_url: str | None) -> bool:
    """Whether this is an address, and not that of a provider in the price list."""
    if not base_url or not base_url.startswith("https://"):
        return bool(base_url)
    from genai_prices.data_snapshot import get_snapshot

    return not any(re.match(provider.api_pattern, base_url) for provider in get_snapshot().providers)


def listed_prices(model: str, base_url: str, settings: Mapping[str, Any] = {}) -> ListedPrices | None:
    """Only a known hosted endpoint has any, so a local model that shares a hosted one's name is free."""
    if not base_url.startswith("https://"):
        return None
    try:
        return ListedPrices(model, base_url, settings)
    except LookupError:
        return None
