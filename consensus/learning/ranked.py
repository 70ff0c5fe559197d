"""A ranking's sealed round. Its `gold` is a person's order as JSON text, and a ballot holds all of a seat's orders."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from consensus.learning.answers import TIE
from consensus.learning.sealed import MISS, Backing, SealedRound, WeightedChoice
from consensus.machine.events import Voted
from consensus.machine.verdict import Verdict
from consensus.protocols.ranking.ballots import Ordering, Side
from consensus.protocols.ranking.comparisons import Comparisons
from consensus.protocols.ranking.counts import PairCount, WeightedPairCount
from consensus.protocols.ranking.protocol import RankingProtocol
from consensus.protocols.ranking.script import RANK, REVERSE
from consensus.rules.calibrated.script import Weighted, heaviest

MOST_TEACHING = 10  # Of a long ranking, only the pairs among the label's best so many are learned from.


def ordering_of(label: object, options: list[str]) -> Ordering:
    """A person's label, as if it were a ballot."""
    return Ordering(label if isinstance(label, list) else [options], options)


@dataclass(frozen=True, kw_only=True)
class RankedRound(SealedRound):
    protocol: RankingProtocol

    phases = (RANK, REVERSE)

    def whole_ballots(self, verdict: Verdict) -> dict[str, Voted]:
        by_seat: dict[str, list[Voted]] = {}
        for ballot in verdict.ballots:
            by_seat.setdefault(ballot.call.seat, []).append(ballot)
        failed = {fault.seat for fault in verdict.faults if fault.phase == REVERSE}
        readings = self.protocol.comparisons().readings
        return {seat: _joined(own) for seat, own in by_seat.items() if len(own) == readings or seat in failed}

    @property
    def needs_no_ballot(self) -> bool:
        return self.protocol.comparisons().are_all_same

    @cached_property
    def keys(self) -> Mapping[str, str]:
        """What each seat would have decided alone. Seats that decide nothing do not agree."""
        keys = {}
        for seat, orderings in self._comparisons.said.items():
            alone = self.protocol.comparisons()
            alone.said[seat] = orderings
            keys[seat] = self._key_of(PairCount(alone, 1)) or f"nothing from {seat}"
        return keys

    @property
    def favourites(self) -> list[str]:
        """The first place of each order of each seat."""
        return [str(order[0]) for ballot in self.ballots.values() for order in json.loads(ballot.value)]

    @cached_property
    def backings(self) -> list[Backing]:
        """One for each pair that the label puts in order, or calls a tie."""
        return [self._backing(first, second, side) for first, second, side in self._labelled_pairs()]

    def choice_under(self, weights: Mapping[str, int], tolerate: int) -> WeightedChoice | None:
        count = WeightedPairCount(self._comparisons, Weighted(weights), tolerate, unheard=())
        key = self._key_of(count)
        if key is None:
            return None
        pairs = [*count.deciding_pairs()] or [(self.protocol.options[0], self.protocol.options[1])]
        found = (heaviest(list(count.blocs(*pair).values()), tolerate) for pair in pairs)
        lead = min(lead for _, lead in filter(None, found))
        return WeightedChoice(math.floor(lead), error=0 if key == self.gold else MISS)

    @cached_property
    def _comparisons(self) -> Comparisons:
        comparisons = self.protocol.comparisons()
        for seat, ballot in self.ballots.items():
            for order in json.loads(ballot.value):
                comparisons.add(seat, order)
        return comparisons

    def _key_of(self, count: PairCount) -> str | None:
        """What `count` comes to, in the form of a label."""
        top = self.protocol.top or len(self.protocol.options)
        if len(places := count.places(top)) == top:
            return json.dumps(places, ensure_ascii=False)
        return json.dumps(TIE) if len(self.protocol.options) == 2 and count.tied(top) else None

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
