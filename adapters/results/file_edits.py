"""The edits that a file's rows make."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from consensus.adapters.files.values import Cells, as_text
from consensus.adapters.records.changes import Changes, read_cell, whole_answer
from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.records.wording import place_of, places_of
from consensus.adapters.results.comparison import Columns, Comparison, SheetRows, slot_at
from consensus.adapters.results.label_file import LabelFile
from consensus.adapters.results.list_sheets import ListedRow, ListSheets
from consensus.adapters.results.merging import merged
from consensus.adapters.results.respelling import is_as_written, may_be_respelled
from consensus.adapters.results.row_ids import MarkedId
from consensus.adapters.results.spread import stored_spread
from consensus.answers.forms.form import ABSENT, is_blank
from consensus.answers.json_schema import SchemaReader
from consensus.explain import printable
from consensus.fingerprint import json_digest
from consensus.journal.edits import Chosen, Edit, history, standing_edit, version_of
from consensus.journal.labels import labels_in
from consensus.journal.layer import Answered, is_within, overlaps
from consensus.journal.questions import is_still_asked
from consensus.journal.store import Journal, Stored
from consensus.learning.answers import fields_schema, read_label
from consensus.learning.labels import decision_to_label, whole_label
from consensus.output import original_of
from consensus.protocols.fields.parts import path_to


@dataclass
class RowEdit:
    """With no `edit`, the row is as it was written, or else `is_stored` already."""

    edit: Edit | None = None
    is_stored: bool = False
    replaces: bool = False
    meaning: str = ""  # Two rows of one id agree if this is the same.
    remarks: list[str] = field(default_factory=list)


class FileEdits:
    def __init__(self, file: LabelFile, journal: Journal, chosen: Chosen, by: str) -> None:
        self.sheets = ListSheets(file.grid, file.id_column)
        self._file = file
        self._journal = journal
        self._chosen: Chosen = chosen
        self._by = by
        self._at = time.time()
        self._origin = "file " + json_digest(str(original_of(file.grid.path)), 16)

    def of_row(self, line: int, cells: Cells) -> RowEdit:
        """Raises `ValueError` or `Forgotten` for a row that cannot be used."""
        file = self._file
        gold = file.gold_in(cells)
        if not file.is_results:
            return RowEdit() if gold is None else self._of_label(self._seen(cells), gold)
        values = file.ours_in(cells, "value")
        was_not_asked = file.ours_in(cells, "reason").get("") in ("bad_row", "not_asked")
        if (was_not_asked or not file.written_id(cells)) and gold is None and all(map(is_blank, values.values())):
            return RowEdit()
        if was_not_asked and not file.written_id(cells):
            raise ValueError(
                "no seat was asked about it, so it has no record. Mend the input, and run the batch again."
            )
        seen = self._seen(cells)
        comparison = self._compared(seen, line, cells, values, gold)
        found = self._joined(seen, comparison)
        found.remarks += [
            f"“{place_of(slot)}” stays {printable(as_text(before), 60)!r}, since a spreadsheet turns that into "
            f"{printable(as_text(after), 60)!r} by itself. If you meant it, change it with `consensus review`."
            for slot, before, after in comparison.doubted
        ]
        return found

    def _of_label(self, seen: AnswerRecord, gold: Any) -> RowEdit:
        """A table of labels says nothing of what its writer saw, and replaces whatever is there."""
        self._check_still_asked(seen)
        if not isinstance(seen.reader, SchemaReader):
            read_label(seen.reader, gold)  # For its message, which names the label.
            gold = self._read_whole(seen, gold)
        earlier = labels_in(self._journal, seen.id).get(seen.id)
        edit = whole_label(seen.decision, gold, self._chosen, self._by, earlier)
        whole_answer(AnswerRecord(self._journal, seen.decision, edit).draft)
        return RowEdit(edit._replace(origin=self._origin), replaces=earlier is not None, meaning=edit.label or "")

    def _read_whole(self, seen: AnswerRecord, gold: Any) -> Any:
        return read_cell(seen.draft, seen.draft.root, gold, has_decimal_commas=self._file.grid.separator == ";")

    def _seen(self, cells: Cells) -> AnswerRecord:
        """The record as the row shows it, which need not be as it is now."""
        id = self._file.id_in(self._journal, cells)
        if isinstance(id, MarkedId):
            return self._marked(id)
        latest = decision_to_label(self._journal, id)
        if not self._file.is_results:
            return AnswerRecord(self._journal, latest, None)
        # Only the files of 0.1.0 leave a later generation or a label unmarked.
        tries = self._journal.generations(id) if latest.generation > 1 else [latest]
        decision = [one for one in tries if one.generation == 1 or one.is_older][-1]
        is_labelled = self._file.ours_in(cells, "decided_by").get("") == "person"
        edit = self._journal.read(partial(standing_edit, id=id, before=1)) if is_labelled else None
        return AnswerRecord(self._journal, decision, edit)

    def _marked(self, mark: MarkedId) -> AnswerRecord:
        decision_to_label(self._journal, mark.id)
        decision = next((one for one in self._journal.generations(mark.id) if one.generation == mark.generation), None)
        edit = None
        if mark.version is not None:
            edit = self._journal.read(
                lambda db: next((one for one in history(db, mark.id) if _is_version(one, mark.version)), None)
            )
        if decision is None or (mark.version is not None and edit is None):
            raise ValueError(
                "it comes from another journal, or its id was altered. Name the journal that it came from."
            )
        return AnswerRecord(self._journal, decision, edit)

    def _check_still_asked(self, seen: AnswerRecord) -> None:
        if not self._journal.read(lambda db: is_still_asked(db, seen.id, seen.decision.generation)):
            raise ValueError("its question has changed since this file was written. Fill in the new file.")

    def _compared(self, seen: AnswerRecord, line: int, cells: Cells, values: dict[str, Any], gold: Any) -> Comparison:
        """One cell may stand in three places. Each is compared by itself, and those that were changed must agree."""
        self._check_read_only(seen, "", self._file.ours_in(cells, "suggested"))
        self._check_older_file(seen, cells)
        lists = dict(self._lists(seen, line))
        ways: dict[str, list[tuple[str, Any]]] = {
            "the sheets of lists": [(address, SheetRows(one.row for one in rows)) for address, rows in lists.items()],
            "the fields' columns": [("", Columns({path: cell for path, cell in values.items() if path}))],
        }
        has_value = seen.label is not None or (not seen.is_worked_on and _is_decided(seen.decision))
        if "" in values and has_value and is_blank(values[""]) and not is_blank(seen.shown.data):
            raise ValueError("its value has been emptied. Write the right one, or put the old one back.")
        if has_value and not is_blank(values.get("")):
            ways["the column 'value'"] = [("", values[""])]
        partial_answer = self._file.ours_in(cells, "partial").get("")
        if not has_value and not is_blank(partial_answer) and fields_schema(seen.decision.setup):
            ways["the column 'partial'"] = [("", partial_answer)]
        found = {way: self._comparison(seen, cells) for way, cells in ways.items()}
        if not has_value and not is_blank(values.get("")):
            found["the column 'value'"] = self._given_whole(seen, values[""])
        if gold is not None:
            found[f"the column {self._file.gold!r}"] = self._given_whole(seen, gold)
        return _together(found)

    def _comparison(self, seen: AnswerRecord, cells: list[tuple[str, Any]]) -> Comparison:
        comparison = Comparison(seen, self._by, self._at, has_decimal_commas=self._file.grid.separator == ";")
        for address, cell in cells:
            comparison.take(address, cell)
        return comparison

    def _given_whole(self, seen: AnswerRecord, given: Any) -> Comparison:
        comparison = self._comparison(seen, [])
        is_one_cell = seen.draft.root.kind == "cell"
        value = self._read_whole(seen, given) if is_one_cell else json.loads(read_label(seen.reader, given).value)
        comparison.draft = Changes(seen.draft, self._by, self._at).picked(seen.draft.root, value)
        comparison.changed[""] = None
        return comparison

    def _lists(self, seen: AnswerRecord, line: int) -> Iterator[tuple[str, list[ListedRow]]]:
        places = {sheet.name: sheet.place.path for sheet in stored_spread(seen.decision.setup).lists}
        for name, rows in self.sheets.rows_of(list(places), line):
            for one in rows:
                beside = {name.partition(".")[2]: cell for name, cell in one.beside.items() if _is_suggested(name)}
                if one.row.number is not None:
                    self._check_read_only(
                        seen, path_to(places[name], str(one.row.number - 1)), beside, may_be_gone=True
                    )
            yield places[name], rows

    def _check_read_only(
        self, seen: AnswerRecord, row: str, cells: dict[str, Any], *, may_be_gone: bool = False
    ) -> None:
        for path, cell in cells.items():
            slot = slot_at(seen.draft.root, f"{row}.{path}" if row else path)
            suggested = seen.shown.suggested_at(slot.path) if slot else ABSENT
            if is_blank(cell) or (may_be_gone and self._is_suggested_elsewhere(seen, cell)):
                continue
            if not is_as_written(suggested, cell) and not may_be_respelled(suggested, cell):
                raise ValueError(
                    f"a column 'suggested' is only for reading. Move {printable(as_text(cell), 60)!r} to its field."
                )

    def _is_suggested_elsewhere(self, seen: AnswerRecord, cell: Any) -> bool:
        """The rows of a list may have been numbered anew."""
        return any(is_as_written(one, cell) or may_be_respelled(one, cell) for one in seen.shown.suggestions.values())

    def _check_older_file(self, seen: AnswerRecord, cells: Cells) -> None:
        """0.1.0 did not note which try a row shows, but its disputes tell."""
        disputed = self._file.ours_in(cells, "disputed").get("")
        is_unsure = seen.decision.is_older and seen.decision.generation > 1 and not seen.is_worked_on
        if is_unsure and not is_blank(disputed) and not is_as_written(dict(seen.shown.disputed), disputed):
            raise ValueError("it was decided again after this file was written. Use `consensus review`.")

    def _joined(self, seen: AnswerRecord, comparison: Comparison) -> RowEdit:
        journal, id = self._journal, seen.id
        version = journal.read(partial(version_of, id=id))
        standing = journal.read(partial(standing_edit, id=id))
        if standing is None and not comparison.changed:
            return RowEdit()
        now = AnswerRecord(journal, seen.decision, standing)
        origin = self._origin
        own_times = journal.read(
            lambda db: {one.at for one in history(db, id) if (one.origin, one.by) == (origin, self._by)}
        )
        remarks = list(_taken_back(seen.draft, comparison, now.draft, own_times))
        if not comparison.changed:
            return RowEdit(remarks=remarks)
        self._check_still_asked(seen)
        draft = comparison.draft
        if standing != seen.edit:
            draft = merged(
                seen.draft, draft, now.draft, comparison.changed, own_times, Answered(None, self._by, self._at)
            )
        whole_answer(draft)
        if draft.layer == now.draft.layer:
            return RowEdit(is_stored=True, remarks=remarks)
        if left := draft.open_slots():
            remarks.append(f"its answers are stored, and it still needs {places_of(left)}. For nothing, write null.")
        edit = now.edit_to(draft, version + 1, self._chosen, self._by, self._at, origin)
        meaning = json.dumps(draft.findings().data, sort_keys=True)
        return RowEdit(edit, replaces=now.label is not None, meaning=meaning, remarks=remarks)


def _is_version(edit: Edit, version: int | None) -> bool:
    return edit.version == version and not edit.is_blind_draft


def _is_decided(decision: Stored) -> bool:
    return decision.verdict is not None and not isinstance(decision.verdict.result, str)


def _is_suggested(column: str) -> bool:
    return column.lower().startswith("suggested.")


def _together(found: dict[str, Comparison]) -> Comparison:
    (first_way, whole), *others = sorted(found.items(), key=lambda item: not item[1].changed)
    for way, other in others:
        whole.doubted += other.doubted
        for address in other.changed:
            for changed in whole.changed:
                inner = address if is_within(address, changed) else changed
                if overlaps(address, changed) and _data_at(whole.draft, inner) != _data_at(other.draft, inner):
                    raise ValueError(f"{first_way} and {way} were both changed, and differ. Change only one of them.")
            if not any(is_within(address, changed) for changed in whole.changed):
                whole.draft = whole.draft.with_layer(whole.draft.layer.with_part_of(other.draft.layer, address))
        whole.changed |= other.changed
    return whole


def _data_at(draft: Draft, address: str) -> Any:
    slot = draft.find(address)
    return ABSENT if slot is None else data_in(slot)


def _taken_back(seen: Draft, comparison: Comparison, now: Draft, own_times: set[float]) -> Iterator[str]:
    """The file may be an untouched copy, so what it changed before is not undone."""
    units = {slot.unit for slot in now.root.walk() if slot.answered and slot.answered.at in own_times}
    for unit in sorted(units, key=lambda slot: slot.address):
        before = _data_at(seen, unit.address)
        is_in_the_file = any(overlaps(unit.address, changed) for changed in comparison.changed)
        if not is_in_the_file and (unit.kind != "group") and before is not ABSENT and before != data_in(unit):
            yield f"“{place_of(unit)}” keeps the change that this file made earlier. Undo it with `consensus review`."
