"""One run of the review: what each request of the page does, and what it gets back.

A tab keeps its own place, and every answer is in the journal before the tab hears back.
"""

import heapq
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from consensus.adapters.records.record import LiveRecord
from consensus.adapters.review import actions
from consensus.adapters.review.index import SLICE_SECONDS, RecordIndex, SampleIndex
from consensus.adapters.review.pages import render
from consensus.adapters.review.presence import AWAY_SECONDS, Presence
from consensus.adapters.review.record_view import RecordView
from consensus.adapters.review.requests import PageRequest
from consensus.adapters.review.search import matching
from consensus.council.guard.register import Register
from consensus.errors import Forgotten
from consensus.journal.edits import Edit
from consensus.journal.settlements import checked_name
from consensus.journal.store import Journal

LINES_A_PAGE = 50
MOST_READERS = 200  # So many records may be passed over because other tabs have them.
SEARCHES_KEPT = 20
LIST_SLICE_SECONDS = 0.04

Answer = dict[str, Any]


class Sitting:
    """Any thread may call it. `by` is the name for a tab that gives none."""

    def __init__(self, journal: Journal, sample: int | None, by: str) -> None:
        self.journal = journal
        self.is_sample = sample is not None
        self.by = by
        self.lock = threading.Lock()
        self.labelled: set[str] = set()  # The records that were finished here.
        self._index = RecordIndex(journal) if sample is None else SampleIndex(journal, sample)
        self._index.refresh()
        self._presence = Presence(journal.path)
        self._found: dict[str, set[str]] = {}  # By the last few searches.

    def list(self, request: PageRequest) -> Answer:
        self._search(request, anew=not request.page and not self._index.is_reading)
        with self.lock:
            self._presence.leave(request.tab)
            self._index.refresh(LIST_SLICE_SECONDS)
            ids = self._listed(request)
            first = request.page * LINES_A_PAGE
            lines = []
            for id in self._index.first(ids, request.view, first + LINES_A_PAGE)[first:]:
                with suppress(Forgotten):
                    lines.append((self._view(id), self._index.records[id]))
            values = {"lines": lines, "first": first, "total": len(ids), "index": self._index, "request": request}
            return self._answer(list=render("list", is_sample=self.is_sample, **values))

    def open(self, request: PageRequest) -> Answer:
        with self.lock:
            self._index.refresh()
            view = self._view(request.id)
            self._take_turn(view.record, request.tab)
            if not self._presence.take(request.tab, request.id):
                self._presence.leave(request.tab)
                return self._showing(view, notice="Somebody else has this record open.")
            return self._showing(view)

    def next(self, request: PageRequest) -> Answer:
        """The record that the tab should take after `request.id`, if any is left."""
        self._search(request, anew=False)
        with self.lock:
            self._index.refresh()
            if self.is_sample and request.id in self._index.waiting and self._presence.has(request.tab, request.id):
                raise ValueError("A sample with its hard questions left out is not random. Give your best answer.")
            return self._next(request)

    def change(self, request: PageRequest) -> Answer:
        request = request.model_copy(update={"by": checked_name(request.by.strip() or self.by)})
        with self.lock:
            self._index.refresh()
            view = self._view(request.id)
            try:
                self._take_turn(view.record, request.tab)
                edit = (
                    self._settle(view, request) if view.is_ask else actions.change(self.journal, view.record, request)
                )
            except actions.Stale as error:
                now = self._view(request.id)
                has_the_same_source = request.stamp.startswith(f"{now.record.last_generation}.")
                redraw = self._form if has_the_same_source else self._showing
                return redraw(now, problem=f"Not stored, since {error}")
            except ValueError as error:
                return self._answer(problem=f"Not stored: {error}")
            after = self._after(request.id)
            is_whole = view.form.slot.kind == "cell" or request.action == "confirm all"
            if request.stays or not (after.is_finished and is_whole):
                return self._form(after, undo=edit and edit.version)
            last = render("last", view=after, was_blind=view.record.is_blind)
            return self._next(request) | {"undo": edit and edit.version, "last": last, "has_moved_on": True}

    def undo(self, request: PageRequest) -> Answer:
        with self.lock:
            try:
                actions.undo(self.journal, self._view(request.id).record, request)
            except ValueError as error:
                return self._answer(problem=f"Not undone: {error}")
            self._presence.take(request.tab, request.id)
            return self._showing(self._after(request.id))

    def watch(self, request: PageRequest) -> Answer:
        """It never replaces what the person is reading, and only says that it has changed."""
        with self.lock:
            self._index.refresh(SLICE_SECONDS)
            if not request.id:
                return self._answer()
            record = LiveRecord(self.journal, request.id, in_sample=self.is_sample)
            if self._presence.has(request.tab, request.id) or not record.is_blind:
                self._presence.take(request.tab, request.id)
            if record.stamp == request.stamp:
                return self._answer()
            return self._answer(notice=f"Meanwhile, {actions.what_changed(self.journal, record, request.stamp)}")

    def leave(self, request: PageRequest) -> Answer:
        with self.lock:
            self._presence.leave(request.tab)
            return {}

    def drop_the_absent(self, *, everyone: bool = False) -> None:
        with self.lock:
            self._presence.drop_the_absent(0 if everyone else AWAY_SECONDS)

    def _settle(self, view: RecordView, request: PageRequest) -> Edit | None:
        if request.action not in ("allow", "deny"):
            raise ValueError("a call that waits for a person can only be allowed or denied.")
        if view.settlement is not None:
            raise actions.Stale(f"it was {view.status.lower()} by {view.last_touch}, and that stands.")
        Register(self.journal).settle(request.id, allow=request.action == "allow", by=request.by)
        return None

    def _search(self, request: PageRequest, *, anew: bool) -> None:
        """It may take a second, so it holds up no other tab."""
        if request.search.strip() and (anew or request.search not in self._found):
            found = matching(self.journal, request.search, with_answers=not self.is_sample)
            with self.lock:
                self._found = dict([*self._found.items()][-SEARCHES_KEPT:]) | {request.search: found}

    def _listed(self, request: PageRequest) -> Collection[str]:
        ids = self._index.ids_in(request.view)
        return self._found.get(request.search, set()).intersection(ids) if request.search.strip() else ids

    def _next(self, request: PageRequest) -> Answer:
        index = self._index
        while True:
            if (id := self._take_first(request.tab, self._upcoming(request))) is not None:
                return self._showing(self._view(id))
            if not index.is_reading:
                self._presence.leave(request.tab)
                return self._answer(is_at_the_end=True)
            index.refresh(LIST_SLICE_SECONDS)

    def _upcoming(self, request: PageRequest) -> Collection[str]:
        """Work goes by urgency, and any other list from where the person is."""
        index = self._index
        if self.is_sample and (request.view == "needs" or index.waiting):
            return index.first(index.waiting, "needs", MOST_READERS)
        ids = self._listed(request)
        if request.view in ("needs", "doubt"):
            passed = {request.id, *request.passed}
            return [id for id in index.first(ids, request.view, len(passed) + MOST_READERS) if id not in passed]
        place = index.order_of(request.view)
        after = place(request.id) if request.id in index.records else -1
        return heapq.nsmallest(MOST_READERS, (id for id in ids if place(id) > after), key=place)

    def _take_turn(self, record: LiveRecord, tab: str) -> None:
        """A sample stays random only if it is answered in its own order. So the tab gets the first that is free."""
        if self.is_sample and record.id not in self._index.records:
            raise ValueError("That record is not in the sample.")
        if not record.is_blind or self._presence.has(tab, record.id):
            return
        if self._take_first(tab, self._index.first(self._index.waiting, "needs", MOST_READERS)) != record.id:
            raise ValueError("A sample is answered in its own order, and it is not that record's turn.")

    def _take_first(self, tab: str, ids: Iterable[str]) -> str | None:
        for id in ids:
            if self._presence.take(tab, id):
                return id
        return None

    def _view(self, id: str) -> RecordView:
        return RecordView(
            self.journal, LiveRecord(self.journal, id, in_sample=self.is_sample), in_sample=self.is_sample
        )

    def _after(self, id: str) -> RecordView:
        self._index.refresh()
        view = self._view(id)
        self.labelled.discard(id)
        if view.is_finished:
            self.labelled.add(id)
        return view

    def _showing(self, view: RecordView, **more: Any) -> Answer:
        html = render("record", view=view, is_sample=self.is_sample)
        return self._answer(id=view.record.id, stamp=view.record.stamp, record=html, **more)

    def _form(self, view: RecordView, **more: Any) -> Answer:
        return self._answer(id=view.record.id, stamp=view.record.stamp, form=render("answer", view=view), **more)

    def _answer(self, **parts: Any) -> Answer:
        progress = render("progress", index=self._index, is_sample=self.is_sample)
        return {"progress": progress, "is_reading": self._index.is_reading, **parts}
