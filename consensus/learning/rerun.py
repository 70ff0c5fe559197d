"""A past sealed round, put through the machine under other settings. Nothing is called."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple

from consensus.learning.sealed import Prices, SealedRound
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask
from consensus.machine.events import Failed, Voted
from consensus.machine.machine import Machine
from consensus.machine.settings import Settings
from consensus.machine.verdict import Winner
from consensus.machine.vote import Vote

_LIMITS = Limits(timeout=1, deadline=1)  # No clock runs.


class Rerun(NamedTuple):
    key: str | None  # None is undecided.
    asked: tuple[str, ...]

    def dollars(self, sealed: SealedRound, prices: Prices) -> float | None:
        """A call that reported no cost is taken to cost its seat's usual price. `None` if the seat has none."""
        costs = []
        for seat in self.asked:
            cost = sealed.paid(seat)
            if cost is None:
                cost = sealed.usual_price(seat, prices)
            if cost is None:
                return None
            costs.append(cost)
        return sum(costs)

    def most_dollars(self, sealed: SealedRound) -> float:
        """Here such a call costs its ceiling, and with none there is no bound."""
        return sum(sealed.paid(seat) or sealed.ceilings.get(seat, math.inf) for seat in self.asked)


class Rerunner:
    """One sealed round, in which seats answer in the order that they are asked.

    Unless the settings fix that order, it is the one that a real council takes from the round's ceilings.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, rounds=1, stable=1)
        self._known: dict[tuple[object, ...], Rerun | None] = {}

    def __call__(self, sealed: SealedRound) -> Rerun | None:
        """`None` if the machine would wait for a ballot that is missing."""
        heard = tuple(_what_counts(sealed, seat) for seat in self._settings.seats)
        order = self._settings.order or self._settings.priced_order(sealed.ceilings)
        if (order, heard) not in self._known:
            self._known[order, heard] = self._run(sealed, order)
        return self._known[order, heard]

    def _run(self, sealed: SealedRound, order: tuple[str, ...]) -> Rerun | None:
        settings = replace(self._settings, order=order)
        machine = Machine(Vote(settings, 0).script(), _LIMITS, retries=0, seed=0)
        effects = deque(machine.start())
        asked = []
        while effects:
            effect = effects.popleft()
            if not isinstance(effect, Ask):
                continue
            seat = effect.call.seat
            asked.append(seat)
            if ballot := sealed.ballots.get(seat):
                effects += machine.handle(Voted(effect.call, ballot.key, ballot.value, unit=ballot.unit))
            elif fault := sealed.silent.get(seat):
                effects += machine.handle(Failed(effect.call, fault.kind))
        if machine.verdict is None:
            return None
        won = machine.verdict.result
        return Rerun(won.key if isinstance(won, Winner) else None, tuple(asked))


def _what_counts(sealed: SealedRound, seat: str) -> object:
    """Two rounds that are alike in this, for every seat, end alike."""
    if ballot := sealed.ballots.get(seat):
        return ballot.key, ballot.unit
    return "silent" if seat in sealed.silent else "missing"
