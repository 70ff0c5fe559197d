"""Which seats do worse than the others on the same decisions, by more than chance would have it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

from consensus.report import Interval, rate
from consensus.rules.calibrated.bound import RISK

Losses = Mapping[str, float]  # By seat, how badly each did on one decision. 0 is best.

# In a long journal even a trifle is no chance. To stand out, a seat must also be worse by this factor and this gap.
LEAST_FACTOR = 1.5
LEAST_GAP = 0.02


@dataclass(slots=True)
class Standing:
    """Sums over the decisions on which a seat was measured. A gap is its loss less the mean of the other seats'."""

    decisions: int = 0
    losses: float = 0.0
    gaps: float = 0.0
    squared_gaps: float = 0.0

    @property
    def mean(self) -> float:
        return self.losses / self.decisions

    @property
    def gap(self) -> float:
        return self.gaps / self.decisions

    @property
    def mean_of_others(self) -> float:
        return max(0.0, self.mean - self.gap)

    def share(self) -> Interval:
        """Wilson's interval. Its size is the number of decisions, since the fields of one go wrong together."""
        return rate(min(self.losses, self.decisions), self.decisions)

    def is_worse(self, tests: int) -> bool:
        """By McNemar's statistic, which serves gaps of any size. `tests` such questions share the risk."""
        if self.gap < LEAST_GAP or self.mean < LEAST_FACTOR * self.mean_of_others:
            return False
        return self.gaps / math.sqrt(self.squared_gaps) > NormalDist().inv_cdf(1 - RISK / tests)


class Standings:
    def __init__(self) -> None:
        self.seats: defaultdict[str, Standing] = defaultdict(Standing)

    def add(self, losses: Losses) -> None:
        total = sum(losses.values())
        others = len(losses) - 1
        for seat, loss in losses.items():
            standing = self.seats[seat]
            standing.decisions += 1
            standing.losses += loss
            if others and total:
                gap = loss - (total - loss) / others
                standing.gaps += gap
                standing.squared_gaps += gap**2

    def worse(self, families: int = 1) -> dict[str, Standing]:
        """The seats that stand out. `families` such standings are searched for one."""
        tests = families * len(self.seats)
        return {seat: standing for seat, standing in self.seats.items() if standing.is_worse(tests)}
