"""The right of a record: its answer as a form, with each cell's state, choices and keys."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from consensus.adapters.records.cell_types import format_of, is_amount, other_kinds_of, wanted_in
from consensus.adapters.records.findings import Doubt
from consensus.adapters.records.record import LiveRecord
from consensus.adapters.records.rivals import Offer
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.wording import NOTHING, place_of, title_of, unhidden, value_in_words, without_gaps
from consensus.adapters.review.source_view import SourceView
from consensus.answers.forms.form import OtherKeys, is_blank
from consensus.answers.json_schema import SchemaReader
from consensus.answers.units import CURRENCIES
from consensus.explain import count, cut_short, printable
from consensus.sources.lookup.days import MONTHS
from consensus.sources.lookup.places import Span

DIGITS = "1234567890"
LETTERS = "abcdefghij"
MAX_OFFER_CHARS = 20_000

_DOUBTS: dict[Doubt, str] = {
    "unfound": "Agreed, but not found in the document",
    "few_wrote": "Too few seats wrote these words",
    "herded": "Agreed only after the seats saw each other's answers",
}


class ShownOffer(NamedTuple):
    number: int  # Among the record's offers, whatever the order on the page.
    key: str
    text: str
    offer: Offer
    span: Span | None
    is_unfound: bool
    is_chosen: bool

    @property
    def remarks(self) -> str:
        backers = len(self.offer.backers)
        remarks = {count(backers, "seat"): backers, "suggested": self.offer.is_suggested}
        remarks["not in the document"] = self.is_unfound
        return ", ".join(words for words, applies in remarks.items() if applies)


class SlotView:
    def __init__(self, slot: Slot, record: LiveRecord, source: SourceView) -> None:
        self.slot = slot
        self._record = record
        self._source = source
        self.title = title_of(slot)
        self.place = place_of(slot)
        self.is_found_doubtful = slot.is_offered or slot.findings.is_doubtful(slot.address)
        self.is_waiting = slot.is_open or (self.is_found_doubtful and slot.answered is None)

    @property
    def inner(self) -> Iterator["SlotView"]:
        return (SlotView(inner, self._record, self._source) for inner in self.slot.inner.values())

    @property
    def comes_first(self) -> bool:
        """In the order of Tab and Enter. What a person writes from nothing goes from the top down instead."""
        is_missing = self.slot.is_open and not self.slot.is_unknown and self.slot.answered is None
        return self.is_found_doubtful or is_missing

    @property
    def state(self) -> str:
        if self.slot.is_open:
            return "open"
        if self.is_waiting:
            return "doubtful"
        return "checked" if self.slot.answered else "agreed"

    @property
    def text(self) -> str:
        slot = self.slot
        return "" if slot.is_open or is_blank(slot.written) else unhidden(value_in_words(slot.written))

    @property
    def note(self) -> str:
        slot = self.slot
        if slot.is_offered:
            return "Some seats saw this row"
        if slot.is_open and slot.address in slot.findings.disputed:
            return "" if slot.parent is None else "The seats disagree"
        if slot.is_open:
            return "Needs a value" if self.comes_first else ""
        if slot.answered is not None:
            return ""
        if doubt := slot.findings.doubts.get(slot.address):
            return _DOUBTS[doubt]
        return "Some seats wrote otherwise" if self.is_found_doubtful else ""

    @property
    def wanted(self) -> str:
        reader = self._record.reader
        if self._every_value:
            return "Or type it"
        words = wanted_in(self.slot) if isinstance(reader, SchemaReader) else printable(reader.wanted, 200)
        return "" if words == "text" else words[:1].upper() + words[1:]

    @cached_property
    def span(self) -> Span | None:
        """Of its value, or else of its best choice."""
        if not self.slot.is_open and not self.slot.is_offered:
            return self._source.span_of(self.slot, self.slot.written)
        return next((offer.span for offer in self.offers if offer.span), None)

    @property
    def quotation(self) -> str:
        return self._source.quotation(self.span) if self.span and self.is_waiting else ""

    @property
    def takes_any_text(self) -> bool:
        return self.slot.kind == "cell" and not self._words

    @property
    def word_starts(self) -> list[str]:
        """The first two letters of whatever may be typed here, so that the page can tell a word from a key."""
        return sorted({word[:2].lower() for word in self._words if len(word) > 1})

    @cached_property
    def _words(self) -> Collection[str]:
        slot = self.slot
        if slot.kind != "cell":
            return ()
        if labels := self._every_value or list(map(str, slot.form.labels)):
            return labels
        if is_amount(slot):
            return [*CURRENCIES, "GBP"]
        return MONTHS if "date" in format_of(slot.form) else ()

    @property
    def other_kinds(self) -> list[str]:
        return list(other_kinds_of(self.slot))

    @property
    def adds(self) -> str:
        """What can be added to it."""
        slot = self.slot
        if slot.kind == "rows":
            return "row"
        if slot.kind == "cell":
            return ""
        if slot.is_one_choice or (not slot.inner and slot.form.declared):
            return "own"
        takes_any_field = not slot.form.declared or slot.form.other_keys is OtherKeys.WANTED
        return "field" if takes_any_field and slot.form.rest() is not None else ""

    @cached_property
    def offers(self) -> list[ShownOffer]:
        slot, source = self.slot, self._source
        is_laid_out = slot.kind != "cell" and not slot.is_one_choice
        if is_laid_out and (slot.parent is not None or self._record.is_worked_on):
            return []
        offers = self._record.rivals.offers(slot)
        if is_laid_out and len(offers) < 2:
            return []
        shown = []
        for number, offer in enumerate(offers):
            span = source.span_of(slot, offer.value)
            is_missed = span is None and slot.kind == "cell" and source.is_looked_up(slot, offer.value)
            is_chosen = slot.answered is not None and (offer.value == slot.written or offer.value is slot.written)
            is_unfound = is_missed and not source.has_scans and not source.chars_left_out
            shown.append(ShownOffer(number, "", self._words_for(offer), offer, span, is_unfound, is_chosen))
        if not self._every_value:
            shown.sort(key=lambda one: (one.offer.value is None, one.is_unfound))
        keys = self._keys_for([one.text for one in shown])
        return [one._replace(key=key) for one, key in zip(shown, keys, strict=False)]

    def _words_for(self, offer: Offer) -> str:
        if offer.value is None and self.slot.kind != "cell":
            return "No such row" if self.slot.is_row else "No rows" if self.slot.kind == "rows" else NOTHING
        depth = 1 if self.slot.is_row else 0
        return without_gaps(unhidden(cut_short(value_in_words(offer.value, depth), MAX_OFFER_CHARS)))

    @cached_property
    def _every_value(self) -> list[str]:
        return list(map(value_in_words, self._record.rivals.every_value(self.slot)))

    def _keys_for(self, texts: list[str]) -> str:
        """Where a digit may begin the answer, it must be typed, and the keys are letters."""
        if self._every_value:
            is_misleading = any(text[0].isdigit() and text != key for text, key in zip(texts, DIGITS, strict=False))
            return LETTERS if is_misleading else DIGITS
        if self.slot.kind != "cell":
            return DIGITS
        has_digits = is_amount(self.slot) or "date" in format_of(self.slot.form)
        return LETTERS if has_digits or any(text[0].isdigit() for text in texts) else DIGITS
