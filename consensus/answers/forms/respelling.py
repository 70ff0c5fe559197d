"""One walk over a reply's data, which respells what can mean only one thing. The type then validates the result."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from consensus.answers import scan
from consensus.answers.canonical import Unreadable
from consensus.answers.effort import Steps, TooCostly
from consensus.answers.forms.form import Form
from consensus.answers.forms.leaves import NUMERAL, is_plain, read_leaf, says_nothing
from consensus.answers.forms.names import named, unwrapped
from consensus.answers.schemas.misfits import Misfit, Path
from consensus.answers.schemas.values import WithOmissions
from consensus.answers.size import MAX_NESTING

Units = list[tuple[Path, str]]


def units_text(units: Units) -> str:
    """One spelling for the units of several numbers. That of a lone number is its unit."""
    return ", ".join(sorted(f"{unit} at {'.'.join(map(str, path))}" if path else unit for path, unit in units))


class _Respelled(NamedTuple):
    """What one of a form's choices makes of some data."""

    data: Any
    units: Units


class Respelling:
    """If it `is_literal`, as for a tool's arguments, only a numeral or a container in quotes changes its type."""

    def __init__(self, steps: Steps, *, is_literal: bool = False) -> None:
        self._steps = steps
        self._is_literal = is_literal
        self.units: Units = []  # Of the numbers that named one.

    def whole(self, form: Form, data: object) -> Any:
        try:
            return self._read(form, data, ())
        except RecursionError:
            raise TooCostly from None

    def _read(self, form: Form | None, data: Any, path: Path) -> Any:
        if form is None or data is None or is_plain(form, data):
            self._steps.spend(1)
            return data
        if len(path) > MAX_NESTING:
            raise Unreadable(f"the JSON is nested more than {MAX_NESTING} deep")
        self._steps.spend(form.weight)
        if not self._is_literal and says_nothing(form, data, self._steps) and form.takes_null:
            return None
        if form.has_conditions:
            form = form.given(data, self._steps)
        if form.choices:
            return self._chosen(form, data, path)
        if type(data) in (str, int, float, bool) or isinstance(data, Decimal):
            return self._scalar(form, data, path)
        if isinstance(data, list | tuple):
            return self._list(form, data, path)
        return self._object(form, data, path) if isinstance(data, Mapping) else data

    def _scalar(self, form: Form, data: Any, path: Path) -> Any:
        is_needlessly_quoted = type(data) is str and "string" not in form.takes
        if is_needlessly_quoted and form.takes & {"object", "array"}:
            self._steps.spend(len(data) // 10)
            container = scan.container_in(data)
            if container is not None and not form.reads_itself(data, self._steps):
                return self._read(form, container, path)
        if not self._is_literal:
            return self._leaf(form, data, path)
        if is_needlessly_quoted and "number" in form.takes and NUMERAL.fullmatch(data):
            return Decimal(data)
        return data

    def _leaf(self, form: Form, data: Any, path: Path) -> Any:
        try:
            leaf = read_leaf(form, data, self._steps)
        except TooCostly:
            raise
        except Unreadable as error:
            if form.reads_itself(data, self._steps):
                return data
            raise Misfit(path, str(error)) from None
        if leaf.unit:
            self.units.append((path, leaf.unit))
        return data if leaf.data is data or form.reads_itself(data, self._steps) else leaf.data

    def _list(self, form: Form, data: Sequence[Any], path: Path) -> Any:
        if "array" not in form.takes:
            return data
        return [self._read(form.item(place), item, (*path, place)) for place, item in enumerate(data)]

    def _object(self, form: Form, data: Mapping[Any, Any], path: Path) -> Any:
        inner = data if self._is_literal else unwrapped(form, data)
        if inner is not data and form.reads_itself(data, self._steps):
            inner = data
        if isinstance(inner, list):
            return self._list(form, inner, path)
        if "object" not in form.takes:
            return data
        written = named(form, self.keyed(form, inner, path), path, self._steps, is_literal=self._is_literal)
        fields = {}
        for name, item in written.items():
            field = form.field(str(name), self._steps)
            if field is not None and is_plain(field, item):
                fields[name] = item
            elif not self._is_left_out(field, item):
                fields[name] = self._read(field, item, (*path, name))
        defaults = {name: text for name, text in form.defaults_to_fill.items() if name not in fields}
        if not defaults:
            return fields
        self._steps.spend(sum(map(len, defaults.values())) // 4)
        return WithOmissions(fields, defaults)

    def _is_left_out(self, field: Form | None, item: object) -> bool:
        if self._is_literal or field is None:
            return False
        return says_nothing(field, item, self._steps) and not field.takes_null

    def keyed(self, form: Form, data: Mapping[Any, Any], path: Path) -> Mapping[Any, Any]:
        """A mapping's keys may be labels or dates too."""
        keys = form.keys()
        if keys is None or "string" not in keys.takes or keys.choices:
            return data
        keyed = {self._read(keys, key, (*path, key)): item for key, item in data.items()}
        if len(keyed) < len(data):
            raise Misfit(path, "one key is given twice, in two spellings")
        return keyed

    def _chosen(self, form: Form, data: Any, path: Path) -> Any:
        """A choice that fits as written wins over any that needs respelling."""
        refused: list[Misfit] = []
        readings: list[_Respelled] = []
        others = []
        for choice in form.choices:
            if not choice.admits(data, self._steps):
                others.append(choice)
            elif reading := self._tried(choice, data, path, refused):
                if reading.data == data:
                    return reading.data
                readings.append(reading)
        if readings:
            return self._only_reading(form, data, path, readings)
        unfit = []
        for choice in others:
            if reading := self._tried(choice, data, path, refused):
                if reading.data is not None and choice.admits(reading.data, self._steps):
                    readings.append(reading)
                else:
                    unfit.append(reading.data)
        if readings:
            return self._only_reading(form, data, path, readings)
        return self._none_chosen(form, data, unfit, refused, is_admitted=len(others) < len(form.choices))

    def _only_reading(self, form: Form, data: Any, path: Path, readings: list[_Respelled]) -> Any:
        if form.reads_itself(data, self._steps):
            return data
        first = readings[0]
        if not all(_is_same(reading.data, first.data) for reading in readings):
            raise Misfit(path, "it could mean several things; write it just as the schema has it")
        self.units += first.units
        return first.data

    def _none_chosen(self, form: Form, data: Any, unfit: list[Any], refused: list[Misfit], *, is_admitted: bool) -> Any:
        """The type can best say what is wrong, unless it would accept what was refused here."""
        is_sure_to_fail = bool(unfit) and not is_admitted and isinstance(data, Mapping | list)
        if not refused or is_sure_to_fail or form.reads_itself(data, self._steps):
            return data
        raise max(refused, key=lambda misfit: len(misfit.path))

    def _tried(self, choice: Form, data: Any, path: Path, refused: list[Misfit]) -> _Respelled | None:
        outer = self.units
        self.units = []
        try:
            return _Respelled(self._read(choice, data, path), self.units)
        except Misfit as misfit:
            refused.append(misfit)
            return None
        finally:
            self.units = outer


def _is_same(one: object, other: object) -> bool:
    return one == other or str(one) == str(other)  # A decimal may be in quotes.
