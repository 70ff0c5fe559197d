"""Stored sealed ballots, put through the machine under other settings. Nothing is called."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from consensus.learning.sealed import Sealed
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

    def dollars(self, sealed: Sealed, prices: Mapping[str, float]) -> float | None:
        """A call that reported no cost is taken to cost its seat's usual price. `None` if the seat has none."""
        costs = [_paid(sealed, seat) or usual_price(sealed, seat, prices) for seat in self.asked]
        return None if None in costs else sum(filter(None, costs))

    def most_dollars(self, sealed: Sealed) -> float:
        """Here such a call costs its ceiling, and with none there is no bound."""
        return sum(_paid(sealed, seat) or sealed.ceilings.get(seat, math.inf) for seat in self.asked)


def usual_price(sealed: Sealed, seat: str, prices: Mapping[str, float]) -> float | None:
    return 0.0 if sealed.ceilings.get(seat) == 0 else prices.get(seat)


def _paid(sealed: Sealed, seat: str) -> float:
    return sealed.ballots[seat].usage.dollars if seat in sealed.ballots else 0.0


class Rerunner:
    """One sealed round, in which seats answer in the order that they are asked."""

    def __init__(self, settings: Settings) -> None:
        self._settings = replace(settings, rounds=1, stable=1)
        self._known: dict[tuple[object, ...], Rerun | None] = {}

    def __call__(self, sealed: Sealed) -> Rerun | None:
        """`None` if the machine would wait for a ballot that is missing."""
        said = {seat: (ballot.key, ballot.unit) for seat, ballot in sealed.ballots.items()}
        heard = tuple(said.get(seat, seat in sealed.silent) for seat in self._settings.seats)
        if heard not in self._known:
            self._known[heard] = self._run(sealed)
        return self._known[heard]

    def _run(self, sealed: Sealed) -> Rerun | None:
        machine = Machine(Vote(self._settings, 0).script(), _LIMITS, retries=0, seed=0)
        effects, asked = deque(machine.start()), []
        while effects:
            if isinstance(effect := effects.popleft(), Ask):
                asked.append(seat := effect.call.seat)
                if ballot := sealed.ballots.get(seat):
                    effects += machine.handle(Voted(effect.call, ballot.key, ballot.value, unit=ballot.unit))
                elif seat in sealed.silent:
                    effects += machine.handle(Failed(effect.call, sealed.silent[seat].kind))
        if machine.verdict is None:
            return None
        won = machine.verdict.result
        return Rerun(won.key if isinstance(won, Winner) else None, tuple(asked))
