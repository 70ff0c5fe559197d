"""Writing a workbook (extra `xlsx`)."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

from consensus.adapters.files.values import Numeral, as_double, as_text, encodable
from consensus.adapters.files.workbook_cells import MAX_COLUMNS
from consensus.adapters.files.writers import DecimalText, Marked, Suggested, Unwritable
from consensus.errors import require_extra

MAX_WORKBOOK_ROWS = 1_048_575  # Below the header.
MAX_WORKBOOK_CHARS = 32_767
_MAX_NOTE_CHARS = 2000
_DIGITS_KEPT = 15
_TOO_LARGE: int = 10**_DIGITS_KEPT
_FIRST_YEAR = 1900
_LONGEST_DURATION = timedelta(days=2_958_465)  # A duration is stored as a date is, and this one ends in 9999.

_CONTROL = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
# Example: "\x00"
_NOT_IN_XML = re.compile(_CONTROL)
# Excel would read it as one character. Example: "_x1080_"
_INSIDE_AN_ESCAPE = re.compile(f"(?<=_)(?=x[0-9A-Fa-f]{{4}}(?:_|{_CONTROL}))")
# Example: "2026/01"
_NOT_IN_A_TITLE = re.compile(r"[^\w .-]")
_DISPUTED_COLOUR = "FFFFE699"
_SUGGESTED_COLOUR = "FFF8CBAD"


@dataclass
class _OpenSheet:
    sheet: Any
    columns: Sequence[str]
    rows: int = 0


class WorkbookWriter:
    """Until `finish`, the rows wait in files in the folder `scratch`."""

    def __init__(self, path: Path, columns: Sequence[str], scratch: Path) -> None:
        require_extra("xlsx", "openpyxl")
        import openpyxl

        if len(columns) > MAX_COLUMNS:
            raise Unwritable(f"it would have {len(columns):,} columns, and a workbook holds {MAX_COLUMNS:,}")
        self._path, self._book = path, openpyxl.Workbook(write_only=True)
        self._scratch = scratch
        self._sheets: dict[str | None, _OpenSheet] = {}
        self.cells_cut = 0
        self.add_sheet(None, columns)

    def add_sheet(self, name: str | None, columns: Sequence[str]) -> None:
        from openpyxl.styles import Font
        from openpyxl.utils import get_column_letter

        sheet = self._book.create_sheet(sheet_title(name or "results"))
        self._sheets[name] = _OpenSheet(sheet, columns)
        sheet.freeze_panes = "A2"
        for number, column in enumerate(columns, 1):
            sheet.column_dimensions[get_column_letter(number)].width = min(40, max(20, len(column) + 3))
        header = [self._cell(sheet, column) for column in columns]
        for cell in header:
            cell.font = Font(name="Calibri", bold=True)
        with _temporary_files_in(self._scratch):
            sheet.append(header)

    def write(self, cells: Sequence[Any], sheet: str | None = None) -> None:
        """Seats decide how long their lists are, so a full sheet goes on in another."""
        if self._sheets[sheet].rows == MAX_WORKBOOK_ROWS:
            self.add_sheet(sheet, self._sheets[sheet].columns)
        target = self._sheets[sheet]
        target.sheet.append([self._cell(target.sheet, cell) for cell in cells])
        target.rows += 1

    def _cell(self, sheet: Any, value: Any) -> Any:
        from openpyxl.cell import WriteOnlyCell
        from openpyxl.comments import Comment
        from openpyxl.styles import Font, PatternFill

        if isinstance(value, Suggested):
            cell = self._cell(sheet, value.value)
            cell.fill = PatternFill("solid", fgColor=_SUGGESTED_COLOUR)
            cell.font = Font(name="Calibri", italic=True)
            return cell
        if isinstance(value, Marked):
            cell = self._cell(sheet, value.value)
            cell.fill = PatternFill("solid", fgColor=_DISPUTED_COLOUR)
            note = _NOT_IN_XML.sub("\ufffd", encodable(value.note[:_MAX_NOTE_CHARS]))
            cell.comment = Comment(_INSIDE_AN_ESCAPE.sub("x005F_", note), "consensus", height=160, width=420)
            return cell
        if isinstance(value, DecimalText):
            cell = self._cell(sheet, Decimal(value.value))
            if places := len(value.value.partition(".")[2]):
                cell.number_format = "0." + "0" * min(places, _DIGITS_KEPT)
            return cell
        if isinstance(value, bool) or _fits_as_a_time(value):
            return WriteOnlyCell(sheet, value)
        if _fits_as_a_number(as_double(value)):
            cell = WriteOnlyCell(sheet, str(value))  # Given a float, openpyxl would drop its 17th digit.
            cell.data_type = "n"
            return cell
        text = encodable(as_text(value))
        if _length(text) > MAX_WORKBOOK_CHARS:
            self.cells_cut += 1
            text = _cut(text)
        cell = WriteOnlyCell(sheet, _unaltered(text) or None)
        if text:
            cell.data_type = "s"  # Or text that starts with "=" would be a formula.
        return cell

    def close(self) -> None:
        for sheet in self._book.worksheets:
            if not sheet.closed:
                sheet.close()

    def finish(self) -> None:
        with _temporary_files_in(self._scratch):
            self._book.save(self._path)


def check_length(value: object, *, column: str) -> None:
    if (length := _length(encodable(as_text(value)))) > MAX_WORKBOOK_CHARS:
        cause = f"it has {length:,} characters, and a workbook's cell holds {MAX_WORKBOOK_CHARS:,}"
        raise Unwritable(cause, column=column)


def _length(text: str) -> int:
    """Excel counts an emoji as two."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def _cut(text: str) -> str:
    kept = text.encode("utf-16-le")[: 2 * (MAX_WORKBOOK_CHARS - 1)]
    return kept.decode("utf-16-le", errors="ignore") + "…"


