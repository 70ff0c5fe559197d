"""A stopping rule for samples of one model, after Aggarwal et al., Adaptive-Consistency (2023)."""

from collections.abc import Collection
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, cast

from consensus.machine.rules import shortfall
from consensus.machine.settings import Pick, Rule, Settings
from consensus.machine.support import SEALED_COUNT, Support
from consensus.machine.tally import PrefixTally, Tally
from consensus.machine.verdict import Reason


@lru_cache(maxsize=4096)
def chance_of_mode(top: int, second: int) -> Fraction:
    """P(Beta(top + 1, second + 1) > 1/2), exactly: that top + second + 1 fair coins give over `second` heads."""
    coins = top + second + 1
    ways = 1  # To throw exactly `heads` heads.
    tail = 0
    for heads in range(second + 1):
        tail += ways
        ways = ways * (coins - heads) // (heads + 1)
    return 1 - Fraction(tail, 2**coins)


@dataclass(frozen=True)
class Adaptive(Rule):
    """Count the seats in roster order, and stop once the leader is probably the answer that the model gives most.

    If that never happens, the sole leader decides. Either way it needs more than `tolerate` ballots.
    """

    confidence: Annotated[float, "How sure it must be of the leader."] = 0.95

    name = "adaptive"
    default_rounds = 1
    needs_tolerate = True
    quorum_decides = False
    _supports = Support("Adaptive counts equal answers in independent samples", SEALED_COUNT)

    def __post_init__(self) -> None:
        if not isinstance(self.confidence, float) or not 0.5 < self.confidence < 1:
            raise ValueError(f"confidence must be above 0.5 and below 1, such as 0.95; got {self.confidence!r}.")

    def tally(self, settings: Settings, round: int) -> Tally:
        return PrefixTally(settings.seats, settings.quorum, round, lambda prefix: self._is_sure(prefix, settings))

    def decide(self, tally: Tally, settings: Settings, draw: int) -> Pick | Reason:
        prefix = cast(PrefixTally, tally).prefix
        if prefix.leader is not None and self.settled(tally, settings):
            return Pick(prefix.leader)
        return shortfall(tally)

    def settled(self, tally: Tally, settings: Settings) -> bool:
        return self._is_sure(cast(PrefixTally, tally).prefix, settings)

    def needs_more(self, tally: Tally, settings: Settings, open_seats: Collection[str]) -> bool:
        prefix = cast(PrefixTally, tally).prefix
        heard_out_of_turn = prefix.pending - tally.pending
        return not self._is_sure(prefix, settings, len(open_seats) + heard_out_of_turn)

    def _is_sure(self, prefix: Tally, settings: Settings, more: int = 0) -> bool:
        """Whether the prefix's leader wins, if the next `more` seats back it too."""
        top, second = prefix.top + more, prefix.second
        if top <= max(second, settings.tolerate):
            return False
        cannot_be_caught = top > second + prefix.pending - more
        return cannot_be_caught or chance_of_mode(top, second) >= self.confidence
