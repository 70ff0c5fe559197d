"""A person's answers for single fields, and the whole object that they complete."""

import copy
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime, time
from typing import Any
from uuid import UUID

from consensus.adapters.files.values import as_text
from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.size import check_size
from consensus.explain import printable
from consensus.journal.store import Stored
from consensus.learning.answers import fields_schema
from consensus.machine.verdict import PARTS
from consensus.protocols.fields import Fields
from consensus.protocols.fields.cells import UNFIT
from consensus.protocols.fields.fitting import Fitting
from consensus.protocols.fields.forms import ABSENT
from consensus.protocols.fields.parts import Part, is_blank, steps_of

_FORMATS: dict[str, Callable[[str], object]] = {
    "date": lambda text: datetime.strptime(text if len(text) == 10 else "", "%Y-%m-%d"),
    "date-time": datetime.fromisoformat,
    "time": time.fromisoformat,
    "uuid": UUID,
}
_IN_WORDS = {
    '{"type": "string"}': "text",
    '{"type": "integer"}': "a whole number",
    '{"type": "number"}': "a number",
    '{"type": "boolean"}': "true or false",
    '{"format": "date", "type": "string"}': "a date like 2026-01-31",
}


class FieldCells:
    """A decision that was made field by field: what was `agreed`, and the rivals for what is `disputed`."""

    def __init__(self, schema: Mapping[str, Any], parts: Mapping[str, Any]) -> None:
        self._reader = Fields(schema).reader()
        self.root, self.agreed = self._reader.root, parts.get("partial")
        self.disputed: dict[str, list[dict[str, Any]]] = parts.get("disputed", {})

    @classmethod
    def of(cls, decision: Stored) -> "FieldCells | None":
        if decision.verdict is None or "parameters" in decision.setup or not (schema := fields_schema(decision.setup)):
            return None
        try:
            return cls(schema, decision.verdict.details.get(PARTS, {}))
        except ValueError:  # A model may use a keyword that we cannot check. Its label is then given whole.
            return None

    def part_at(self, path: str) -> Part:
        part = self.root
        for step in steps_of(path):
            if (inner := part.field(step)) is None:
                raise ValueError(f"the answer has no field {printable(path)!r}.")
            part = inner
        return part

    def wanted(self, path: str) -> str:
        text = json.dumps(schema, ensure_ascii=False, sort_keys=True) if (schema := self._schema_at(path)) else ""
        return _IN_WORDS.get(text) or (text and f"JSON that fits {text}")

    def _schema_at(self, path: str) -> Any:
        schema = self._reader.schema_at([None if step.isdecimal() else step for step in steps_of(path)])
        return schema and schema["anyOf"][0]

    def _fits_format(self, path: str, data: Any) -> bool:
        """A schema only names a format, but the app's own type would refuse another spelling of a date."""
        schema = self._schema_at(path)
        named = [
            one["format"] for one in (schema, *schema.get("anyOf", ())) if isinstance(one, dict) and "format" in one
        ]
        if not isinstance(data, str) or len(named) != 1 or named[0] not in _FORMATS:
            return True
        try:
            _FORMATS[named[0]](data)
        except ValueError:
            return False
        return True

    def may_be_nothing(self, path: str) -> bool:
        blank = (part := self.part_at(path)).when_absent
        return not part.form.is_required or (blank is not ABSENT and self._fits_format(path, blank))

    def read(self, path: str, given: Any) -> Any:
        """JSON data for a cell as it was typed. The word null is nothing."""
        if is_blank(given) or (isinstance(given, str) and given.strip().lower() == "null"):
            if not self.may_be_nothing(path):
                raise ValueError(f"{printable(path)} must have a value.")
            return None
        readings = [given.strip() if isinstance(given, str) else given, as_text(given)]
        with suppress(Unreadable):
            readings += [scan.parse_json(given)] if isinstance(given, str) else []
        for data in readings:
            with suppress(Unreadable):
                check_size(data)
                stored, marks = (fitting := Fitting(data)).fit(self.part_at(path), data)
                if marks is not UNFIT and fitting.all_fit and self._fits_format(path, stored):
                    return stored
        shown = printable(as_text(given), 80)
        raise ValueError(f"{shown!r} does not fit {printable(path)}, which must be {printable(self.wanted(path))}.")

    def at(self, path: str) -> Any:
        """What was agreed there, or `None`."""
        data = self.agreed
        for step in steps_of(path):
            inner = dict(zip(map(str, range(len(data))), data, strict=True)) if isinstance(data, list) else data
            data = inner.get(step) if isinstance(inner, dict) else None
        return data

    def completed(self, answers: Mapping[str, Any], *, from_nothing: bool = False) -> Any:
        tree: dict[Any, Any] = {}
        for path, value in answers.items():
            *outer, last = steps_of(path)
            place = tree
            for step in outer:
                place = place.setdefault(step, {})
            place[last] = (value,)
        return _merged(self.root, None if from_nothing else copy.deepcopy(self.agreed), tree)


def _merged(part: Part, agreed: Any, answers: dict[str, Any] | tuple[Any]) -> Any:
    """`answers` is a tree whose leaves are in tuples. A row that is answered with nothing is dropped."""
    if isinstance(answers, tuple):
        return part.when_absent if answers[0] is None else answers[0]
    is_list = isinstance(agreed, list) or (agreed is None and part.kind == "list")
    inner = {str(at): row for at, row in enumerate(agreed or ())} if is_list else agreed or {}
    for step, below in answers.items():
        inner[step] = _merged(part.field(step) or part, inner.get(step), below)
    names = sorted(inner, key=int) if is_list else dict.fromkeys([*part.fields, *inner])
    kept = {name: inner[name] for name in names if inner.get(name, ABSENT) is not ABSENT}
    return list(kept.values()) if is_list else kept
