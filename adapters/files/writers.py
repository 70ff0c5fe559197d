"""Writing a table: as text, as a workbook (extra `xlsx`) or as Parquet (extra `parquet`)."""

import csv
import io
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from consensus.adapters.files.values import as_data, as_json_text, as_text, inert
from consensus.answers.canonical import storable
from consensus.errors import require_extra

MAX_WORKBOOK_ROWS = 1_048_575
MAX_WORKBOOK_CHARS = 32_767
_MAX_NOTE_CHARS = 2000
# Example: "\x00"
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Excel would read it as one character. Example: "_x1080_"
_INSIDE_AN_ESCAPE = re.compile("(?<=_)(?=x[0-9A-Fa-f]{4}_)")
# Example: "2026/01"
_NOT_IN_A_TITLE = re.compile(r"[^\w .-]")
_DISPUTED_COLOUR = "FFFFE699"


class Verbatim(str):
    """A cell of a CSV file, which is copied to another as it is."""


class Marked(NamedTuple):
    """A value that a workbook highlights, with a note. Other formats take the value alone."""

    value: Any
    note: str


def _unmarked(cells: Sequence[Any]) -> list[Any]:
    return [cell.value if isinstance(cell, Marked) else cell for cell in cells]


def distinct(names: Sequence[str]) -> list[str]:
    """For formats that find a cell by its column's name. A second Label becomes Label_2."""
    taken, found = set(names), dict[str, None]()
    for name in names:
        unique, number = name, 1
        while unique in found or (number > 1 and unique in taken):
            unique = f"{name}_{(number := number + 1)}"
        found[unique] = None
    return list(found)


class DelimitedWriter:
    def __init__(self, path: Path, columns: Sequence[str], separator: str, newline: str) -> None:
        self._separator, self._newline = separator, newline
        # Without the mark that this encoding begins with, Excel garbles accents.
        self._file = path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
        self.write(columns)

    def write(self, cells: Sequence[Any]) -> None:
        line = io.StringIO()  # Only with its own line ending does `csv` quote both kinds of line break.
        shown = [cell if isinstance(cell, Verbatim) else inert(cell) for cell in _unmarked(cells)]
        csv.writer(line, delimiter=self._separator).writerow(shown)
        self._file.write(line.getvalue().removesuffix("\r\n") + self._newline)

    def close(self) -> None:
        self._file.close()

    finish = close


class JsonWriter:
    """JSON Lines, or one array."""

    def __init__(self, path: Path, columns: Sequence[str], *, is_array: bool) -> None:
        self._columns, self._is_array, self._rows = distinct(columns), is_array, 0
        self._file = path.open("w", encoding="utf-8", errors="backslashreplace", newline="")

    def write(self, cells: Sequence[Any]) -> None:
        """A cell that is `...` was not in the row."""
        named = {name: cell for name, cell in zip(self._columns, _unmarked(cells), strict=True) if cell is not ...}
        line = as_json_text({name: as_data(cell) for name, cell in named.items()})
        self._file.write(f"{',' if self._rows else '['}\n{line}" if self._is_array else f"{line}\n")
        self._rows += 1

    def close(self) -> None:
        self._file.close()

    def finish(self) -> None:
        self._file.write("\n]\n" if self._is_array else "")
        self.close()


