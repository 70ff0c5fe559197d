"""Which seats fail more often than the others.

An error is quicker than a reply, so a slow seat may be heard only when it fails. A seat's own cancelled calls
therefore count as faultless, and the others' are left out. Both can only favour it.
"""

from collections import Counter, defaultdict

from consensus.learning.advice.identity import Occupant, Occupants
from consensus.learning.report.standings import Standing
from consensus.machine.verdict import Verdict
from consensus.stored_setup import StoredSetup


class SeatFailures:
    """It answers only for what sits in each seat now."""

    def __init__(self, occupants: Occupants) -> None:
        self._occupants = occupants
        self._standings: defaultdict[Occupant, Standing] = defaultdict(Standing)
        self._seated: Counter[Occupant] = Counter()
        self._heard: Counter[Occupant] = Counter()

    def add(self, setup: StoredSetup, verdict: Verdict) -> None:
        """A seat fails in a decision or does not. Its calls are not counted, since only a quick one gets a retry."""
        failed = {fault.seat for fault in verdict.faults if fault.seat}
        heard = failed | {ballot.call.seat for ballot in verdict.ballots}
        if not heard:
            return
        self._seated.update(map(self._occupants.of, setup["seats"]))
        self._heard.update(map(self._occupants.of, heard))
        for seat in heard.union(verdict.cancelled):
            if others := heard - {seat}:
                standing = self._standings[self._occupants.of(seat)]
                standing.add(1 if seat in failed else 0, of_others=len(others & failed) / len(others))

    def worse(self) -> dict[str, Standing]:
        seated = {it.seat: standing for it, standing in self._standings.items() if self._occupants.is_seated(it)}
        return {seat: seated[seat] for seat in sorted(seated) if seated[seat].is_worse(len(seated))}

    def seldom_heard(self) -> list[str]:
        """The seats that were left out of more decisions than they were heard in."""
        seated = (it for it in self._seated if self._occupants.is_seated(it))
        return [it.seat for it in seated if 0 < 2 * self._heard[it] < self._seated[it]]
