"""What sways each judge of a ranking: the order in which it reads the texts, and their length."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from consensus.learning.rates.correction import Shares
from consensus.protocols.ranking.ballots import POINTS, Ordering, Side
from consensus.protocols.ranking.comparisons import Comparisons

LONGER = 1.1  # A text must be this many times as long as another to count as longer.

Pair = tuple[str, str]


class JudgeHabits:
    """Each decision counts once, however many pairs it has, since those are not independent."""

    def __init__(self) -> None:
        self._consistent: defaultdict[str, Shares] = defaultdict(Shares)  # By seat.
        self._longer: defaultdict[str, Shares] = defaultdict(Shares)
        self._longer_by_person = Shares()

    def add(self, comparisons: Comparisons, label: Ordering | None, texts: Mapping[str, str]) -> None:
        """`label` is of the random sample."""
        pairs = [pair for pair in combinations(comparisons.options, 2) if not comparisons.are_same(*pair)]
        unequal = _longer_first(pairs, texts)
        for seat, orderings in comparisons.said.items():
            _add_mean(self._longer[seat], _wins_of_first(orderings, unequal))
            sides = [comparisons.sides(seat, *pair) for pair in pairs] if len(orderings) == 2 else []
            _add_mean(self._consistent[seat], [there is back for there, back in sides if there or back])
        if label is not None:
            _add_mean(self._longer_by_person, _wins_of_first([label], unequal))

    def to_dict(self) -> dict[str, Any]:
        seats = {
            seat: {"consistency": _as_data(consistent), "prefers_longer": _as_data(self._longer[seat])}
            for seat, consistent in self._consistent.items()
        }
        return {"judges": seats, "person_prefers_longer": _as_data(self._longer_by_person)}


def _longer_first(pairs: Iterable[Pair], texts: Mapping[str, str]) -> list[Pair]:
    if not texts:
        return []
    both_ways = (turned for pair in pairs for turned in (pair, pair[::-1]))
    return [(first, second) for first, second in both_ways if len(texts[first]) > LONGER * len(texts[second])]


def _wins_of_first(orderings: Sequence[Ordering], pairs: Sequence[Pair]) -> list[float]:
    sides = (ordering.side(*pair) for ordering in orderings for pair in pairs)
    return [POINTS[side] for side in sides if side in (Side.FIRST, Side.SECOND)]


def _add_mean(shares: Shares, values: Sequence[float]) -> None:
    if values:
        shares.add(fmean(values))


def _as_data(shares: Shares) -> dict[str, float] | None:
    return {"share": shares.mean, "decisions": shares.count} if shares.count else None
