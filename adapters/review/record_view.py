"""All that the page shows of one record, and of one line in the list."""

import json
from datetime import datetime
from functools import cached_property

from consensus.adapters.records.changes import whole_answer
from consensus.adapters.records.naming import name_of
from consensus.adapters.records.record import LiveRecord
from consensus.adapters.records.wording import value_in_words
from consensus.adapters.review.form_view import SlotView
from consensus.adapters.review.ranking_view import SeatOrders, orders_in
from consensus.adapters.review.source_view import SourceView
from consensus.council.guard.register import Register
from consensus.explain import count, printable, printable_lines, reason_in_words
from consensus.journal.exhibits import exhibit_of
from consensus.journal.settlements import settlement_of
from consensus.journal.store import Journal
from consensus.machine.verdict import Winner, opening_ballots
from consensus.protocols.tool_calls.one_call.protocol import CAUSE

SUMMARY_CHARS = 160


class RecordView:
    def __init__(self, journal: Journal, record: LiveRecord, *, in_sample: bool) -> None:
        self.record = record
        self._journal = journal
        self._exhibit = exhibit_of(journal, record.id)
        self.name = name_of(record.decision, self._exhibit)
        is_of_a_guard = "subject" in record.decision.setup and not in_sample
        review = Register(journal).find(record.id) if is_of_a_guard else None
        self.is_ask = review is not None and not review.outcome.decided
        self.opinions = () if review is None else review.opinions
        self.settlement = settlement_of(journal, record.id) if self.is_ask else None

    @cached_property
    def source(self) -> SourceView:
        return SourceView(self.record.decision.setup, self._exhibit)

    @cached_property
    def form(self) -> SlotView:
        return SlotView(self.record.draft.root, self.record, self.source)

    @property
    def is_finished(self) -> bool:
        if self.is_ask:
            return self.settlement is not None
        return self.record.edit is not None and self.record.edit.label is not None

    @property
    def status(self) -> str:
        """In a word or two."""
        record, verdict = self.record, self.record.verdict
        if self.settlement:
            return "Allowed" if self.settlement.allow else "Denied"
        if self.is_ask:
            return "Waits for a person"
        if self.is_finished:
            return "Labelled, with doubts" if record.edit and record.edit.doubts else "Labelled"
        if record.is_worked_on:
            return "Half finished"
        if verdict is None:
            return "To answer" if record.is_blind else "Being decided"
        return "Decided" if isinstance(verdict.result, Winner) else "Undecided"

    @property
    def last_touch(self) -> str:
        """Who, and when."""
        done = self.settlement if self.is_ask else self.record.edit if self.record.is_worked_on else None
        return "" if done is None else signature(done.by, done.at)

    @property
    def summary(self) -> str:
        """Of the answer as it stands."""
        return self._in_short(self.record.shown.data)

    @property
    def councils_answer(self) -> str:
        verdict = self.record.verdict
        if verdict is None or not isinstance(verdict.result, Winner):
            return ""
        return self._in_short(json.loads(verdict.result.value))

    def _in_short(self, data: object) -> str:
        return printable(value_in_words(data, depth=1), SUMMARY_CHARS) if data not in (None, [], {}) else ""

    @property
    def outcome(self) -> str:
        """What the council came to."""
        verdict = self.record.verdict
        if verdict is None:
            return "The ballots are hidden until you have answered." if self.record.is_blind else ""
        if isinstance(verdict.result, Winner):
            return f"The council decided, with {count(verdict.result.support, 'ballot')}."
        if cause := verdict.details.get(CAUSE) if self.is_ask else None:
            return printable(str(cause), 400)
        return f"The council did not decide: {reason_in_words(verdict.result)}."

    @property
    def problem(self) -> str:
        """Why an answer with no open cell is still not finished."""
        try:
            if self.record.is_worked_on and not self.is_finished:
                whole_answer(self.record.draft)
        except ValueError as error:
            return str(error)
        return ""

    @property
    def silent_seats(self) -> list[str]:
        verdict = self.record.verdict
        heard = {ballot.call.seat for ballot in verdict.ballots} if verdict else set()
        kinds = {fault.seat: fault.kind for fault in verdict.faults if fault.seat} if verdict else {}
        return [f"{seat} ({kind.replace('_', ' ')})" for seat, kind in kinds.items() if seat not in heard]

    @property
    def reasons(self) -> dict[str, str]:
        ballots = opening_ballots(self.record.verdict) if self.record.verdict else {}
        return {seat: printable_lines(ballot.reason) for seat, ballot in ballots.items() if ballot.reason}

    @cached_property
    def orders(self) -> list[SeatOrders]:
        return [] if self.record.is_blind else list(orders_in(self.record.decision))


def signature(by: str, at: float) -> str:
    when = datetime.fromtimestamp(at).strftime("%Y-%m-%d %H:%M")
    return f"{printable(by, 60)}, {when}" if by else when
