"""One rate, gathered a decision at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from consensus.learning.rates.correction import BothShares, Shares, corrected

UNHEARD = 0.5  # Stands for judges that gave no ballot. Any fixed share keeps the correction true.


class Sampling(Enum):
    """A decision's part in the random sample."""

    DRAWN = auto()
    NOT_DRAWN = auto()
    TOO_LATE = auto()  # It was made after the sample, which cannot speak for it.


@dataclass
class RunningRate:
    rows: int = 0
    judged: Shares = field(default_factory=Shares)
    _drawn_from: Shares = field(default_factory=Shares)
    _sample: list[BothShares] = field(default_factory=list)
    _untold: int = 0  # Labels of the sample that do not tell. To leave those out would select by the answer.

    def add(self, judges: float | None, sampling: Sampling, person: float | None) -> None:
        """`None` is a share that the judges, or the person of a drawn decision, did not give."""
        self.rows += 1
        if judges is not None:
            self.judged.add(judges)
        if sampling is Sampling.TOO_LATE:
            return
        share = UNHEARD if judges is None else judges
        self._drawn_from.add(share)
        if sampling is Sampling.NOT_DRAWN:
            return
        if person is None:
            self._untold += 1
        else:
            self._sample.append(BothShares(share, person))

    def to_dict(self) -> dict[str, Any]:
        found = None if self._untold else corrected(self._drawn_from, self._sample)
        return {
            "judges": self.judged.mean if self.judged.count else None,
            "estimate": found.value if found else None,
            "low": found.low if found else None,
            "high": found.high if found else None,
            "decisions": self.judged.count,
            "labels": len(self._sample) + self._untold,
        }


def opposite(rate: Mapping[str, Any]) -> dict[str, Any]:
    """Of a pair's win rate, as `to_dict` gives it: the other candidate's."""
    sources = {"judges": "judges", "estimate": "estimate", "low": "high", "high": "low"}
    return {**rate, **{name: 1 - rate[source] for name, source in sources.items() if rate[source] is not None}}
