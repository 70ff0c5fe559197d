"""Checking a reply field by field, so that a field that fails its type costs the seat that field alone."""

import json
from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from consensus.answers import scan
from consensus.answers.canonical import MAX_ANSWER_CHARS, Unreadable, canonical, fields_of
from consensus.answers.effort import Steps
from consensus.answers.forms.leaves import is_plain, says_nothing
from consensus.answers.forms.names import named, unwrapped
from consensus.answers.forms.respelling import Respelling, units_text
from consensus.answers.schemas.misfits import Path, UnknownKey
from consensus.protocols.fields.cells import NOTHING, UNFIT, UNSPELLED, digest, key_of
from consensus.protocols.fields.parts import Part, is_blank

_LISTS = (list, tuple, Set)


class Fitting:
    """One reply's walk. Each step gives JSON data, and its marks or `None`."""

    def __init__(self, reply: object) -> None:
        self._steps = Steps(reply)
        self._added_chars = 0
        self.all_fit = True
        self.lacks_a_free_field = False  # One that the type requires.
        self.written: list[str] = []  # The outermost fields that the reply gives itself.

    def fit(self, part: Part, data: Any, path: Path = ()) -> tuple[Any, Any]:
        """Raises `Unreadable` for a key that is no field, since that leaves open which field it was meant for."""
        if is_plain(part.form, data) and not is_blank(data):
            return self._value(part, data, path, needs_reading=False)
        if part.kind != "leaf":
            data = self._container(part, data)
        if says_nothing(part.form, data, self._steps):
            data = None
        if part.kind == "object" and (fields := fields_of(data)) is not None:
            if (found := self._object(part, fields, path))[0]:
                return found
            data = {}
        if is_blank(data):
            return self._nothing(part, data)
        if part.kind == "list" and isinstance(data, _LISTS):
            return self._list(part, sorted(data, key=canonical) if isinstance(data, Set) else data, path)
        return self._value(part, data, path, needs_reading=True)

    def _value(self, part: Part, data: Any, path: Path, *, needs_reading: bool) -> tuple[Any, Any]:
        try:
            read, unit = self._respelled(part, data) if needs_reading else (data, "")
            value, stored = part.form.fit(read, self._steps)
            if part.kind == "leaf":
                mark = _mark(part, value, stored)
                return stored, [mark, unit] if unit else mark
        except UnknownKey as error:
            raise UnknownKey((*path, *error.path), error.problem) from None
        except Exception:  # The app's validators and functions run on what a model wrote.
            stored = data
        if is_blank(stored) or (stored is not data and isinstance(stored, dict if part.kind == "object" else list)):
            return self.fit(part, stored, path)  # A validator has made a container of it, as by splitting a string.
        self.all_fit = False
        return json.loads(json.dumps(data, default=_written, skipkeys=True), parse_constant=str), UNFIT

    def _respelled(self, part: Part, data: Any) -> tuple[Any, str]:
        respelling = Respelling(self._steps)
        return respelling.whole(part.form, data), units_text(respelling.units)

    def _container(self, part: Part, data: Any) -> Any:
        """Out of its quotes, and out of a wrapper."""
        if isinstance(data, str) and (container := scan.container_in(data)) is not None:
            data = container
        return unwrapped(part.form, data) if isinstance(data, Mapping) else data

    def _nothing(self, part: Part, data: Any) -> tuple[Any, Any]:
        blank = _blank_like(data)
        if blank in part.blanks:
            return blank, None
        return (blank, UNSPELLED) if is_blank(part.default) else self._default(part)

    def _default(self, part: Part) -> tuple[Any, Any]:
        self._added_chars += 20 + len(repr(part.default))
        if self._added_chars > MAX_ANSWER_CHARS:
            raise Unreadable(f"with its defaults, the answer takes more than {MAX_ANSWER_CHARS:,} characters")
        try:
            return self.fit(part, part.default, ("default",))
        except UnknownKey:  # The type writes its default under names that it does not read.
            return None, UNSPELLED

    def _object(self, part: Part, written: Mapping[Any, Any], path: Path) -> tuple[Any, Any]:
        data, marks, fields = {}, {}, part.fields
        written = Respelling(self._steps).keyed(part.form, written, path)
        for given, item in named(part.form, written, path, self._steps, is_validated_whole=False).items():
            name = given if type(given) is str else canonical(given)
            if inner := fields.get(name) or part.rest:
                data[name], mark = self.fit(inner, item, (*path, name))
                if mark is not None:
                    marks[name] = mark
        if not path:
            self.written = list(data)
        if part.required_free and any(is_blank(data.get(name)) for name in part.required_free):
            self.lacks_a_free_field = True
        for name in part.defaults:
            if name not in data:
                data[name], mark = self._default(fields[name])
                if mark is not None:
                    marks[name] = mark
        return data, marks or None

    def _list(self, part: Part, written: Any, path: Path) -> tuple[Any, Any]:
        items = [self.fit(part.item, item, (*path, place)) for place, item in enumerate(written)]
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


def _blank_like(data: Any) -> Any:
    if data is None:
        return None
    if isinstance(data, str):
        return ""
    return {} if isinstance(data, dict) else []
