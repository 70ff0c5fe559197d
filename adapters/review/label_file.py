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
from consensus.errors import Forgotten
from consensus.journal.store import Journal, Stored
from consensus.learning.labels import decision_to_label
from consensus.protocols.fields.parts import is_blank

ID_COLUMN = "consensus_id"  # A review file has it, unless the rows' own column "id" names their decisions.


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
        prefixes = (name.removesuffix("tally") for name in names if name.endswith("tally"))
        self._prefix = max((p for p in prefixes if {f"{p}value", f"{p}faults"} <= names), key=len, default=None)
        self.is_review_file = self._prefix is not None
        if not self.is_review_file and "label" not in map(folded, self._columns):
            raise ValueError(f"{path} has no column 'label', and is not a batch's review file. Add the column.")
        self._lists = ListSheets(self.grid)

    def rows(self, journal: Journal, *, reads_label: bool = True) -> Iterator[Filled]:
        for line, cells, problem in self.grid.lines():
            try:
                yield Filled(line, problem=problem) if problem else self._row(journal, line, cells, reads_label)
            except (ValueError, Forgotten) as error:
                yield Filled(line, problem=str(error))

    def _cell(self, cells: Cells, name: str) -> Any:
        value = as_data(self.grid.cell(cells, name))
        value = value.replace("\r\n", "\n").strip() if isinstance(value, str) else value
        return None if value == "" else value

    def _row(self, journal: Journal, line: int, cells: Cells, reads_label: bool) -> Filled:
        """What a person wrote into the batch's own columns counts before a column `label`."""
        id, label, prefix = as_text(self._cell(cells, self._id)), self._cell(cells, "label"), self._prefix
        value = None if prefix is None else self._cell(cells, f"{prefix}value")
        if prefix is not None and self._cell(cells, f"{prefix}reason") == "bad_row" and value is None:
            return Filled(line)
        if value is None and prefix is not None and not is_blank(self._cell(cells, f"{prefix}disputed")):
            value = self._from_fields(_decision(journal, id), line, cells)
        if value is None and (value := label if reads_label else None) is None:
            return Filled(line)
        return Filled(line, _decision(journal, id), value)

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


def _decision(journal: Journal, id: str) -> Stored:
    """A CSV file has an apostrophe before an id that a spreadsheet would run."""
    if not id:
        raise ValueError("the id is empty. Fill it in, or remove the row.")
    return journal.latest(id) or decision_to_label(journal, id[1:] if id[:2] in ("'=", "'+", "'-", "'@") else id)
