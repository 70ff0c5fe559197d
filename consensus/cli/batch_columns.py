"""The columns that a batch adds to each row."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from consensus.adapters.files.writers import Marked
from consensus.driver.plan import Plan
from consensus.driver.priced import dollar_ceiling
from consensus.explain import headline, printable, rival_text
from consensus.journal.additions import Label
from consensus.machine.cost import bound_or_none
from consensus.machine.verdict import PARTS, Winner
from consensus.outcome import Outcome, verdict_of
from consensus.protocols.fields import Fields
from consensus.protocols.fields.parts import Part, overlap, path_to

MAX_FIELD_COLUMNS = 1000
MAX_NOTED = 20

_Steps = tuple[str, ...]
_Disputed = Mapping[str, list[dict[str, Any]]]


class AddedColumns:
    """`lists` names the columns of each list of objects, for which a workbook has a sheet."""

    def __init__(self, plan: Plan, *, per_field: bool | None, per_seat: bool, has_labels: bool) -> None:
        """With `per_field` left as `None`, an answer has a column for each field if it is decided that way."""
        self._in_parts = getattr(plan.answer, "is_decided_in_parts", False)
        self._seats = list(plan.agents) if per_seat else []
        root = _root(plan.answer) if per_field or (per_field is None and isinstance(plan.answer, Fields)) else None
        self._fields = dict(_columns(root)) if root else {}
        parts = self._fields | ({"": ((), root)} if root and root.kind == "list" else {})
        self._lists = {
            path: (steps, columns)
            for path, (steps, part) in parts.items()
            if part.kind == "list" and (columns := dict(_columns(part.item)))
        }
        if per_field and not (self._fields or self._lists):
            raise ValueError("--field-columns needs a --schema that names its fields. Leave it out.")
        self.lists = {path or "rows": ["row", *columns, "disputed row"] for path, (_, columns) in self._lists.items()}
        self.names = [
            *(f"value.{path}" for path in self._fields),
            *("value", "support", "reason", "faults", "cost"),
            *(("partial", "disputed") if self._in_parts else ()),
            *(f"seat.{seat}" for seat in self._seats),
            "doubts",
            *(["most_cost"] if any(map(dollar_ceiling, plan.agents.values())) else ()),
            *(["decided_by"] if has_labels else ()),
        ]

    def cells(self, outcome: Outcome[Any], label: Label | None) -> dict[str, Any]:
        verdict, (data, disputed) = verdict_of(outcome), self._standing(outcome, label)
        faults = dict.fromkeys(f"{fault.seat or fault.phase}: {fault.kind}" for fault in outcome.faults)
        cells: dict[str, Any] = {"faults": "; ".join(faults), "cost": outcome.usage.dollars}
        cells["most_cost"] = bound_or_none(outcome.most_dollars)
        if cells["most_cost"] is None and not outcome.usage.dollars:
            cells["cost"] = None  # Seats with no price are not free.
        notes = {} if label else self._notes(outcome)
        if label:
            cells |= {"value": data, "decided_by": "person"}
        elif isinstance(verdict.result, Winner):
            cells |= {"value": _marked(data, "", notes), "support": verdict.result.support, "decided_by": "council"}
            cells["doubts"] = " ".join(outcome.doubts) or None
        else:
            tally = "; ".join(f"{key} ×{n}" for key, n in outcome.tally.items())
            why = outcome.details.get("invalid") or headline(verdict)
            cells |= {
                "reason": verdict.result,
                "tally": tally,
                "partial": outcome.partial,
                "disputed": disputed or None,
                "doubts": " ".join(outcome.doubts) or None,
            }
            cells["value"] = _marked(None, "", notes) if disputed else Marked(None, str(why))
        for path, (steps, _) in self._fields.items():
            cells[f"value.{path}"] = _marked(_at(data, steps), path, notes)
        for ballot in verdict.ballots if self._seats else ():
            if ballot.call.phase == "vote" or f"seat.{ballot.call.seat}" not in cells:
                cells[f"seat.{ballot.call.seat}"] = json.loads(ballot.value)
        return cells

    def list_rows(self, outcome: Outcome[Any], label: Label | None) -> Iterator[tuple[str, list[Any]]]:
        """For each list's sheet, the cells of each of its rows. Rows that are themselves disputed come last."""
        if not self._lists:
            return
        data, disputed = self._standing(outcome, label)
        notes = {} if label else self._notes(outcome)
        for path, (steps, columns) in self._lists.items():
            by_row: dict[str, dict[str, str]] = {}
            for inner in filter(lambda inner: inner.startswith(f"{path}." if path else ""), notes):
                by_row.setdefault(inner[len(path) :].lstrip(".").partition(".")[0], {})[inner] = notes[inner]
            rows = _at(data, steps) or []
            for at in range(max([len(rows), *(int(place) + 1 for place in by_row)])):
                row_path, own = path_to(path, str(at)), by_row.get(str(at), {})
                row = rows[at] if at < len(rows) else None
                cells = [_marked(_at(row, inner), f"{row_path}.{name}", own) for name, (inner, _) in columns.items()]
                rival = next((one["value"] for one in disputed.get(row_path, ()) if one["value"] is not None), None)
                yield path or "rows", [at + 1, *cells, _marked(rival, row_path, own) if rival else None]

    def _notes(self, outcome: Outcome[Any]) -> dict[str, str]:
        """By path, why a person should look at a cell: it is disputed, or its value may be a liar's."""
        won, late = verdict_of(outcome).result, outcome.details.get(PARTS, {}).get("herded", [])
        notes = {path: _dispute(path, rivals) for path, rivals in outcome.disputed.items()}
        if isinstance(won, Winner):
            notes |= {path: f"Too few seats wrote {_named(path)} in these words." for path in won.not_agreed}
            if won.herded and not late:
                late = [""]
        return notes | {path: f"Few seats held {_named(path)} in the sealed round, so it is herded." for path in late}

    def _standing(self, outcome: Outcome[Any], label: Label | None) -> tuple[Any, _Disputed]:
        """A person's answer, or else what the council agreed and what it left disputed."""
        if label:
            return label.value, {}
        result = verdict_of(outcome).result
        return json.loads(result.value) if isinstance(result, Winner) else outcome.partial, outcome.disputed


