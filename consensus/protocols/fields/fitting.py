"""Checking a reply field by field, so that a field that fails its type costs the seat that field alone."""

import json
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from consensus.answers import scan
from consensus.answers.canonical import MAX_ANSWER_CHARS, Unreadable, canonical, fields_of
from consensus.answers.json_schema import PartChecker
from consensus.protocols.fields.cells import NOTHING, UNFIT, UNSPELLED, digest, key_of
from consensus.protocols.fields.parts import Part, is_blank

_LISTS = (list, tuple, Set)


class Fitting:
    """One reply's walk. Each step gives JSON data, and its marks or `None`."""

    def __init__(self, reply: object) -> None:
        self._checker = PartChecker(len(repr(reply)))
        self._added_chars = 0
        self.all_fit = True

    def fit(self, part: Part, data: Any) -> tuple[Any, Any]:
        if part.kind != "leaf" and isinstance(data, str) and (container := scan.container_in(data)) is not None:
            data = container
        if part.kind == "object" and (fields := fields_of(data)) is not None:
            if (found := self._object(part, fields))[0]:
                return found
            data = {}
        if is_blank(data):
            return self._nothing(part, data)
        if part.kind == "list" and isinstance(data, _LISTS):
            return self._list(part, sorted(data, key=canonical) if isinstance(data, Set) else data)
        try:
            value, stored = part.form.fit(data, self._checker)
            if part.kind == "leaf":
                return stored, _mark(part, value, stored)
        except Exception:  # The app's validators and functions run on what a model wrote.
            stored = data
        if is_blank(stored) or (stored is not data and isinstance(stored, dict if part.kind == "object" else list)):
            return self.fit(part, stored)  # A validator has made a container of it, as by splitting a string.
        self.all_fit = False
        return json.loads(json.dumps(data, default=_written, skipkeys=True), parse_constant=str), UNFIT

    def _nothing(self, part: Part, data: Any) -> tuple[Any, Any]:
        blank: Any = None if data is None else "" if isinstance(data, str) else {} if isinstance(data, dict) else []
        if blank in part.blanks:
            return blank, None
        return (blank, UNSPELLED) if is_blank(part.default) else self._default(part)

    def _default(self, part: Part) -> tuple[Any, Any]:
        self._added_chars += 20 + len(repr(part.default))
        if self._added_chars > MAX_ANSWER_CHARS:
            raise Unreadable(f"with its defaults, the answer takes more than {MAX_ANSWER_CHARS:,} characters")
        return self.fit(part, part.default)

    def _object(self, part: Part, written: Mapping[str, Any]) -> tuple[Any, Any]:
        data, marks, fields = {}, {}, part.fields
        for given, item in written.items():
            name = given if given in fields else part.name_for(given if type(given) is str else canonical(given))
            if (name == given or name not in written) and (inner := fields.get(name) or part.rest):
                data[name], mark = self.fit(inner, item)
                if mark is not None:
                    marks[name] = mark
        for name in part.defaults:
            if name not in data:
                data[name], mark = self._default(fields[name])
                if mark is not None:
                    marks[name] = mark
        return data, marks or None

    def _list(self, part: Part, written: Any) -> tuple[Any, Any]:
        items = [self.fit(part.item, item) for item in written]
        marks = {str(place): mark for place, (_, mark) in enumerate(items) if mark is not None}
        return [item for item, _ in items], marks or None


def _mark(part: Part, value: Any, stored: Any) -> str | None:
    if callable(part.treatment):
        return NOTHING if is_blank(value) else digest(canonical(part.treatment(value)))
    if value is stored and part.treatment != "median":
        return None
    key = key_of(part, value)
    if part.treatment == "median" and key:
        Decimal(key)  # A validator may have made something else of the number.
    return None if key == key_of(part, stored) else key


def _written(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else str(value)
