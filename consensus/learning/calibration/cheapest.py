"""The order of asking that cost least. Weight over price is often best, but not always, so several are tried."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from consensus.learning.rerun import Rerunner
from consensus.learning.sealed import Sealed
from consensus.machine.settings import Settings
from consensus.rules.calibrated.order import order_for
from consensus.rules.calibrated.script import Weighted

POWERS = (0.0, 0.5, 1.0)  # Of the price. The first is heaviest first.
MAX_TRIED = 300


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
