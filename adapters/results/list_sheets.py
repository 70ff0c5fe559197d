"""A workbook has a sheet for each list of objects. This finds the row of the results that each of its rows is of."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from consensus.adapters.files.binary_tables import WORKBOOKS, WorkbookTable
from consensus.adapters.files.grid import Grid, NoSuchColumn, folded
from consensus.adapters.files.values import as_data, as_text
from consensus.adapters.files.workbook_cells import NoValue
from consensus.adapters.files.workbook_writer import MAX_WORKBOOK_ROWS, sheet_title
from consensus.adapters.results.edited_lists import Columns, SheetRow
from consensus.adapters.results.respelling import exactly
from consensus.adapters.results.spread import DISPUTED_ROW, RESULTS_ID, RESULTS_ROW, ROW
from consensus.explain import printable

_ANOTHER = 0  # Among the lines that a row may be of: one that is not known.


class ListedRow(NamedTuple):
    row: SheetRow
    suggested: list[Any]  # Its cells that are only for reading.


class ListSheets:
    def __init__(self, results: Grid, id_column: str) -> None:
        self._results = results
        self._id_column = id_column
        self._sheets: dict[str, _ListTable] = {}

    def rows_of(self, names: Sequence[str], line: int) -> Iterator[tuple[str, list[ListedRow]]]:
        """Of the results' row on `line`, for each of its lists that has a sheet."""
        if not self._titles:
            return
        from openpyxl.workbook.child import avoid_duplicate_name

        taken = ["results"]
        for name in names:
            taken.append(title := avoid_duplicate_name(taken, sheet_title(name)))
            if folded(title) in self._titles:
                yield name, self._sheet(self._titles[folded(title)]).rows_of(line)

    def complaints(self, *, with_unread: bool) -> Iterator[str]:
        """Once every row has been read: what in the sheets belongs to none of them."""
        for title in self._titles.values():
            if title in self._sheets:
                yield from self._sheets[title].complaints
            elif with_unread:
                with suppress(NoSuchColumn, ValueError):
                    if next(self._grid(title).lines(), None):
                        yield f"the sheet {printable(title)!r} was not read. Give it the name of its list again."

    @cached_property
    def _titles(self) -> dict[str, str]:
        if self._results.path.suffix.lower() not in WORKBOOKS:
            return {}
        return {folded(title): title for title in WorkbookTable(self._results.path, self._results.name).sheets}

    def _grid(self, title: str) -> Grid:
        return Grid(self._results.name, [RESULTS_ROW, DISPUTED_ROW], sheet=title)

    def _sheet(self, title: str) -> "_ListTable":
        if title not in self._sheets:
            try:
                grid = self._grid(title)
            except NoSuchColumn:
                lost = f"{RESULTS_ROW!r} or {DISPUTED_ROW!r}"
                raise ValueError(f"the sheet {printable(title)!r} has lost its column {lost}. Put it back.") from None
            self._sheets[title] = _ListTable(title, grid, self._owners, self._results.header)
        return self._sheets[title]

    @cached_property
    def _owners(self) -> list[tuple[int, dict[str, str]]]:
        header = list(map(folded, self._results.header))
        rows = [(line, dict(zip(header, map(_text, cells), strict=True))) for line, cells, _ in self._results.lines()]
        return [(line, cells | {RESULTS_ID: cells[folded(self._id_column)]}) for line, cells in rows]


