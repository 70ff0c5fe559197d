"""A ranking's sealed round. Its `gold` is a person's order as JSON text, and a ballot holds all of a seat's orders."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, pairwise
from statistics import fmean

from consensus.learning.answers import TIE
from consensus.learning.sealed import MISS, Backing, SealedRound, WeightedChoice
from consensus.machine.events import Voted
from consensus.machine.verdict import Verdict
from consensus.protocols.ranking.ballots import Ordering, Side
from consensus.protocols.ranking.comparisons import Comparisons
from consensus.protocols.ranking.counts import PairCount, WeightedPairCount
from consensus.protocols.ranking.protocol import RankingProtocol
from consensus.protocols.ranking.script import RANK, REVERSE
from consensus.rules.calibrated.script import Bloc, Weighted, heaviest

MOST_TEACHING = 10  # Of a long ranking, only the pairs among the label's best so many are learned from.


def ordering_of(label: object, options: list[str]) -> Ordering:
    """A person's label, as if it were a ballot."""
    return Ordering(label if isinstance(label, list) else [options], options)


_Blocs = dict[tuple[str, str], dict[Side, Bloc]]


class _RememberingCount(WeightedPairCount):
    known: _Blocs

    def blocs(self, first: str, second: str) -> dict[Side, Bloc]:
        if (first, second) not in self.known:
            self.known[first, second] = super().blocs(first, second)
        return self.known[first, second]


@dataclass(frozen=True, kw_only=True)
class RankedRound(SealedRound):
    protocol: RankingProtocol

    phases = (RANK, REVERSE)

    def whole_ballots(self, verdict: Verdict) -> dict[str, Voted]:
        by_seat: dict[str, list[Voted]] = {}
        for ballot in verdict.ballots:
            by_seat.setdefault(ballot.call.seat, []).append(ballot)
        readings = self.protocol.comparisons().readings
        return {seat: _joined(own) for seat, own in by_seat.items() if len(own) == readings}

    @property
    def needs_no_ballot(self) -> bool:
        return self.protocol.comparisons().are_all_same

    @cached_property
    def keys(self) -> Mapping[str, str]:
        """What each seat would have decided alone, if anything."""
        settled = {seat: (count.places(self._depth), count.tied(self._depth)) for seat, count in self._alone.items()}
        return {seat: str(settled[seat]) for seat, count in self._alone.items() if self._is_settled(count)}

    def error_of(self, seat: str) -> float:
        """The share of the labelled pairs that it did not get right, since a long order is seldom right whole."""
        return self._share_missed(partial(self._comparisons.holds, seat)) if seat in self.ballots else 1

    def error_under(self, weights: Mapping[str, int], tolerate: int) -> float:
        return self._share_missed(self._count_under(weights, tolerate).settled_side)

    def _share_missed(self, side_of: Callable[[str, str], Side | None]) -> float:
        """An open pair is half missed, as a coin would have it. Otherwise a council would gain by guessing."""
        missed = []
        for first, second, right in self._labelled_pairs():
            side = side_of(first, second)
            missed.append(0.5 if side is None else float(side is not right))
        return fmean(missed) if missed else 0

    @property
    def favourites(self) -> list[str]:
        """The first place of each order of each seat."""
        return [str(order[0]) for ballot in self.ballots.values() for order in json.loads(ballot.value)]

    @cached_property
    def backings(self) -> list[Backing]:
        """One for each pair that the label puts in order, or calls a tie."""
        return [self._backing(first, second, side) for first, second, side in self._labelled_pairs()]

    def _count_under(self, weights: Mapping[str, int], tolerate: int) -> WeightedPairCount:
        count = _RememberingCount(self._comparisons, Weighted(weights), tolerate, unheard=())
        count.known = self._blocs.setdefault(tuple(weights.items()), {})
        while len(self._blocs) > 1:  # A fit tries one set of weights under each tolerate, and then the next.
            del self._blocs[next(iter(self._blocs))]
        return count

    def choice_under(self, weights: Mapping[str, int], tolerate: int) -> WeightedChoice | None:
        count = self._count_under(weights, tolerate)
        if not self._is_settled(count):
            return None
        pairs = [*count.deciding_pairs(), *pairwise(count.tied(self._depth))]
        found = (heaviest(list(count.blocs(*pair).values()), tolerate) for pair in pairs)
        lead = min((lead for _, lead in filter(None, found)), default=0)
        return WeightedChoice(math.floor(lead), error=0 if self._is_as_labelled(count) else MISS)

    @cached_property
    def _blocs(self) -> dict[object, _Blocs]:
        return {}

    @cached_property
    def _alone(self) -> dict[str, PairCount]:
        counts = {}
        for seat, orderings in self._comparisons.said.items():
            comparisons = self.protocol.comparisons()
            comparisons.said[seat] = orderings
            counts[seat] = PairCount(comparisons, 1)
        return counts

    @cached_property
    def _comparisons(self) -> Comparisons:
        comparisons = self.protocol.comparisons()
        for seat, ballot in self.ballots.items():
            for order in json.loads(ballot.value):
                comparisons.add(seat, order)
        return comparisons

    @cached_property
    def _label(self) -> list[str]:
        """It is empty for a tie."""
        label = json.loads(self.gold)
        return [] if label == TIE else label

    @property
    def _depth(self) -> int:
        """The places that both the label and the council give. The label may date from another `top`."""
        return min(len(self._label) or 1, self.protocol.top or len(self.protocol.options))

    def _is_settled(self, count: PairCount) -> bool:
        return len(count.places(self._depth)) == self._depth or bool(count.tied(self._depth))

    def _is_as_labelled(self, count: PairCount) -> bool:
        places, tied = count.places(self._depth), count.tied(self._depth)
        if not self._label:
            return bool(tied)
        if not self._is_settled(count) or places != self._label[: len(places)]:
            return False
        # A person has to put even identical texts in some order.
        return all(self._comparisons.are_same(self._label[len(places)], option) for option in tied)

    def _labelled_pairs(self) -> Iterator[tuple[str, str, Side]]:
        options = list(self.protocol.options)
        label = ordering_of(json.loads(self.gold), options)
        best = sorted(options, key=label.places.__getitem__)[:MOST_TEACHING]
        for first, second in combinations(best, 2):
            side = label.side(first, second)
            if side is not None and not self._comparisons.are_same(first, second):
                yield first, second, side

    def _backing(self, first: str, second: str, right: Side) -> Backing:
        shares: dict[str, dict[str, float]] = {}
        for seat in self._comparisons.said:
            for side in filter(None, self._comparisons.sides(seat, first, second)):
                backers = shares.setdefault(side.name, {})
                backers[seat] = backers.get(seat, 0) + 1 / self._comparisons.readings
        return Backing(shares, right.name)


def _joined(ballots: list[Voted]) -> Voted:
    first, *others = ballots
    value = f"[{', '.join(ballot.value for ballot in ballots)}]"
    dollars = first.usage.dollars + sum(ballot.usage.dollars for ballot in others)
    return replace(first, key=value, value=value, usage=replace(first.usage, dollars=dollars))
