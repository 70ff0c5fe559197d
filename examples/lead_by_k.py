"""A rule of your own: the seats take turns, and the first value to lead every other by k ballots is decided.

consensus ask "Refund or deny?" --options refund,deny --plugin examples/lead_by_k.py --rule lead_by_k --k 3 --staged
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

from consensus.machine import Pick, Reason, Rule, Settings, Tally


@dataclass(frozen=True)
class LeadByK(Rule):
    k: Annotated[int, "The lead that decides."] = 2

    name = "lead_by_k"
    default_rounds = 1
    quorum_decides = False  # Three ballots to two are a quorum of five, but no lead of two.
    gives_up = ("L2",)  # Liars can keep the honest seats' lead below k, and so prevent a decision.

    def check(self, settings: Settings) -> None:
        if not 1 <= self.k <= len(settings.seats):
            raise ValueError(
                f"With {len(settings.seats)} seats, k runs from 1 to that; got {self.k}. Change k or seats."
            )
        if settings.rounds != 1 or settings.estimate:
            raise ValueError("lead_by_k counts equal answers in one round. Leave out rounds, stable and any range.")

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        leader, missing = self._race(tally, settings)
        if not missing:
            return Pick(leader)
        return "low_confidence" if len(tally.ballots) > settings.tolerate else "too_few_ballots"

    def settled(self, tally: Tally, settings: Settings) -> bool:
        return not self._race(tally, settings)[1]

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        out_of_turn = len(tally.ballots) - len(tally.in_turn())
        return len(open_seats) + out_of_turn < self._race(tally, settings)[1]

    def _race(self, tally: Tally, settings: Settings) -> tuple[str, int]:
        """The leader, and how many more ballots it needs. Turns follow the roster, so speed wins no race (S5)."""
        counts = Counter[str]()
        leader, missing = "", max(self.k, settings.tolerate + 1)
        for ballot in tally.in_turn():
            counts[ballot.key] += 1
            (leader, top), (_, second), *_ = *counts.most_common(2), ("", 0)
            missing = max(second + self.k, settings.tolerate + 1) - top  # More than `tolerate` keeps S2.
            if not missing:
                break
        return leader, missing
