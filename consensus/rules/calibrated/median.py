"""The weighted median of scores, held inside the interval that the liars cannot leave (S3)."""

from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate
from typing import NamedTuple

from consensus.machine.events import Voted
from consensus.machine.rules import RankedTally
from consensus.machine.settings import Pick
from consensus.machine.verdict import Reason
from consensus.rules.calibrated.units import unit_outweighs

_FAR = Decimal("Infinity")


class WeightedScore(NamedTuple):
    number: Decimal
    weight: int


def fewest_scores(seats: int, tolerate: int) -> int:
    """Enough to outnumber the liars or, as for a plain median, all but the seats that may be faulty."""
    return min(2 * tolerate + 1, seats - tolerate)


def weighted_median(scores: Sequence[WeightedScore], tolerate: int) -> Decimal:
    """The lower one, but never among the `tolerate` lowest or highest. Of too few for that, it is the middle."""
    ranked = sorted(scores)
    weights = [score.weight for score in ranked]
    running = list(accumulate(weights if any(weights) else [1] * len(ranked)))
    place = bisect_left(running, running[-1] / 2)
    dropped = min(tolerate, (len(ranked) - 1) // 2)
    safe_place = min(max(place, dropped), len(ranked) - 1 - dropped)
    return ranked[safe_place].number


def liars_withstood(numbers: Collection[Decimal], chosen: Decimal) -> int:
    """With no more liars than this, an honest seat gave at least `chosen`, and one gave at most that."""
    at_most = sum(number <= chosen for number in numbers)
    at_least = sum(number >= chosen for number in numbers)
    return min(at_most, at_least) - 1


class ScoreTally(RankedTally):
    def __init__(self, seats: Sequence[str], quorum: int, round: int, weights: Mapping[str, int]) -> None:
        super().__init__(seats, quorum, round)
        self._weights = weights
        self._numbers: dict[str, Decimal] = {}

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        self._numbers[ballot.call.seat] = Decimal(ballot.key)

    def stands_in(self, key: str, unit: str) -> bool | None:
        return unit_outweighs(self, self._weights, key, unit)

    def pick(self, tolerate: int) -> Pick | Reason:
        if len(self._numbers) < fewest_scores(len(self.seats), tolerate):
            return "too_few_ballots"
        if self.in_other_units > tolerate and not self._is_fixed_in_one_unit(self._numbers, set(), tolerate):
            return "split"
        median = self._median(self._numbers, tolerate)
        key = next(key for number, key in self.ranked if number == median)
        withstands = liars_withstood([number for number, _ in self.ranked], median)
        return Pick(key, withstands=max(0, withstands - self.in_other_units))

    def is_settled(self, tolerate: int, hoped_for: Collection[str] = ()) -> bool:
        """Whether the unheard seats can change nothing, once those `hoped_for` have given the present median."""
        fewest = fewest_scores(len(self.seats), tolerate)
        if len(self._numbers) + self.pending < fewest:
            return True
        present = self._median(self._numbers, 0) if self._numbers else Decimal(0)
        numbers = self._numbers | dict.fromkeys(hoped_for, present)
        unheard = set(self.seats).difference(numbers, self.silent)
        if len(numbers) < fewest:
            return False
        if unheard and self.in_other_units + len(unheard) > tolerate:  # Each may yet name another unit.
            return self._is_fixed_in_one_unit(numbers, unheard, tolerate)
        return self._is_fixed(numbers, unheard, tolerate)

    def _is_fixed_in_one_unit(self, numbers: Mapping[str, Decimal], unheard: set[str], tolerate: int) -> bool:
        """Whether the scores in some one unit, with the bare ones, leave the others no say."""
        units = {seat: ballot.unit for seat, ballot in self.ballots.items() if ballot.unit}
        for unit in set(units.values()) or {""}:
            strays = {seat for seat in units if units[seat] != unit}
            if self._is_fixed(numbers, unheard | strays, tolerate):
                return True
        return False

    def _is_fixed(self, numbers: Mapping[str, Decimal], unknown: Collection[str], tolerate: int) -> bool:
        """The median moves furthest when the `unknown` seats all land on the same side of it."""
        lowest = self._median({**numbers, **dict.fromkeys(unknown, -_FAR)}, tolerate)
        highest = self._median({**numbers, **dict.fromkeys(unknown, _FAR)}, tolerate)
        return lowest == highest

    def _median(self, numbers: Mapping[str, Decimal], tolerate: int) -> Decimal:
        scores = [WeightedScore(number, self._weights[seat]) for seat, number in numbers.items()]
        return weighted_median(scores, tolerate)
