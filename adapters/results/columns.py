"""The columns that a batch adds to each row."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from consensus.adapters.files.writers import Marked, Suggested
from consensus.adapters.records.record import AnswerRecord
from consensus.adapters.results.cells import RowView, marked, row_to_show
from consensus.adapters.results.spread import FieldColumn, ListSheet, Spread
from consensus.answers.forms.form import ABSENT
from consensus.explain import headline
from consensus.machine.cost import bound_or_none
from consensus.machine.verdict import Verdict, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.protocols.fields.parts import path_to

# An input's own column of such a name renames only that one of ours, and none of those that programs already read.
RENAMED_ALONE = (
    "doubts",
    "suggested",
    "confidence",
    "evidence",
    "quotation",
    "checked",
    "checked_by",
    "preference",
    "probability",
)

UNFINISHED = "unfinished"  # The reason of a decided row in which a person has left a cell open.
_ALL_CELLS = "*"
_SHARE_DIGITS = 6


class AddedColumns:
    """`lists` names the columns of each list of objects, for which a workbook has a sheet.

    A ranking has `candidates`, which are empty where each row brings its own.
    """

    def __init__(
        self,
        fields: Spread,
        *,
        is_by_fields: bool,
        is_in_parts: bool,
        has_labels: bool,
        seats: Sequence[str] = (),
        has_prices: bool = False,
        with_evidence: bool = False,
        candidates: Sequence[str] | None = None,
        has_probability: bool = False,
    ) -> None:
        self._fields = fields
        self._per_seat = bool(seats)
        self._is_by_fields = is_by_fields
        self._with_evidence = with_evidence
        self.lists = {sheet.name: sheet.headings() + self._names_beside(sheet.columns) for sheet in fields.lists}
        self.names = [f"value.{column.path}" for column in fields.columns]
        self.names += ["value", "support", "reason", "faults", "cost"]
        if is_in_parts:
            self.names += ["partial", "disputed"]
        self.names += [f"seat.{seat}" for seat in seats]
        self.names.append("doubts")
        if has_prices:
            self.names.append("most_cost")
        if has_labels:
            self.names.append("decided_by")
        if is_by_fields:
            self.names += [*self._names_beside(fields.columns), "suggested", "confidence", "evidence"]
        if candidates is not None:
            self.names += ["preference", *(f"preference.{name}" for name in candidates)]
        if has_probability:
            self.names.append("probability")
        if has_labels:
            self.names += ["checked", "checked_by"]

    def _names_beside(self, columns: Sequence[FieldColumn]) -> list[str]:
        """Those of `_cells_beside`."""
        kinds = ["suggested", "confidence", "quotation"] if self._with_evidence else ["suggested"]
        return [f"{kind}.{column.path}" for column in columns for kind in kinds] if self._is_by_fields else []

    def _cells_beside(self, view: RowView, columns: Sequence[FieldColumn], row: str = "") -> Iterator[Any]:
        for column in columns if self._is_by_fields else ():
            path = f"{row}.{column.path}" if row else column.path
            suggested = view.findings.suggested_at(path)
            yield None if suggested is ABSENT else Suggested(column.typed(suggested))
            if self._with_evidence:
                yield view.least_confidence(path)
                yield view.quotation(path)

    def cells(self, outcome: Outcome[Any], record: AnswerRecord) -> tuple[dict[str, Any], list[tuple[str, list[Any]]]]:
        """The row's own, and those of each row of each of its lists, with the name of its sheet."""
        found = record.shown
        view = RowView(found)
        cells = _cost_cells(outcome)
        faults = dict.fromkeys(f"{fault.seat or fault.phase}: {fault.kind}" for fault in outcome.faults)
        cells["faults"] = "; ".join(faults)
        cells |= _persons_cells(outcome, record, view) if record.is_worked_on else _council_cells(outcome, view)
        cells["suggested"] = Suggested(found.suggested) if found.suggestions else None
        cells |= {"confidence": found.confidence or None, "evidence": found.evidence or None}
        cells |= _preference_cells(outcome)
        columns = self._fields.columns
        for column in columns:
            cells[f"value.{column.path}"] = marked(column.typed(column.value_in(found.data)), column.path, view.notes)
        cells.update(zip(self._names_beside(columns), self._cells_beside(view, columns), strict=True))
        if self._per_seat:
            cells |= _seat_cells(verdict_of(outcome))
        return cells, [(sheet.name, row) for sheet in self._fields.lists for row in self._rows_of(sheet, view)]

    def _rows_of(self, sheet: ListSheet, view: RowView) -> Iterator[list[Any]]:
        """Rows that are only suggested or are themselves disputed are not in the data, and come last."""
        rows = sheet.place.value_in(view.findings.data) or []
        notes_by_row = sheet.notes_by_row(view.notes)
        last_noted = max(notes_by_row, default=-1)
        for at in range(max(len(rows), last_noted + 1)):
            row = rows[at] if at < len(rows) else None
            path = path_to(sheet.place.path, str(at))
            notes = notes_by_row.get(at, {})
            cells = [marked(one.typed(one.value_in(row)), f"{path}.{one.path}", notes) for one in sheet.columns]
            rival = row_to_show(view.findings.disputed.get(path, []))
            disputed_row = marked(rival, path, notes) if rival else None
            yield [at + 1, *cells, disputed_row, *self._cells_beside(view, sheet.columns, path)]


