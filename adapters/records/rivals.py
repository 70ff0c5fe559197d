"""The values that seats gave for one place in an answer, and those that a person may pick there."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from consensus.adapters.records.cell_types import fits, is_optional, may_be_nothing
from consensus.adapters.records.findings import by_path
from consensus.adapters.records.slot import Slot
from consensus.answers.canonical import Unreadable
from consensus.answers.forms.form import ABSENT, is_blank
from consensus.answers.reader import Reader
from consensus.answers.scalars import NumberReader
from consensus.learning.answers import TIE, NamesReader
from consensus.machine.events import Voted
from consensus.machine.tally import most_written
from consensus.machine.verdict import Verdict, opening_ballots

MAX_OFFERS = 10  # One for each digit.


class Offer(NamedTuple):
    """A value that one key picks, and the seats that gave it, with their reasons."""

    value: Any
    backers: Mapping[str, str] = {}
    is_suggested: bool = False


class Rivals:
    """With no `verdict`, as for a blind answer, only a fixed set of values is offered."""

    def __init__(self, reader: Reader[Any], verdict: Verdict | None, *, is_by_fields: bool) -> None:
        self._reader = reader
        self._verdict = verdict
        self._is_by_fields = is_by_fields
        self._sealed = opening_ballots(verdict) if verdict else {}
        self._cells: dict[str, dict[str, Any]] = {}  # By seat and path.

    def offers(self, slot: Slot) -> list[Offer]:
        """A fixed set keeps its order, so that a key always means the same, and betrays no ballot."""
        offers = self._given_at(slot)
        if every := self.every_value(slot):
            given = {json.dumps(offer.value): offer for offer in offers}
            offers = [given.get(json.dumps(value), Offer(value)) for value in every]
        is_asked = slot.is_one_choice or slot.address in slot.findings.disputed
        if (every or is_asked) and is_optional(slot) and all(offer.value is not None for offer in offers):
            offers = [*offers, Offer(None)]
        return offers[:MAX_OFFERS]

    def every_value(self, slot: Slot) -> list[Any]:
        """If there are few enough for a key each."""
        reader, form = self._reader, slot.form
        every: list[Any] = [True, False] if form.takes == {"boolean"} else list(form.labels)
        if slot.parent is None and isinstance(reader, NamesReader) and (reader.top == 1 or len(reader.names) == 2):
            every = [reader.from_data([name]) for name in reader.names] + ([TIE] if reader.may_tie else [])
        elif slot.parent is None and isinstance(reader, NumberReader):
            every = _marks_of(reader.describe())
        return every if len(every) <= MAX_OFFERS else []

    def _given_at(self, slot: Slot) -> list[Offer]:
        findings = slot.findings
        if slot.parent is None:
            has_its_own_cells = self._is_by_fields and findings.data is not None
            return [] if has_its_own_cells else self.whole_answers()
        offers = [
            Offer(rival["value"], {seat: self._reason_of(seat) for seat in rival["seats"]})
            for rival in findings.disputed.get(slot.address, ())
            if rival.get("fits", True) and (rival["value"] is not None or may_be_nothing(slot))
        ]
        suggested = findings.suggested_at(slot.address)
        if suggested is not ABSENT and (offers or slot.is_offered):
            backers = next((offer.backers for offer in offers if offer.value == suggested), {})
            return [Offer(suggested, backers, True), *(offer for offer in offers if offer.value != suggested)]
        if not offers and slot.kind == "cell" and findings.is_doubtful(slot.address):
            return self._around_agreed(slot)
        return offers

    def _reason_of(self, seat: str) -> str:
        return self._sealed[seat].reason if seat in self._sealed else ""

    def _around_agreed(self, slot: Slot) -> list[Offer]:
        """Each seat numbers its rows in its own way, so only outside lists can its value be told."""
        agreed = slot.findings.agreed_at(slot.address)
        backers: dict[str, dict[str, str]] = {json.dumps(None if is_blank(agreed) else agreed): {}}
        for seat, ballot in self._sealed.items() if slot.unit is slot else ():
            if seat not in self._cells:
                self._cells[seat] = dict(by_path(json.loads(ballot.value)))
            value = self._cells[seat].get(slot.address)
            backers.setdefault(json.dumps(None if is_blank(value) else value), {})[seat] = ballot.reason
        offers = [Offer(json.loads(text), seats) for text, seats in backers.items()]
        return [one for one in offers if (may_be_nothing(slot) if one.value is None else fits(slot.form, one.value))]

    def whole_answers(self) -> list[Offer]:
        """The best backed first. A seat that changed its mind is under each of its answers."""
        later = [ballot for ballot in self._verdict.ballots if ballot.call.phase == "vote"] if self._verdict else []
        by_key: dict[str, dict[str, Voted]] = {}
        for ballot in (*self._sealed.values(), *later):
            with suppress(Unreadable):  # Not every phase asks for an answer.
                key = self._reader.key(self._reader.from_data(json.loads(ballot.value)))
                by_key.setdefault(key, {})[ballot.call.seat] = ballot
        return [
            Offer(self._value_of(most_written(list(backers.values()))), _reasons(backers.values()))
            for backers in sorted(by_key.values(), key=len, reverse=True)
        ]

    def _value_of(self, ballot: Voted) -> Any:
        data = json.loads(ballot.value)
        return self._reader.from_data(data) if isinstance(self._reader, NamesReader) else data


def _reasons(ballots: Iterable[Voted]) -> dict[str, str]:
    return {ballot.call.seat: ballot.reason for ballot in ballots}


def _marks_of(scale: Mapping[str, Any]) -> list[int]:
    """Of a score in whole numbers. A long scale is cut just past what could be offered."""
    low, high = scale.get("minimum"), scale.get("maximum")
    if scale["type"] != "integer" or low is None or high is None:
        return []
    return list(range(int(low), int(high) + 1, max(1, int(float(scale.get("step", 1)))))[: MAX_OFFERS + 1])
