"""One budget, shared out among decisions that run at the same time.

A decision gets a share as its own budget, which its machine keeps (S6), and gives back what it does not spend.
The shares in use never add up to more than is left.
"""

import math
from collections.abc import Mapping

from consensus.agent import Agent
from consensus.driver.case import Case
from consensus.driver.priced import require_prices
from consensus.machine.budget import NANOS, Budget, Ceiling, nanos_of

# Room for a digest in the estimate of a decision's cost. Only a share's size depends on this, never the total.
ADDED_BYTES = 8_000

Amounts = dict[str, float]


def _amounts(budget: Budget | None) -> Amounts:
    """The limited measures, with dollars in whole billionths so that sums are exact."""
    if budget is None:
        return {}
    nanos = None if budget.dollars is None else nanos_of(budget.dollars)
    stated = {"calls": budget.calls, "tokens": budget.tokens, "nanos": nanos}
    return {name: amount for name, amount in stated.items() if amount is not None}


def _budget(amounts: Amounts) -> Budget:
    calls, tokens, nanos = (int(amounts[name]) if name in amounts else None for name in ("calls", "tokens", "nanos"))
    return Budget(calls=calls, tokens=tokens, dollars=None if nanos is None else nanos / NANOS)


class SharedBudget:
    def __init__(self, budget: Budget, agents: Mapping[str, Agent]) -> None:
        require_prices(agents, budget)
        self._total = budget
        self._free = _amounts(budget)
        self._shares: dict[Case, Amounts] = {}
        self._most_spent: Amounts = {}
        self._last_resort: Case | None = None

    def lend(self, case: Case, places: int) -> bool:
        """Set the case's budget, leaving some for the other free `places`. False: wait until a share comes back."""
        own, need = _amounts(case.plan.budget), self._need(case)
        short = any(min(need[name], own.get(name, math.inf)) > free for name, free in self._free.items())
        if self._shares and (short or self._last_resort in self._shares):
            return False
        share = {
            name: max(0, min(free, max(need[name], free // places), own.get(name, math.inf)))
            for name, free in self._free.items()
        }
        for name, amount in share.items():
            self._free[name] -= amount
        self._shares[case], case.budget = share, _budget(own | share)
        self._last_resort = case if short else None
        return True

    def settle(self, case: Case, charged: Budget | None) -> bool:
        """Take back a share. An unknown charge counts as the most that is likely.

        Returns whether the share was all that was left.
        """
        share = self._shares.pop(case)
        spent = self._need(case) if charged is None else _amounts(charged)
        for name, amount in share.items():
            self._free[name] += amount - (min(amount, spent[name]) if charged is None else spent[name])
            if charged is not None and charged.calls:
                self._most_spent[name] = max(self._most_spent.get(name, 0), spent[name])
        return case is self._last_resort

    def _need(self, case: Case) -> Amounts:
        """The most that the case is likely to cost."""
        plan, case.budget = case.plan, self._total
        calls, stated = plan.protocol.most_calls(plan.settings), case.limits().ceilings
        ceilings = [stated.get(seat, Ceiling()) for seat in plan.agents]
        prices = {
            "tokens": [None if c.tokens is None else c.tokens + c.tokens_per_byte * ADDED_BYTES for c in ceilings],
            "nanos": [
                None if c.dollars is None else (c.dollars + c.dollars_per_byte * ADDED_BYTES) * NANOS for c in ceilings
            ],
        }
        need: Amounts = {"calls": calls}
        for name, each in prices.items():
            need[name] = math.ceil(calls * max(price or 0 for price in each))
            if None in each:
                # With no ceiling there is only experience to go by, so the first decision runs alone.
                need[name] = max(need[name], 4 * self._most_spent.get(name, math.inf), 1)
        return need
