"""The search for a ladder. It counts in bit sets, a bit for each round. What it finds is judged by the machine."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from consensus.learning.advice.alternatives import are_priced
from consensus.learning.agreement import as_bits
from consensus.learning.sealed import Prices, SealedRound

MAX_RUNGS = 4
MARGIN = 0.01  # The accuracy that a ladder may give up against the best seat.
# Of a large roster, only the most accurate seats and the cheapest of the others are tried.
MOST_ACCURATE = 9
CHEAPEST = 3


class FoundLadder(NamedTuple):
    seats: tuple[str, ...]
    fallback: str
    right: int
    cost: float


def ranked(seats: Sequence[str], rounds: Sequence[SealedRound]) -> list[str]:
    """The most accurate first."""
    return sorted(seats, key=lambda seat: -_right(seat, rounds).bit_count())


def best_ladder(seats: Sequence[str], rounds: Sequence[SealedRound], prices: Prices) -> FoundLadder:
    """The cheapest that is within `MARGIN` of the best seat or, if none is, the most accurate.

    Unless every seat has a price, the cheapest is the one that makes the fewest calls.
    """
    by_accuracy = ranked(seats, rounds)
    price = prices if are_priced(seats, prices) else dict.fromkeys(seats, 1.0)
    cheapest_others = sorted(by_accuracy[MOST_ACCURATE:], key=price.__getitem__)[:CHEAPEST]
    search = _LadderSearch([*by_accuracy[:MOST_ACCURATE], *cheapest_others], rounds, price)
    ladders = list(search.ladders())
    close_to_best_seat = _right(by_accuracy[0], rounds).bit_count() - MARGIN * len(rounds)
    enough = min(close_to_best_seat, max(ladder.right for ladder in ladders))
    good = [ladder for ladder in ladders if ladder.right >= enough]
    return min(good, key=lambda ladder: (ladder.cost, -ladder.right, len(ladder.seats)))


def _right(seat: str, rounds: Sequence[SealedRound]) -> int:
    return as_bits(sealed.is_right(seat) for sealed in rounds)


def _agreed(one: str, other: str, rounds: Sequence[SealedRound]) -> int:
    return as_bits(one in sealed.keys and sealed.keys[one] == sealed.keys.get(other) for sealed in rounds)


class _LadderSearch:
    def __init__(self, seats: Sequence[str], rounds: Sequence[SealedRound], price: Prices) -> None:
        self._seats = seats
        self._price = price
        self._all = (1 << len(rounds)) - 1
        self._right = {seat: _right(seat, rounds) for seat in seats}
        self._agreed: dict[tuple[str, str], int] = {}
        for one, other in combinations(seats, 2):
            self._agreed[one, other] = self._agreed[other, one] = _agreed(one, other, rounds)

    def ladders(self) -> Iterator[FoundLadder]:
        for first in self._seats:
            yield from self._climb((first,), self._all, 0, self._price[first] * self._all.bit_count())

    def _climb(self, below: tuple[str, ...], still_open: int, right: int, cost: float) -> Iterator[FoundLadder]:
        """Every ladder that begins with `below`, which got `right` so many and left the rounds `still_open`."""
        for seat in self._seats:
            if seat in below:
                continue
            seats = (*below, seat)
            settled = 0
            for lower in below:
                settled |= still_open & self._agreed[lower, seat]
            left = still_open & ~settled
            won = right + self._times_right(seat, settled)
            paid = cost + self._price[seat] * still_open.bit_count()
            fallback = max(seats, key=lambda one: self._times_right(one, left))
            yield FoundLadder(seats, fallback, won + self._times_right(fallback, left), paid)
            if len(seats) < MAX_RUNGS:
                yield from self._climb(seats, left, won, paid)

    def _times_right(self, seat: str, among: int) -> int:
        return (among & self._right[seat]).bit_count()
