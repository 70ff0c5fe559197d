"""How far seats agree, and how many independent votes that leaves."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean


class Alpha:
    """Krippendorff's alpha, a question at a time. Keys are equal or not or, with `interval`, numbers far or near."""

    def __init__(self, *, interval: bool) -> None:
        self._interval, self._within, self._all = interval, 0.0, Counter[str]()

    def add(self, keys: Collection[str]) -> None:
        if len(keys) > 1:
            self._within += self._distances(Counter(keys)) / (len(keys) - 1)
            self._all.update(keys)

    def value(self) -> float | None:
        """`None` until two different answers have been given."""
        if len(self._all) < 2 or not (expected := self._distances(self._all)):
            return None
        alpha = 1 - (self._all.total() - 1) * self._within / expected
        return alpha if math.isfinite(alpha) else None

    def _distances(self, counts: Counter[str]) -> float:
        """The sum over every ordered pair of ballots."""
        n = counts.total()
        if not self._interval:
            return n * n - sum(times * times for times in counts.values())
        centre = sum(float(key) * times for key, times in counts.items()) / n
        return 2 * n * sum(times * (gap := float(key) - centre) * gap for key, times in counts.items())


def independent_votes(seats: int, correlation: float) -> float:
    """Kish's effective sample size."""
    return seats / (1 + (seats - 1) * min(1.0, max(0.0, correlation)))


def as_bits(marks: Iterable[bool]) -> int:
    """So that the questions on which two seats coincide are counted by one `&`."""
    return int("0" + "".join("01"[mark] for mark in marks), 2)


def correlation_of_errors(right: Mapping[str, Sequence[bool]]) -> float | None:
    """The mean over pairs of seats. A seat that is always right or always wrong has none."""
    shares = {seat: fmean(marks) for seat, marks in right.items() if len(set(marks)) > 1}
    bits = {seat: as_bits(right[seat]) for seat in shares}
    found = [
        ((bits[one] & bits[other]).bit_count() / len(right[one]) - p * q) / math.sqrt(p * (1 - p) * q * (1 - q))
        for (one, p), (other, q) in combinations(shares.items(), 2)
    ]
    return fmean(found) if found else None
