"""Reading whole objects, and answers about disputed fields."""

import copy
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, fields_of, storable
from consensus.answers.effort import Steps
from consensus.answers.forms.names import unwrapped
from consensus.answers.objects import FormReader, WholeReader
from consensus.answers.reader import Found
from consensus.protocols.fields.cells import Cell, cell_of, digest, units_in
from consensus.protocols.fields.fitting import Fitting
from consensus.protocols.fields.parts import Part, is_blank
from consensus.protocols.fields.rows import MAX_UNKEYED_ROWS, comparisons
from consensus.protocols.fields.script import INCOMPLETE, UNFOUND, packed, unpacked_text
from consensus.protocols.fields.source_check import SourceCheck
from consensus.sources.source import Source

_MOST_PARTS_SEARCHED = 100


class Written(NamedTuple):
    """A ballot. It is complete if a quorum that writes it alike is sure to settle all that was asked."""

    data: Any
    marks: Any
    keys: object
    is_complete: bool
    is_by_path: bool = False
    named: Sequence[str] = ()  # The outermost fields that it gives itself, rather than by default.
    is_unfound: bool = False  # Whether it has a value that is not in the source.


def unpacked(ballot: str) -> tuple[Any, Any, bool]:
    """A stored ballot's data and marks, and whether it answers by path."""
    notes, data = map(json.loads, unpacked_text(ballot))
    return data, notes.get("marks"), notes.get("by_path", False)


class _BallotReader(FormReader[Any]):
    check: SourceCheck | None = None

    def own_key(self, value: Written) -> str:
        exact = json.dumps(_without_blanks(value.data), sort_keys=True)
        key = digest((exact, value.keys, *units_in(value.marks)))[:16]
        if not value.is_complete:
            return key + INCOMPLETE
        return key + UNFOUND if value.is_unfound else key

    def _is_unfound(self, *cells: Cell) -> bool:
        return self.check is not None and any(map(self.check.lacks_any, cells))

    def dump(self, value: Written) -> str:
        notes = {name: note for name, note in (("marks", value.marks), ("by_path", value.is_by_path)) if note}
        return packed(json.dumps(notes), json.dumps(value.data, ensure_ascii=False))


class FieldsReader(_BallotReader):
    """`whole` is the reader that the type would have without `Fields`."""

    is_bare = False

    def __init__(self, whole: WholeReader[Any], root: Part, treatments: Mapping[str, str]) -> None:
        self._whole, self.root, self._treatments = whole, root, treatments
        self._set_schema(whole.schema)
        self.form = root.form
        self.reply_schema, self.fields = whole.reply_schema, whole.fields

    def describe(self) -> dict[str, Any]:
        return {"fields": self._whole.describe(), "treatments": dict(sorted(self._treatments.items()))}

    def from_data(self, data: object) -> Written:
        if not isinstance(data, Mapping) and fields_of(data) is not None:
            data = scan.parse_json(self._whole.read(data).value)
        if isinstance(data, Mapping) and self.root.kind == "list":
            data = unwrapped(self.form, data)
        if not isinstance(data, Mapping if self.root.kind == "object" else list | tuple | set | frozenset):
            raise self.unreadable(f"that is not {'an object' if self.root.kind == 'object' else 'a list'}")
        self._check_known(data)
        fitting = Fitting(data)
        stored, marks = fitting.fit(self.root, data)
        marks = marks if isinstance(marks, dict) else None
        is_complete = fitting.all_fit and not fitting.lacks_a_free_field
        cell = _checked_cell(self.root, stored, marks)
        key, is_unfound = storable(cell.key), self._is_unfound(cell)
        return Written(stored, marks, key, is_complete, named=fitting.written, is_unfound=is_unfound)

    def checking(self, source: Source) -> "FieldsReader":
        """One that looks values up in `source`."""
        reader = copy.copy(self)
        reader.check = SourceCheck(source)
        return reader

    def bare(self, instructions: str) -> "FieldsReader":
        """For a client's own format, which has no place for a reason."""
        reader = copy.copy(self)
        reader.reply_schema, reader.instructions, reader.is_bare = self.schema, instructions, True
        return reader

    def from_object(self, data: Mapping[str, Any]) -> Found[Any] | None:
        return Found(self.from_data(data)) if self.is_bare else super().from_object(data)

    def assembled(self, data: Any) -> str:
        """The stored form of the agreed object. Raises if that fails as a whole."""
        return self._whole.reading(self._whole.validated(data, Steps(data)), "", data).value

    def load(self, stored: str) -> Any:
        return self._whole.load(stored)

    def schema_at(self, steps: Sequence[str | None]) -> Any:
        """What the schema says of one place, for a server that enforces it. It may always be null."""
        found: Any = self.schema
        for step in steps:
            found = self._inner_schema(found, step)
        text = json.dumps(found)
        is_portable = text.count('"$ref": ') == text.count('"$ref": "#/$defs/')
        return {"anyOf": [found, {"type": "null"}]} if found and isinstance(found, dict) and is_portable else {}

    def _inner_schema(self, schema: Any, step: str | None) -> Any:
        parts, fallback = [schema], dict[str, Any]()
        for part in (part for _, part in zip(range(_MOST_PARTS_SEARCHED), parts, strict=False)):
            if not isinstance(part, dict):
                continue
            if step in (part.get("properties") or ()):
                return part["properties"][step]
            fallback = fallback or part.get("items" if step is None else "additionalProperties") or {}
            folder, _, name = (part.get("$ref") or "").removeprefix("#/").partition("/")
            parts += [(self.schema.get(folder) or {}).get(name)] if folder in ("$defs", "definitions") else []
            parts += [inner for word in ("allOf", "anyOf", "oneOf") for inner in part.get(word) or ()]
        return fallback


