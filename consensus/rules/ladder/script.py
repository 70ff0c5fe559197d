"""The first answer that enough seats give, going down the roster."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Annotated, cast

from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.support import SEALED_COUNT, Support
from consensus.machine.tally import PrefixTally, Tally
from consensus.machine.verdict import Reason, Verdict


def _needed(settings: Settings) -> int:
    return max(2, settings.tolerate + 1)


@dataclass(frozen=True)
class Ladder(Rule):
    """Ask the seats in roster order, and stop once `tolerate + 1` agree, and at least two.

    If none do, the answer of the `fallback` seat stands, and that outcome withstands no liar.
    """

    fallback: Annotated[str | None, "The seat whose answer stands if too few agree."] = None

    name = "ladder"
    default_rounds = 1
    needs_tolerate = always_staged = True
    quorum_decides = False
    _supports = Support("A ladder stops when enough sealed ballots are equal", SEALED_COUNT, fewest_seats=2)

    def check(self, settings: Settings) -> None:
        if self.fallback is not None and self.fallback not in settings.seats:
            raise ValueError(f"fallback={self.fallback!r} names no seat. Use one of {list(settings.seats[:20])}.")

    def tally(self, settings: Settings, round: int) -> Tally:
        return PrefixTally(settings.seats, settings.quorum, round, lambda prefix: self._stops(prefix, settings))

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        prefix = cast(PrefixTally, tally).prefix
        if prefix.leader is not None and prefix.top >= _needed(settings):
            return Pick(prefix.leader)
        if self.fallback in prefix.ballots:
            return Pick(prefix.ballots[self.fallback].key, withstands=0, details={"fallback": self.fallback})
        return "split" if prefix.top < len(prefix.ballots) else "too_few_ballots"

    def settled(self, tally: Tally, settings: Settings) -> bool:
        return self._stops(cast(PrefixTally, tally).prefix, settings)

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        """Seats that are needed whatever the others say are asked together, which saves time and costs nothing."""
        return tally.top + len(open_seats) < _needed(settings)

    def explain(self, verdict: Verdict) -> Iterable[str]:
        if self.fallback is not None and verdict.details.get("fallback") == self.fallback:
            yield f"Too few seats agreed, so the answer of the fallback seat {self.fallback} stands."

    def _stops(self, prefix: Tally, settings: Settings) -> bool:
        """Whether enough seats agree, or too few are left for that and the fallback seat has had its turn."""
        needed = _needed(settings)
        if prefix.top >= needed:
            return True
        if prefix.top + prefix.pending >= needed:
            return False
        return self.fallback is None or self.fallback in prefix.ballots or self.fallback in prefix.silent
