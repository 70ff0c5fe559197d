"""Labels: the edits that finished an answer."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from consensus.journal.edits import CheckedBy, Chosen, Edit, history, standing_edit, standing_edits
from consensus.journal.store import Journal


@dataclass(frozen=True, slots=True)
class Label:
    """A person's answer as JSON data, how its question was `chosen` for labelling, and when, in Unix time.

    `cells` says, by path, who checked each part of it, and when. The path "" is the whole.
    """

    value: Any
    chosen: Chosen
    at: float
    by: str = ""
    cells: Mapping[str, CheckedBy] = field(default_factory=dict, hash=False)


def labels_in(journal: Journal, id: str | None = None, *, lapsed: bool = False) -> dict[str, Label]:
    """Every id's label, or only that of `id`. A `lapsed` one answers a question that has since changed."""
    if id is None:
        return _labels(journal.read(partial(standing_edits, lapsed=lapsed)))
    if lapsed:
        edit = journal.read(lambda db: next((edit for edit in history(db, id) if not edit.is_blind_draft), None))
    else:
        edit = journal.read(lambda db: standing_edit(db, id))
    return _labels({id: edit} if edit else {})


def blind_labels(journal: Journal) -> dict[str, Label]:
    """The answers of the random sample, even where a person has since seen the ballots and answered otherwise."""
    return _labels(journal.read(partial(standing_edits, only_blind=True)))


def _labels(edits: Mapping[str, Edit]) -> dict[str, Label]:
    return {
        id: Label(json.loads(edit.label), edit.chosen, edit.at, edit.by, edit.checked_cells())
        for id, edit in edits.items()
        if edit.label is not None
    }
