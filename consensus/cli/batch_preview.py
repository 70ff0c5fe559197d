"""`consensus batch --dry-run`: what a run would ask, and the most that it would cost."""

import math
from collections.abc import Iterable
from dataclasses import replace

from consensus.agent import plain_text
from consensus.cli.terminal import say
from consensus.driver.case import Case
from consensus.driver.ceilings import pays_for
from consensus.explain import count, money, printable, printable_lines
from consensus.machine.budget import Budget, Ceiling
from consensus.machine.effects import Ask


class Preview:
    def __init__(self, budget: Budget | None) -> None:
        self._budget = budget or Budget()
        self._prompt = ""
        self._rows = self._stored = self._too_dear = 0
        self._first_calls = self._most_calls = 0
        self._most_dollars = 0.0
        self._unpriced: dict[str, None] = {}
        self._quotes_replies = False

    def add(self, case: Case, *, is_stored: bool) -> None:
        case.budget = self._budget
        asks = _first_asks(case)
        self._prompt = self._prompt or _prompt_of(case, asks)
        if is_stored:
            self._stored += 1
            return
        protocol, settings = case.plan.protocol, case.plan.settings
        calls = protocol.most_calls(settings)
        self._rows += 1
        if not pays_for(self._budget, case.limits().ceilings.values()):
            self._too_dear += 1
        self._first_calls += len(asks)
        self._most_calls += calls
        self._most_dollars += self._dollars(case, calls)
        self._quotes_replies |= calls > len(case.plan.agents) * (1 + settings.retries)

    def _dollars(self, case: Case, calls: int) -> float:
        """Each seat may use up its tries once. Any further call may go to the dearest."""
        ceilings = case.limits().ceilings
        prices = []
        for seat in case.plan.agents:
            dollars = ceilings.get(seat, Ceiling()).dollars
            if dollars is None:
                self._unpriced[seat] = None
            prices.append(dollars or 0.0)
        tries = 1 + case.plan.settings.retries
        if calls == tries * len(prices):
            return tries * sum(prices)
        return calls * max(prices)

    def say(self) -> None:
        if self._prompt:
            say(f"The first row's prompt:\n\n{printable_lines(self._prompt)}\n")
        stored = f", besides {self._stored:,} that the journal has" if self._stored else ""
        most_calls = _within(self._most_calls, self._budget.calls)
        first_calls = min(self._first_calls, most_calls)
        calls = f"{count(int(first_calls), 'call')} to begin with, and at most {int(most_calls):,} in all"
        say(f"{count(self._rows, 'row')} to ask{stored}: {calls}.")
        say(self._cost())
        if self._too_dear:
            say(f"For {count(self._too_dear, 'row')}, the budget cannot set aside one call to each seat. Raise it.")
        say("Nothing was asked or written.")

    def _cost(self) -> str:
        if self._unpriced:
            seats = printable(", ".join(self._unpriced))
            return f"The cost is unknown, since these seats have no price: {seats}."
        most = _within(self._most_dollars, self._budget.dollars)
        if not self._quotes_replies or not most:
            return f"They can cost at most {money(most)}."
        if self._budget.dollars is not None:
            return f"They can cost at most {money(self._budget.dollars)}, which is the budget."
        return f"They can cost at most {money(most)}, plus the replies that later prompts quote. A budget bounds both."


def _within(amount: float, limit: float | None) -> float:
    return min(amount, math.inf if limit is None else limit)


def _first_asks(case: Case) -> list[Ask]:
    effects = case.machine(replace(case.limits(), budget=None)).start()
    return [effect for effect in effects if isinstance(effect, Ask)]


def _prompt_of(case: Case, asks: Iterable[Ask]) -> str:
    """A protocol that begins with a job of its own has no prompt yet, but for the question."""
    first = next(iter(asks), None)
    return plain_text(case.question) if first is None else case.request(first).prompt
