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
    whole = {name: int(amount) for name, amount in amounts.items()}
    dollars = whole["nanos"] / NANOS if "nanos" in whole else None
    return Budget(calls=whole.get("calls"), tokens=whole.get("tokens"), dollars=dollars)


def _most_tokens(ceiling: Ceiling) -> float | None:
    if ceiling.tokens is None:
        return None
    return ceiling.tokens + ceiling.tokens_per_byte * ADDED_BYTES


def _most_nanos(ceiling: Ceiling) -> float | None:
    if ceiling.dollars is None:
        return None
    return (ceiling.dollars + ceiling.dollars_per_byte * ADDED_BYTES) * NANOS


class SharedBudget:
    def __init__(self, budget: Budget, agents: Mapping[str, Agent]) -> None:
        require_prices(agents, budget)
        self._total = budget
        self._free = _amounts(budget)
        self._shares: dict[Case, Amounts] = {}
        self._most_spent: Amounts = {}
        self._last_resort: Case | None = None  # It got less than it may need, since no more was left. It runs alone.

    def lend(self, case: Case, places: int) -> bool:
        """Set the case's budget, leaving some for the other free `places`. False: wait until a share comes back."""
        own = _amounts(case.plan.budget)
        need = self._need(case)
        share = {}
        is_short = False
        for name, free in self._free.items():
            own_limit = own.get(name, math.inf)
            if min(need[name], own_limit) > free:
                is_short = True
            wanted = max(need[name], free // places)
            share[name] = max(0, min(free, wanted, own_limit))
        if self._shares and (is_short or self._last_resort in self._shares):
            return False
        for name, amount in share.items():
            self._free[name] -= amount
        self._shares[case] = share
        case.budget = _budget(own | share)
        self._last_resort = case if is_short else None
        return True

    def settle(self, case: Case, charged: Budget | None) -> bool:
        """Take back a share. An unknown charge counts as the most that is likely.

        Returns whether the share was all that was left.
        """
        share = self._shares.pop(case)
        if charged is None:
            need = self._need(case)
            spent = {name: min(amount, need[name]) for name, amount in share.items()}
        else:
            spent = _amounts(charged)
        for name, amount in share.items():
            self._free[name] += amount - spent[name]
            if charged is not None and charged.calls:
                self._most_spent[name] = max(self._most_spent.get(name, 0), spent[name])
        return case is self._last_resort

    def _need(self, case: Case) -> Amounts:
        """The most that the case is likely to cost."""
        plan = case.plan
        case.budget = self._total  # Under a budget, a ceiling that cannot be worked out is an error.
        stated = case.limits().ceilings
        ceilings = [stated.get(seat, Ceiling()) for seat in plan.agents]
        calls = plan.protocol.most_calls(plan.settings)
        need: Amounts = {"calls": calls}
        for name, price_of in (("tokens", _most_tokens), ("nanos", _most_nanos)):
            prices = [price_of(ceiling) for ceiling in ceilings]
            need[name] = math.ceil(calls * max(price or 0 for price in prices))
            if None in prices:
                # With no ceiling there is only experience to go by, so the first decision runs alone.
                need[name] = max(need[name], 4 * self._most_spent.get(name, math.inf), 1)
        return need
