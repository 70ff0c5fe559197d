"""One place in the form that a person fills in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from consensus.adapters.records.findings import CellFindings
from consensus.answers.forms.form import ABSENT, Form, is_blank
from consensus.journal.layer import Answered

SlotKind = Literal["cell", "group", "rows"]


@dataclass(eq=False)
class Slot:
    """A cell, a group of fields, or a list of rows."""

    address: str
    name: str  # Its field, or the number that its row has in an address.
    declared_form: Form
    parent: "Slot | None"
    findings: CellFindings  # Those that its address is a path of.
    written: Any = ABSENT  # By the council or by a person.
    answered: Answered | None = None  # The answer for it, or for something around it.
    form: Form = field(init=False)  # Of the declared one's choices, that which the data takes.
    kind: SlotKind = "cell"
    inner: dict[str, "Slot"] = field(default_factory=dict)
    is_open: bool = False  # The answer is not finished until a person has filled it in.
    is_offered: bool = False  # A row that is only suggested, and stays out unless a person keeps it.
    is_unknown: bool = False  # Nobody has said anything of it.
    path: str = ""  # Its place in the answer as it now stands.
    number: int = 0  # Of a row, from 1.

    def __post_init__(self) -> None:
        self.form = self.declared_form

    @property
    def is_row(self) -> bool:
        return self.parent is not None and self.parent.kind == "rows"

    @property
    def is_one_choice(self) -> bool:
        """Whether it is taken or left as a whole, so that what is inside it is not yet shown."""
        return self.kind != "cell" and (self.is_open or self.is_offered)

    @property
    def is_empty(self) -> bool:
        if self.is_open:
            return False
        if self.kind == "cell":
            return is_blank(self.written)
        return all(inner.is_empty or inner.is_offered for inner in self.inner.values())

    @property
    def is_left_out(self) -> bool:
        """Of its list: a row that is only offered, or that a person has left blank."""
        if self.is_offered or not self.is_row:
            return self.is_offered
        return self.is_empty and any(slot.answered for slot in self.walk())

    def walk(self, *, hidden: bool = False) -> Iterator["Slot"]:
        yield self
        if hidden or not self.is_one_choice:
            for inner in self.inner.values():
                yield from inner.walk(hidden=hidden)

    def outwards(self) -> Iterator["Slot"]:
        yield self
        if self.parent is not None:
            yield from self.parent.outwards()

    @property
    def unit(self) -> "Slot":
        """The outermost list that it is in, or else itself."""
        lists = [slot for slot in self.outwards() if slot.kind == "rows"]
        return lists[-1] if lists else self
