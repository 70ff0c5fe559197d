"""People's answers, kept in the journal beside the council's."""

import os
import time
from collections.abc import ItemsView, Iterator, Mapping, ValuesView
from functools import cached_property
from typing import Any, get_args

from pydantic_core import to_jsonable_python

from consensus.errors import Forgotten
from consensus.explain import printable
from consensus.journal.edits import Chosen, Edit, add_edits
from consensus.journal.labels import Label, labels_in
from consensus.journal.settlements import checked_name
from consensus.journal.store import Journal, Stored
from consensus.learning.answers import read_label, reader_of


class Labels(Mapping[str, Label]):
    """The labels in an existing journal, by the id of their decision. A label changes no outcome."""

    def __init__(self, journal: str | os.PathLike[str]) -> None:
        self._journal = Journal(journal, create=False)

    def add(self, id: str | int, value: Any, *, chosen: Chosen = "given", by: str = "") -> Label:
        """`value` is of the answer type, or text that reads as such. It replaces the decision's earlier label.

        Pass `chosen="random"` only for decisions that were drawn at random from all: these measure accuracy.
        `by` is the name of whoever gave it.
        """
        if chosen not in get_args(Chosen):
            raise ValueError(f"chosen={chosen!r} is not one of {', '.join(get_args(Chosen))}.")
        data = to_jsonable_python(value, by_alias=True, serialize_unknown=True)
        decision = decision_to_label(self._journal, str(id))
        edit = whole_label(decision, data, chosen, by and checked_name(by), earlier=self.get(str(id)))
        if add_edits(self._writer, [edit]):
            raise Forgotten(str(id))
        return self[str(id)]

    @cached_property
    def _writer(self) -> Journal:
        """Opened only for `add`, so that labels can be read from a read-only folder."""
        return Journal(self._journal.path)

    def items(self) -> ItemsView[str, Label]:
        return labels_in(self._journal, lapsed=True).items()

    def values(self) -> ValuesView[Label]:
        return labels_in(self._journal, lapsed=True).values()

    def __getitem__(self, id: str | int) -> Label:
        return labels_in(self._journal, str(id), lapsed=True)[str(id)]

    def __iter__(self) -> Iterator[str]:
        return iter(labels_in(self._journal, lapsed=True))

    def __len__(self) -> int:
        return len(labels_in(self._journal, lapsed=True))


def decision_to_label(journal: Journal, id: str) -> Stored:
    decision = journal.latest(id)
    if decision is None and journal.is_forgotten(id):
        raise Forgotten(id)
    if decision is None:
        raise ValueError(f"the journal has no decision {printable(id, 80)!r}. `consensus show` lists the ids.")
    return decision


def whole_label(decision: Stored, given: object, chosen: Chosen, by: str, earlier: Label | None) -> Edit:
    """A decision that was drawn at random stays in the sample when its label is corrected."""
    value = read_label(reader_of(decision.setup), given).value
    if earlier and earlier.chosen == "random":
        chosen = "random"
    return Edit(decision.id, 0, decision.generation, chosen, by, time.time(), label=value)
