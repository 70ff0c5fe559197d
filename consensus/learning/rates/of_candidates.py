"""The win rate of each candidate of a journal's rankings, and of each pair of them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from consensus.journal.exhibits import candidates_of, exhibit_of
from consensus.journal.store import Journal
from consensus.learning.past import PastDecision
from consensus.learning.ranked import ordering_of
from consensus.learning.rates.correction import Shares
from consensus.learning.rates.habits import JudgeHabits
from consensus.learning.rates.rate import RunningRate, Sampling, opposite
from consensus.machine.verdict import Verdict
from consensus.plugins.records import restore_to_read
from consensus.protocols.ranking.ballots import POINTS, Ordering
from consensus.protocols.ranking.comparisons import Comparisons

MAX_CANDIDATES = 100  # Names past these, as where each question has its own, get no rate.
MAX_PAIRED = 12  # A longer ranking counts only for the leaderboard.


class CandidateRates:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._rates: dict[str, RunningRate] = {}
        self._preferences: defaultdict[str, Shares] = defaultdict(Shares)
        self._pairs: defaultdict[tuple[str, str], RunningRate] = defaultdict(RunningRate)
        self._habits = JudgeHabits()
        self._has_left_out = False
        self._decisions = 0

    def add(
        self, decision: PastDecision, verdict: Verdict, sampling: Sampling, weights: Mapping[str, int] | None
    ) -> None:
        setup = decision.stored.setup
        comparisons: Comparisons = restore_to_read("protocol", setup["protocol"]).comparisons(verdict.ballots)
        options = list(comparisons.options)
        label = ordering_of(decision.label.value, options) if decision.label and sampling is Sampling.DRAWN else None
        self._decisions += 1
        known = self._known(options)
        preference = comparisons.preference(weights)
        for name in known:
            if preference:
                self._preferences[name].add(preference[name])
            # It takes part in 2 of every n comparisons.
            win_rate = preference[name] * len(options) / 2 if preference else None
            self._rates[name].add(win_rate, sampling, _win_rate(label, name) if label else None)
        if len(options) > MAX_PAIRED:
            return
        for first, second in combinations(sorted(known), 2):
            side = label.side(first, second) if label else None
            person = POINTS[side] if side else None
            self._pairs[first, second].add(comparisons.share(first, second, weights), sampling, person)
        self._habits.add(comparisons, label, candidates_of(setup, exhibit_of(self._journal, decision.id)))

    def _known(self, options: Sequence[str]) -> list[str]:
        for name in options:
            if name not in self._rates and len(self._rates) < MAX_CANDIDATES:
                self._rates[name] = RunningRate()
        known = [name for name in options if name in self._rates]
        if len(known) < len(options):
            self._has_left_out = True
        return known

    def to_dict(self) -> dict[str, Any]:
        """The order is the judges'. A few labels would only make it worse."""
        board = sorted(self._preferences, key=lambda name: -self._rates[name].judged.mean)
        place = {name: number for number, name in enumerate(board)}
        return {
            "kind": "candidates",
            "rates": {name: self._rates[name].to_dict() for name in board},
            "leaderboard": [{"name": name, "preference": self._preferences[name].mean} for name in board],
            "pairs": [
                {"first": first, "second": second, **self._pair(first, second)}
                for first, second in combinations(place, 2)
                if (min(first, second), max(first, second)) in self._pairs
            ],
            "is_complete": not self._has_left_out,
            "had_same_rivals": all(rate.rows == self._decisions for rate in self._rates.values()),
            **self._habits.to_dict(),
        }

    def _pair(self, first: str, second: str) -> dict[str, Any]:
        if first < second:
            return self._pairs[first, second].to_dict()
        return opposite(self._pairs[second, first].to_dict())


def _win_rate(label: Ordering, name: str) -> float | None:
    """`None` if the label names only the best few, and does not tell."""
    sides = [label.side(name, other) for other in label.places if other != name]
    return None if None in sides else sum(map(POINTS.__getitem__, sides)) / len(sides)
