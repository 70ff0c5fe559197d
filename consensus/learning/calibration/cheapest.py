"""The order of asking that cost least. Weight over price is often best, but not always, so several are tried."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from consensus.learning.rerun import Rerunner
from consensus.learning.sealed import Prices, SealedRound
from consensus.machine.settings import Settings
from consensus.rules.calibrated.order import order_for
from consensus.rules.calibrated.script import Weighted

POWERS = (0.0, 0.5, 1.0)  # Of the price. The first is heaviest first.
MAX_TRIED = 300


def cheapest_power(weights: Mapping[str, int], prices: Prices, tolerate: int, rounds: Sequence[SealedRound]) -> float:
    """`rounds` have every seat's ballot or fault. A seat with no price counts as the dearest."""
    settings = Settings.of(list(weights), Weighted(weights), tolerate=tolerate, staged=True)
    dearest = max(prices.values())
    assumed = {seat: prices.get(seat, dearest) for seat in weights}

    def cost(power: float) -> float:
        rerun = Rerunner(replace(settings, order=order_for(weights, prices, power)))
        runs = [(sealed, rerun(sealed)) for sealed in rounds[:MAX_TRIED]]
        return sum(run.dollars(sealed, assumed) or 0.0 for sealed, run in runs if run)

    return min(POWERS, key=cost)
