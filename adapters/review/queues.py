"""Which decisions a person is shown, and in what order."""

import heapq
import time
from collections.abc import Collection

from consensus.journal.additions import Chosen, finished_ids, labels_in
from consensus.journal.store import Journal
from consensus.learning.past import Skimmed, skim
from consensus.machine.seeds import mix

SCAN_SECONDS = 0.15  # A large journal is read a slice at a time, so that the page opens at once and keys stay quick.
UNDECIDED, CONTESTED = range(2)  # The groups of the doubtful, in order.


class Queue:
    """`places` orders its ids, and `done` holds those that need no answer."""

    chosen: Chosen
    is_reading = False

    def __init__(self) -> None:
        self.places: dict[str, tuple[int, int]] = {}
        self.done: set[str] = set()

    def refresh(self) -> None:
        """Take in what the journal has gained."""

    def first(self, skipped: Collection[str]) -> str | None:
        return min(self.places.keys() - self.done - {*skipped}, key=self.places.__getitem__, default=None)

    def progress(self) -> dict[str, int]:
        return {"done": len(self.done & self.places.keys()), "total": len(self.places)}


class DoubtfulQueue(Queue):
    """The undecided, oldest first. Then those that were decided but contested, at random: they teach the most."""

    chosen = "contested"

    def __init__(self, journal: Journal) -> None:
        super().__init__()
        self._journal = journal
        self._after = 0
        self.done = set(labels_in(journal))

    def refresh(self) -> None:
        pause_at = time.monotonic() + SCAN_SECONDS
        self.is_reading = False
        while outcomes := skim(self._journal, self._after):
            for outcome in outcomes:
                self._place(outcome)
            self._after = outcomes[-1].number
            if time.monotonic() > pause_at:
                self.is_reading = True
                return

    def _place(self, outcome: Skimmed) -> None:
        self.places.pop(outcome.id, None)  # A retry takes the place of an undecided attempt.
        if outcome.doubt == "undecided":
            self.places[outcome.id] = (UNDECIDED, outcome.number)
        elif outcome.doubt == "contested":
            self.places[outcome.id] = (CONTESTED, mix("contested", outcome.id))

    def progress(self) -> dict[str, int]:
        waiting = [group for id, (group, _) in self.places.items() if id not in self.done]
        return super().progress() | {"undecided": waiting.count(UNDECIDED)}


class SampleQueue(Queue):
    """Ordered by a hash of the ids, so that a sample resumes, a larger one extends it, and any first part is random.

    A decision that was labelled in another way is asked again, since leaving it out would leave the easy ones.
    """

    chosen = "random"

    def __init__(self, journal: Journal, size: int) -> None:
        super().__init__()
        drawn = heapq.nsmallest(size, ((mix("sample", id), id) for id in finished_ids(journal)))
        self.places = {id: (0, place) for place, id in drawn}
        self.done = {id for id, label in labels_in(journal).items() if label.chosen == "random"}
