"""Which labels can correct a rate, and for which decisions they speak."""

from itertools import takewhile

from consensus.journal.additions import first_finished
from consensus.journal.store import Journal
from consensus.learning.past import Past, PastDecision, turn_in_sample
from consensus.learning.rates.rate import Sampling


class RateSample:
    def __init__(self, journal: Journal, past: Past) -> None:
        self._drawn = set(past.sample)
        self._drawn_from: set[str] = set()
        if not self._drawn:
            return
        last_label = max(past.labels[id].at for id in self._drawn)
        finished = {id: at for id, at in first_finished(journal).items() if at <= last_label}
        self._drawn_from = set(finished)
        newest = max(finished.values(), default=0)
        early = {id for id in self._drawn if past.labels[id].at < newest}
        if early:
            self._keep_to_the_latest_draw(late=self._drawn - early)

    def _keep_to_the_latest_draw(self, late: set[str]) -> None:
        """Where a review drew again from a journal that had grown, the first labels would favour the first rows."""
        in_turn = sorted(self._drawn_from, key=turn_in_sample)
        latest_draw = set(takewhile(self._drawn.__contains__, in_turn))
        if late <= latest_draw:  # Otherwise the app drew its own sample, as the decisions came.
            self._drawn = latest_draw

    def part_of(self, decision: PastDecision) -> Sampling:
        if decision.label is not None and decision.id in self._drawn:
            return Sampling.DRAWN
        return Sampling.NOT_DRAWN if decision.id in self._drawn_from else Sampling.TOO_LATE
