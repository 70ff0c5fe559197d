"""The order of asking that costs least. Weight over price is often best, but not always, so several are tried."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from consensus.learning.rerun import Rerunner
from consensus.learning.sealed import Sealed
from consensus.machine.settings import Settings
from consensus.rules.calibrated.findings import Findings
from consensus.rules.calibrated.script import Weighted

POWERS = (0.0, 0.5, 1.0)  # Of the price. The first is heaviest first.
MAX_TRIED = 300


def order_for(weights: Mapping[str, int], prices: Mapping[str, float], power: float) -> tuple[str, ...]:
    """By weight over a power of the price, and then by price. A seat with no price counts as the dearest."""
    dearest = max(prices.values())
    price = {seat: max(prices.get(seat, dearest), dearest / 1e4) for seat in weights}
    return tuple(sorted(weights, key=lambda seat: (-weights[seat] / price[seat] ** power, price[seat], seat)))


def fitted_order(profile: Findings, weights: Mapping[str, int], tolerate: int) -> tuple[str, ...]:
    """Empty if the examples had no prices."""
    powers = profile.price_powers[: tolerate + 1]
    return order_for(weights, profile.prices, powers[-1]) if powers else ()


def cheapest_power(
    weights: Mapping[str, int], prices: Mapping[str, float], tolerate: int, questions: Sequence[Sealed]
) -> float:
    """`questions` have every seat's ballot or fault."""
    settings = Settings.of(list(weights), Weighted(weights), tolerate=tolerate, staged=True)
    assumed = dict.fromkeys(weights, max(prices.values())) | dict(prices)

    def cost(power: float) -> float:
        rerun = Rerunner(replace(settings, order=order_for(weights, prices, power)))
        return sum(run.dollars(one, assumed) or 0.0 for one in questions[:MAX_TRIED] if (run := rerun(one)))

    return min(POWERS, key=cost)
