"""A past sealed round, put through the machine under other settings. Nothing is called."""

import math
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from consensus.learning.sealed import Prices, SealedRound
from consensus.machine.budget import Limits
from consensus.machine.effects import Ask
from consensus.machine.events import Call, Failed, Voted
from consensus.machine.machine import Machine
from consensus.machine.settings import Settings
from consensus.machine.verdict import Winner
from consensus.machine.vote import Vote

_LIMITS = Limits(timeout=1, deadline=1)  # No clock runs.


class Rerun(NamedTuple):
    key: str | None  # None is undecided.
    asked: tuple[str, ...]  # The seat of each call, retries too.

    def dollars(self, sealed: SealedRound, prices: Prices) -> float | None:
        """A call that reported no cost is taken to cost its seat's usual price. `None` if the seat has none."""
        costs = []
        for seat, cost in self._paid(sealed):
            if cost is None:
                cost = sealed.usual_price(seat, prices)
            if cost is None:
                return None
            costs.append(cost)
        return sum(costs)

    def most_dollars(self, sealed: SealedRound) -> float:
        """Here such a call costs its ceiling, and with none there is no bound."""
        return sum(sealed.ceilings.get(seat, math.inf) if cost is None else cost for seat, cost in self._paid(sealed))

    def _paid(self, sealed: SealedRound) -> Iterator[tuple[str, float | None]]:
        """Each call's seat, and its dollars if those are known."""
        made: Counter[str] = Counter()
        for seat in self.asked:
            failures = sealed.failures.get(seat, ())
            yield seat, failures[made[seat]].dollars if made[seat] < len(failures) else sealed.paid(seat)
            made[seat] += 1


class Rerunner:
    """One sealed round, in which seats answer in the order that they are asked, and fail as often as they did.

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
        retries = max(map(len, sealed.failures.values()), default=0)
        machine = Machine(Vote(settings, 0).script(), _LIMITS, retries=retries, seed=0)
        effects = deque(machine.start())
        asked = []
        while effects:
            effect = effects.popleft()
            if not isinstance(effect, Ask):
                continue
            asked.append(effect.call.seat)
            if reply := _reply_to(effect.call, sealed):
                effects += machine.handle(reply)
        if machine.verdict is None:
            return None
        won = machine.verdict.result
        return Rerun(won.key if isinstance(won, Winner) else None, tuple(asked))


def _reply_to(call: Call, sealed: SealedRound) -> Voted | Failed | None:
    failures = sealed.failures.get(call.seat, ())
    fault = sealed.silent.get(call.seat)
    if fault and call.attempt >= len(failures):
        return Failed(call, fault.kind, permanent=bool(sealed.failures))  # It gets no retry that it did not have.
    if call.attempt <= len(failures):
        return Failed(call, failures[call.attempt - 1].kind)
    if ballot := sealed.ballots.get(call.seat):
        return Voted(call, ballot.key, ballot.value, unit=ballot.unit)
    return None


def _what_counts(sealed: SealedRound, seat: str) -> object:
    """Two rounds that are alike in this, for every seat, end alike."""
    failures = tuple(failure.kind for failure in sealed.failures.get(seat, ()))
    if ballot := sealed.ballots.get(seat):
        return failures, ballot.key, ballot.unit
    return failures, seat in sealed.silent
