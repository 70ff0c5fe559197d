"""What is added beside decisions: ballots that were asked for afterwards, baselines and prompts.

Each table is made when it is first written to.
"""

import json
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from consensus.journal import schema
from consensus.journal.codec import decode, encode
from consensus.journal.store import Journal, Stored
from consensus.machine.events import Call, Voted
from consensus.machine.verdict import Fault

# The decisions that `calibrate` makes to hear every seat on its examples. They are no part of a council's traffic.
SURVEY_PREFIX = "calibration-"

_IF_KEPT = "WHERE EXISTS (SELECT 1 FROM decisions WHERE id = ?1)"  # It may have been erased meanwhile.


def _rows(journal: Journal, table: str, query: str, *values: object) -> list[Any]:
    """There are none while `table` has not been made."""

    def read(db: sqlite3.Connection) -> list[Any]:
        if not schema.has_table(db, table):
            return []
        return db.execute(query, values).fetchall()

    return journal.read(read)


def finished_ids(journal: Journal) -> list[str]:
    ids = _rows(journal, "outcomes", "SELECT DISTINCT id FROM outcomes")
    return [id for (id,) in ids if not id.startswith(SURVEY_PREFIX)]


def first_finished(journal: Journal) -> dict[str, float]:
    """When each id first had an outcome."""
    rows = _rows(journal, "outcomes", "SELECT id, min(at) FROM outcomes GROUP BY id")
    return {id: at for id, at in rows if not id.startswith(SURVEY_PREFIX)}


def last_generations(journal: Journal) -> dict[str, int]:
    """Of each id that has more than one."""
    query = "SELECT id, max(generation) FROM decisions WHERE generation > 1 GROUP BY id"
    return dict(_rows(journal, "decisions", query))


def rows_after(journal: Journal, table: str, columns: str, number: int) -> list[Any]:
    """The next few in the order that they were stored, each with its own number first."""
    return _rows(
        journal, table, f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 100", number
    )


def late_ballots(
    journal: Journal, is_current: Callable[[str, dict[str, str]], bool] = lambda seat, fingerprint: True
) -> dict[str, dict[str, Voted | Fault]]:
    """By id and seat. Each is for its id's latest generation, and came from a seat that `is_current`."""
    query = """SELECT id, seat, kind, data, max(generation), setup LIKE '{"format":%'
    FROM late_ballots JOIN decisions USING (id) GROUP BY id, seat"""
    found: dict[str, dict[str, Voted | Fault]] = {}
    for id, seat, kind, data, latest, is_todays in _rows(journal, "late_ballots", query):
        origin = json.loads(data)
        if _is_for(origin, latest, is_todays) and is_current(seat, origin.get("fingerprint", {})):
            heard = decode(Voted, data) if kind == "voted" else decode(Fault, data)
            found.setdefault(id, {})[seat] = heard
    return found


def _is_for(origin: Mapping[str, Any], generation: int, is_todays_format: bool) -> bool:
    if "generation" not in origin:  # Format 2 did not note it, so its ballots serve the generations that it began.
        return not is_todays_format
    return bool(origin["generation"] == generation)


def add_late_ballot(
    journal: Journal, decision: Stored, seat: str, heard: Voted | Fault, fingerprint: Mapping[str, str]
) -> None:
    data = json.loads(encode(heard)) | {"generation": decision.generation, "fingerprint": dict(fingerprint)}
    kind = "voted" if isinstance(heard, Voted) else "fault"
    row = (decision.id, seat, kind, json.dumps(data))
    with _writing_to(journal, schema.LATE_BALLOTS, synced=False) as db:  # It can be asked for again.
        db.execute(f"INSERT OR REPLACE INTO late_ballots SELECT ?1, ?2, ?3, ?4 {_IF_KEPT}", row)


def stored_baseline(journal: Journal, council: str) -> str | None:
    rows = _rows(journal, "baselines", "SELECT data FROM baselines WHERE council = ?", council)
    return rows[0][0] if rows else None


async def store_baseline(journal: Journal, council: str, data: str, seconds: float) -> None:
    """The first one stays."""
    await journal.write([("table of baselines", ()), ("baselines", (council, data))], seconds)


def start_keeping_prompts(journal: Journal) -> bool:
    """False, with nothing changed, for a journal that holds an app's decisions."""
    if not keeps_prompts(journal) and _rows(journal, "decisions", "SELECT 1 FROM decisions LIMIT 1"):
        return False
    with journal.transaction() as db:
        db.execute(schema.PROMPTS)
        return True


def keeps_prompts(journal: Journal) -> bool:
    return journal.read(lambda db: schema.has_table(db, "prompts"))


def prompts_of(journal: Journal, decision: Stored) -> dict[Call, list[dict[str, Any]]]:
    """Each call's messages, in the order that they were sent."""
    query = "SELECT seat, round, attempt, phase, messages FROM prompts WHERE id = ? AND generation = ? ORDER BY rowid"
    rows = _rows(journal, "prompts", query, decision.id, decision.generation)
    return {Call(*call): json.loads(messages) for *call, messages in rows}


@contextmanager
def _writing_to(journal: Journal, table: Sequence[str], *, synced: bool = True) -> Iterator[sqlite3.Connection]:
    with journal.transaction(synced=synced) as db:
        for statement in table:
            db.execute(statement)
        yield db
