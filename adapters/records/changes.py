"""What a person can do to a draft. Each way gives a new draft, or raises `ValueError` with the cause."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from consensus.adapters.records.cell_types import DECIMAL, fits, is_amount, is_optional, other_kinds_of, wanted_in
from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.typed import is_nothing, number_in, read_typed
from consensus.adapters.records.wording import name_in_words, place_of, places_of
from consensus.answers.canonical import Unreadable, storable
from consensus.answers.effort import Steps
from consensus.answers.forms.form import ABSENT, is_blank
from consensus.answers.json_schema import SchemaReader
from consensus.answers.scalars import NumberReader
from consensus.answers.schemas.misfits import Misfit
from consensus.answers.size import check_size
from consensus.explain import printable
from consensus.journal.layer import BEGUN, REMOVED, Answered
from consensus.protocols.fields.parts import path_to


@dataclass(frozen=True)
class Changes:
    """One person's, at one time."""

    draft: Draft
    by: str
    at: float

    def answered(self, values: Mapping[str, Any], orders: Mapping[str, list[str]] = {}) -> Draft:
        cells = {address: Answered(value, self.by, self.at) for address, value in values.items()}
        layer = self.draft.layer.with_cells(cells)
        return self.draft.with_layer(replace(layer, orders={**layer.orders, **orders}))

    def typed(self, slot: Slot, text: str) -> Draft:
        if slot.kind != "cell":
            raise ValueError(f"“{place_of(slot)}” has several cells. Fill in each of them.")
        return self.answered({slot.address: read_cell(self.draft, slot, text)})

    def picked(self, slot: Slot, value: Any) -> Draft:
        return self.answered({slot.address: None if is_blank(value) else value})

    def confirmed(self, slot: Slot) -> Draft:
        """As it stands. An empty cell is confirmed to hold nothing, unless a seat saw something there."""
        if slot.is_open and slot.address in slot.findings.disputed:
            raise ValueError(f"“{place_of(slot)}” is disputed. Pick a value, or type one.")
        if slot.is_open or slot.kind != "cell":
            return self.typed(slot, "")
        return self.answered({slot.address: _as_it_stands(slot)})

    def with_one_more(self, slot: Slot, name: str) -> Draft:
        """A row of a list, or the field `name` of a group that takes any. With no name, the group's own fields."""
        if slot.kind == "cell":
            raise ValueError(f"“{place_of(slot)}” is one cell, and nothing can be added to it.")
        if slot.kind == "rows":
            emptied: dict[str, Any] = {slot.address: []} if slot.is_open else {}
            return self.answered({**emptied, path_to(slot.address, next(self.draft.new_rows(slot))): BEGUN})
        name = storable(name.strip())
        if not name and (slot.is_one_choice or not slot.inner):
            return self.answered({slot.address: BEGUN})
        if not name or name in slot.inner or slot.form.rest() is None:
            raise ValueError(f"“{place_of(slot)}” cannot take a field “{name_in_words(name)}”. Give a new name.")
        return self.answered({path_to(slot.address, name): BEGUN})

    def as_another_kind(self, group: Slot, name: str) -> Draft:
        kinds = other_kinds_of(group)
        if name not in kinds:
            raise ValueError(f"“{place_of(group)}” cannot be of that kind.")
        return self.answered({group.address: kinds[name]})

    def without(self, row: Slot) -> Draft:
        if not row.is_row:
            raise ValueError(f"“{place_of(row)}” is no row, and cannot be removed.")
        return self.answered({row.address: REMOVED})

    def all_confirmed(self) -> Draft:
        """Every cell as it stands. An empty one is confirmed to hold nothing, unless a seat saw something there."""
        values: dict[str, Any] = {}
        for slot in self.draft.root.walk():
            if slot.is_offered or (slot.is_open and _was_left_blank(slot)):
                values[slot.address] = None
            elif not slot.inner and not slot.is_open and slot.answered is None:
                values[slot.address] = _as_it_stands(slot)
        draft = self.answered(values)
        if left := draft.open_slots():
            raise ValueError(f"{places_of(left)} must be answered first.")
        whole_answer(draft)
        return draft


def _as_it_stands(slot: Slot) -> Any:
    return None if slot.written is ABSENT or slot.written == {} else slot.written


def _was_left_blank(slot: Slot) -> bool:
    return slot.address not in slot.findings.disputed and is_optional(slot)


def read_cell(draft: Draft, slot: Slot, given: Any, *, has_decimal_commas: bool = False) -> Any:
    """An answer that is one value has a reader of its own, which knows its scale or its names."""
    reader = draft.reader
    try:
        check_size(given)
        if isinstance(reader, SchemaReader):
            return read_typed(slot, given, has_decimal_commas=has_decimal_commas)
        if is_nothing(given):
            raise ValueError("the answer is empty. Pick one, or type it.")
        if isinstance(reader, NumberReader) and number_in(given) is not None:
            given = read_typed(slot, given, has_decimal_commas=has_decimal_commas)
        return json.loads(reader.reading_of_given(given).value)
    except Unreadable:
        wanted = wanted_in(slot) if isinstance(reader, SchemaReader) else printable(reader.wanted, 400)
        raise ValueError(f"“{place_of(slot)}” must be {wanted}, and “{printable(str(given), 80)}” is not.") from None


def whole_answer(draft: Draft) -> str | None:
    """As JSON text, or `None` while a cell is open. Raises `ValueError` if the cells do not make a valid answer."""
    if draft.open_slots():
        return None
    for slot in draft.root.walk():
        is_text = isinstance(slot.written, str) and not is_blank(slot.written)
        if is_text and slot.answered and is_amount(slot) and not _is_amount_in_digits(slot):
            raise ValueError(f"“{place_of(slot)}” must be {wanted_in(slot)}.")
    data = data_in(draft.root)
    data = [] if data is ABSENT else data
    try:
        if isinstance(draft.reader, SchemaReader) and fits(draft.reader.form, data):
            return json.dumps(draft.reader.validated(data, Steps(data)), ensure_ascii=False)
        return draft.reader.reading(draft.reader.from_data(data), "", data).value
    except Unreadable as error:
        path = ""
        for step in error.path if isinstance(error, Misfit) else ():
            path = path_to(path, str(step))
        slot = next((slot for slot in draft.root.walk() if slot.path == path), draft.root)
        raise ValueError(f"“{place_of(slot)}” must be {wanted_in(slot)}.") from None


def _is_amount_in_digits(slot: Slot) -> bool:
    return bool(DECIMAL.fullmatch(slot.written)) or slot.written == slot.findings.agreed_at(slot.address)
