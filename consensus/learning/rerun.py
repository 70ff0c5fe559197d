"""Stored sealed ballots, put through the machine under other settings. Nothing is called."""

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

    def dollars(self, sealed: Sealed, prices: Mapping[str, float]) -> float:
        """A call that left no ballot is taken to cost its seat's usual price."""
        paid = {seat: ballot.usage.dollars for seat, ballot in sealed.ballots.items()}
        return sum(paid[seat] if seat in paid else prices.get(seat, 0.0) for seat in self.asked)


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
