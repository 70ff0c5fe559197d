"""People's edits. Each adds a row that holds the state of its record, so nothing is ever overwritten."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from consensus.journal import schema
from consensus.journal.layer import Answered, Layer
from consensus.journal.questions import is_still_asked
from consensus.journal.store import Journal

Chosen = Literal["contested", "random", "given"]

_COLUMNS = "id, version, generation, chosen, person, at, origin, layer, label, checked, doubts"
_IS_BLIND_DRAFT = "(chosen = 'random' AND label IS NULL)"
_INSERT = f"""INSERT INTO edits ({_COLUMNS}) SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11
WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)"""  # It may have been erased meanwhile.


class CheckedBy(NamedTuple):
    """Who gave or confirmed a cell, and when, in Unix time."""

    by: str
    at: float


class Edit(NamedTuple):
    """`layer`, `label` and `checked` are JSON text. A label with no layer was given whole."""

    id: str
    version: int  # It counts an id's edits. What 0.1.0 stored has 0.
    generation: int  # The decision that the person saw.
    chosen: Chosen
    by: str
    at: float
    origin: str = ""  # The browser's tab or the file that it came from.
    layer: str | None = None
    label: str | None = None
    checked: str | None = None
    doubts: int = 0  # The doubtful cells of the label that nobody has checked.

    @property
    def is_blind_draft(self) -> bool:
        """An answer for a random sample counts only once it is finished. Until then, any earlier one stands."""
        return self.chosen == "random" and self.label is None

    def opened_layer(self) -> Layer:
        if self.layer is not None:
            return Layer.from_json(self.layer)
        if self.label is None:
            return Layer()
        return Layer({"": Answered(json.loads(self.label), self.by, self.at)})

    def checked_cells(self) -> dict[str, CheckedBy]:
        """By their paths in the label."""
        if self.checked is None:
            return {"": CheckedBy(self.by, self.at)}
        return {path: CheckedBy(*checked) for path, checked in json.loads(self.checked).items()}


class Overtaken(Exception):
    """The record has changed since the version that an edit was made to."""


def history(db: sqlite3.Connection, id: str) -> Iterator[Edit]:
    """The newest first."""
    if schema.has_table(db, "edits"):
        for (number,) in db.execute("SELECT number FROM edits WHERE id = ? ORDER BY version DESC", (id,)).fetchall():
            yield from map(Edit._make, db.execute(f"SELECT {_COLUMNS} FROM edits WHERE number = ?", (number,)))
    yield from reversed(_of_older_release(db, id))


def standing_edit(db: sqlite3.Connection, id: str, *, before: int | None = None) -> Edit | None:
    """The latest that answers the id's present question, or the latest `before` that version."""
    for edit in history(db, id):
        if edit.is_blind_draft or (before is not None and edit.version >= before):
            continue
        if is_still_asked(db, id, edit.generation):
            return edit
    return None


def standing_edits(db: sqlite3.Connection, *, lapsed: bool = False, only_blind: bool = False) -> dict[str, Edit]:
    """Every id's, with "" in place of a `layer`, to save memory. A `lapsed` one's question has since changed."""
    edits = _of_older_release(db, None)
    if schema.has_table(db, "edits"):
        columns = _COLUMNS.replace("layer", "CASE WHEN layer IS NOT NULL THEN '' END")
        latest = f"SELECT max(number) FROM edits WHERE NOT {_IS_BLIND_DRAFT} GROUP BY id, generation, chosen"
        edits += map(Edit._make, db.execute(f"SELECT {columns} FROM edits WHERE number IN ({latest}) ORDER BY number"))
    asked_again = {id for (id,) in db.execute("SELECT id FROM decisions WHERE generation > 1")} if edits else set()
    found = {}
    for edit in edits:
        if edit.is_blind_draft or (only_blind and edit.chosen != "random"):
            continue
        if lapsed or edit.id not in asked_again or is_still_asked(db, edit.id, edit.generation):
            found[edit.id] = edit
    return found


def version_of(db: sqlite3.Connection, id: str) -> int:
    if not schema.has_table(db, "edits"):
        return 0
    return int(db.execute("SELECT coalesce(max(version), 0) FROM edits WHERE id = ?", (id,)).fetchone()[0])


def add_edit(journal: Journal, edit: Edit, *, last_generation: int) -> None:
    """It is on the disk when this returns. Raises `Overtaken` unless the record is still as the person saw it."""
    with journal.transaction() as db:
        db.execute(schema.EDITS)
        (generation,) = db.execute("SELECT max(generation) FROM decisions WHERE id = ?", (edit.id,)).fetchone()
        if (generation, version_of(db, edit.id) + 1) != (last_generation, edit.version):
            raise Overtaken
        db.execute(_INSERT, edit)


def add_edits(journal: Journal, edits: Iterable[Edit]) -> list[Edit]:
    """In one transaction. Returns those that were overtaken. One of version 0 follows whatever is there."""
    overtaken = []
    with journal.transaction() as db:
        db.execute(schema.EDITS)
        for edit in edits:
            version = version_of(db, edit.id) + 1
            if edit.version not in (0, version) or not db.execute(_INSERT, edit._replace(version=version)).rowcount:
                overtaken.append(edit)
    return overtaken


def _of_older_release(db: sqlite3.Connection, id: str | None) -> list[Edit]:
    """0.1.0 has a row with a path for each field that was answered, and then one with none for the whole label."""
    if not schema.has_table(db, "labels"):
        return []
    query = "SELECT id, chosen, value, coalesce(generation, 1), path, at FROM labels"
    if id is None:
        rows = db.execute(f"{query} ORDER BY number").fetchall()
    else:
        rows = db.execute(f"{query} WHERE id = ? ORDER BY number", (id,)).fetchall()
    edits = []
    begun: dict[str, dict[tuple[int, Chosen], dict[str, Answered]]] = {}
    for own_id, chosen, value, generation, path, at in rows:
        if path is not None:
            cells = begun.setdefault(own_id, {}).setdefault((generation, chosen), {})
            cells[path] = Answered(json.loads(value), "", at)
            continue
        fields = [cells for (_, how), cells in begun.pop(own_id, {}).items() if how == chosen]
        checked = checked_json(fields[-1]) if fields and chosen == "contested" else None
        edits.append(Edit(own_id, 0, generation, chosen, "", at, label=value, checked=checked))
    for own_id, tries in begun.items():
        for (generation, chosen), cells in tries.items():
            at = max(answered.at for answered in cells.values())
            edits.append(Edit(own_id, 0, generation, chosen, "", at, layer=Layer(cells).to_json()))
    return edits


def checked_json(cells: Mapping[str, Answered]) -> str:
    return json.dumps({path: CheckedBy(answered.by, answered.at) for path, answered in cells.items()})
