"""The order in which a profile's seats are asked."""

from collections.abc import Mapping

from consensus.rules.calibrated.findings import Findings


def order_for(weights: Mapping[str, int], prices: Mapping[str, float], power: float) -> tuple[str, ...]:
    """By weight over a power of the price, and then by price. A seat with no price counts as the dearest."""
    dearest = max(prices.values())
    price = {seat: max(prices.get(seat, dearest), dearest / 1e4) for seat in weights}
    return tuple(sorted(weights, key=lambda seat: (-weights[seat] / price[seat] ** power, price[seat], seat)))


def fitted_order(profile: Findings, weights: Mapping[str, int], tolerate: int) -> tuple[str, ...]:
    """Empty if the examples had no prices."""
    powers = profile.price_powers[: tolerate + 1]
    return order_for(weights, profile.prices, powers[-1]) if powers else ()
