"""All of a journal's results as one table, as a batch would write them. The journal lacks the input's other columns."""

import json
from collections.abc import Iterable
from contextlib import closing, suppress
from operator import itemgetter
from pathlib import Path

from consensus.adapters.files.workbook_writer import WorkbookWriter
from consensus.adapters.files.writers import DelimitedWriter
from consensus.adapters.records.naming import name_of
from consensus.adapters.records.record import LiveRecord
from consensus.adapters.results.columns import AddedColumns
from consensus.adapters.results.row_ids import ID_COLUMN, row_id
from consensus.adapters.results.spread import DISPUTED_ROW, RESULTS_ID, RESULTS_ROW, ROW, Spread, stored_spread
from consensus.errors import Forgotten
from consensus.journal.additions import SURVEY_PREFIX
from consensus.journal.exhibits import exhibit_of
from consensus.journal.settlements import settlement_of
from consensus.journal.store import Journal
from consensus.learning.answers import fields_schema
from consensus.outcome import outcome_of
from consensus.stored_setup import StoredSetup

_OWN_COLUMNS = ("name", "text")

_Heading = tuple[bool, str]  # Of a list's sheet: whether it stands after the fields, and its name.


def export(journal: Journal, path: Path) -> None:
    """As a workbook or as CSV, by the suffix. A workbook's rows wait in the same folder."""
    ids: dict[str, None] = {}
    kinds: dict[str, AddedColumns] = {}
    for decision in journal.decisions():
        if decision.verdict is not None and not decision.id.startswith(SURVEY_PREFIX):
            ids[decision.id] = None
            if (kind := _kind_of(decision.setup)) not in kinds:
                kinds[kind] = _columns_for(decision.setup)
    names = list(dict.fromkeys(name for added in kinds.values() for name in added.names))
    names.sort(key=lambda name: not name.startswith("value."))
    lists = _list_columns(kinds.values())
    with closing(_writer(path, [*_OWN_COLUMNS, *names, ID_COLUMN], lists)) as writer:
        line = 1
        for id in ids:
            with suppress(Forgotten):
                record = LiveRecord(journal, id)
                added = kinds.get(_kind_of(record.decision.setup))
                if added is None or record.verdict is None:  # It is being decided anew just now.
                    continue
                cells, list_rows = added.cells(outcome_of(id, record.verdict, ()), record)
                if settled := settlement_of(journal, id):
                    cells |= {"reason": "allowed" if settled.allow else "denied", "checked_by": settled.by}
                name = name_of(record.decision, exhibit_of(journal, id))
                writer.write([*name, *map(cells.get, names), row_id(record)])
                line += 1
                if isinstance(writer, WorkbookWriter):
                    for sheet, (number, *row) in list_rows:
                        own = dict(zip(_keys_of(added.lists[sheet]), row, strict=True))
                        writer.write([line, name.title, number, *map(own.get, lists[sheet]), row_id(record)], sheet)
        writer.finish()


def _kind_of(setup: StoredSetup) -> str:
    """Answers of one kind have the same columns."""
    if stored_spread(setup) == Spread():
        return json.dumps(["ranking" in setup["answer"], _has_probability(setup)])
    return json.dumps([setup["answer"], _has_probability(setup)])


def _has_probability(setup: StoredSetup) -> bool:
    return setup["rule"]["name"] == "calibrated" and "none" in setup["rule"]["settings"]


def _columns_for(setup: StoredSetup) -> AddedColumns:
    is_by_fields = fields_schema(setup) is not None
    is_ranking = "ranking" in setup["answer"]
    return AddedColumns(
        stored_spread(setup),
        is_by_fields=is_by_fields,
        is_in_parts=is_by_fields or is_ranking,
        has_labels=True,
        candidates=() if is_ranking else None,
        has_probability=_has_probability(setup),
    )


def _keys_of(headings: list[str]) -> list[_Heading]:
    """All but the row's number. A field may have the name of any other column."""
    fields_end = len(headings) - 1 - headings[::-1].index(DISPUTED_ROW)
    return [(place >= fields_end, name) for place, name in enumerate(headings)][1:]


def _list_columns(kinds: Iterable[AddedColumns]) -> dict[str, list[_Heading]]:
    """Lists of one name share a sheet, in which all their fields come first."""
    found: dict[str, dict[_Heading, None]] = {}
    for added in kinds:
        for sheet, headings in added.lists.items():
            found.setdefault(sheet, {}).update(dict.fromkeys(_keys_of(headings)))
    return {sheet: sorted(keys, key=itemgetter(0)) for sheet, keys in found.items()}


def _writer(path: Path, header: list[str], lists: dict[str, list[_Heading]]) -> WorkbookWriter | DelimitedWriter:
    if path.suffix != ".xlsx":
        return DelimitedWriter(path, header, ",", "\r\n")
    book = WorkbookWriter(path, header, path.parent)
    for sheet, names in lists.items():
        book.add_sheet(sheet, [RESULTS_ROW, _OWN_COLUMNS[0], ROW, *(name for _, name in names), RESULTS_ID])
    return book
