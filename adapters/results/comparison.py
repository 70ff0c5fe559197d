"""What a person changed in one row of a results file, found by comparing it with what the row was written from."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from consensus.adapters.files.grid import folded
from consensus.adapters.files.values import as_text
from consensus.adapters.records.cell_types import format_of, is_amount
from consensus.adapters.records.changes import Changes, read_cell
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.typed import is_nothing
from consensus.adapters.records.wording import place_of
from consensus.adapters.results.cells import row_to_show
from consensus.adapters.results.edited_lists import (
    Columns,
    SheetRow,
    SheetRows,
    holds_nothing,
    in_order,
    numbered,
    old_numbers,
)
from consensus.adapters.results.respelling import (
    is_as_written,
    is_rounded,
    is_same_number,
    may_be_respelled,
    survives_saving,
)
from consensus.answers.canonical import Unreadable
from consensus.answers.forms.form import ABSENT, OtherKeys, is_blank
from consensus.answers.size import check_size
from consensus.explain import printable
from consensus.journal.layer import BEGUN, REMOVED
from consensus.protocols.fields.parts import path_to, steps_of
from consensus.sources.lookup.days import days_meant

# The apostrophe that keeps a spreadsheet from running a cell. Example: "'=1+1"
_MADE_INERT = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")
_NO = ("no", "null")


class Habits(NamedTuple):
    """What a kind of file says of its cells."""

    has_types: bool  # Then text stays text, and only a cell that is no longer text may have been respelled.
    has_decimal_commas: bool


class _Job(NamedTuple):
    address: str
    cell: Any
    is_new: bool = False  # In a row that the person added, a blank cell is an answer.


class Comparison:
    """`draft` gains each change. Those that `may_be_respelled` are left out, and listed in `doubted`."""

    def __init__(self, seen: AnswerRecord, by: str, at: float, habits: Habits) -> None:
        self.draft = seen.draft
        self.changed: dict[str, None] = {}  # The address of each outermost list or other cell.
        self.doubted: list[tuple[Slot, Any, Any]] = []
        self._seen = seen
        self._by = by
        self._at = at
        self._habits = habits
        self._values: dict[str, Any] = {}
        self._orders: dict[str, list[str]] = {}
        self._next: list[_Job] = []

    def take(self, address: str, cell: Any) -> None:
        """A row must be added before its cells can be read, so this goes a level at a time."""
        self._next = [_Job(address, cell)]
        while jobs := self._next:
            self._next, self._values, self._orders = [], {}, {}
            for job in jobs:
                if slot := self.draft.find(job.address):
                    self._compare(slot, job.cell, is_new=job.is_new)
            if self._values or self._orders:
                self.draft = Changes(self.draft, self._by, self._at).answered(self._values, self._orders)

    def shown_at(self, slot: Slot) -> Any:
        """What the file held there."""
        before = self._seen.draft.find(slot.address)
        if before is None or before.is_open or any(outer.is_one_choice for outer in before.outwards()):
            return None
        data = self._seen.shown.agreed_at(before.path)
        return None if data is ABSENT else data

    def _set(self, slot: Slot, address: str, value: Any) -> None:
        self._values[address] = value
        self.changed[slot.unit.address] = None

    def _compare(self, slot: Slot, cell: Any, *, is_new: bool) -> None:
        if isinstance(cell, SheetRows):
            self._rows(slot, in_order(cell))
        elif isinstance(cell, Columns):
            self._columns(slot, cell, is_new=is_new)
        elif is_blank(cell) and not isinstance(cell, list) and is_new:
            self._leave_blank(slot)
        elif is_as_written(self.shown_at(slot), cell) and not (slot.is_open and cell == []):
            return
        elif slot.kind == "cell" or (is_nothing(cell) and not isinstance(cell, list)):
            self._cell(slot, cell)
        else:
            self._container(slot, _parsed(slot, cell), is_new=is_new)

    def _leave_blank(self, slot: Slot) -> None:
        if slot.parent is not None and not slot.form.is_required:
            self._set(slot, slot.address, None)

    def _cell(self, slot: Slot, cell: Any) -> None:
        shown = self.shown_at(slot)
        if isinstance(cell, str):
            cell = _MADE_INERT.sub("", cell)
        in_points = cell.replace(",", ".") if self._habits.has_decimal_commas and isinstance(cell, str) else cell
        if is_amount(slot) and is_same_number(shown, in_points):
            return
        if not is_blank(shown) and self._may_be_respelled(slot, shown, in_points if is_amount(slot) else cell):
            self.doubted.append((slot, shown, cell))
            return
        value = read_cell(self.draft, slot, cell, has_decimal_commas=self._habits.has_decimal_commas)
        is_the_same = value == shown or (is_amount(slot) and is_same_number(shown, value))
        if slot.is_open or not is_the_same:
            self._set(slot, slot.address, value)

    def _may_be_respelled(self, slot: Slot, shown: Any, cell: Any) -> bool:
        if is_amount(slot):
            return is_rounded(shown, cell)
        if format_of(slot.form) == "date":  # In "3/4/2026", a person may have meant to swap the day and the month.
            days = [day.isoformat() for day in days_meant(as_text(cell))]
            return len(days) > 1 and shown in days
        is_still_text = self._habits.has_types and isinstance(cell, str) and cell.strip() and "_x" not in as_text(shown)
        return not is_still_text and not format_of(slot.form) and may_be_respelled(shown, cell)

    def _columns(self, group: Slot, columns: Columns, *, is_new: bool) -> None:
        slots = {path: slot_at(group, path) for path in columns}
        for path, slot in slots.items():
            if slot is not None:
                self._compare(slot, columns[path], is_new=is_new)
        unknown = [path for path, slot in slots.items() if slot is None and not is_blank(columns[path])]
        if unknown and _lacks_a_column(group, slots.values()):
            raise ValueError(f"the answer has no field {printable(unknown[0], 80)!r}. Give the column its name back.")

    def _container(self, slot: Slot, data: Any, *, is_new: bool) -> None:
        if isinstance(data, list):
            self._list(slot, data)
            return
        is_new = is_new or is_blank(self.shown_at(slot))  # Then the person wrote all of it.
        named = {_name_in(slot, name) or name: item for name, item in data.items()}
        for name, inner in slot.inner.items():
            self._compare(inner, named.pop(name, None), is_new=is_new)
        for name, item in named.items():
            if slot.form.declared and slot.form.other_keys is not OtherKeys.WANTED:
                raise ValueError(f"“{place_of(slot)}” has no field {printable(name, 80)!r}. Correct its name.")
            self._set(slot, path_to(slot.address, name), BEGUN)
            self._next.append(_Job(path_to(slot.address, name), item, is_new=True))

    def _list(self, rows: Slot, data: list[Any]) -> None:
        """One cell does not show disputed rows. They stay so, unless the list is emptied or has something more."""
        shown = self.shown_at(rows) or []
        given = numbered(shown, data)
        if rows.is_open:
            self._begin_list(rows, given)
        else:
            is_settled = not data or len(data) > len(shown)
            self._rows(rows, given, unseen=() if is_settled else range(len(shown) + 1, len(rows.inner) + 1))

    def _begin_list(self, rows: Slot, given: Sequence[SheetRow]) -> None:
        self._set(rows, rows.address, [])
        self._next.append(_Job(rows.address, SheetRows(row._replace(number=None) for row in given)))

    def _rows(self, rows: Slot, given: Sequence[SheetRow], unseen: Sequence[int] = ()) -> None:
        """The list becomes what the file shows."""
        old = {row.number: row for row in rows.inner.values()}
        if rows.is_open:
            kept = [self._as_kept(old.get(int(one.number or 0)), one) for one in given if not one.is_blank]
            if kept:
                self._begin_list(rows, kept)
            return
        numbers = old_numbers(given, list(old), lambda number, path: self._shown_in(old[number], path))
        new_names = self.draft.new_rows(rows)
        order = []
        for one, number in zip(given, numbers, strict=True):
            if number is not None:
                order.append(old[number].name)
                self._old_row(old.pop(number), one)
            elif not one.is_blank:
                order.append(name := next(new_names))
                self._new_row(rows, path_to(rows.address, name), one.content)
        for number, row in old.items():
            if not row.is_left_out and number not in unseen:
                self._set(rows, row.address, REMOVED)
        placed = set(order)
        if order != [name for name in rows.inner if name in placed]:
            self._orders[rows.address] = order
            self.changed[rows.unit.address] = None

    def _shown_in(self, row: Slot, path: str) -> Any:
        slot = slot_at(row, path)
        return None if slot is None else self.shown_at(slot)

    def _as_kept(self, row: Slot | None, given: SheetRow) -> SheetRow:
        """Of a list that is disputed as a whole, in which a row can only be suggested."""
        if given.word in _NO:
            return SheetRow(None, None)
        if given.word == "yes" and row is not None and is_blank(given.filled):
            return SheetRow(None, row.findings.suggested_at(row.address))
        return SheetRow(None, given.content)

    def _new_row(self, rows: Slot, address: str, content: Any) -> None:
        self._set(rows, address, BEGUN)
        self._next.append(_Job(address, content, is_new=True))

    def _old_row(self, row: Slot, given: SheetRow) -> None:
        if row.is_one_choice:
            self._row_in_question(row, given)
        elif given.word in _NO or (given.is_blank and not holds_nothing(self.shown_at(row))):
            self._set(row, row.address, REMOVED)
        elif given.word in ("", "yes"):
            self._compare(row, given.content, is_new=False)
        else:
            raise ValueError(f"“{place_of(row)}” is not disputed. Change its own cells, or delete it.")

    def _row_in_question(self, row: Slot, given: SheetRow) -> None:
        """A seat's row is kept only where the file still shows it, or the person says so."""
        rivals = row.findings.disputed.get(row.address, [])
        rival = row_to_show(rivals) or row.findings.suggested_at(row.address)
        # 0.1.0 also showed a seat's word in the place of a row.
        as_written = [one["value"] for one in rivals] if self._seen.decision.is_older else [row_to_show(rivals)]
        is_shown = bool(given.word) and any(is_as_written(one, given.disputed_row) for one in as_written)
        if is_blank(given.filled) and (is_shown or not given.word):
            return
        if not given.word:
            self._new_row(row, row.address, given.content)
        elif given.word in _NO and not is_shown:
            self._set(row, row.address, REMOVED)
        elif is_shown or given.word == "yes":
            self._set(row, row.address, BEGUN if is_blank(rival) else rival)
            self._next.append(_Job(row.address, given.filled))
        elif not survives_saving(rival):
            raise ValueError(
                f"saving may have altered “{place_of(row)}”. Write yes or no there, and use its own cells."
            )
        else:
            self._new_row(row, row.address, _parsed(row, given.disputed_row))
            self._next.append(_Job(row.address, given.filled))


