"""A ranking as a ballot: a list of places from the best down. A place is a name, or a list of names that tie."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from enum import Enum, auto

Order = Sequence[str | Sequence[str]]


def names_at(place: str | Sequence[str]) -> Sequence[str]:
    return [place] if isinstance(place, str) else place


def has_tie(order: Order) -> bool:
    return not all(isinstance(place, str) for place in order)


def in_words(order: Order) -> str:
    """As in "b > a = c"."""
    return " > ".join(" = ".join(names_at(place)) for place in order)


def places_of(order: Order, options: Sequence[str]) -> dict[str, int]:
    """Each option's place, from 0. Those that `order` leaves out share the place after its last."""
    places = dict.fromkeys(options, len(order))
    for number, place in enumerate(order):
        places.update(dict.fromkeys(names_at(place), number))
    return places


class Side(Enum):
    """What is said of two options."""

    FIRST = auto()
    SECOND = auto()
    TIE = auto()


POINTS = {Side.FIRST: 1.0, Side.SECOND: 0.0, Side.TIE: 0.5, None: 0.5}  # What the first of the two wins.


class Ordering:
    """One ballot, ready to be asked about any two options."""

    def __init__(self, order: Order, options: Sequence[str]) -> None:
        self.places = places_of(order, options)
        self._unlisted = len(order)

    def side(self, first: str, second: str) -> Side | None:
        """`None` if it lists neither."""
        here, there = self.places[first], self.places[second]
        if here == there:
            return None if here == self._unlisted else Side.TIE
        return Side.FIRST if here < there else Side.SECOND

    def wins(self) -> dict[str, float]:
        """For each option, how many others it is above. Each that shares its place counts half."""
        ranked = sorted(self.places.values())
        wins = {}
        for option, place in self.places.items():
            above, not_below = bisect_left(ranked, place), bisect_right(ranked, place)
            wins[option] = len(ranked) - not_below + (not_below - above - 1) / 2
        return wins
