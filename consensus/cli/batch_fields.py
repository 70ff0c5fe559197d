"""How an answer that is an object is spread over columns, and its lists over sheets."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Part, path_to

MAX_FIELD_COLUMNS = 1000


class FieldColumn(NamedTuple):
    path: str  # Such as "seller.name", or "" for the whole answer.
    steps: tuple[str, ...]  # Such as ("seller", "name").
    part: Part

    def value_in(self, data: Any) -> Any:
        for step in self.steps:
            if not isinstance(data, dict):
                return None
            data = data.get(step)
        return data


class ListSheet(NamedTuple):
    """A list of objects, and the columns of each object."""

    place: FieldColumn
    columns: list[FieldColumn]

    @property
    def name(self) -> str:
        return self.place.path or "rows"

    def headings(self) -> list[str]:
        return ["row", *(column.path for column in self.columns), "disputed row"]

    def notes_by_row(self, notes: Mapping[str, str]) -> dict[int, dict[str, str]]:
        """A note on "items.2.price" is of row 2 of "items"."""
        prefix = f"{self.place.path}." if self.place.path else ""
        by_row: dict[int, dict[str, str]] = {}
        for path, note in notes.items():
            row = path.removeprefix(prefix).partition(".")[0]
            if path.startswith(prefix) and row.isdecimal():
                by_row.setdefault(int(row), {})[path] = note
        return by_row


@dataclass(frozen=True)
class Spread:
    columns: list[FieldColumn] = field(default_factory=list)
    lists: list[ListSheet] = field(default_factory=list)


def spread_of(answer: Any) -> Spread:
    """It is empty if the answer names no fields."""
    try:
        fields = answer if isinstance(answer, Fields) else Fields(answer)
        whole = FieldColumn("", (), fields.reader().root)
    except ValueError:
        return Spread()
    columns = list(_columns(whole.part))
    lists = [
        ListSheet(place, list(_columns(place.part.item))) for place in (*columns, whole) if place.part.kind == "list"
    ]
    return Spread(columns, [sheet for sheet in lists if sheet.columns])


def _columns(root: Part) -> Iterator[FieldColumn]:
    """Inner objects are spread out, unless they hold themselves. Anything else is one cell."""
    # Each waits with the objects that it is inside.
    waiting: list[tuple[FieldColumn, tuple[Part, ...]]] = [(FieldColumn("", (), root), ())]
    for _ in range(MAX_FIELD_COLUMNS):
        if not waiting:
            return
        column, around = waiting.pop()
        if column.part.fields and column.part not in around:
            for name, part in reversed(column.part.fields.items()):
                inner = FieldColumn(path_to(column.path, name), (*column.steps, name), part)
                waiting.append((inner, (*around, column.part)))
        elif column.steps:
            yield column
    raise ValueError(f"The answer has over {MAX_FIELD_COLUMNS:,} fields. Pass --no-field-columns.")