def _cost_cells(outcome: Outcome[Any]) -> dict[str, Any]:
    most = bound_or_none(outcome.most_dollars)
    if most is None and not outcome.usage.dollars:
        return {"cost": None, "most_cost": None}  # Seats with no price are not free.
    return {"cost": outcome.usage.dollars, "most_cost": most}


def _preference_cells(outcome: Outcome[Any]) -> dict[str, Any]:
    """They stay the seats' own where a person has answered."""
    shares = {name: round(share, _SHARE_DIGITS) for name, share in outcome.preference.items()}
    return {"preference": shares or None, **{f"preference.{name}": share for name, share in shares.items()}}


def _council_cells(outcome: Outcome[Any], view: RowView) -> dict[str, Any]:
    verdict = verdict_of(outcome)
    doubts = " ".join(outcome.doubts) or None
    if isinstance(verdict.result, Winner):
        value = marked(view.findings.data, "", view.notes)
        backing = {"support": verdict.result.support, "probability": outcome.probability}
        return {"value": value, **backing, "decided_by": "council", "doubts": doubts}
    if view.findings.disputed:
        blank = marked(None, "", view.notes)
    else:
        why = outcome.details.get("invalid") or headline(verdict)
        blank = Marked(None, str(why))
    return {
        "value": blank,
        "reason": verdict.result,
        "tally": "; ".join(f"{key} ×{ballots}" for key, ballots in outcome.tally.items()),
        "partial": outcome.partial,
        "disputed": view.findings.disputed or None,
        "doubts": doubts,
    }


def _persons_cells(outcome: Outcome[Any], record: AnswerRecord, view: RowView) -> dict[str, Any]:
    """The doubts are those of the cells that nobody has checked."""
    found, checked = view.findings, record.checked
    people = dict.fromkeys(one.by for one in checked.values() if one.by)
    cells = {
        "checked": "; ".join(path or _ALL_CELLS for path in checked) or None,
        "checked_by": "; ".join(people) or None,
        "doubts": " ".join(view.doubts.values()) or None,
    }
    if record.label is not None:
        return cells | {"value": marked(found.data, "", view.notes), "decided_by": "person"}
    result = verdict_of(outcome).result
    return cells | {
        "value": marked(None, "", view.notes),
        "reason": UNFINISHED if isinstance(result, Winner) else result,
        "partial": found.data,
        "disputed": found.disputed or None,
    }


def _seat_cells(verdict: Verdict) -> dict[str, Any]:
    """Each seat's last vote, or else its first ballot of another phase."""
    cells = {}
    for ballot in verdict.ballots:
        name = f"seat.{ballot.call.seat}"
        if ballot.call.phase == "vote" or name not in cells:
            cells[name] = json.loads(ballot.value)
    return cells