def _lacks_a_column(group: Slot, named: Iterable[Slot | None]) -> bool:
    """Then a column that names no field may be that one. Otherwise it is the user's own."""
    having = {outer for slot in named if slot is not None for outer in slot.outwards()}
    return any(inner not in having for inner in group.inner.values())


def slot_at(group: Slot, path: str) -> Slot | None:
    """A column's name may have been retyped in another case."""
    slot: Slot | None = group
    for step in steps_of(path):
        slot = slot and slot.inner.get(_name_in(slot, step) or step)
    return slot


def _name_in(group: Slot, written: str) -> str | None:
    if written in group.inner:
        return written
    alike = [name for name in group.inner if folded(name) == folded(written) and name in group.form.declared]
    return alike[0] if len(alike) == 1 else None


def _parsed(slot: Slot, cell: Any) -> Any:
    try:
        data = json.loads(cell, parse_constant=str) if isinstance(cell, str) else cell
        check_size(data)
    except (ValueError, RecursionError, Unreadable):
        data = None
    if not isinstance(data, list if slot.kind == "rows" else dict):
        shape = "a list such as [...]" if slot.kind == "rows" else "an object such as {...}"
        raise ValueError(f"“{place_of(slot)}” must be JSON, {shape}. Check its brackets and quotes.")
    return data
