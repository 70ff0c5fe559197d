"""Whether two generations of an id ask the same thing. A person's label answers only what that person was asked."""

import json
import sqlite3
from typing import Any

from consensus.journal import parts

_SETS = ("enum", "required")


def is_still_asked(db: sqlite3.Connection, id: str, generation: int) -> bool:
    """Whether the id's latest generation asks what `generation` did."""
    (latest,) = db.execute("SELECT max(generation) FROM decisions WHERE id = ?", (id,)).fetchone()
    if latest in (None, generation):
        return True
    query = "SELECT setup FROM decisions WHERE id = ? AND generation IN (?, ?)"
    texts = db.execute(query, (id, generation, latest)).fetchall()
    setups = [parts.unpacked(db, json.loads(text), {}) for (text,) in texts]
    return len(setups) == 2 and ask_the_same(*setups)


def ask_the_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    if one["question"] != other["question"] or not has_the_same_answer(one, other):
        return False
    described = [setup.get("fingerprint", {}).get("descriptions") for setup in (one, other)]
    return None in described or described[0] == described[1]


def has_the_same_answer(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return _without_order(_schema(one)) == _without_order(_schema(other))


def _without_order(schema: object) -> object:
    """Labels are the same in any order."""
    if isinstance(schema, list | tuple):
        return list(map(_without_order, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        name: sorted(map(json.dumps, part)) if name in _SETS and isinstance(part, list) else _without_order(part)
        for name, part in schema.items()
    }


def _schema(setup: dict[str, Any]) -> object:
    """Voting on each field changes how an answer is reached, and not what it is."""
    answer = setup["answer"]
    return answer["fields"] if answer.keys() == {"fields", "treatments"} else answer
