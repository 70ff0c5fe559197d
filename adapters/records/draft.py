"""An answer as it stands: what the council found, with people's work laid over it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from consensus.adapters.records.cell_types import fits, form_for, may_be_nothing, nothing_in
from consensus.adapters.records.findings import CellFindings, parts_of
from consensus.adapters.records.slot import Slot
from consensus.answers.effort import Steps
from consensus.answers.forms.form import ABSENT, Form, is_blank
from consensus.answers.json_schema import SchemaReader
from consensus.answers.reader import Reader
from consensus.journal.layer import BEGUN, REMOVED, Answered, Layer, around
from consensus.protocols.fields.parts import path_to, steps_of

MAX_SLOTS = 200_000

NOTHING_FOUND = CellFindings()
_ANY = SchemaReader({}).form
_BY_PATH = ("suggestions", "disputed", "doubts", "confidence", "evidence", "quotations")


class Draft:
    """It never changes. The council's part is that of `generation`, but for lists that the `layer` keeps to another."""

    def __init__(
        self, reader: Reader[Any], layer: Layer, generation: int, findings_of: Callable[[int], CellFindings]
    ) -> None:
        self.reader = reader
        self.generation = generation
        self._given = layer
        self._findings_of = findings_of
        self._worked_in: dict[str, dict[str, None]] = {}  # By address, the fields or rows there that hold some work.
        for address in layer.cells:
            for outer, step in zip(_addresses_above(address), steps_of(address), strict=False):
                self._worked_in.setdefault(outer, {})[step] = None
        self._generations: dict[str, int] = {}
        self._slots: dict[str, Slot] = {}
        findings = findings_of(generation)
        self.root = Slot("", "", _form_of(reader), None, findings, findings.data, is_unknown=findings.data is None)
        self._fill(self.root)
        _ask_for_what_is_required(self.root)
        _number(self.root)
        self.layer = replace(layer, generations=self._generations)

    def with_layer(self, layer: Layer) -> "Draft":
        return Draft(self.reader, layer, self.generation, self._findings_of)

    def find(self, address: str) -> Slot | None:
        return self._slots.get(address)

    def open_slots(self) -> list[Slot]:
        return [slot for slot in self.root.walk() if slot.is_open]

    def unchecked_doubts(self) -> int:
        unchecked = (slot for slot in self.root.walk() if slot.answered is None)
        return len(
            [
                one
                for one in unchecked
                if one.is_offered or (one.kind == "cell" and one.findings.is_doubtful(one.address))
            ]
        )

    def new_rows(self, rows: Slot) -> Iterator[str]:
        """Numbers that no row of that list has had."""
        used = [*rows.inner, *self._worked_in.get(rows.address, ())]
        number = max((int(name) for name in used if name.isdecimal()), default=-1)
        while True:
            number += 1
            yield str(number)

    @cached_property
    def checked(self) -> dict[str, Answered]:
        """By their present paths, the cells that a person gave or confirmed."""
        own = self.layer.cells
        given = (slot for slot in self.root.walk() if slot.address in own and not slot.is_left_out)
        return {slot.path: own[slot.address] for slot in given if not _is_only_begun(own[slot.address])}

    def findings(self) -> CellFindings:
        """What is left of the council's, at the present paths."""
        left: dict[str, dict[str, Any]] = {name: {} for name in _BY_PATH}
        for slot in self.root.walk(hidden=True):
            for name in _BY_PATH if slot.answered is None else ():
                if slot.address in (found := getattr(slot.findings, name)):
                    left[name][slot.path] = found[slot.address]
        left["disputed"] = {slot.path: left["disputed"].get(slot.path, []) for slot in self.open_slots() if slot.path}
        data, suggested = data_in(self.root), data_in(self.root, with_suggestions=True)
        return CellFindings(None if data is ABSENT else data, suggested, **left)

    def _fill(self, slot: Slot) -> None:
        if len(self._slots) == MAX_SLOTS:
            raise ValueError(f"the answer has over {MAX_SLOTS:,} cells. Give its label whole, with Labels.add.")
        self._slots[slot.address] = slot
        is_worked_in = slot.address in self._worked_in
        if answered := self._given.cells.get(slot.address):
            slot.written = answered.value
            slot.answered = answered
            slot.is_unknown = _is_only_begun(answered)
            slot.is_offered = False
        self._shape(slot)
        if slot.kind == "rows" and is_worked_in and slot.unit is slot and not slot.answered:
            self._keep_to_its_generation(slot)
        is_disputed = slot.answered is None and slot.address in slot.findings.disputed
        slot.is_unknown = slot.is_unknown or is_disputed
        if slot.kind == "cell":
            slot.is_open = slot.is_unknown
            return
        slot.is_open = not is_worked_in and (is_disputed or (slot.kind == "rows" and slot.is_unknown))
        for inner in self._rows(slot) if slot.kind == "rows" else self._fields(slot):
            slot.inner[inner.name] = inner
            self._fill(inner)

    def _shape(self, slot: Slot) -> None:
        if slot.parent is None and not isinstance(self.reader, SchemaReader):
            return  # Even a ranking is one cell.
        slot.form, slot.kind = form_for(slot.form, slot.written)

    def _keep_to_its_generation(self, rows: Slot) -> None:
        generation = self._generations[rows.address] = self._given.generations.get(rows.address, self.generation)
        if generation != self.generation:
            rows.findings = self._findings_of(generation)
            rows.written = rows.findings.agreed_at(rows.address)
        rows.is_unknown = False

    def _names_in(self, slot: Slot) -> list[str]:
        found = () if slot.answered else slot.findings.names_in(slot.address)
        return list(dict.fromkeys([*parts_of(slot.written), *found, *self._worked_in.get(slot.address, ())]))

    def _inner(self, outer: Slot, name: str, form: Form | None, written: Mapping[str, Any]) -> Slot:
        findings = NOTHING_FOUND if outer.answered else outer.findings
        inner = Slot(path_to(outer.address, name), name, form or _ANY, outer, findings, written.get(name, ABSENT))
        inner.answered = None if outer.is_unknown else outer.answered
        inner.is_unknown = outer.is_unknown
        return inner

    def _fields(self, group: Slot) -> Iterator[Slot]:
        names = self._names_in(group)
        is_recursive = any(outer.form.identity == group.form.identity for outer in list(group.outwards())[1:])
        if is_recursive and not names and group.address not in self._given.cells:
            return
        written = parts_of(group.written)
        for name in dict.fromkeys([*group.form.declared, *names]):
            yield self._inner(group, name, group.form.field(name, Steps()), written)

    def _rows(self, rows: Slot) -> Iterator[Slot]:
        names = sorted(filter(str.isdecimal, self._names_in(rows)), key=int)
        written = parts_of(rows.written)
        for name in dict.fromkeys([*self._given.orders.get(rows.address, ()), *names]):
            row = self._inner(rows, name, rows.form.item(int(name)), written)
            answered = self._given.cells.get(row.address)
            if answered is None or answered.value is not REMOVED:
                row.is_offered = name not in written and row.address not in row.findings.disputed
                yield row