class _ListTable:
    """One list's sheet. A row names its owner by an id, by the results' first column, or by that row's number."""

    def __init__(self, title: str, grid: Grid, owners: list[tuple[int, dict[str, str]]], results: list[str]) -> None:
        self.complaints: list[str] = []
        self._title = printable(title)
        self._header = list(map(folded, grid.header))
        self._names = [name.strip() for name in grid.header]
        self._fields_end = len(self._header) - 1 - self._header[::-1].index(DISPUTED_ROW)
        if self._header[0] != RESULTS_ROW or self._header[2:3] != [ROW] or self._header[1] not in map(folded, results):
            raise ValueError(f"the first three columns of the sheet {self._title!r} have been changed. Put them back.")
        self._lines_by_id: dict[str, set[int]] = defaultdict(set)
        self._lines_by_name: dict[str, set[int]] = defaultdict(set)
        for line, cells in owners:
            self._lines_by_id[cells[RESULTS_ID]].add(line)
            self._lines_by_name[cells[self._header[1]]].add(line)
        self._only_line = owners[0][0] if len(owners) == 1 else None
        self._rows: dict[int, list[ListedRow]] = defaultdict(list)
        self._problems: dict[int, str] = {}  # By the owner's line.
        self._read([(line, list(cells)) for line, cells, _ in grid.lines()])

    def rows_of(self, line: int) -> list[ListedRow]:
        if line in self._problems:
            raise ValueError(self._problems[line])
        return self._rows[line]

    def _read(self, lines: list[tuple[int, list[Any]]]) -> None:
        if len(lines) >= MAX_WORKBOOK_ROWS:
            raise ValueError(f"the sheet {self._title!r} goes on in another. Use `consensus review`.")
        named = [self._owners_of(cells) for _, cells in lines]
        above, below = _nearest(named), _nearest(named[::-1])[::-1]
        for (line, cells), owners, before, after in zip(lines, named, above, below, strict=True):
            where = f"row {line} of the sheet {self._title!r}"
            if owners is None:
                owners = self._between(before, after)
            if len(owners) == 1 and _ANOTHER not in owners:
                self._add(min(owners), cells, where)
                continue
            problem = f"{where} does not say which row of the results it is of. Copy its column {self._names[1]!r}"
            problem += f" from there, and leave {RESULTS_ID!r} empty."
            self._problems |= dict.fromkeys(owners, problem)
            if owners <= {_ANOTHER} and not self._id_in(cells):  # With an id, its row of the results has been deleted.
                self.complaints.append(problem)

    def _between(self, before: set[int], after: set[int]) -> set[int]:
        """A row that was put in with no names has an owner only where its neighbours leave no doubt."""
        if self._only_line is not None:
            return {self._only_line}
        return (before or {_ANOTHER}) | (after or {_ANOTHER})

    def _id_in(self, cells: list[Any]) -> str:
        return _text(cells[self._header.index(RESULTS_ID)]) if RESULTS_ID in self._header else ""

    def _owners_of(self, cells: list[Any]) -> set[int] | None:
        """The lines that it may be of, or `None` if it names none."""
        id, number, name = self._id_in(cells), as_data(cells[0]), _text(cells[1])
        by_name = self._lines_by_name.get(name, set()) if name else set()
        if id:
            by_id = self._lines_by_id.get(id, set())
            return by_id if by_id & by_name else by_id | by_name
        if len(by_name) > 1 and number in by_name:
            return {number}
        return by_name if name else None

    def _add(self, owner: int, cells: list[Any], where: str) -> None:
        end = self._fields_end
        if broken := [cell for cell in cells[3 : end + 1] if isinstance(cell, NoValue)]:
            self._problems[owner] = f"a cell in {where} {broken[0].problem}"
            return
        data = list(map(as_data, cells))
        number = exactly(data[2])
        content = Columns(zip(self._names[3:end], data[3:end], strict=True))
        row = SheetRow(None if number is None else float(number), content, data[end])
        beside = zip(self._header[end:], data[end:], strict=True)
        self._rows[owner].append(ListedRow(row, [cell for name, cell in beside if name.startswith("suggested.")]))


def _nearest(owners: Sequence[set[int] | None]) -> list[set[int]]:
    """For each row, those of the last one above it that names any."""
    found: list[set[int]] = []
    last: set[int] = set()
    for own in owners:
        found.append(last)
        last = last if own is None else own
    return found


def _text(cell: Any) -> str:
    return as_text(cell).strip()
