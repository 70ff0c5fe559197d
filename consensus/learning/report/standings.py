"""Which seats do worse than the others on the same decisions, by more than chance would have it.

A round that stops early hears a late seat only after certain ballots, as when the first two disagree. To compare
all who were heard would blame the early ones for that. So seats are compared in two ways that it cannot sway:

- If no round stopped before its k-th seat, the first k of each round are compared with each other.
- A later seat is compared with those k, and counts as faultless wherever it was not heard.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import NormalDist, fmean

from consensus.learning.advice.identity import Occupant, Occupants
from consensus.learning.report.hearing import HeardSeats
from consensus.report import Interval, rate
from consensus.rules.calibrated.bound import RISK

Losses = Mapping[str, float]  # By seat, how badly each did on one decision. 0 is best.

# In a long journal even a trifle is no chance. To stand out, a seat must also be worse by this factor and this gap.
LEAST_FACTOR = 1.5
LEAST_GAP = 0.02

_ALL = 10**9
_SIZES = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)  # The values of k for which sums are kept.


@dataclass(slots=True)
class Standing:
    """Sums over the decisions on which a seat was measured. A gap is its loss less the mean of the other seats'."""

    decisions: int = 0
    losses: float = 0.0
    gaps: float = 0.0
    squared_gaps: float = 0.0
    unheard: int = 0  # The decisions on which it counts as faultless for want of a ballot.

    def add(self, loss: float, of_others: float) -> None:
        self.decisions += 1
        self.losses += loss
        self.gaps += loss - of_others
        self.squared_gaps += (loss - of_others) ** 2

    def include(self, other: "Standing") -> None:
        self.decisions += other.decisions
        self.losses += other.losses
        self.gaps += other.gaps
        self.squared_gaps += other.squared_gaps
        self.unheard += other.unheard

    @property
    def is_lower_bound(self) -> bool:
        return self.unheard > 0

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


class _FirstFew:
    """The standings that hold if the first `size` seats of a round are heard whatever they say."""

    def __init__(self, size: int, occupants: Occupants) -> None:
        self.size = size
        self.early: defaultdict[Occupant, Standing] = defaultdict(Standing)
        self.late: defaultdict[Occupant, Standing] = defaultdict(Standing)
        self._occupants = occupants

    def add(self, losses: Losses, hearing: HeardSeats) -> None:
        early = {seat: losses[seat] for seat in hearing.heard[: self.size] if seat in losses}
        if len(early) > 1:
            total = sum(early.values())
            for seat, loss in early.items():
                self.early[self._occupants.of(seat)].add(loss, (total - loss) / (len(early) - 1))
        if not early and not hearing.may_be_selective:
            return
        # With nothing to measure the early seats by, an unheard ballot might have shown them to be wrong.
        of_early = fmean(early.values()) if early else 1.0
        for seat in (*hearing.heard[self.size :], *hearing.unheard):
            standing = self.late[self._occupants.of(seat)]
            standing.add(losses.get(seat, 0.0), of_early)
            if seat not in losses:
                standing.unheard += 1


class Standings:
    """It answers only for what sits in each seat now."""

    def __init__(self, occupants: Occupants) -> None:
        self._occupants = occupants
        self._heard: defaultdict[Occupant, Standing] = defaultdict(Standing)
        self._ways: dict[tuple[object, ...], list[_FirstFew]] = {}  # The sizes that still hold, smallest first.

    @property
    def seats(self) -> dict[str, Standing]:
        """Each seat's losses wherever it was heard. They describe it, and cannot be compared."""
        return {it.seat: standing for it, standing in self._heard.items() if self._occupants.is_seated(it)}

    def add(self, losses: Losses, hearing: HeardSeats) -> None:
        for seat, loss in losses.items():
            self._heard[self._occupants.of(seat)].add(loss, loss)
        if not hearing.heard:
            return
        seats = len(hearing.heard) + len(hearing.unheard)
        way = (*hearing.way, seats)
        if way not in self._ways:
            sizes = [size for size in _SIZES if size < seats]
            self._ways[way] = [_FirstFew(size, self._occupants) for size in (*sizes, _ALL)]
        if hearing.may_be_selective:
            self._ways[way] = [few for few in self._ways[way] if few.size <= len(hearing.heard)]
        for few in self._ways[way]:
            few.add(losses, hearing)

    def worse(self, families: int = 1) -> dict[str, Standing]:
        """The seats that stand out. `families` such standings are searched for one."""
        compared = list(self._compared())
        found: dict[str, Standing] = {}
        for seat, standing in compared:
            if standing.is_worse(families * len(compared)):
                found.setdefault(seat, standing)
        return found

    def no_worse(self) -> set[str]:
        """The seats that were compared in full, and lost no more than the others."""
        in_full = [(seat, standing) for seat, standing in self._compared() if not standing.is_lower_bound]
        return {seat for seat, _ in in_full} - {seat for seat, standing in in_full if standing.gap > 0}

    def _compared(self) -> Iterator[tuple[str, Standing]]:
        largest = [sizes[-1] for sizes in self._ways.values()]
        for parts in ([few.early for few in largest], [few.late for few in largest]):
            sums: defaultdict[str, Standing] = defaultdict(Standing)
            for part in parts:
                for occupant, standing in part.items():
                    if self._occupants.is_seated(occupant):
                        sums[occupant.seat].include(standing)
            yield from sums.items()