def _root(answer: Any) -> Part | None:
    try:
        return (answer if isinstance(answer, Fields) else Fields(answer)).reader().root
    except ValueError:
        return None


def _columns(root: Part) -> Iterator[tuple[str, tuple[_Steps, Part]]]:
    """Inner objects are spread out, unless they hold themselves. Anything else is one cell."""
    waiting: list[tuple[str, _Steps, Part, tuple[Part, ...]]] = [("", (), root, ())]
    for _ in range(MAX_FIELD_COLUMNS):
        if not waiting:
            return
        path, steps, part, around = waiting.pop()
        if part.fields and part not in around:
            inner = reversed(part.fields.items())
            waiting += [(path_to(path, name), (*steps, name), one, (*around, part)) for name, one in inner]
        elif steps:
            yield path, (steps, part)
    raise ValueError(f"The answer has over {MAX_FIELD_COLUMNS:,} fields. Pass --no-field-columns.")


def _at(data: Any, steps: _Steps) -> Any:
    for step in steps:
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _named(path: str) -> str:
    return printable(path) or "this value"


def _dispute(path: str, rivals: list[dict[str, Any]]) -> str:
    lines = [f"  {printable(', '.join(rival['seats']))}: {rival_text(rival)}" for rival in rivals]
    return "\n".join([f"{printable(path)} is disputed:", *lines])


def _marked(value: Any, path: str, notes: Mapping[str, str]) -> Any:
    """A cell gets the notes of its field, of those inside it, and of those around it."""
    own = [note for noted, note in notes.items() if not (path and noted) or overlap(path, noted)]
    return Marked(value, "\n".join(own[:MAX_NOTED])) if own else value
