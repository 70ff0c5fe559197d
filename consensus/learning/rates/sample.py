"""Which labels can correct a rate, and for which decisions they speak."""

from collections.abc import Mapping
from itertools import takewhile

from consensus.journal.additions import first_finished, last_generations
from consensus.journal.questions import ask_the_same
from consensus.journal.store import Journal
from consensus.learning.past import Past, PastDecision, turn_in_sample
from consensus.learning.rates.rate import Sampling

NO_CHANCE = 1e-4


class RateSample:
    """The journal does not say when a sample was drawn, or from what. It is told from when rows and labels came."""

    def __init__(self, journal: Journal, past: Past) -> None:
        self._drawn = set(past.sample)
        self._drawn_from: set[str] = set()
        if not self._drawn:
            return
        last_label = max(past.labels[id].at for id in self._drawn)
        finished = {id: at for id, at in _first_answered(journal).items() if at <= last_label}
        finished = self._less_an_unlabelled_end(finished)
        self._drawn_from = set(finished)
        newest = max(finished.values(), default=0)
        if early := {id for id in self._drawn if past.labels[id].at < newest}:
            self._keep_to_the_latest_draw(late=self._drawn - early)

    def _less_an_unlabelled_end(self, finished: Mapping[str, float]) -> dict[str, float]:
        """Labels may be stored long after their draw. It cannot then have missed so many later rows by chance."""
        newest_drawn = max((finished[id] for id in self._drawn if id in finished), default=0)
        up_to_it = {id: at for id, at in finished.items() if at <= newest_drawn}
        is_chance = not up_to_it or (len(up_to_it) / len(finished)) ** len(self._drawn) > NO_CHANCE
        return dict(finished) if is_chance else up_to_it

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


def _first_answered(journal: Journal) -> dict[str, float]:
    """When each id's present question first had an outcome. A row that was rewritten is a new one."""
    finished = first_finished(journal)
    for id in last_generations(journal).keys() & finished.keys():
        tries = journal.generations(id)
        times = [one.finished for one in tries if one.finished and ask_the_same(one.setup, tries[-1].setup)]
        finished[id] = min(times, default=float("inf"))
    return finished
