"""What a person changed in one row of a results file, found by comparing it with what the row was written from."""

import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from consensus.adapters.files.grid import folded
from consensus.adapters.files.values import as_text
from consensus.adapters.records.cell_types import format_of, is_amount
from consensus.adapters.records.changes import Changes, read_cell
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.records.slot import Slot
from consensus.adapters.records.typed import is_nothing
from consensus.adapters.records.wording import place_of
from consensus.adapters.results.cells import first_value
from consensus.adapters.results.respelling import is_as_written, is_same_number, may_be_respelled
from consensus.answers.canonical import Unreadable
from consensus.answers.forms.form import ABSENT, OtherKeys, is_blank
from consensus.answers.size import check_size
from consensus.explain import printable
from consensus.protocols.fields.parts import path_to, steps_of
from consensus.sources.lookup.days import days_meant

# The apostrophe that keeps a spreadsheet from running a cell. Example: "'=1+1"
_MADE_INERT = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")


class Columns(dict[str, Any]):
    """Cells by the path of their column. Unlike in an object, a field that it lacks is left alone."""


class SheetRow(NamedTuple):
    """A row of a list, as the person left it. `number` is the one that it was written with, from 1."""

    number: int | None
    content: Any
    disputed_row: Any = None


class SheetRows(tuple[SheetRow, ...]):
    """All of one list."""


class _Job(NamedTuple):
    address: str
    cell: Any
    is_new: bool = False  # In a row that the person added, a blank cell is an answer.


class Comparison:
    """`draft` gains each change. Those that `may_be_respelled` are left out, and listed in `doubted`."""

    def __init__(self, seen: AnswerRecord, by: str, at: float, *, has_decimal_commas: bool) -> None:
        self.draft = seen.draft
        self.changed: dict[str, None] = {}  # The address of each outermost list or other cell.
        self.doubted: list[tuple[Slot, Any, Any]] = []
        self._seen = seen
        self._by = by
        self._at = at
        self._has_decimal_commas = has_decimal_commas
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
            self._rows(slot, cell, is_whole_list=False)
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
        if is_amount(slot) and is_same_number(shown, cell):
            return
        if may_be_respelled(shown, cell):
            if not _is_surely_the_same(slot, cell):
                self.doubted.append((slot, shown, cell))
            return
        if isinstance(cell, str):
            cell = _MADE_INERT.sub("", cell)
        value = read_cell(self.draft, slot, cell, has_decimal_commas=self._has_decimal_commas)
        if value != shown or slot.is_open:
            self._set(slot, slot.address, value)

    def _columns(self, group: Slot, columns: Columns, *, is_new: bool) -> None:
        for path, cell in columns.items():
            slot = slot_at(group, path)
            if slot is not None:
                self._compare(slot, cell, is_new=is_new)
            elif not is_blank(cell):
                raise ValueError(f"the answer has no field {printable(path, 80)!r}. Give the column its name back.")

    def _container(self, slot: Slot, data: Any, *, is_new: bool) -> None:
        if isinstance(data, list):
            self._rows(slot, _numbered(self.shown_at(slot) or [], data), is_whole_list=True)
            return
        is_new = is_new or is_blank(self.shown_at(slot))  # Then the person wrote all of it.
        named = {_name_in(slot, name) or name: item for name, item in data.items()}
        for name, inner in slot.inner.items():
            self._compare(inner, named.pop(name, None), is_new=is_new)
        for name, item in named.items():
            if slot.form.declared and slot.form.other_keys is not OtherKeys.WANTED:
                raise ValueError(f"“{place_of(slot)}” has no field {printable(name, 80)!r}. Correct its name.")
            self._set(slot, path_to(slot.address, name), {})
            self._next.append(_Job(path_to(slot.address, name), item, is_new=True))

    def _rows(self, rows: Slot, given: Sequence[SheetRow], *, is_whole_list: bool) -> None:
        """The list becomes what the sheet shows. A row's number only says which of the old rows it is."""
        if rows.is_open and (given or is_whole_list):
            self._set(rows, rows.address, [])
            self._next.append(_Job(rows.address, SheetRows(row._replace(number=None) for row in given)))
            return
        left = {} if rows.is_open else {row.number: row for row in rows.inner.values()}
        new_names = self.draft.new_rows(rows)
        order = []
        for one in _in_order(given):
            row = left.pop(one.number or 0, None)
            if row is not None:
                self._old_row(row, one)
                order.append(row.name)
            elif not _is_blank_row(one):
                order.append(name := next(new_names))
                self._set(rows, path_to(rows.address, name), {})
                self._next.append(_Job(path_to(rows.address, name), one.content, is_new=True))
        for row in left.values():
            if not row.is_left_out:
                self._set(rows, row.address, None)
        if order != [name for name in rows.inner if name in set(order)]:
            self._orders[rows.address] = order
            self.changed[rows.unit.address] = None

    def _old_row(self, row: Slot, given: SheetRow) -> None:
        word = as_text(given.disputed_row).strip().lower()
        is_in_question = row.is_open or row.is_offered
        rival = first_value(row.findings.disputed.get(row.address, ())) if row.is_open else None
        if word in ("no", "null") or (
            _is_blank_row(given) and not is_in_question and not _was_blank(self.shown_at(row))
        ):
            self._set(row, row.address, None)
        elif not is_in_question and word not in ("", "yes"):
            raise ValueError(f"“{place_of(row)}” is not disputed. Change its own cells, or delete it.")
        elif not is_in_question or (row.kind == "cell" and not word):
            self._compare(row, given.content, is_new=False)
        elif word not in ("", "yes") and not is_as_written(rival, given.disputed_row):
            self._set(row, row.address, {})
            self._next.append(_Job(row.address, _parsed(row, given.disputed_row), is_new=True))
            self._next.append(_Job(row.address, _filled(given.content)))
        elif word == "yes" or not _is_blank_content(given.content):
            kept = rival or row.findings.suggested_at(row.address)
            self._set(row, row.address, {} if is_blank(kept) else kept)
            self._next.append(_Job(row.address, _filled(given.content)))


