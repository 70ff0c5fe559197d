"""Reading back the cells that a person filled in, where a review file has a column for each field."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from consensus.adapters.files.binary_tables import WORKBOOKS, WorkbookTable
from consensus.adapters.files.grid import Grid
from consensus.adapters.files.values import Cells, as_data, as_text, inert
from consensus.adapters.files.workbook_writer import sheet_title
from consensus.adapters.review.cells import FieldCells
from consensus.explain import printable
from consensus.protocols.fields.parts import is_blank, overlap, path_to


def filled_object(fields: FieldCells, written: Mapping[str, Any], *, may_correct: bool) -> Any:
    """`None` if no cell was touched. Only a workbook `may_correct` agreed cells: saving a CSV file can garble them."""
    changed = {path: cell for path, cell in written.items() if not _is_as_agreed(fields, path, cell)}
    if not may_correct:
        changed = {path: cell for path, cell in changed.items() if _touches(path, fields.disputed)}
    if not changed:
        return None
    if unsettled := [path for path in fields.disputed if not _touches(path, changed)]:
        raise ValueError(
            f"{printable(', '.join(unsettled))} is still disputed. Fill it in, with null for nothing, "
            "or with yes or no in the place of a disputed row."
        )
    outermost = [path for path in changed if not any(path.startswith(f"{other}.") for other in changed)]
    return fields.completed({path: fields.read(path, changed[path]) for path in outermost})


def _touches(path: str, others: Iterable[str]) -> bool:
    return any(overlap(path, other) for other in others)


def _is_as_agreed(fields: FieldCells, path: str, cell: Any) -> bool:
    agreed, text = fields.at(path), as_text(cell).strip()
    if is_blank(agreed):
        return text in ("", as_text(agreed))
    was_cut = text.endswith("…") and as_text(agreed).startswith(text[:-1])
    return was_cut or cell == agreed or text in (as_text(agreed).strip(), inert(agreed).strip())


class ListSheets:
    """A workbook has a sheet for each list of objects, whose rows begin with the results row that they belong to."""

    def __init__(self, results: Grid) -> None:
        self._results, self.is_workbook = results, results.path.suffix.lower() in WORKBOOKS
        self._sheets: dict[str, dict[tuple[str, object], list[dict[str, Any]]]] = {}

    def cells(self, fields: FieldCells, paths: Sequence[str], line: int, row: Cells) -> dict[str, Any]:
        """By path, the cells that belong to `row`."""
        found: dict[str, Any] = {}
        for path in ("", *paths) if self.is_workbook and isinstance(row, list) else ():
            owner = self._owner(next(iter(row)), line)
            for inner in self._sheet(sheet_title(path or "rows")).get(owner, ()) if _is_list(fields, path) else ():
                row_path, verdict = path_to(path, str(inner["row"] - 1)), as_text(inner["disputed row"]).strip().lower()
                own = {f"{row_path}.{name}": cell for name, cell in inner["cells"].items()}
                rival = next((one["value"] for one in fields.disputed.get(row_path, ()) if one["value"]), None)
                if verdict == "yes" and rival is None:
                    raise ValueError(f"{printable(row_path)} is no disputed row. To keep it, fill in its own cells.")
                found |= {row_path: rival if verdict == "yes" else "null"} if verdict in ("yes", "no", "null") else own
        return found

    @cached_property
    def _first_cells(self) -> Counter[str]:
        return Counter(as_text(next(iter(cells))) for _, cells, _ in self._results.lines())

    def _owner(self, first_cell: Any, line: object) -> tuple[str, object]:
        """A first cell that no other row has still finds its row after the sheet was sorted."""
        return as_text(first_cell), line if self._first_cells[as_text(first_cell)] > 1 else None

    def _sheet(self, title: str) -> dict[tuple[str, object], list[dict[str, Any]]]:
        if title not in self._sheets:
            rows = self._sheets[title] = {}
            if title in WorkbookTable(self._results.path, self._results.name).sheets:
                sheet = Grid(self._results.path, ["results row", "disputed row"], sheet=title)
                end = sheet.header.index("disputed row")
                for _, cells, _ in sheet.lines():
                    line, first, number, *rest = map(as_data, cells)
                    if not isinstance(number, int) or number < 1:
                        raise ValueError(f"a row of the sheet {title} lacks its number in the column 'row'. Add it.")
                    own = dict(zip(sheet.header[3:end], rest, strict=False))
                    inner = {"row": number, "cells": own, "disputed row": rest[end - 3]}
                    rows.setdefault(self._owner(first, line), []).append(inner)
        return self._sheets[title]


def _is_list(fields: FieldCells, path: str) -> bool:
    with suppress(ValueError):
        return fields.part_at(path).kind == "list"
    return False
