"""The search for a ladder. It counts in bit sets, a bit for each question. What it finds is judged by the machine."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from consensus.learning.advice.alternatives import Known, are_priced
from consensus.learning.agreement import as_bits

MAX_RUNGS = 4
MARGIN = 0.01  # The accuracy that a ladder may give up against the best seat.
MOST_ACCURATE, CHEAPEST = 9, 3  # Of a larger roster, only these are tried.


class FoundLadder(NamedTuple):
    seats: tuple[str, ...]
    fallback: str
    right: int
    cost: float


def ranked(seats: Sequence[str], questions: Sequence[Known]) -> list[str]:
    """The most accurate first."""
    return sorted(seats, key=lambda seat: -_right(seat, questions).bit_count())


def best_ladder(seats: Sequence[str], questions: Sequence[Known], prices: Mapping[str, float]) -> FoundLadder:
    """The cheapest that is within `MARGIN` of the best seat or, if none is, the most accurate.

    Unless every seat has a price, the cheapest is the one that makes the fewest calls.
    """
    by_accuracy = ranked(seats, questions)
    price = prices if are_priced(seats, prices) else dict.fromkeys(seats, 1.0)
    tried = [*by_accuracy[:MOST_ACCURATE], *sorted(by_accuracy[MOST_ACCURATE:], key=price.__getitem__)[:CHEAPEST]]
    search = _LadderSearch(tried, questions, price)
    found = list(search.ladders())
    enough = min(search.right[tried[0]].bit_count() - MARGIN * len(questions), max(one.right for one in found))
    return min((one for one in found if one.right >= enough), key=lambda one: (one.cost, -one.right, len(one.seats)))


def _right(seat: str, questions: Sequence[Known]) -> int:
    return as_bits(seat in sealed.ballots and sealed.ballots[seat].key == key for sealed, key in questions)


class _LadderSearch:
    def __init__(self, seats: Sequence[str], questions: Sequence[Known], price: Mapping[str, float]) -> None:
        self._seats, self._price, self._all = seats, price, (1 << len(questions)) - 1
        self.right = {seat: _right(seat, questions) for seat in seats}
        keys = [one.sealed.keys() for one in questions]
        self._agree: dict[tuple[str, str], int] = {}
        for one, other in combinations(seats, 2):
            self._agree[one, other] = self._agree[other, one] = as_bits(
                one in k and k[one] == k.get(other) for k in keys
            )

    def ladders(self) -> Iterator[FoundLadder]:
        for first in self._seats:
            yield from self._climb((first,), self._all, 0, self._price[first] * self._all.bit_count())

    def _climb(self, below: tuple[str, ...], still_open: int, right: int, cost: float) -> Iterator[FoundLadder]:
        """Every ladder that begins with `below`, which got `right` so many and left the questions `still_open`."""
        for seat in (seat for seat in self._seats if seat not in below):
            seats, settled = (*below, seat), 0
            for lower in below:
                settled |= still_open & self._agree[lower, seat]
            left, won = still_open & ~settled, right + (settled & self.right[seat]).bit_count()
            paid = cost + self._price[seat] * still_open.bit_count()
            fallback = max(seats, key=lambda one: (left & self.right[one]).bit_count())
            yield FoundLadder(seats, fallback, won + (left & self.right[fallback]).bit_count(), paid)
            if len(seats) < MAX_RUNGS:
                yield from self._climb(seats, left, won, paid)