def _is_surely_the_same(slot: Slot, cell: Any) -> bool:
    """Of a cell that `may_be_respelled`. In "3/4/2026", a person may have meant to swap the day and the month."""
    if format_of(slot.form):
        return len(days_meant(as_text(cell))) < 2
    return is_amount(slot)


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


def _numbered(before: Sequence[Any], after: Sequence[Any]) -> list[SheetRow]:
    """A list in one cell has no numbers, so its rows are known by what stayed the same around them."""
    numbers: dict[int, int] = {}
    old_rows, new_rows = ([json.dumps(row, sort_keys=True) for row in rows] for rows in (before, after))
    for _, old, old_end, new, new_end in SequenceMatcher(None, old_rows, new_rows).get_opcodes():
        if old_end - old == new_end - new:
            numbers.update(zip(range(new, new_end), range(old + 1, old_end + 1), strict=True))
    return [SheetRow(numbers.get(place), row) for place, row in enumerate(after)]


def _in_order(rows: Sequence[SheetRow]) -> list[SheetRow]:
    """To sort a sheet is not to edit it. A row with no number follows the one above it."""
    numbers = accumulate((row.number or 0 for row in rows), lambda above, number: number or above)
    return [row for _, row in sorted(zip(numbers, rows, strict=True), key=itemgetter(0))]


def _filled(content: Any) -> Any:
    if not isinstance(content, Columns):
        return content
    return Columns({path: cell for path, cell in content.items() if not is_blank(cell)})


def _is_blank_content(content: Any) -> bool:
    return is_blank(_filled(content))


def _is_blank_row(row: SheetRow) -> bool:
    return _is_blank_content(row.content) and is_blank(row.disputed_row)


def _was_blank(row: Any) -> bool:
    return all(map(_was_blank, row.values())) if isinstance(row, Mapping) else is_blank(row)
