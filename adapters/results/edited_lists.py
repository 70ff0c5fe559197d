"""A list as a person left it in a file, and which of its rows is which of the old ones."""

import json
from collections.abc import Callable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from consensus.adapters.files.values import as_text
from consensus.adapters.results.respelling import exactly
from consensus.answers.forms.form import is_blank


class Columns(dict[str, Any]):
    """Cells by the path of their column. Unlike in an object, a field that it lacks is left alone."""


class SheetRow(NamedTuple):
    """`number` gives its order, and was its place in the list, from 1, unless the person has changed it."""

    number: float | None
    content: Any
    disputed_row: Any = None

    @property
    def filled(self) -> Any:
        if not isinstance(self.content, Columns):
            return self.content
        return Columns({path: cell for path, cell in self.content.items() if not is_blank(cell)})

    @property
    def word(self) -> str:
        return as_text(self.disputed_row).strip().lower()

    @property
    def is_blank(self) -> bool:
        return is_blank(self.filled) and not self.word


class SheetRows(tuple[SheetRow, ...]):
    """All of one list."""


def in_order(rows: Sequence[SheetRow]) -> list[SheetRow]:
    """To sort a sheet is not to edit it. A row with no number follows the one above it."""
    places = []
    place = 0.0
    for row in rows:
        place = place if row.number is None else row.number
        places.append(place)
    return [rows[at] for at in sorted(range(len(rows)), key=places.__getitem__)]


def old_numbers(rows: Sequence[SheetRow], old: Sequence[int], shown: Callable[[int, str], Any]) -> list[int | None]:
    """Of each row, or `None` for a new one. An unchanged row is known by its cells, whatever its number is now."""
    paths = list(rows[0].content) if rows and isinstance(rows[0].content, Columns) else []
    keys = [None if is_blank(row.filled) or not paths else _key(list(row.content.values())) for row in rows]
    free = {float(number): _key([shown(number, path) for path in paths]) for number in old}
    found: dict[int, float] = {}  # By the place of a row.

    def take(at: int, number: float | None) -> None:
        if at not in found and number in free:
            found[at] = number
            del free[number]

    for at, row in enumerate(rows):
        if free.get(row.number or 0) == keys[at]:
            take(at, row.number)
    moved = {key: number for number, key in free.items()}
    for at, key in enumerate(keys):
        take(at, moved.get(key) if key else None)
    for at, row in enumerate(rows):
        take(at, row.number)
    return [int(found[at]) if at in found else None for at in range(len(rows))]


def _key(cells: Sequence[Any]) -> tuple[object, ...]:
    return tuple(None if is_blank(cell) else exactly(cell) or as_text(cell).strip() for cell in cells)


def numbered(before: Sequence[Any], after: Sequence[Any]) -> list[SheetRow]:
    """A list in one cell has no numbers, so its rows are known by what stayed the same around them."""
    numbers: dict[int, int] = {}
    old_rows, new_rows = ([json.dumps(row, sort_keys=True) for row in rows] for rows in (before, after))
    for _, old, old_end, new, new_end in SequenceMatcher(None, old_rows, new_rows).get_opcodes():
        if old_end - old == new_end - new:
            numbers.update(zip(range(new, new_end), range(old + 1, old_end + 1), strict=True))
    return [SheetRow(numbers.get(place), row) for place, row in enumerate(after)]


def holds_nothing(row: Any) -> bool:
    return all(map(holds_nothing, row.values())) if isinstance(row, Mapping) else is_blank(row)