class WorkbookWriter:
    """Until `finish`, the rows wait in files in the folder `scratch`."""

    def __init__(self, path: Path, columns: Sequence[str], scratch: Path) -> None:
        require_extra("xlsx", "openpyxl")
        import openpyxl

        self._path, self._book = path, openpyxl.Workbook(write_only=True)
        self._scratch = scratch
        self._sheets: dict[str | None, Any] = {}
        self.cells_cut = 0
        self.add_sheet(None, columns)

    def add_sheet(self, name: str | None, columns: Sequence[str]) -> None:
        from openpyxl.styles import Font
        from openpyxl.utils import get_column_letter

        sheet = self._sheets[name] = self._book.create_sheet(sheet_title(name or "results"))
        sheet.freeze_panes = "A2"
        for number, column in enumerate(columns, 1):
            sheet.column_dimensions[get_column_letter(number)].width = min(40, max(20, len(column) + 3))
        header = [self._cell(sheet, column) for column in columns]
        for cell in header:
            cell.font = Font(name="Calibri", bold=True)
        with _temporary_files_in(self._scratch):
            sheet.append(header)

    def write(self, cells: Sequence[Any], sheet: str | None = None) -> None:
        self._sheets[sheet].append([self._cell(self._sheets[sheet], cell) for cell in cells])

    def _cell(self, sheet: Any, value: Any) -> Any:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.comments import Comment
        from openpyxl.styles import PatternFill

        if isinstance(value, Marked):
            cell = self._cell(sheet, value.value)
            cell.fill = PatternFill("solid", fgColor=_DISPUTED_COLOUR)
            note = _INSIDE_AN_ESCAPE.sub("x005F_", _in_xml(value.note[:_MAX_NOTE_CHARS]))
            cell.comment = Comment(note, "consensus", height=160, width=420)
            return cell
        # A spreadsheet keeps 15 digits, and knows no time zone.
        is_number = isinstance(value, int | float | Decimal) and -1e15 < value < 1e15
        if is_number or (isinstance(value, date | time | timedelta) and getattr(value, "tzinfo", None) is None):
            return WriteOnlyCell(sheet, value)
        text = _in_xml(as_text(value))
        if len(text) > MAX_WORKBOOK_CHARS:
            self.cells_cut, text = self.cells_cut + 1, text[: MAX_WORKBOOK_CHARS - 1] + "…"
        cell = WriteOnlyCell(sheet, _unaltered(text) or None)
        if text:
            cell.data_type = "s"  # Or text that starts with "=" would be a formula.
        return cell

    def close(self) -> None:
        for sheet in self._sheets.values():
            if not sheet.closed:
                sheet.close()

    def finish(self) -> None:
        with _temporary_files_in(self._scratch):
            self._book.save(self._path)


@contextmanager
def _temporary_files_in(folder: Path) -> Iterator[None]:
    """openpyxl has no setting for this, and a kill would leave the user's rows in the system's folder."""
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = usual


def _unaltered(text: str) -> Any:
    """What looks like an escape is cut in two. Escaping it would serve Excel, but pandas would show the escape."""
    from openpyxl.cell.rich_text import CellRichText

    pieces = _INSIDE_AN_ESCAPE.split(text)
    return CellRichText(*pieces) if len(pieces) > 1 else text


def sheet_title(name: str) -> str:
    return _NOT_IN_A_TITLE.sub("_", name)[:28]


def _in_xml(text: str) -> str:
    return _NOT_IN_XML.sub("\ufffd", storable(text))


class ParquetWriter:
    """A column's type is known only once all of it is, so the rows wait in memory. Those in `types` keep theirs."""

    def __init__(self, path: Path, columns: Sequence[str], types: Mapping[str, Any]) -> None:
        require_extra("parquet", "pyarrow")
        self._path, self._types = path, types
        self._columns: dict[str, list[Any]] = {name: [] for name in distinct(columns)}

    def write(self, cells: Sequence[Any]) -> None:
        for column, cell in zip(self._columns.values(), _unmarked(cells), strict=True):
            column.append(cell)

    def close(self) -> None:
        self._columns.clear()

    def finish(self) -> None:
        import pyarrow
        from pyarrow import parquet

        def array(name: str, values: list[Any]) -> Any:
            kinds = {type(value) for value in values if value is not None}
            if name in self._types or kinds == {int, float} or (len(kinds) == 1 and not kinds & {dict, list}):
                with suppress(ValueError, OverflowError):
                    return pyarrow.array(values, self._types.get(name))
            return pyarrow.array([None if value is None else storable(as_text(value)) for value in values], "string")

        table = pyarrow.table({storable(name): array(name, values) for name, values in self._columns.items()})
        with self._path.open("wb") as file:
            parquet.write_table(table, file)
