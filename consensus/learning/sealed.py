"""What each seat said about one question before it saw the others."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import NamedTuple, Self

from consensus.machine.events import Voted
from consensus.machine.verdict import OWN_FAULTS, Fault

FOLDS = 5

Prices = Mapping[str, float]  # The dollars that a seat's ballot usually costs.


class PastBallot(NamedTuple):
    key: str
    value: str = "null"
    unit: str = ""
    dollars: float | None = None  # `None` is unknown.

    @classmethod
    def of(cls, voted: Voted, ceilings: Mapping[str, float]) -> Self:
        """A ballot that reported no dollars was free only if its seat's ceiling says so."""
        is_known = voted.usage.dollars or ceilings.get(voted.call.seat) == 0
        return cls(voted.key, voted.value, voted.unit, voted.usage.dollars if is_known else None)


@dataclass(frozen=True)
class SealedRound:
    """A seat that is in neither `ballots` nor `silent` is missing: it was cut off, or never asked."""

    ballots: Mapping[str, PastBallot]
    silent: Mapping[str, Fault] = field(default_factory=dict)  # The last fault of each seat that gave no ballot.
    ceilings: Mapping[str, float] = field(default_factory=dict)  # The most dollars that a seat's call could cost.
    won: str | None = None  # The key that the council decided.
    gold: str = ""  # The right key, where a label gives it.
    digest: str = ""  # Of the question. It fixes which examples a fit sets aside, whatever their order.

    @cached_property
    def keys(self) -> Mapping[str, str]:
        return {seat: ballot.key for seat, ballot in self.ballots.items()}

    @property
    def outages(self) -> dict[str, Fault]:
        """The silent seats that were not to blame."""
        return {seat: fault for seat, fault in self.silent.items() if fault.kind not in OWN_FAULTS}

    def is_right(self, seat: str) -> bool:
        return self.keys.get(seat) == self.gold

    def missing(self, seats: Iterable[str]) -> list[str]:
        return [seat for seat in seats if seat not in self.ballots and seat not in self.silent]

    def only(self, seats: Collection[str]) -> Self:
        ballots = {seat: ballot for seat, ballot in self.ballots.items() if seat in seats}
        silent = {seat: fault for seat, fault in self.silent.items() if seat in seats}
        return replace(self, ballots=ballots, silent=silent)

    def paid(self, seat: str) -> float | None:
        """The dollars that its ballot cost, if that is known."""
        ballot = self.ballots.get(seat)
        return None if ballot is None else ballot.dollars

    def usual_price(self, seat: str, prices: Prices) -> float | None:
        return 0.0 if self.ceilings.get(seat) == 0 else prices.get(seat)


def is_contested(keys: Iterable[str]) -> bool:
    """Whether the top answer has at most two thirds of the ballots."""
    counts = Counter(keys)
    return bool(counts) and 3 * max(counts.values()) <= 2 * counts.total()


def folds_of(rounds: Sequence[SealedRound]) -> Iterator[tuple[Sequence[SealedRound], Sequence[SealedRound]]]:
    """For cross-validation: each fold, and the rounds outside it."""
    for fold in range(FOLDS):
        others = [sealed for place, sealed in enumerate(rounds) if place % FOLDS != fold]
        yield rounds[fold::FOLDS], others


def mean_prices(seats: Sequence[str], rounds: Sequence[SealedRound]) -> dict[str, float]:
    """For each seat where that is known. Empty if no ballot has cost anything."""
    prices = {}
    for seat in seats:
        costs = [sealed.paid(seat) for sealed in rounds]
        if known := [dollars for dollars in costs if dollars is not None]:
            prices[seat] = fmean(known)
    return prices if any(prices.values()) else {}