class SettlingReader(_BallotReader):
    """A value for each path that was asked about. An agent that can only give the whole object may do that."""

    def __init__(self, answer: FieldsReader, questions: Sequence[Mapping[str, Any]]) -> None:
        self._answer, self._questions = answer, {question["path"]: question for question in questions}
        self.check = answer.check
        self.schema = {
            "type": "object",
            "properties": {path: question["schema"] for path, question in self._questions.items()},
            "required": list(self._questions),
            "additionalProperties": False,
            **({"$defs": answer.schema["$defs"]} if "$defs" in answer.schema else {}),
        }
        self.wanted = "an object with a value for each of the paths"
        self._properties, self.form = dict.fromkeys([*answer.root.fields, *self._questions]), answer.form

    def _has_a_field(self, data: Mapping[str, Any]) -> bool:
        return any(path in self._questions for path in data) or super()._has_a_field(data)

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be {self.wanted}")

    def from_data(self, data: object) -> Written:
        paths = [path for path in self._questions if path in data] if isinstance(data, Mapping) else []
        names_a_path = any(len(self._questions[path]["steps"]) > 1 for path in paths)
        if not isinstance(data, Mapping) or not (names_a_path or len(paths) == len(data)):
            return self._whole(data)
        if not paths:
            raise self.unreadable("the answer is empty")
        fitting, stored, marks, cells = Fitting(data), {}, {}, []
        for path in paths:
            part = self._part(self._questions[path]["steps"])
            stored[path], mark = fitting.fit(part, data[path], (path,))
            cells.append(_checked_cell(part, stored[path], mark))
            if mark is not None:
                marks[path] = mark
        keys = [storable(cell.key) for cell in cells]
        # A row may yet be refused as another row than the one asked about.
        has_rows = any(key and self._questions[path]["is_row"] for path, key in zip(paths, keys, strict=True))
        is_complete = fitting.all_fit and len(paths) == len(self._questions) and not has_rows
        return Written(stored, marks, keys, is_complete, is_by_path=True, is_unfound=self._is_unfound(*cells))

    def _whole(self, data: object) -> Written:
        written = self._answer.from_data(data)
        if isinstance(data, Mapping) and isinstance(written.data, dict):
            # Defaults must not answer for a seat that left a field alone.
            written = written._replace(data={name: written.data[name] for name in written.named})
        return written._replace(is_complete=False)

    def _part(self, steps: Sequence[str | None]) -> Part:
        part = self._answer.root
        for step in steps:
            part = part.fields.get(step or "") or part.item
        return part


def _checked_cell(part: Part, data: Any, marks: Any) -> Cell:
    """Whatever could stall or break the merge does so here, where it costs only its own seat."""
    cell = cell_of(part, data, marks)
    if comparisons(cell) > MAX_UNKEYED_ROWS**2:
        raise Unreadable(
            f"the answer has more than {MAX_UNKEYED_ROWS} rows that no key tells apart. "
            'For lists so long, give Fields a "key" field, or treat the list as "ordered"'
        )
    return cell


def _without_blanks(data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _without_blanks(item) for name, item in data.items() if not is_blank(item)}
    return [_without_blanks(item) for item in data] if isinstance(data, list) else data
