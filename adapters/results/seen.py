"""The record that a file's row shows, which need not be as it is now."""

from functools import partial

from consensus.adapters.files.values import Cells
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.results.label_file import LabelFile
from consensus.adapters.results.respelling import is_as_written
from consensus.adapters.results.row_ids import MarkedId
from consensus.answers.forms.form import is_blank
from consensus.journal.edits import Edit, history, standing_edit
from consensus.journal.store import Journal
from consensus.learning.labels import decision_to_label


def record_seen(journal: Journal, file: LabelFile, cells: Cells) -> AnswerRecord:
    id = file.id_in(journal, cells)
    if isinstance(id, MarkedId):
        return _marked(journal, id)
    latest = decision_to_label(journal, id)
    if not file.is_results:
        return AnswerRecord(journal, latest, None)
    # Only the files of 0.1.0 leave a later try or a label unmarked.
    tries = journal.generations(id) if latest.generation > 1 else [latest]
    decision = [one for one in tries if one.generation == 1 or one.is_older][-1]
    if file.ours_in(cells, "decided_by").get("") == "person":
        return AnswerRecord(journal, decision, journal.read(partial(standing_edit, id=id, before=1)))
    record = AnswerRecord(journal, decision, None)
    disputed = file.ours_in(cells, "disputed").get("")
    if decision.generation > 1 and not is_blank(disputed) and not is_as_written(record.shown.disputed, disputed):
        raise ValueError("it was decided again after this file was written. Use `consensus review`.")
    return record


def _marked(journal: Journal, mark: MarkedId) -> AnswerRecord:
    def is_meant(edit: Edit) -> bool:
        return edit.version == mark.version and not edit.is_blind_draft

    decision_to_label(journal, mark.id)
    decision = next((one for one in journal.generations(mark.id) if one.generation == mark.generation), None)
    edit = None if mark.version is None else journal.read(lambda db: next(filter(is_meant, history(db, mark.id)), None))
    if decision is None or (mark.version is not None and edit is None):
        raise ValueError("it comes from another journal, or its id was altered. Name the journal that it came from.")
    return AnswerRecord(journal, decision, edit)
