"""The columns that a batch adds to each row."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from consensus.adapters.files.writers import Marked
from consensus.cli.batch_fields import ListSheet, Spread
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import headline, printable, rival_text
from consensus.journal.additions import Label
from consensus.machine.cost import bound_or_none
from consensus.machine.verdict import PARTS, Verdict, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.protocols.fields.parts import overlap, path_to

MAX_NOTED = 20

_Disputed = Mapping[str, list[dict[str, Any]]]


class _RowView(NamedTuple):
    """What a row shows: a person's answer, or else what the council agreed and what it left disputed."""

    data: Any
    disputed: _Disputed
    notes: Mapping[str, str]  # By path.


class AddedColumns:
    """`lists` names the columns of each list of objects, for which a workbook has a sheet."""

    def __init__(self, plan: Plan, fields: Spread, *, per_seat: bool, has_labels: bool) -> None:
        self._fields = fields
        self._per_seat = per_seat
        self.lists = {sheet.name: sheet.headings() for sheet in fields.lists}
        self.names = [f"value.{column.path}" for column in fields.columns]
        self.names += ["value", "support", "reason", "faults", "cost"]
        if getattr(plan.answer, "is_decided_in_parts", False):
            self.names += ["partial", "disputed"]
        if per_seat:
            self.names += [f"seat.{seat}" for seat in plan.agents]
        self.names.append("doubts")
        if any(map(dollar_ceiling, plan.agents.values())):
            self.names.append("most_cost")
        if has_labels:
            self.names.append("decided_by")

    def cells(self, outcome: Outcome[Any], label: Label | None) -> dict[str, Any]:
        view = _view_of(outcome, label)
        cells = _cost_cells(outcome)
        faults = dict.fromkeys(f"{fault.seat or fault.phase}: {fault.kind}" for fault in outcome.faults)
        cells["faults"] = "; ".join(faults)
        if label:
            cells |= {"value": label.value, "decided_by": "person"}
        else:
            cells |= _council_cells(outcome, view)
        for column in self._fields.columns:
            cells[f"value.{column.path}"] = _marked(column.value_in(view.data), column.path, view.notes)
        if self._per_seat:
            cells |= _seat_cells(verdict_of(outcome))
        return cells

    def list_rows(self, outcome: Outcome[Any], label: Label | None) -> Iterator[tuple[str, list[Any]]]:
        """The cells of each row of each list, with the name of its sheet."""
        for sheet in self._fields.lists:
            for cells in _rows_of(sheet, _view_of(outcome, label)):
                yield sheet.name, cells


def _view_of(outcome: Outcome[Any], label: Label | None) -> _RowView:
    if label:
        return _RowView(label.value, disputed={}, notes={})
    result = verdict_of(outcome).result
    data = json.loads(result.value) if isinstance(result, Winner) else outcome.partial
    return _RowView(data, outcome.disputed, _notes(outcome))


def _notes(outcome: Outcome[Any]) -> dict[str, str]:
    """By path, why a person should look at a cell: it is disputed, or its value may be a liar's."""
    notes = {path: _dispute(path, rivals) for path, rivals in outcome.disputed.items()}
    herded = outcome.details.get(PARTS, {}).get("herded", [])
    result = verdict_of(outcome).result
    if isinstance(result, Winner):
        for path in result.not_agreed:
            notes[path] = f"Too few seats wrote {_named(path)} in these words."
        if result.herded and not herded:
            herded = [""]
    for path in herded:
        notes[path] = f"Few seats held {_named(path)} in the sealed round, so it is herded."
    return notes


def _cost_cells(outcome: Outcome[Any]) -> dict[str, Any]:
    most = bound_or_none(outcome.most_dollars)
    if most is None and not outcome.usage.dollars:
        return {"cost": None, "most_cost": None}  # Seats with no price are not free.
    return {"cost": outcome.usage.dollars, "most_cost": most}


def _council_cells(outcome: Outcome[Any], view: _RowView) -> dict[str, Any]:
    verdict = verdict_of(outcome)
    doubts = " ".join(outcome.doubts) or None
    if isinstance(verdict.result, Winner):
        value = _marked(view.data, "", view.notes)
        return {"value": value, "support": verdict.result.support, "decided_by": "council", "doubts": doubts}
    if view.disputed:
        blank = _marked(None, "", view.notes)
    else:
        why = outcome.details.get("invalid") or headline(verdict)
        blank = Marked(None, str(why))
    return {
        "value": blank,
        "reason": verdict.result,
        "tally": "; ".join(f"{key} ×{ballots}" for key, ballots in outcome.tally.items()),
        "partial": outcome.partial,
        "disputed": view.disputed or None,
        "doubts": doubts,
    }


def _seat_cells(verdict: Verdict) -> dict[str, Any]:
    """Each seat's last vote, or else its first ballot of another phase."""
    cells = {}
    for ballot in verdict.ballots:
        name = f"seat.{ballot.call.seat}"
        if ballot.call.phase == "vote" or name not in cells:
            cells[name] = json.loads(ballot.value)
    return cells


def _rows_of(sheet: ListSheet, view: _RowView) -> Iterator[list[Any]]:
    """Rows that are themselves disputed are not in the data, and come last."""
    rows = sheet.place.value_in(view.data) or []
    notes_by_row = sheet.notes_by_row(view.notes)
    last_noted = max(notes_by_row, default=-1)
    for at in range(max(len(rows), last_noted + 1)):
        row = rows[at] if at < len(rows) else None
        path = path_to(sheet.place.path, str(at))
        notes = notes_by_row.get(at, {})
        cells = [_marked(column.value_in(row), f"{path}.{column.path}", notes) for column in sheet.columns]
        rival = _first_value(view.disputed.get(path, []))
        yield [at + 1, *cells, _marked(rival, path, notes) if rival else None]


def _first_value(rivals: list[dict[str, Any]]) -> Any:
    for rival in rivals:
        if rival["value"] is not None:
            return rival["value"]
    return None


def _named(path: str) -> str:
    return printable(path) or "this value"


def _dispute(path: str, rivals: list[dict[str, Any]]) -> str:
    lines = [f"  {printable(', '.join(rival['seats']))}: {rival_text(rival)}" for rival in rivals]
    return "\n".join([f"{printable(path)} is disputed:", *lines])


def _marked(value: Any, path: str, notes: Mapping[str, str]) -> Any:
    """A cell gets the notes of its field, of those inside it, and of those around it."""
    own = [note for noted, note in notes.items() if not path or not noted or overlap(path, noted)]
    return Marked(value, "\n".join(own[:MAX_NOTED])) if own else value
