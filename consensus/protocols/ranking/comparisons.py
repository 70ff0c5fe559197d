"""All that the seats said of a question's options, and each option's share of it."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from consensus.protocols.ranking.ballots import POINTS, Order, Ordering, Side

Groups = Sequence[Sequence[str]]


class Comparisons:
    """A seat is asked `readings` times, each in another order. Options in one of the groups `same` have one text."""

    def __init__(self, options: Sequence[str], readings: int, same: Groups = ()) -> None:
        self.options = options
        self.readings = readings
        self.said: dict[str, list[Ordering]] = {}  # By seat.
        self.are_all_same = any(len(group) == len(options) for group in same)
        self._same = same
        self._group_of = {option: number for number, group in enumerate(same) for option in group}

    def add(self, seat: str, order: Order) -> None:
        self.said.setdefault(seat, []).append(Ordering(order, self.options))

    def is_heard(self, seat: str) -> bool:
        return len(self.said.get(seat, ())) == self.readings

    @property
    def heard(self) -> list[str]:
        return [seat for seat in self.said if self.is_heard(seat)]

    def are_same(self, first: str, second: str) -> bool:
        return first in self._group_of and self._group_of[first] == self._group_of.get(second)

    def sides(self, seat: str, first: str, second: str) -> list[Side | None]:
        """What `seat` said in each order in which it was heard."""
        orderings = self.said.get(seat, [])
        if self.are_same(first, second):
            return [Side.TIE] * len(orderings)
        return [ordering.side(first, second) for ordering in orderings]

    def holds(self, seat: str, first: str, second: str) -> Side | None:
        """What `seat` said every time that it was to be asked."""
        sides = self.sides(seat, first, second)
        return sides[0] if sides and sides.count(sides[0]) == self.readings else None

    def backers(self, first: str, second: str, side: Side) -> list[str]:
        return [seat for seat in self.said if self.holds(seat, first, second) is side]

    def favourite(self, seat: str, among: Sequence[str]) -> str | None:
        """The one that `seat` put above all the others."""
        best = min(among, key=self.said[seat][0].places.__getitem__)
        beats_all = all(self.holds(seat, best, other) is Side.FIRST for other in among if other != best)
        return best if beats_all else None

    def share(self, first: str, second: str, weights: Mapping[str, int] | None) -> float | None:
        """How much of their comparisons `first` won. A tie is half a win. `None` if there were none."""
        if self.are_same(first, second):
            return POINTS[Side.TIE]
        votes = self._votes(weights)
        if not votes:
            return None
        points = [POINTS[ordering.side(first, second)] for ordering, _ in votes]
        return fmean(points, [weight for _, weight in votes])

    def preference(self, weights: Mapping[str, int] | None) -> dict[str, float]:
        """Each option's share of all the comparisons. It is empty if there were none."""
        if self.are_all_same:
            return dict.fromkeys(self.options, 1 / len(self.options))
        won = dict.fromkeys(self.options, 0.0)
        for ordering, weight in self._votes(weights):
            for option, wins in ordering.wins().items():
                won[option] += weight * wins
        total = sum(won.values())
        for group in self._same:  # Only their positions could tell them apart.
            won.update(dict.fromkeys(group, fmean(won[option] for option in group)))
        return {option: wins / total for option, wins in won.items()} if total else {}

    def _votes(self, weights: Mapping[str, int] | None) -> list[tuple[Ordering, int]]:
        """Each ballot, with its seat's weight. Where no seat that was heard has any, they are all equal."""
        if weights is None or not any(weights[seat] for seat in self.said):
            weights = dict.fromkeys(self.said, 1)
        return [(ordering, weights[seat]) for seat, orderings in self.said.items() for ordering in orderings]
