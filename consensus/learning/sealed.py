"""What each seat said about one question before it saw the others."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import ClassVar, NamedTuple, Self

from consensus.machine.events import Voted
from consensus.machine.verdict import OWN_FAULTS, Fault, Verdict, opening_ballots
from consensus.rules.calibrated.script import NOBODY, Bloc, heaviest, in_one_unit

FOLDS = 5
FEWEST_LABELS = 20  # That a random sample needs before anything is measured on it.
MISS = math.inf  # The error of a wrong answer, and of none.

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


class PastFailure(NamedTuple):
    """One attempt that gave no ballot."""

    kind: str
    dollars: float | None = None  # `None` is unknown.


class Backing(NamedTuple):
    """One choice that weights are fitted to: for each key, how much of each seat is behind it."""

    shares: Mapping[str, Mapping[str, float]]
    right: str


class WeightedChoice(NamedTuple):
    lead: int
    error: float

    @property
    def right(self) -> bool:
        return not self.error


@dataclass(frozen=True)
class SealedRound:
    """A seat that is in neither `ballots` nor `silent` is missing: it was cut off, or never asked.

    Its ballots are right or wrong as a whole. Rankings and scores have subclasses.
    """

    ballots: Mapping[str, PastBallot]
    silent: Mapping[str, Fault] = field(default_factory=dict)  # The last fault of each seat that gave no ballot.
    ceilings: Mapping[str, float] = field(default_factory=dict)  # The most dollars that a seat's call could cost.
    won: str | None = None  # The key that the council decided.
    gold: str = ""  # The right key, where a label gives it.
    digest: str = ""  # Of the question. It fixes which examples a fit sets aside, whatever their order.
    failures: Mapping[str, Sequence[PastFailure]] = field(default_factory=dict)  # By seat, where a replay pays them.

    phases: ClassVar[Sequence[str]] = ("vote",)

    def whole_ballots(self, verdict: Verdict) -> dict[str, Voted]:
        """Each seat's one ballot for a round of this kind."""
        return opening_ballots(verdict)

    @property
    def needs_no_ballot(self) -> bool:
        """If true, there is nothing to learn from it."""
        return False

    @cached_property
    def keys(self) -> Mapping[str, str]:
        return {seat: ballot.key for seat, ballot in self.ballots.items()}

    @property
    def outages(self) -> dict[str, Fault]:
        """The silent seats that were not to blame."""
        return {seat: fault for seat, fault in self.silent.items() if fault.kind not in OWN_FAULTS}

    def is_right(self, seat: str) -> bool:
        return not self.error_of(seat)

    def error_of(self, seat: str) -> float:
        return 0 if self.keys.get(seat) == self.gold else MISS

    @cached_property
    def backings(self) -> list[Backing]:
        shares: dict[str, dict[str, float]] = {}
        for seat, key in self.keys.items():
            shares.setdefault(key, {})[seat] = 1
        return [Backing(shares, self.gold)]

    def error_under(self, weights: Mapping[str, int], tolerate: int) -> float:
        """The council's, on the scale of `error_of`."""
        choice = self.choice_under(weights, tolerate)
        return MISS if choice is None else choice.error

    def choice_under(self, weights: Mapping[str, int], tolerate: int) -> WeightedChoice | None:
        """What `Weighted` decides on these ballots."""
        backers: dict[str, dict[str, Bloc]] = {}  # By key, and then by unit.
        for seat, ballot in self.ballots.items():
            by_unit = backers.setdefault(ballot.key, {})
            by_unit[ballot.unit] = by_unit.get(ballot.unit, NOBODY) + Bloc(weights[seat], 1)
        found = heaviest([in_one_unit(by_unit) for by_unit in backers.values()], tolerate)
        if found is None:
            return None
        place, lead = found
        return WeightedChoice(int(lead), error=0 if list(backers)[place] == self.gold else MISS)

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
