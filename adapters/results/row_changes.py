"""All that a person changed in one row of the results. One cell may stand there in several places."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from consensus.adapters.files.values import Cells, as_text
from consensus.adapters.records.changes import Changes, read_cell
from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.results.comparison import Comparison, slot_at
from consensus.adapters.results.edited_lists import Columns, SheetRows
from consensus.adapters.results.label_file import LabelFile
from consensus.adapters.results.list_sheets import ListSheets
from consensus.adapters.results.respelling import is_as_written, is_same_number, may_be_respelled
from consensus.adapters.results.spread import stored_spread
from consensus.answers.forms.form import ABSENT, is_blank
from consensus.explain import printable
from consensus.journal.layer import around
from consensus.learning.answers import fields_schema, read_label
from consensus.machine.verdict import Winner


class RowChanges:
    def __init__(self, file: LabelFile, sheets: ListSheets, seen: AnswerRecord, by: str, at: float) -> None:
        self._file = file
        self._sheets = sheets
        self._seen = seen
        self._by = by
        self._at = at

    def in_row(self, line: int, cells: Cells) -> Comparison:
        """Each place is compared by itself, and those that were changed must agree."""
        (first_place, whole), *others = sorted(self._by_place(line, cells), key=lambda found: not found[1].changed)
        for place, other in others:
            whole.doubted += other.doubted
            if not _agree(whole, other):
                raise ValueError(f"{first_place} and {place} were both changed, and differ. Change only one of them.")
            more = {address for address in other.changed if whole.changed.keys().isdisjoint(around(address))}
            if more:
                whole.draft = whole.draft.with_layer(whole.draft.layer.with_parts_of(other.draft.layer, more))
            whole.changed |= other.changed
        return whole

    def _by_place(self, line: int, cells: Cells) -> Iterator[tuple[str, Comparison]]:
        file = self._file
        fields = Columns(file.ours_in(cells, "value"))
        yield "the sheets of lists", self._compared(self._lists(line))
        if "" in fields:
            yield "the column 'value'", self._of_value(fields.pop(""))
        yield "the fields' columns", self._compared({"": fields})
        self._check_suggestions(file.ours_in(cells, "suggested"))
        partial = file.ours_in(cells, "partial").get("")
        if not is_blank(partial) and not self._had_a_value and fields_schema(self._seen.decision.setup):
            yield "the column 'partial'", self._compared({"": partial})
        if (gold := file.gold_in(cells)) is not None:
            yield f"the column {file.gold!r}", self._given_whole(gold)

    @property
    def _had_a_value(self) -> bool:
        seen = self._seen
        if seen.is_worked_on:
            return seen.label is not None
        return seen.verdict is not None and isinstance(seen.verdict.result, Winner)

    def _of_value(self, cell: Any) -> Comparison:
        written = self._seen.shown.data if self._had_a_value else None
        if is_blank(cell) and not is_blank(written) and not may_be_respelled(written, cell):
            raise ValueError("its value has been emptied. Write the right one, or put the old one back.")
        if is_blank(cell):
            return self._compared({})
        return self._compared({"": cell}) if self._had_a_value else self._given_whole(cell)

    def _compared(self, cells: Mapping[str, Any]) -> Comparison:
        comparison = Comparison(self._seen, self._by, self._at, self._file.habits)
        for address, cell in cells.items():
            comparison.take(address, cell)
        return comparison

    def _given_whole(self, given: Any) -> Comparison:
        draft = self._seen.draft
        if draft.root.kind == "cell":
            value = read_cell(draft, draft.root, given, has_decimal_commas=self._file.habits.has_decimal_commas)
        else:
            value = json.loads(read_label(self._seen.reader, given).value)
        comparison = self._compared({})
        comparison.draft = Changes(draft, self._by, self._at).picked(draft.root, value)
        comparison.changed[""] = None
        return comparison

    def _lists(self, line: int) -> dict[str, SheetRows]:
        addresses = {sheet.name: sheet.place.path for sheet in stored_spread(self._seen.decision.setup).lists}
        lists = {}
        for name, rows in self._sheets.rows_of(list(addresses), line):
            lists[addresses[name]] = SheetRows(one.row for one in rows)
            for one in rows:
                self._check_suggestions_in_list(one.suggested)
        return lists

    def _check_suggestions(self, cells: Mapping[str, Any]) -> None:
        for path, cell in cells.items():
            slot = slot_at(self._seen.draft.root, path)
            if slot is not None and not _is_untouched(self._seen.shown.suggested_at(slot.path), cell):
                raise _only_for_reading(cell)

    def _check_suggestions_in_list(self, cells: list[Any]) -> None:
        """Its rows may have been numbered anew, so any suggestion will do."""
        shown = self._seen.shown
        for cell in cells:
            suggested = (shown.suggested_at(place) for path in shown.suggestions for place in around(path))
            if not is_blank(cell) and not any(_is_untouched(one, cell) for one in suggested):
                raise _only_for_reading(cell)


def _is_untouched(written: Any, cell: Any) -> bool:
    if is_blank(cell):
        return True
    return is_as_written(written, cell) or is_same_number(written, cell) or may_be_respelled(written, cell)


def _only_for_reading(cell: Any) -> ValueError:
    return ValueError(f"a column 'suggested' is only for reading. Move {printable(as_text(cell), 60)!r} to its field.")


def _agree(one: Comparison, other: Comparison) -> bool:
    """Wherever both have a change."""
    for inner, outer in ((one, other), (other, one)):
        for address in inner.changed:
            is_in_both = not outer.changed.keys().isdisjoint(around(address))
            if is_in_both and data_at(one.draft, address) != data_at(other.draft, address):
                return False
    return True


def data_at(draft: Draft, address: str) -> Any:
    slot = draft.find(address)
    return ABSENT if slot is None else data_in(slot)
