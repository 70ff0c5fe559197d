"""The edits that a file's rows make."""

import json
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from consensus.adapters.files.values import Cells, as_text
from consensus.adapters.records.changes import read_cell, whole_answer
from consensus.adapters.records.draft import Draft, data_in
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.records.wording import place_of, places_of
from consensus.adapters.results.comparison import Comparison
from consensus.adapters.results.label_file import LabelFile
from consensus.adapters.results.list_sheets import ListSheets
from consensus.adapters.results.merging import merged
from consensus.adapters.results.row_changes import RowChanges, data_at
from consensus.adapters.results.seen import record_seen
from consensus.answers.forms.form import ABSENT, is_blank
from consensus.answers.json_schema import SchemaReader
from consensus.explain import printable
from consensus.fingerprint import json_digest
from consensus.journal.edits import Chosen, Edit, history, standing_edit, version_of
from consensus.journal.labels import labels_in
from consensus.journal.layer import Answered, around
from consensus.journal.questions import is_still_asked
from consensus.journal.store import Journal
from consensus.learning.answers import read_label
from consensus.learning.labels import whole_label
from consensus.machine.verdict import Winner
from consensus.output import original_of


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
        self._path = str(original_of(file.grid.path))

    def of_row(self, line: int, cells: Cells) -> RowEdit:
        """Raises `ValueError` or `Forgotten` for a row that cannot be used."""
        file = self._file
        gold = file.gold_in(cells)
        if not file.is_results:
            return RowEdit() if gold is None else self._of_label(record_seen(self._journal, file, cells), gold)
        was_not_asked = file.ours_in(cells, "reason").get("") in ("bad_row", "not_asked")
        is_empty = gold is None and all(map(is_blank, file.ours_in(cells, "value").values()))
        if is_empty and (was_not_asked or not file.written_id(cells)):
            return RowEdit()
        if was_not_asked and not file.written_id(cells):
            raise ValueError("no seat was asked about it. Mend the input, and run the batch again.")
        seen = record_seen(self._journal, file, cells)
        comparison = RowChanges(file, self.sheets, seen, self._by, self._at).in_row(line, cells)
        # A file that was written anew, under the same name, is another.
        found = self._joined(seen, comparison, "file " + json_digest([self._path, file.written_id(cells)], 16))
        found.remarks += [
            f"“{place_of(slot)}” stays {printable(as_text(before), 60)!r}, since saving the file may have turned that "
            f"into {printable(as_text(after), 60)!r}. If you meant it, change it with `consensus review`."
            for slot, before, after in comparison.doubted
        ]
        return found

    def _of_label(self, seen: AnswerRecord, gold: Any) -> RowEdit:
        """A table of labels says nothing of what its writer saw, and replaces whatever is there."""
        if not isinstance(seen.reader, SchemaReader):
            read_label(seen.reader, gold)  # For its message, which names the label.
            gold = read_cell(seen.draft, seen.draft.root, gold, has_decimal_commas=self._file.habits.has_decimal_commas)
        self._check_still_asked(seen)
        earlier = labels_in(self._journal, seen.id).get(seen.id)
        edit = whole_label(seen.decision, gold, self._chosen, self._by, earlier)
        whole_answer(AnswerRecord(self._journal, seen.decision, edit).draft)
        return RowEdit(edit, replaces=earlier is not None, meaning=edit.label or "")

    def _check_still_asked(self, seen: AnswerRecord) -> None:
        if not self._journal.read(lambda db: is_still_asked(db, seen.id, seen.decision.generation)):
            raise ValueError("its question has changed since this file was written. Fill in the new file.")

    def _joined(self, seen: AnswerRecord, comparison: Comparison, origin: str) -> RowEdit:
        journal, id = self._journal, seen.id
        version = journal.read(partial(version_of, id=id))
        standing = journal.read(partial(standing_edit, id=id))
        if standing == seen.edit and not comparison.changed:
            return RowEdit()
        now = AnswerRecord(journal, seen.decision, standing)
        own = (origin, self._by)
        own_times = journal.read(lambda db: {edit.at for edit in history(db, id) if (edit.origin, edit.by) == own})
        remarks = list(_taken_back(seen.draft, comparison.changed, now.draft, own_times))
        if not comparison.changed:
            return RowEdit(remarks=remarks)
        self._check_still_asked(seen)
        _check_is_no_ask(seen)
        draft = comparison.draft
        if standing != seen.edit:
            given = Answered(None, self._by, self._at)
            draft = merged(seen.draft, draft, now.draft, comparison.changed, own_times, given)
        whole_answer(draft)
        if draft.layer == now.draft.layer:
            return RowEdit(is_stored=True, remarks=remarks)
        if left := draft.open_slots():
            remarks.append(f"its answers are stored, and it still needs {places_of(left)}. For nothing, write null.")
        edit = now.edit_to(draft, version + 1, self._chosen, self._by, self._at, origin)
        meaning = json.dumps(draft.findings().data, sort_keys=True)
        return RowEdit(edit, replaces=now.label is not None, meaning=meaning, remarks=remarks)


def _check_is_no_ask(seen: AnswerRecord) -> None:
    if "subject" in seen.decision.setup and seen.verdict and not isinstance(seen.verdict.result, Winner):
        raise ValueError("it is a call that was left to a person. Answer it with `consensus review` or `settle`.")


def _taken_back(seen: Draft, changed: Collection[str], now: Draft, own_times: Collection[float]) -> Iterator[str]:
    """The file may be an untouched copy, so what it changed before is not undone."""
    units = dict.fromkeys(slot.unit for slot in now.root.walk() if slot.answered and slot.answered.at in own_times)
    for unit in units:
        if unit.kind == "group" or any(outer in changed for outer in around(unit.address)):
            continue
        before = data_at(seen, unit.address)
        if before is not ABSENT and before != data_in(unit):
            yield f"“{place_of(unit)}” keeps the change that this file made earlier. Undo it with `consensus review`."
