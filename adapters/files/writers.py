"""Writing a table as text, and what the writers of every format share."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from consensus.adapters.files.values import as_json_text, distinct, inert


class Unwritable(ValueError):
    """What one format cannot hold, and another can."""

    def __init__(self, cause: str, *, column: str | None = None) -> None:
        super().__init__(cause)
        self.column = column


class Verbatim(str):
    """A cell of a CSV file, which is copied to another as it is."""


class Marked(NamedTuple):
    """A value that a workbook highlights, with a note. Other formats take the value alone."""

    value: Any
    note: str


class Suggested(NamedTuple):
    """A value that was not agreed. It stands in a column of its own, and a workbook also sets it apart by its look."""

    value: Any


class DecimalText(NamedTuple):
    """A `Decimal`, which JSON holds as text. A workbook gets it as a number."""

    value: str


def unmarked(cells: Sequence[Any]) -> list[Any]:
    return list(map(_plain, cells))


def _plain(cell: Any) -> Any:
    while isinstance(cell, Marked | Suggested | DecimalText):
        cell = cell.value
    return cell


class DelimitedWriter:
    def __init__(self, path: Path, columns: Sequence[str], separator: str, newline: str) -> None:
        self._separator, self._newline = separator, newline
        # Without the mark that this encoding begins with, Excel garbles accents.
        self._file = path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="")
        self.write(columns)

    def write(self, cells: Sequence[Any]) -> None:
        line = io.StringIO()  # Only with its own line ending does `csv` quote both kinds of line break.
        shown = [cell if isinstance(cell, Verbatim) else inert(cell) for cell in unmarked(cells)]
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
        named = {name: cell for name, cell in zip(self._columns, unmarked(cells), strict=True) if cell is not ...}
        line = as_json_text(named)
        self._file.write(f"{',' if self._rows else '['}\n{line}" if self._is_array else f"{line}\n")
        self._rows += 1

    def close(self) -> None:
        self._file.close()

    def finish(self) -> None:
        if self._is_array:
            self._file.write("\n]\n" if self._rows else "[]\n")
        self.close()
