"""Which decisions a person is shown, and in what order."""

import heapq
import json
import time
from collections.abc import Collection, Mapping
from typing import Any

from consensus.journal.additions import SURVEY_PREFIX, Chosen, finished_ids, labels_in, outcomes_after
from consensus.journal.store import Journal
from consensus.learning.sealed import is_contested
from consensus.machine.seeds import mix

SCAN_SECONDS = 0.15  # A large journal is read a slice at a time, so that the page opens at once and keys stay quick.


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
        self._journal, self._after = journal, 0
        self.done = set(labels_in(journal))

    def refresh(self) -> None:
        pause_at = time.monotonic() + SCAN_SECONDS
        self.is_reading = False
        while not self.is_reading and (rows := outcomes_after(self._journal, self._after)):
            for self._after, id, text in rows:
                self.places.pop(id, None)  # A retry takes the place of an undecided attempt.
                if not id.startswith(SURVEY_PREFIX):
                    self._place(id, json.loads(text))
            self.is_reading = time.monotonic() > pause_at

    def _place(self, id: str, verdict: Mapping[str, Any]) -> None:
        if isinstance(verdict["result"], str):
            self.places[id] = (0, self._after)
        elif verdict["result"]["rule"] != "median":  # Estimates are expected to differ.
            calls = ((ballot["call"], ballot["key"]) for ballot in verdict["ballots"])
            if is_contested(key for (_, round, _, phase), key in calls if (round, phase) == (1, "vote")):
                self.places[id] = (1, mix("contested", id))

    def progress(self) -> dict[str, int]:
        waiting = (self.places[id][0] for id in self.places.keys() - self.done)
        return super().progress() | {"undecided": sum(group == 0 for group in waiting)}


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
