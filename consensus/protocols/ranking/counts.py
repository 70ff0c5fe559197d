"""How the comparisons settle a pair of options, by a quorum or by weight, and how the pairs settle the places.

Either way more than f seats back the winner in every order, so an honest one does (R1). A pair is settled only when
the seats that are still unheard cannot change it, so a later ballot can add places but never undo one (S5).
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from consensus.machine.verdict import Reason
from consensus.protocols.ranking.ballots import Side
from consensus.protocols.ranking.comparisons import Comparisons
from consensus.rules.calibrated.script import Bloc, Weighted


class PairCount:
    """`fewest` is how many seats must back a pair's winner."""

    weights: Mapping[str, int] | None = None
    shortfall: Reason = "split"  # Where enough seats were heard, and a place is open.

    def __init__(self, comparisons: Comparisons, fewest: int) -> None:
        self.comparisons = comparisons
        self.fewest = fewest
        self._placed: list[str] = []

    def settled_side(self, first: str, second: str) -> Side | None:
        """By a quorum. Two of those share a seat."""
        held = [self.comparisons.holds(seat, first, second) for seat in self.comparisons.said]
        return next((side for side in Side if held.count(side) >= self.fewest), None)

    def could_settle(self, seats: Collection[str]) -> bool:
        """Whether these would be enough, if they agreed."""
        return len(seats) >= self.fewest

    def finish(self, seat: str) -> None:
        """`seat` will say no more."""

    def places(self, top: int) -> list[str]:
        """The leading options, for as long as each beats every option after it."""
        while len(self._placed) < top:
            left = self.left()
            leader = left[0]
            for option in left[1:]:  # One that beats all the others takes the lead when its turn comes, and keeps it.
                if self._side(option, leader) is Side.FIRST:
                    leader = option
            if not all(self._side(leader, other) is Side.FIRST for other in left if other != leader):
                break
            self._placed.append(leader)
        return list(self._placed)

    def left(self) -> list[str]:
        return [option for option in self.comparisons.options if option not in self._placed]

    def tied(self, top: int) -> list[str]:
        """The options that share the first open place, if one ties with some of them and beats all the others."""
        if len(self.places(top)) == top:
            return []
        left = self.left()
        for option in left:
            if all(self._side(option, other) in (Side.FIRST, Side.TIE) for other in left if other != option):
                return [other for other in left if other == option or self._side(option, other) is Side.TIE]
        return []

    def deciding_pairs(self) -> Iterator[tuple[str, str]]:
        """Each option that has a place, with each that it had to beat."""
        left = list(self.comparisons.options)
        for option in self._placed:
            left.remove(option)
            yield from ((option, other) for other in left)

    def _side(self, first: str, second: str) -> Side | None:
        return Side.TIE if self.comparisons.are_same(first, second) else self.settled_side(first, second)


class WeightedPairCount(PairCount):
    """A pair is a choice among its sides. Each order of each seat is a part of that seat's ballot."""

    def __init__(self, comparisons: Comparisons, rule: Weighted, tolerate: int, unheard: Sequence[str]) -> None:
        super().__init__(comparisons, tolerate + 1)
        self.weights = rule.weights
        self.shortfall = rule.shortfall
        self._rule = rule
        self._tolerate = tolerate
        self._unheard = set(unheard)

    def finish(self, seat: str) -> None:
        self._unheard.discard(seat)

    def blocs(self, first: str, second: str) -> dict[Side, Bloc]:
        """Of the sides that some seat took. A seat that changed its mind adds weight to each, and backs neither."""
        blocs: dict[Side, Bloc] = {}
        for seat in self.comparisons.said.keys() - self._unheard:
            sides = self.comparisons.sides(seat, first, second)
            for side in filter(None, set(sides)):
                part = sides.count(side) / self.comparisons.readings
                bloc = Bloc(self._rule.weights[seat] * part, 1 if part == 1 else 0)
                blocs[side] = blocs.get(side, Bloc()) + bloc
        return {side: blocs[side] for side in Side if side in blocs}

    def settled_side(self, first: str, second: str) -> Side | None:
        blocs = self.blocs(first, second)
        place = self._rule.certain_winner(list(blocs.values()), self._rule.bloc_of(self._unheard), self._tolerate)
        return None if place is None else list(blocs)[place]

    def could_settle(self, seats: Collection[str]) -> bool:
        others = self._rule.bloc_of(self._rule.weights.keys() - set(seats))
        return self._rule.certain_winner([self._rule.bloc_of(seats)], others, self._tolerate) is not None

    def probability(self) -> float | None:
        """That the winner of a pair is the better. More options rest on several pairs, which are not independent."""
        if len(self.comparisons.options) != 2 or not self._placed:
            return None
        blocs = self.blocs(*next(self.deciding_pairs()))
        return self._rule.probability(blocs[Side.FIRST], blocs.values(), self._rule.bloc_of(self._unheard))
