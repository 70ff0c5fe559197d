"""The share of an extraction's fields on which each answer differs, by the vote's own comparison of cells and rows."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from consensus.learning.report.standings import Losses
from consensus.learning.rounds import stored_form
from consensus.protocols.fields.cells import UNFIT, Cell, cell_of, key_of
from consensus.protocols.fields.merge import Merge, Node
from consensus.protocols.fields.parts import Part
from consensus.stored_setup import StoredSetup

_MOST_DIGITS = 100


def dissent_on_fields(setup: StoredSetup, answers: Mapping[str, Any]) -> Losses:
    """`answers` holds each seat's data. Only the fields on which a quorum of them agree are counted."""
    cells = _cells(setup, answers)
    if len(cells) < setup["quorum"]:
        return {}
    return _losses(cells, setup["quorum"], list(cells))


def errors_on_fields(setup: StoredSetup, label: Any, answer: Any) -> float | None:
    """`None` if no field can be compared. Two copies of the label are a quorum, so all of it is what is agreed."""
    cells = _cells(setup, {"label": label, "copy": label, "answer": answer})
    return _losses(cells, 2, ["answer"]).get("answer") if cells else None


def _losses(cells: Mapping[str, Cell], quorum: int, seats: Sequence[str]) -> Losses:
    if len({cell.key for cell in cells.values()}) == 1:
        return dict.fromkeys(seats, 0.0)
    part = next(iter(cells.values())).part
    root = Merge(quorum, 0, None, quorum).tree(part, cells)
    compared: Counter[str] = Counter()
    differing: Counter[str] = Counter()
    for seat, fields, differs in _comparisons(root, seats):
        compared[seat] += fields
        if differs:
            differing[seat] += fields
    return {seat: differing[seat] / fields for seat, fields in compared.items()}


def _comparisons(node: Node, seats: Sequence[str]) -> Iterator[tuple[str, int, bool]]:
    """A seat, a number of fields, and whether it differs on them. To leave out a row is to differ on all of it."""
    if node.state == "agreed":
        yield from ((seat, 1, seat not in node.backers) for seat in seats)
    if node.state != "divided":
        return
    if isinstance(node.inner, dict):
        for field in node.inner.values():
            yield from _comparisons(field, seats)
        return
    for row in node.inner:
        yield from _comparisons(row, seats)
    for seat in seats:
        yield from ((seat, fields, True) for fields in _added_rows(node, seat) if fields)


def _added_rows(node: Node, seat: str) -> list[int]:
    """The size of each row that a seat has beyond the list's. One that stands in for a missed row is counted there."""
    written = (node.votes[seat].inner or []) if seat in node.votes else []
    if node.part.treatment == "ordered":
        added = written[len(node.inner) :]
    else:
        groups = [row.row for row in node.inner]
        matched = {group.writers[seat] for group in groups if seat in group.writers}
        missed = sum(1 for row in node.inner if seat not in row.row.writers and not row.is_open_row)
        added = [row for row in written if row not in matched][missed:]
    return [len(list(row.leaves())) for row in added]


def _cells(setup: StoredSetup, answers: Mapping[str, Any]) -> dict[str, Cell]:
    """Empty if the stored schema cannot stand in for the app's type."""
    root = stored_form(json.dumps(setup["answer"]), passed_over=("median",))  # Scores are measured apart.
    if root is None:
        return {}
    return {name: _cell(root, data) for name, data in answers.items()}


def _cell(root: Part, data: Any) -> Cell:
    return cell_of(root, *_marked(root, data))


def _marked(part: Part, data: Any) -> tuple[Any, Any]:
    """The data that the schema knows, and its marks, which an outcome does not keep. See `cells.py`."""
    if part.kind == "leaf" or not data:
        return data, _key_as_number(part, data)
    if part.kind == "object" and isinstance(data, dict):
        fields = {name: _marked(inner, item) for name, item in data.items() if (inner := part.field(name))}
        return {name: item for name, (item, _) in fields.items()}, {name: mark for name, (_, mark) in fields.items()}
    if part.kind == "list" and isinstance(data, list):
        rows = [_marked(part.item, item) for item in data]
        return [item for item, _ in rows], {str(place): mark for place, (_, mark) in enumerate(rows)}
    return data, UNFIT


def _key_as_number(part: Part, data: Any) -> str | None:
    """A `Decimal` is stored as text, in which "1.50" is not "1.5"."""
    if not isinstance(data, str) or "number" not in part.form.takes:
        return None
    try:
        number = Decimal(data)
    except InvalidOperation:
        return None
    if not number.is_finite() or abs(number.adjusted()) > _MOST_DIGITS:
        return None
    return key_of(part, number)
