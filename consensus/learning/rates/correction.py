"""Prediction-powered inference, in its power-tuned form (PPI++). docs/reference/rates.md has the steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import covariance, fmean, variance
from typing import NamedTuple

from consensus.learning.sealed import FEWEST_LABELS
from consensus.report.intervals import Interval, Z
from consensus.wilson import wilson_bounds


@dataclass(slots=True)
class Shares:
    """Running sums of numbers from 0 to 1, one for each decision."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, share: float) -> None:
        self.count += 1
        self.total += share
        self.squares += share * share

    @property
    def mean(self) -> float:
        return self.total / self.count

    @property
    def variance(self) -> float:
        return max(0.0, self.squares / self.count - self.mean**2)


class BothShares(NamedTuple):
    """One decision that a person labelled: the share that each side gave to a label or a candidate."""

    judges: float
    person: float


def corrected(everywhere: Shares, sample: Sequence[BothShares]) -> Interval | None:
    """`sample` was drawn at random from the decisions whose judges gave `everywhere`. `None` if it is too small."""
    if len(sample) < FEWEST_LABELS:
        return None
    judges = [row.judges for row in sample]
    person = [row.person for row in sample]
    trust = _trust(judges, person)
    estimate = _clipped(fmean(person) + trust * (everywhere.mean - fmean(judges)), 0, 1)
    residuals = [row.person - trust * row.judges for row in sample]
    spread = variance(residuals) / len(sample) + trust**2 * everywhere.variance / everywhere.count
    # The labels that would, by themselves, be as precise.
    size = _clipped(variance(person) / spread, len(sample), everywhere.count) if spread else len(sample)
    low, high = wilson_bounds(estimate * size, size, Z)
    return Interval(estimate, low, high, len(sample), percent=True)


def _trust(judges: Sequence[float], person: Sequence[float]) -> float:
    """λ: how far the judges foretell the person. At 0 the labels stand alone, so bad judges cost nothing."""
    spread = variance(judges)
    return _clipped(covariance(person, judges) / spread, 0, 1) if spread else 0.0


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
