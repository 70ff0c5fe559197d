"""A file's or a folder's rows, whatever its kind, under the header that names the columns which are needed."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from consensus.adapters.files.binary_tables import OTHER_WORKBOOKS, WORKBOOKS, WorkbookTable
from consensus.adapters.files.documents import documents_in
from consensus.adapters.files.parquet_table import PARQUET, ParquetTable
from consensus.adapters.files.text_tables import TextTable
from consensus.adapters.files.values import Cells, Line, as_text
from consensus.adapters.files.workbook_cells import NoValue
from consensus.explain import printable
from consensus.paths import real_path, user_path

_FIRST_OBJECT_OR_NOTHING = r"(?:\{|\]?$)"
# Not a header such as "[id],name". Examples: '[{"id": 1}', "[", "[]"
_OPENS_JSON_ARRAY = re.compile(rf"\[\s*{_FIRST_OBJECT_OR_NOTHING}")

MAX_ROWS_ABOVE_HEADER = 50
JSON_LINES = (".jsonl", ".ndjson")
FILE_COLUMN = "file"  # The one column of a folder.
MISSING: Any = object()

_SEPARATORS = "\t,;|"
_NO_SEPARATOR = "\x1f"  # With one column, a comma is part of the text.

_Rows = Iterable[tuple[int, list[Any], str | None]]


class NoSuchColumn(ValueError):
    """No row names every column that is needed."""


class Grid:
    """The header is the first row that names every column in `needed`, which also settles the separator or sheet."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        needed: Sequence[str],
        *,
        encoding: str = "utf-8-sig",
        has_header: bool = True,
        quotes: bool | None = None,
        sheet: str | None = None,
        ours: Collection[Path] = (),
    ) -> None:
        self.path, self.name, self.encoding = user_path(path), os.fspath(path), encoding
        self._needed, self._has_header = needed, has_header
        self.header: list[str] = []  # Empty for JSON, whose rows name their own cells.
        self.separator: str | None = None
        self.newline, self.is_json_lines = "\n", False
        self.unit = "row"  # What a row's number counts.
        self.parquet: ParquetTable | None = None
        self._header_line = 0
        self._lines: Callable[[], Iterable[Line]]
        suffix = self.path.suffix.lower()
        if sheet is not None and suffix not in WORKBOOKS:
            raise ValueError(f"--sheet is for a workbook, and {self.name} is not one. Leave it out.")
        if self.path.is_dir():
            names = documents_in(real_path(path), ours)
            self.unit = "file"
            self._open_named(lambda: ((number, {FILE_COLUMN: name}, None) for number, name in enumerate(names, 1)))
        elif self.path.exists() and not self.path.is_file():
            raise ValueError(f"{self.name} is not a file. Save the rows in one, and give its path.")
        elif suffix in OTHER_WORKBOOKS:
            raise ValueError(f"{self.name} is a kind of workbook that cannot be read. Save it as .xlsx or CSV.")
        elif suffix in WORKBOOKS:
            self._open_workbook(WorkbookTable(self.path, self.name), sheet)
        elif suffix in PARQUET:
            self._open_parquet(ParquetTable(self.path, self.name))
        else:
            self._open_text(TextTable(self.path, self.name, encoding, quotes))

    def lines(self) -> Iterator[Line]:
        """Reads the file again, and yields every row that is not blank."""
        width = len(self.header)
        for line, cells, problem in self._lines():
            if isinstance(cells, dict):
                yield line, cells, problem
            elif line > self._header_line and not self._has_only_unused_formulas(cells):
                if not problem and any(as_text(cell).strip() for cell in cells[width:] if cell is not None):
                    cure = f"Put quotes round text with {self.separator!r}." if self.separator else "Name each column."
                    problem = f"{len(cells)} cells, but {width} columns. {cure}"
                if problem and len(cells) > width:
                    cells[width - 1 :] = [(self.separator or " ").join(map(as_text, cells[width - 1 :]))]
                yield line, cells[:width] + [""] * (width - len(cells)), problem

    def _has_only_unused_formulas(self, cells: list[Any]) -> bool:
        """As where a formula was filled down beyond the last row, and has no saved value."""
        if any(as_text(cell).strip() for cell in cells if cell is not None):
            return False
        named = dict(zip(self.header, cells, strict=False))
        return not any(isinstance(_within(named, name), NoValue) for name in self._needed)

    def _open_text(self, text: TextTable) -> None:
        opening = text.opening()
        self.newline, opening, self.unit = "\r\n" if opening.endswith("\r\n") else "\n", opening.strip(), "line"
        if not opening:
            raise ValueError(f"{self.name} is empty. It needs a header and rows, or one JSON object a line.")
        if _OPENS_JSON_ARRAY.match(opening):
            items, self.unit = text.array(), "item"
            self._open_named(lambda: items)
        elif opening.startswith("{") or self.path.suffix.lower() in JSON_LINES:
            self.is_json_lines = True
            self._open_named(text.objects)
        else:
            openings = {one: list(islice(text.delimited(one), MAX_ROWS_ABOVE_HEADER + 1)) for one in ",;\t|"}
            self.separator = self._find_header(openings) if self._has_header else self._number_columns(openings)
            width = len(self.header)
            self._lines = partial(text.delimited, self.separator if width > 1 else _NO_SEPARATOR, width)

    def _open_named(self, lines: Callable[[], Iterable[Line]]) -> None:
        self._lines = lines
        first = [cells for _, cells, _ in islice(lines(), MAX_ROWS_ABOVE_HEADER) if isinstance(cells, dict)]
        if not first:
            raise ValueError(f"{self.name} is empty. Add some {self.unit}s.")
        if all(self._missing(cells) for cells in first):
            raise self._no_header(first)

    def _open_parquet(self, parquet: ParquetTable) -> None:
        self.parquet = parquet
        for name in self._needed:
            if parquet.names.count(name) > 1:
                raise ValueError(f"{self.name}: two columns are named {name!r}. Rename one.")
        self._open_named(parquet.rows)

    def _open_workbook(self, book: WorkbookTable, wanted: str | None) -> None:
        sheets = [name for name, shown in book.sheets.items() if (folded(name) == folded(wanted) if wanted else shown)]
        if not sheets:
            raise ValueError(f"{self.name} has no sheet {wanted!r}. Choose from: {printable(', '.join(book.sheets))}.")
        openings = {
            sheet: [(line, list(map(as_text, cells)), None) for line, cells, _ in first]
            for sheet, first in book.openings(sheets, MAX_ROWS_ABOVE_HEADER + 1).items()
            if first
        }
        if not openings:
            raise ValueError(f"{self.name} is empty. It needs a header and rows.")
        fitting = [
            sheet
            for sheet, rows in openings.items()
            if not self._has_header or any(not self._missing(dict.fromkeys(cells)) for _, cells, _ in rows)
        ]
        if len(fitting) > 1:
            raise ValueError(
                f"{self.name} has such rows on the sheets {printable(', '.join(fitting))}. Pick one with --sheet."
            )
        sheet = self._find_header(openings) if self._has_header else fitting[0]
        # A column may have values but no name.
        width = max(len(cells) for _, cells, _ in openings[sheet])
        if self._has_header:
            self.header += [""] * (width - len(self.header))
        else:
            self._set_numbers(width)
        self._lines = partial(book.rows, sheet, self._header_line, width)

    def _find_header(self, openings: Mapping[str, _Rows]) -> str:
        candidates = [(line, cells, source) for source, rows in openings.items() for line, cells, _ in rows]
        candidates.sort(key=lambda found: (found[0], -len(found[1])))
        for line, cells, source in candidates:
            if not self._missing(dict.fromkeys(cells)):
                self._header_line, self.header = line, list(cells)
                for name in self._needed:
                    if [folded(cell) for cell in cells].count(folded(name)) > 1:
                        raise ValueError(
                            f"{self.name}, {self.unit} {line}: two columns are named {name!r}. Rename one."
                        )
                return source
        raise self._no_header([dict.fromkeys(cells) for line, cells, _ in candidates if line < candidates[0][0] + 5])

    def _number_columns(self, openings: Mapping[str, _Rows]) -> str:
        """The separator is the one that cuts the most rows alike. A .txt file has one question a line."""
        commonest = {one: Counter(len(cells) for _, cells, _ in openings[one]).most_common(1) for one in _SEPARATORS}
        cutting = {one: found[0] for one, found in commonest.items() if found and found[0][0] > 1}
        if only := {".tsv": "\t", ".txt": "\t"}.get(self.path.suffix.lower()):
            cutting = {one: found for one, found in cutting.items() if one == only}
        best = [one for one, (_, rows) in cutting.items() if rows == max(rows for _, rows in cutting.values())]
        if len(best) > 1 and best[0] != "\t":
            raise ValueError(
                f"Either {best[0]!r} or {best[1]!r} may separate the columns of {self.name}. Add a header row."
            )
        self._set_numbers(cutting[best[0]][0] if best else 1)
        return best[0] if best else only or ","

    def _set_numbers(self, width: int) -> None:
        self.header = [str(number) for number in range(1, width + 1)]
        if missing := self._missing(dict.fromkeys(self.header)):
            raise NoSuchColumn(f"With --no-header, the columns are named 1 to {width}, and none is {missing[0]!r}.")

    def _missing(self, cells: Mapping[str, Any]) -> list[str]:
        return [name for name in self._needed if _within(cells, name) is MISSING]

    def _no_header(self, rows: Sequence[Mapping[str, Any]]) -> ValueError:
        best = min(rows, key=lambda cells: (len(self._missing(cells)), len(cells) < 2), default={})
        if self.path.suffix.lower() == ".json" and self.unit == "line" and (not self.is_json_lines or "line" in best):
            return ValueError(f"{self.name} is neither one JSON array of objects nor one object a line. Make it so.")
        return NoSuchColumn(
            f"{self.name} has no column {self._missing(best)[0]!r}. Its columns seem to be: "
            f"{printable(', '.join(name.strip() for name in best), 300)}. "
            "Name one of them or, if it has no header row, pass --no-header. If they are garbled, name its --encoding."
        )

    def cell(self, cells: Cells, name: str) -> Any:
        """`None` if the row lacks it. A workbook's cell that has an error for a value, or none, is a `ValueError`."""
        found = _within(cells if isinstance(cells, dict) else dict(zip(self.header, cells, strict=True)), name)
        if isinstance(found, NoValue):
            raise ValueError(f"{name!r} {found.problem}")
        return None if found is MISSING else found


def _within(data: Any, name: str) -> Any:
    """A name that is no column's may lead into one, as ticket.body and turns.0.text do."""
    if isinstance(data, list):
        step, dot, rest = name.partition(".")
        if not (step.isascii() and step.isdigit() and int(step) < len(data)):
            return MISSING
        return _within(data[int(step)], rest) if dot else data[int(step)]
    if not isinstance(data, Mapping):
        return MISSING
    if name in data:
        return data[name]
    by_name, wanted = {folded(key): value for key, value in data.items()}, folded(name)
    if wanted in by_name:
        return by_name[wanted]
    outer = next((key for key in by_name if wanted.startswith(f"{key}.")), None)
    return MISSING if outer is None else _within(by_name[outer], wanted[len(outer) + 1 :])


def folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
