"""Labels from a table with the columns id and label, or from a batch's review file that a person has filled in."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from consensus.adapters.files.grid import MAX_ROWS_ABOVE_HEADER, Grid, NoSuchColumn, folded
from consensus.adapters.files.values import Cells, as_data, as_text
from consensus.adapters.review.cells import FieldCells
from consensus.adapters.review.filled_fields import ListSheets, filled_object
from consensus.adapters.review.row_ids import ID_COLUMN, marked_id
from consensus.errors import Forgotten
from consensus.explain import printable
from consensus.journal.questions import is_still_asked
from consensus.journal.store import Journal, Stored
from consensus.learning.labels import decision_to_label
from consensus.protocols.fields.parts import is_blank

MAX_ZEROS = 20


class Filled(NamedTuple):
    """A row with a label or a `problem`. With neither, it was left blank."""

    line: int
    decision: Stored | None = None
    label: Any = None
    problem: str | None = None


class LabelFile:
    def __init__(self, path: str, *, encoding: str = "utf-8-sig", sheet: str | None = None) -> None:
        self.grid, self._id = _opened(path, encoding, sheet)
        rows = islice(self.grid.lines(), 0 if self.grid.header else MAX_ROWS_ABOVE_HEADER)
        self._columns = list(dict.fromkeys([*self.grid.header, *(name for _, cells, _ in rows for name in cells)]))
        # A batch puts "consensus_" before the names of its columns until none is taken.
        names = {name.strip().casefold() for name in self._columns}
        prefixes = (name.removesuffix("tally") for name in sorted(names) if name.endswith("tally"))
        self._prefix = max((p for p in prefixes if {f"{p}value", f"{p}faults"} <= names), key=len, default=None)
        self.is_review_file = self._prefix is not None
        if not self.is_review_file and "label" not in map(folded, self._columns):
            raise ValueError(f"{path} has no column 'label', and is not a batch's review file. Add the column.")
        self._lists = ListSheets(self.grid)
        # A batch puts its own columns after the input's, whose labels are no reviewer's answers.
        order = list(map(folded, self.grid.header or self._columns))
        added = order[order.index(folded(f"{self._prefix}value")) :] if self.is_review_file else order
        self._reads_label = "label" in added
        self.has_unread_label = "label" in order and not self._reads_label

    def rows(self, journal: Journal) -> Iterator[Filled]:
        for line, cells, problem in self.grid.lines():
            try:
                yield Filled(line, problem=problem) if problem else self._row(journal, line, cells)
            except (ValueError, Forgotten) as error:
                yield Filled(line, problem=str(error))

    def _cell(self, cells: Cells, name: str) -> Any:
        return _cleaned(self.grid.cell(cells, name))

    def _row(self, journal: Journal, line: int, cells: Cells) -> Filled:
        """What a person wrote into the batch's own columns counts before a column `label`."""
        id, prefix = as_text(self._cell(cells, self._id)), self._prefix
        value = None if prefix is None else self._cell(cells, f"{prefix}value")
        if prefix is not None and self._cell(cells, f"{prefix}reason") == "bad_row" and value is None:
            return Filled(line)
        if value is None and prefix is not None and not is_blank(self._cell(cells, f"{prefix}disputed")):
            value = self._from_fields(self._decision(journal, id), line, cells)
        if value is None and self._reads_label:
            value = self._added_label(cells)
        if value is None:
            return Filled(line)
        decision = self._decision(journal, id)
        if not journal.read(lambda db: is_still_asked(db, decision.id, decision.generation)):
            raise ValueError("its question has changed since this file was written. Fill in the new review file.")
        return Filled(line, decision, value)

    def _added_label(self, cells: Cells) -> Any:
        """The last of that name, since the input may have one too."""
        if isinstance(cells, dict):
            names, values = list(cells), list(cells.values())
        else:
            names, values = self.grid.header, cells
        last = next((place for place in reversed(range(len(names))) if folded(names[place]) == "label"), None)
        return None if last is None else _cleaned(values[last])

    def _decision(self, journal: Journal, id: str) -> Stored:
        """The decision that the person saw, which need not be the id's latest."""
        if not id:
            raise ValueError("the id is empty. Fill it in, or remove the row.")
        marked = marked_id(id) if self._id == ID_COLUMN else None
        if marked and (journal.latest(marked[0]) or not journal.latest(id)):
            return _generation(journal, *marked)
        if self.is_review_file and id.isdecimal() and (twins := _with_zeros(journal, id)):
            raise ValueError(
                f"its id may be {printable(twins[0], 80)!r}, whose zeros a spreadsheet drops. "
                "Run the batch again for a review file with safer ids, and copy the answer there."
            )
        # A CSV file has an apostrophe before an id that a spreadsheet would run.
        unquoted = id[1:] if id[:2] in ("'=", "'+", "'-", "'@") else id
        latest = journal.latest(id) or decision_to_label(journal, unquoted)
        if not self.is_review_file or latest.generation == 1:
            return latest
        # Only an older release's file leaves a later generation unmarked.
        return [one for one in journal.generations(latest.id) if one.generation == 1 or one.is_older][-1]

    def _from_fields(self, decision: Stored, line: int, cells: Cells) -> Any:
        if (fields := FieldCells.of(decision)) is None:
            return None
        start = f"{self._prefix}value."
        named = cells if isinstance(cells, dict) else dict(zip(self.grid.header, cells, strict=True))
        written = {
            name[len(start) :]: as_data(cell) for name, cell in named.items() if name.casefold().startswith(start)
        }
        written |= self._lists.cells(fields, list(written), line, cells)
        found = filled_object(fields, written, may_correct=self._lists.is_workbook)
        if found is not None and decision.generation > 1 and not self._is_current(cells, fields.disputed):
            raise ValueError("it was decided again after this file was written. Use `consensus review`.")
        return found

    def _is_current(self, cells: Cells, disputed: Mapping[str, Any]) -> bool:
        return json.dumps(disputed, ensure_ascii=False).startswith(
            as_text(self._cell(cells, f"{self._prefix}disputed")).removesuffix("…")
        )


def _opened(path: str, encoding: str, sheet: str | None) -> tuple[Grid, str]:
    """A workbook's sheets for lists have ids too, so another column is asked for beside it."""
    for needed in ([ID_COLUMN], ["id", "tally"], ["id", "consensus_tally"]):
        with suppress(NoSuchColumn):
            return Grid(path, needed, encoding=encoding, sheet=sheet), needed[0]
    try:
        return Grid(path, ["id", "label"], encoding=encoding, sheet=sheet), "id"
    except NoSuchColumn as error:
        found = str(error).partition(" Name one of them")[0]
        raise ValueError(f"{found} It needs a header row with id and label, or to be a batch's review file.") from None


def _cleaned(cell: object) -> Any:
    value = as_data(cell)
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip() or None
    return value


def _with_zeros(journal: Journal, digits: str) -> list[str]:
    """The other ids that are the same number."""
    if digits.startswith("0") and digits != "0":
        return []
    return [padded for zeros in range(1, MAX_ZEROS) if journal.latest(padded := "0" * zeros + digits)]


def _generation(journal: Journal, id: str, number: int) -> Stored:
    latest = decision_to_label(journal, id)
    if latest.generation == number:
        return latest
    for decision in journal.generations(id):
        if decision.generation == number:
            return decision
    raise ValueError("it comes from another journal, or its id was altered. Name the journal that the batch wrote.")