def _addresses_above(address: str) -> Iterator[str]:
    """Less those that end in the middle of a name with a dot."""
    for outer in around(address):
        backslashes = len(outer) - len(outer.rstrip("\\"))
        if backslashes % 2 == 0:
            yield outer


def _is_only_begun(answered: Answered) -> bool:
    return bool(answered.value == BEGUN)


def _form_of(reader: Reader[Any]) -> Form:
    if isinstance(reader, SchemaReader):
        return reader.form
    with suppress(ValueError):  # It may be too large for a schema.
        return SchemaReader(reader.schema).form
    return _ANY


def _ask_for_what_is_required(slot: Slot) -> None:
    """The seats may all have left out what the type cannot do without."""
    if slot.is_one_choice or slot.is_left_out or (slot.is_empty and may_be_nothing(slot)):
        return
    if slot.kind == "cell" and is_blank(slot.written):
        slot.is_open = True
    for inner in slot.inner.values():
        _ask_for_what_is_required(inner)


def _number(slot: Slot) -> None:
    inner = list(slot.inner.values())
    if slot.kind == "rows" and any(one.answered for one in slot.walk()):
        inner.sort(key=lambda row: row.is_left_out)
    for place, one in enumerate(inner):
        one.number = place + 1
        one.path = path_to(slot.path, str(place) if slot.kind == "rows" else one.name)
        _number(one)


def data_in(slot: Slot, *, with_suggestions: bool = False) -> Any:
    """`ABSENT` where it is open. In a list, `None` keeps the place of an open row."""
    if slot.is_open or slot.is_offered:
        return slot.findings.suggested_at(slot.address) if with_suggestions else ABSENT
    if slot.kind == "rows" and slot.inner:
        in_order = sorted(slot.inner.values(), key=lambda row: row.number)
        rows = [
            data_in(row, with_suggestions=with_suggestions) for row in in_order if row.is_offered or not row.is_left_out
        ]
        while rows and rows[-1] is ABSENT:
            rows.pop()
        return [None if row is ABSENT else row for row in rows]
    if slot.kind == "rows" and isinstance(slot.written, list):
        return []
    if slot.is_empty and may_be_nothing(slot) and not (with_suggestions and slot.inner):
        return _spelled_nothing(slot)
    if slot.kind == "cell":
        return slot.written
    fields = {name: data_in(inner, with_suggestions=with_suggestions) for name, inner in slot.inner.items()}
    return {name: data for name, data in fields.items() if data is not ABSENT}


def _spelled_nothing(slot: Slot) -> Any:
    """As it was written, unless a person has emptied it."""
    was_emptied = slot.written is None and slot.answered is not None and not slot.form.takes_null
    if is_blank(slot.written) and slot.written is not ABSENT and not was_emptied:
        return slot.written
    if slot.written is ABSENT and not slot.form.is_required:
        return ABSENT
    if slot.form.is_required or slot.form.takes_null or not is_blank(slot.form.default()):
        return nothing_in(slot.form)
    default = slot.form.default()
    return default if default is not ABSENT and fits(slot.form, default) else ABSENT