def _fits_as_a_number(value: object) -> bool:
    """A spreadsheet's numbers are doubles, of which it shows 15 digits."""
    if isinstance(value, Numeral) or not isinstance(value, int | float | Decimal):
        return False
    if isinstance(value, Decimal) and Decimal(f"{value:.{_DIGITS_KEPT}g}") != value:
        return False
    return -_TOO_LARGE < value < _TOO_LARGE


def _fits_as_a_time(value: object) -> bool:
    """A spreadsheet counts milliseconds from 1900, and knows no time zone."""
    if isinstance(value, timedelta):
        return value.microseconds % 1000 == 0 and timedelta() <= value < _LONGEST_DURATION
    if not isinstance(value, date | time) or getattr(value, "tzinfo", None) is not None:
        return False
    is_too_early = isinstance(value, date) and value.year < _FIRST_YEAR
    return not is_too_early and getattr(value, "microsecond", 0) % 1000 == 0


@contextmanager
def _temporary_files_in(folder: Path) -> Iterator[None]:
    """openpyxl has no setting for this, and a kill would leave the user's rows in the system's folder."""
    usual, tempfile.tempdir = tempfile.tempdir, str(folder)
    try:
        yield
    finally:
        tempfile.tempdir = usual


def _unaltered(text: str) -> Any:
    """What XML cannot hold is escaped, as Excel does.

    What only looks like an escape is cut in two. Escaping that would serve Excel, but pandas would show the escape.
    """
    from openpyxl.cell.rich_text import CellRichText

    pieces = [_NOT_IN_XML.sub(_escaped, piece) for piece in _INSIDE_AN_ESCAPE.split(text)]
    return text if pieces == [text] else CellRichText(*pieces)


def _escaped(control: re.Match[str]) -> str:
    return f"_x{ord(control[0]):04X}_"


def sheet_title(name: str) -> str:
    return _NOT_IN_A_TITLE.sub("_", name)[:28]
