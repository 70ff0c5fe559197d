"""How an answer that is an object is spread over columns, and its lists over sheets."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from consensus.adapters.files.writers import DecimalText
from consensus.adapters.records.cell_types import DECIMAL, alternatives, is_decimal
from consensus.answers.described import plain_kind
from consensus.learning.answers import fields_schema
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Part, path_to
from consensus.stored_setup import StoredSetup

MAX_FIELD_COLUMNS = 1000

# The columns of a list's sheet that are no fields.
RESULTS_ROW = "results row"
ROW = "row"
DISPUTED_ROW = "disputed row"
RESULTS_ID = "results id"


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

    def typed(self, value: Any) -> Any:
        return DecimalText(value) if isinstance(value, str) and DECIMAL.fullmatch(value) and self._is_decimal else value

    @property
    def _is_decimal(self) -> bool:
        form = self.part.form
        return is_decimal(form) or all(option.scalar == "decimal" for option in alternatives(form))


class ListSheet(NamedTuple):
    """A list of objects, and the columns of each object."""

    place: FieldColumn
    columns: list[FieldColumn]

    @property
    def name(self) -> str:
        return self.place.path or "rows"

    def headings(self) -> list[str]:
        return [ROW, *(column.path for column in self.columns), DISPUTED_ROW]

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


def stored_spread(setup: StoredSetup) -> Spread:
    """From the journal alone, which does not hold the app's own type."""
    return _spread_of_schema(json.dumps(fields_schema(setup) or setup["answer"]))


@lru_cache(maxsize=256)
def _spread_of_schema(text: str) -> Spread:
    schema = json.loads(text)
    return Spread() if plain_kind(schema) else spread_of(schema)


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
