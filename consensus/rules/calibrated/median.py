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
        self._scores: list[WeightedScore] = []

    def add(self, ballot: Voted) -> None:
        super().add(ballot)
        self._scores.append(WeightedScore(Decimal(ballot.key), self._weights[ballot.call.seat]))

    def pick(self, tolerate: int) -> Pick | Reason:
        if len(self._scores) < fewest_scores(len(self.seats), tolerate):
            return "too_few_ballots"
        if self.in_other_units > tolerate:
            return "split"
        median = weighted_median(self._scores, tolerate)
        key = next(key for number, key in self.ranked if number == median)
        withstands = liars_withstood([number for number, _ in self.ranked], median)
        return Pick(key, withstands=max(0, withstands - self.in_other_units))

    def is_settled(self, tolerate: int, hoped_for: Collection[str] = ()) -> bool:
        """Whether the unheard seats can change nothing, once those `hoped_for` have given the present median."""
        fewest = fewest_scores(len(self.seats), tolerate)
        if len(self._scores) + self.pending < fewest:
            return True
        present = weighted_median(self._scores, 0) if self._scores else Decimal(0)
        scores = [*self._scores, *self._all_giving(hoped_for, present)]
        unheard = set(self.seats).difference(self.ballots, self.silent, hoped_for)
        if len(scores) < fewest:
            return False
        if unheard and self.in_other_units and self.in_other_units + len(unheard) > tolerate:  # They could split it.
            return False
        # The median moves furthest when they all land on the same side of it.
        lowest = weighted_median([*scores, *self._all_giving(unheard, -_FAR)], tolerate)
        highest = weighted_median([*scores, *self._all_giving(unheard, _FAR)], tolerate)
        return lowest == highest

    def _all_giving(self, seats: Collection[str], number: Decimal) -> list[WeightedScore]:
        return [WeightedScore(number, self._weights[seat]) for seat in seats]
