"""The rows of workbooks (extra `xlsx`)."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from consensus.adapters.files.merged_cells import MergedRange, merges_in, with_merged_values
from consensus.adapters.files.unpacking import BYTES_FOR_A_CELL, Unpacking, reading
from consensus.adapters.files.workbook_archive import Element, WorkbookArchive
from consensus.adapters.files.workbook_cells import (
    CellReader,
    NoValue,
    SharedTexts,
    check_row_size,
    number_formats,
    unescaped,
)
from consensus.errors import require_extra

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")

_SheetRow = tuple[int, list[Any], str | None]


class WorkbookTable:
    def __init__(self, path: Path, name: str) -> None:
        require_extra("xlsx", "openpyxl")
        self._name = name
        self.sheets: dict[str, bool] = {}  # Whether each is shown.
        self._parts: dict[str, str] = {}
        self._merges: dict[str, list[MergedRange]] = {}
        self._settings: dict[str, str] = {}
        with reading(name, "a workbook"):
            self._archive = WorkbookArchive(path)
            self._read_contents()

    def _read_contents(self) -> None:
        main = {link.kind: link.part for link in self._archive.links("").values()}["officeDocument"]
        self._links = self._archive.links(main)
        for tag, attributes, _ in self._archive.elements(main):
            if tag in ("workbookPr", "calcPr"):
                self._settings |= attributes
            elif tag == "sheet":
                link = self._links.get(next((id for key, id in attributes.items() if key.endswith(":id")), ""))
                if link and link.kind == "worksheet":
                    title = unescaped(attributes["name"])
                    self.sheets[title] = attributes.get("state", "visible") == "visible"
                    self._parts[title] = link.part
        if len(set(self._parts.values())) < len(self._parts):
            raise ValueError("two of its sheets are one")

    def openings(self, sheets: Sequence[str], count: int) -> dict[str, list[_SheetRow]]:
        """The first rows of each sheet, among which is its header."""
        allowance = Unpacking(self._archive.size)
        return {sheet: list(islice(self._rows(sheet, 0, 0, allowance), count)) for sheet in sheets}

    def rows(self, sheet: str, header_line: int, width: int) -> Iterator[_SheetRow]:
        return self._rows(sheet, header_line, width, Unpacking(self._archive.size))

    def _rows(self, sheet: str, header_line: int, width: int, allowance: Unpacking) -> Iterator[_SheetRow]:
        with reading(self._name, "a workbook"):
            part = self._parts[sheet]
            merges = [merge for merge in self._merges_in(part) if merge.top > header_line]  # A heading is no value.
            for number, cells in with_merged_values(self._reader.rows(self._archive.elements(part)), merges, width):
                last = max((column for column, cell in cells.items() if not _is_blank(cell)), default=0)
                size = sum(map(sys.getsizeof, cells.values()))
                check_row_size(size)
                allowance.spend(size + BYTES_FOR_A_CELL * max(last, width))
                if last:
                    yield number, list(map(cells.get, range(1, last + 1))), None

    def _merges_in(self, part: str) -> list[MergedRange]:
        """They are listed after the rows, and so take a pass of their own."""
        if part not in self._merges:
            self._merges[part] = merges_in(self._archive.elements(part)) if self._archive.may_have_merges(part) else []
        return self._merges[part]

    @cached_property
    def _reader(self) -> CellReader:
        return CellReader(
            SharedTexts(self._shared("sharedStrings")),
            number_formats(self._shared("styles")),
            epoch=datetime(1904, 1, 1) if self._is_set("date1904") else datetime(1899, 12, 30),
            awaits_calculation=self._is_set("fullCalcOnLoad"),
        )

    def _shared(self, kind: str) -> Iterable[Element]:
        return next((self._archive.elements(link.part) for link in self._links.values() if link.kind == kind), ())

    def _is_set(self, setting: str) -> bool:
        return self._settings.get(setting) in ("1", "true")


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not isinstance(cell, NoValue) and not cell.strip()
