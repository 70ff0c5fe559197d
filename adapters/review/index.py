"""Which records there are, in what order, and which of them people have finished. It follows the journal."""

import heapq
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any, Literal

from consensus.adapters.review.skimming import Need, Skimmed, skim
from consensus.journal import schema
from consensus.journal.additions import SURVEY_PREFIX, finished_ids, rows_after
from consensus.journal.edits import Edit, standing_edit, standing_edits
from consensus.journal.labels import blind_labels
from consensus.journal.store import Journal
from consensus.learning.past import turn_in_sample

# A large journal is read a slice at a time, so that the page opens at once and keys stay quick.
SLICE_SECONDS = 0.02

View = Literal["needs", "doubt", "labelled", "all"]


class RecordIndex:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.is_reading = True
        self._erased: int | None = None

    def _start(self) -> None:
        self.records: dict[str, Skimmed] = {}
        self.waiting: set[str] = set()
        self.finished: dict[str, float] = {}  # When.
        self._undecided: set[str] = set()  # Of the waiting.
        self._with_doubts: set[str] = set()  # These are finished, and yet waiting.
        self._settled: dict[str, float] = {}
        self._read_to = {"outcomes": 0, "settlements": 0, "edits": self._journal.read(_last_edit)}
        self._edits = self._journal.read(standing_edits)

    def refresh(self, seconds: float = 0) -> None:
        """Take in what the journal has gained. Of a long backlog, only what `seconds` allow."""
        if (erased := self._journal.read(_count_erased)) != self._erased:
            self._erased = erased
            self._start()
        for rows in self._unread("edits", "id"):
            for id in {id for _, id in rows}:
                self._look_again_at(id)
        for rows in self._unread("settlements", "id, at"):
            for _, id, at in rows:
                self._settled[id] = at
                self._place(id)
        self._skim_until(time.monotonic() + seconds)

    def _unread(self, table: str, columns: str) -> Iterator[list[Any]]:
        """Rows count as read only once the next are asked for, so an error loses none."""
        while rows := rows_after(self._journal, table, columns, self._read_to[table]):
            yield rows
            self._read_to[table] = rows[-1][0]

    def _skim_until(self, pause_at: float) -> None:
        for slices, rows in enumerate(self._unread("outcomes", "id, generation, verdict")):
            if slices and time.monotonic() > pause_at:
                self.is_reading = True
                return
            for number, id, generation, verdict in rows:
                if not id.startswith(SURVEY_PREFIX):
                    self._take(id, generation, skim(self._journal, number, id, verdict))
        self.is_reading = False

    def _take(self, id: str, generation: int, skimmed: Skimmed) -> None:
        if skimmed.has_ballots or id not in self.records:
            self.records[id] = skimmed
        if generation > 1:  # Its question may have changed, and a label then lapses.
            self._look_again_at(id)
        self._place(id)

    def _look_again_at(self, id: str) -> None:
        self._edits.pop(id, None)
        if edit := self._journal.read(partial(standing_edit, id=id)):
            self._edits[id] = edit._replace(layer=None if edit.layer is None else "")  # As `standing_edits` has it.
        self._place(id)

    def _place(self, id: str) -> None:
        if id not in self.records:
            return
        need, edit = self.records[id].need, self._edits.get(id)
        self.finished.pop(id, None)
        self.waiting.discard(id)
        self._undecided.discard(id)
        self._with_doubts.discard(id)
        if id in self._settled:
            self.finished[id] = self._settled[id]
        elif edit and edit.label is not None and need is not Need.ASK:
            self.finished[id] = edit.at
            if edit.doubts:
                self.waiting.add(id)
                self._with_doubts.add(id)
        elif need is not Need.NONE or _is_begun(edit):
            self.waiting.add(id)
            if need <= Need.UNDECIDED:
                self._undecided.add(id)

    @property
    def undecided(self) -> int:
        return len(self._undecided)

    @property
    def done(self) -> int:
        return len(self.finished) - len(self._with_doubts)

    def ids_in(self, view: View) -> Collection[str]:
        if view == "doubt":
            return self.records.keys() - self.finished.keys() | self._with_doubts
        return {"needs": self.waiting, "labelled": self.finished, "all": self.records}[view]

    def order_of(self, view: View) -> Callable[[str], Any]:
        records = self.records
        if view == "needs":
            return records.__getitem__
        if view == "doubt":
            return lambda id: (records[id].confidence, records[id].number)
        return lambda id: records[id].number

    def first(self, ids: Iterable[str], view: View, count: int) -> list[str]:
        return heapq.nsmallest(count, ids, key=self.order_of(view))


class SampleIndex(RecordIndex):
    """Ordered by a hash of the ids, so that a sample resumes, a larger one extends it, and any first part is random.

    A decision that was labelled in another way is asked again, since leaving it out would leave the easy ones.
    """

    def __init__(self, journal: Journal, size: int) -> None:
        super().__init__(journal)
        self._size = size

    def _start(self) -> None:
        super()._start()
        drawn = heapq.nsmallest(self._size, finished_ids(self._journal), key=turn_in_sample)
        self.records = {id: Skimmed(Need.CONTESTED, 0, place, 0) for place, id in enumerate(drawn)}
        self.finished = {id: label.at for id, label in blind_labels(self._journal).items() if id in self.records}
        self.waiting = self.records.keys() - self.finished.keys()

    def _skim_until(self, pause_at: float) -> None:
        self.is_reading = False

    def _place(self, id: str) -> None:
        edit = self._edits.get(id)
        if id in self.waiting and edit and edit.chosen == "random":
            self.waiting.remove(id)
            self.finished[id] = edit.at


def _is_begun(edit: Edit | None) -> bool:
    return edit is not None and edit.layer is not None


def _last_edit(db: sqlite3.Connection) -> int:
    return _one_number(db, "edits", "coalesce(max(number), 0)")


def _count_erased(db: sqlite3.Connection) -> int:
    return _one_number(db, "forgotten", "count(*)")


def _one_number(db: sqlite3.Connection, table: str, expression: str) -> int:
    if not schema.has_table(db, table):
        return 0
    return int(db.execute(f"SELECT {expression} FROM {table}").fetchone()[0])
