"""How far seats agree, and how many independent votes that leaves."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean


class Alpha:
    """Krippendorff's alpha, a question at a time. Keys are equal or not or, with `interval`, numbers far or near."""

    def __init__(self, *, interval: bool) -> None:
        self._interval = interval
        self._within_questions = 0.0
        self._all_keys: Counter[str] = Counter()

    def add(self, keys: Collection[str]) -> None:
        if len(keys) > 1:
            self._within_questions += self._distances(Counter(keys)) / (len(keys) - 1)
            self._all_keys.update(keys)

    def value(self) -> float | None:
        """`None` until two different answers have been given."""
        if len(self._all_keys) < 2:
            return None
        by_chance = self._distances(self._all_keys)
        if not by_chance:
            return None
        alpha = 1 - (self._all_keys.total() - 1) * self._within_questions / by_chance
        return alpha if math.isfinite(alpha) else None

    def _distances(self, counts: Counter[str]) -> float:
        """The sum over every ordered pair of ballots."""
        n = counts.total()
        if not self._interval:
            return n * n - sum(times * times for times in counts.values())
        centre = sum(float(key) * times for key, times in counts.items()) / n
        gaps = [(float(key) - centre, times) for key, times in counts.items()]
        return 2 * n * sum(times * gap * gap for gap, times in gaps)


def independent_votes(seats: int, correlation: float) -> float:
    """Kish's effective sample size."""
    return seats / (1 + (seats - 1) * min(1.0, max(0.0, correlation)))


def as_bits(marks: Iterable[bool]) -> int:
    """So that the questions on which two seats coincide are counted by one `&`."""
    digits = "".join("1" if mark else "0" for mark in marks)
    return int(digits or "0", 2)


def correlation_of_errors(right: Mapping[str, Sequence[bool]]) -> float | None:
    """The mean over pairs of seats. A seat that is always right or always wrong has none."""
    shares = {seat: fmean(marks) for seat, marks in right.items() if len(set(marks)) > 1}
    bits = {seat: as_bits(right[seat]) for seat in shares}
    correlations = []
    for (one, p), (other, q) in combinations(shares.items(), 2):
        both_right = (bits[one] & bits[other]).bit_count() / len(right[one])
        correlations.append((both_right - p * q) / math.sqrt(p * (1 - p) * q * (1 - q)))
    return fmean(correlations) if correlations else None
