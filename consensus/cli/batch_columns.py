"""The columns that a batch adds to each row."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from consensus.adapters.files.writers import Marked
from consensus.cli.batch_cells import RowView, marked
from consensus.cli.batch_fields import FieldColumn, ListSheet, Spread
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import headline
from consensus.journal.additions import Label
from consensus.machine.cost import bound_or_none
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import path_to

# An input's own column of such a name renames only that one of ours, and none of those that programs already read.
RENAMED_ALONE = ("doubts", "suggested", "confidence", "evidence", "quotation")


class AddedColumns:
    """`lists` names the columns of each list of objects, for which a workbook has a sheet."""

    def __init__(self, plan: Plan, fields: Spread, *, per_seat: bool, has_labels: bool, with_evidence: bool) -> None:
        self._fields = fields
        self._per_seat = per_seat
        self._is_by_fields = isinstance(plan.answer, Fields)
        self._with_evidence = with_evidence
        self.lists = {sheet.name: sheet.headings() + self._names_beside(sheet.columns) for sheet in fields.lists}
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
        if self._is_by_fields:
            self.names += [*self._names_beside(fields.columns), "suggested", "confidence", "evidence"]

    def _names_beside(self, columns: Sequence[FieldColumn]) -> list[str]:
        """Those of `_cells_beside`."""
        kinds = ["suggested", "confidence", "quotation"] if self._with_evidence else ["suggested"]
        return [f"{kind}.{column.path}" for column in columns for kind in kinds] if self._is_by_fields else []

    def _cells_beside(self, view: RowView, columns: Sequence[FieldColumn], row: str = "") -> Iterator[Any]:
        for column in columns if self._is_by_fields else ():
            path = f"{row}.{column.path}" if row else column.path
            yield view.suggested_at(path)
            if self._with_evidence:
                yield view.least_confidence(path)
                yield view.quotation(path)

    def cells(self, outcome: Outcome[Any], label: Label | None) -> tuple[dict[str, Any], list[tuple[str, list[Any]]]]:
        """The row's own, and those of each row of each of its lists, with the name of its sheet."""
        view = RowView(outcome, label)
        cells = _cost_cells(outcome)
        faults = dict.fromkeys(f"{fault.seat or fault.phase}: {fault.kind}" for fault in outcome.faults)
        cells["faults"] = "; ".join(faults)
        if label:
            cells |= {"value": label.value, "decided_by": "person"}
        else:
            cells |= _council_cells(outcome, view)
            cells["suggested"] = view.suggested_at("")
            cells |= {"confidence": outcome.confidence or None, "evidence": outcome.evidence or None}
        columns = self._fields.columns
        for column in columns:
            cells[f"value.{column.path}"] = marked(column.value_in(view.data), column.path, view.notes)
        cells.update(zip(self._names_beside(columns), self._cells_beside(view, columns), strict=True))
        if self._per_seat:
            cells |= _seat_cells(verdict_of(outcome))
        return cells, [(sheet.name, row) for sheet in self._fields.lists for row in self._rows_of(sheet, view)]

    def _rows_of(self, sheet: ListSheet, view: RowView) -> Iterator[list[Any]]:
        """Rows that are only suggested or are themselves disputed are not in the data, and come last."""
        rows = sheet.place.value_in(view.data) or []
        notes_by_row = sheet.notes_by_row(view.notes)
        last_noted = max(notes_by_row, default=-1)
        for at in range(max(len(rows), last_noted + 1)):
            row = rows[at] if at < len(rows) else None
            path = path_to(sheet.place.path, str(at))
            notes = notes_by_row.get(at, {})
            cells = [marked(column.value_in(row), f"{path}.{column.path}", notes) for column in sheet.columns]
            rival = _first_value(view.disputed.get(path, []))
            disputed_row = marked(rival, path, notes) if rival else None
            yield [at + 1, *cells, disputed_row, *self._cells_beside(view, sheet.columns, path)]


def _cost_cells(outcome: Outcome[Any]) -> dict[str, Any]:
    most = bound_or_none(outcome.most_dollars)
    if most is None and not outcome.usage.dollars:
        return {"cost": None, "most_cost": None}  # Seats with no price are not free.
    return {"cost": outcome.usage.dollars, "most_cost": most}


def _council_cells(outcome: Outcome[Any], view: RowView) -> dict[str, Any]:
    verdict = verdict_of(outcome)
    doubts = " ".join(outcome.doubts) or None
    if isinstance(verdict.result, Winner):
        value = marked(view.data, "", view.notes)
        return {"value": value, "support": verdict.result.support, "decided_by": "council", "doubts": doubts}
    if view.disputed:
        blank = marked(None, "", view.notes)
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


def _first_value(rivals: list[dict[str, Any]]) -> Any:
    for rival in rivals:
        if rival["value"] is not None:
            return rival["value"]
    return None
