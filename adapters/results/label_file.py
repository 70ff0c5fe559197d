"""A file of people's answers: a table of ids and labels, or a batch's results or review file that has been edited."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import Any

from consensus.adapters.files.grid import MAX_ROWS_ABOVE_HEADER, Grid, NoSuchColumn, folded
from consensus.adapters.files.values import Cells, as_data, as_nested_data, as_text
from consensus.adapters.files.workbook_cells import NoValue
from consensus.adapters.results.columns import RENAMED_ALONE
from consensus.adapters.results.comparison import Habits
from consensus.adapters.results.row_ids import ID_COLUMN, MarkedId, marked_id
from consensus.explain import printable
from consensus.journal.store import Journal
from consensus.learning.labels import decision_to_label

MAX_ZEROS = 20
MAX_PREFIXES = 5

_PREFIX = "consensus "  # As `folded` spells it.
_USUAL_GOLD = ("label", "answer")
# As pandas writes a whole number in a column with gaps. Example: "101.0"
_WHOLE_FLOAT = re.compile(r"(?P<digits>-?\d+)[.,]0+")


class LabelFile:
    """`gold` is the column of whole answers, if it has one that a person may have filled in."""

    def __init__(self, path: str, *, gold: str | None, encoding: str, sheet: str | None) -> None:
        self.grid, self.id_column = _opened(path, gold, encoding, sheet)
        rows = islice(self.grid.lines(), 0 if self.grid.header else MAX_ROWS_ABOVE_HEADER)
        columns = self.grid.header or list(dict.fromkeys(name for _, cells, _ in rows for name in cells))
        names = list(map(folded, columns))
        self._prefix = _prefix_in(names, has_our_ids=self.id_column == ID_COLUMN)
        self.is_results = self._prefix is not None
        self.gold = gold
        self.has_unread_label = False
        if gold is not None and folded(gold) not in names:
            raise ValueError(f"{path} has no column {gold!r}. Its columns are {printable(', '.join(columns), 300)}.")
        if gold is None and self.is_results:
            # A batch puts its own columns after the input's, whose labels are no reviewer's answers.
            first = next(place for place, name in enumerate(names) if name.startswith(f"{self._prefix}value"))
            self.gold = "label" if "label" in names[first:] else None
            self.has_unread_label = "label" in names and self.gold is None
        elif gold is None:
            self.gold = next((name for name in _USUAL_GOLD if name in names), None)
            if self.gold is None:
                raise ValueError(f"{path} has no column 'label' or 'answer'. Name the column of labels with --gold.")

    def gold_in(self, cells: Cells) -> Any:
        """The last column of that name, since a batch's input may have had one too."""
        found = [cell for name, cell in self._named(cells) if self.gold and folded(name) == folded(self.gold)]
        value = _usable(found[-1], self.gold or "") if found else None
        return (value.replace("\r\n", "\n").strip() or None) if isinstance(value, str) else value

    @property
    def habits(self) -> Habits:
        return Habits(has_types=self.grid.separator is None, has_decimal_commas=self.grid.separator == ";")

    def ours_in(self, cells: Cells, kind: str) -> dict[str, Any]:
        """The batch's column `kind` under "", and each column `kind.PATH` under its path."""
        named = self._named(cells)
        starts = [f"{self._prefix}{folded(kind)}"]
        if kind in RENAMED_ALONE:  # The input's columns come first, and one of them may have this name.
            named = list(dropwhile(lambda column: folded(column[0]) != f"{self._prefix}value", named))
            starts.append(f"{_PREFIX}{starts[0]}")
        found = {}
        for name, cell in named:
            start, _, path = name.strip().partition(".")
            if folded(start) in starts:
                if path.strip() in found:
                    raise ValueError(f"two columns are named {printable(name, 80)!r}. Keep one.")
                found[path.strip()] = _usable(cell, name)
        return found

    def _named(self, cells: Cells) -> list[tuple[str, Any]]:
        return list(cells.items() if isinstance(cells, dict) else zip(self.grid.header, cells, strict=True))

    def written_id(self, cells: Cells) -> str:
        return as_text(self.grid.cell(cells, self.id_column)).replace("\r\n", "\n").strip()

    def id_in(self, journal: Journal, cells: Cells) -> str | MarkedId:
        """As the journal spells it."""
        id = self.written_id(cells)
        if not id:
            raise ValueError("the id is empty. Fill it in, or remove the row.")
        marked = marked_id(id) if self.id_column == ID_COLUMN else None
        if marked and (journal.latest(marked.id) or not journal.latest(id)):
            return marked
        if not journal.latest(id):
            id = _as_it_was(id)
        if self.is_results and id.isdecimal() and (twins := _with_zeros(journal, id)):
            raise ValueError(
                f"its id may be {printable(twins[0], 80)!r}, whose zeros a spreadsheet drops. "
                "Run the batch again for a file with safer ids, and copy the answer there."
            )
        return decision_to_label(journal, id).id


def _opened(path: str, gold: str | None, encoding: str, sheet: str | None) -> tuple[Grid, str]:
    """A workbook's sheets for lists may have a column `id` too, so another is asked for beside it."""
    beside = ["faults", "consensus_faults", *([gold] if gold else _USUAL_GOLD)]
    for needed in ([ID_COLUMN], *(["id", other] for other in beside)):
        with suppress(NoSuchColumn):
            return Grid(path, needed, encoding=encoding, sheet=sheet), needed[0]
    try:
        return Grid(path, ["id"], encoding=encoding, sheet=sheet), "id"
    except NoSuchColumn as error:
        found = str(error).partition(" Name one of them")[0]
        raise ValueError(f"{found} It needs a header row with id and label, or to be a batch's output.") from None


def _prefix_in(names: Sequence[str], *, has_our_ids: bool) -> str | None:
    """A batch puts "consensus_" before the names of its columns until none is taken."""
    kinds = {name.partition(".")[0].strip() for name in names}
    longest_first = (_PREFIX * times for times in reversed(range(MAX_PREFIXES)))
    prefixes = [prefix for prefix in longest_first if f"{prefix}value" in kinds]
    sure = [prefix for prefix in prefixes if f"{prefix}faults" in kinds]
    return next(iter(sure or (prefixes if has_our_ids else ())), None)


def _usable(cell: object, column: str) -> Any:
    if isinstance(cell, NoValue):
        raise ValueError(f"{printable(column, 80)!r} {cell.problem}")
    return as_nested_data(cell) if isinstance(cell, dict | list) else as_data(cell)


def _as_it_was(id: str) -> str:
    """Less the apostrophe that keeps a spreadsheet from running it, or the fraction that one gave it."""
    if whole := _WHOLE_FLOAT.fullmatch(id):
        return whole["digits"]
    return id[1:] if id[:2] in ("'=", "'+", "'-", "'@") else id


def _with_zeros(journal: Journal, digits: str) -> list[str]:
    """The other ids that are the same number."""
    if digits.startswith("0") and digits != "0":
        return []
    return [padded for zeros in range(1, MAX_ZEROS) if journal.latest(padded := "0" * zeros + digits)]
