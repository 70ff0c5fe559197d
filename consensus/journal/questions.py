"""Whether two generations of an id ask the same thing. A person's label answers only what that person was asked."""

import json
import sqlite3

from consensus.fingerprint import json_digest
from consensus.journal import parts
from consensus.stored_setup import StoredSetup, StoredSource

_SETS = ("enum", "required")  # JSON Schema's keywords whose lists have no order.


def is_still_asked(db: sqlite3.Connection, id: str, generation: int) -> bool:
    """Whether the id's latest generation asks what `generation` did."""
    (latest,) = db.execute("SELECT max(generation) FROM decisions WHERE id = ?", (id,)).fetchone()
    if latest in (None, generation):
        return True
    query = "SELECT setup FROM decisions WHERE id = ? AND generation IN (?, ?)"
    texts = db.execute(query, (id, generation, latest)).fetchall()
    setups = [parts.unpacked(db, json.loads(text), {}) for (text,) in texts]
    return len(setups) == 2 and ask_the_same(*setups)


def ask_the_same(one: StoredSetup, other: StoredSetup) -> bool:
    if not is_same_question(one, other) or not has_the_same_answer(one, other):
        return False
    ours = _descriptions(one)
    theirs = _descriptions(other)
    if ours is None or theirs is None:  # An older release did not store them.
        return True
    return ours == theirs


def is_same_question(one: StoredSetup, other: StoredSetup) -> bool:
    """With its source. That is known by its hashes, and 0.1.0 stored it as a part of the question."""
    ours, theirs = one.get("source"), other.get("source")
    if ours and theirs:
        return one["question"] == other["question"] and hashes_in(ours) == hashes_in(theirs)
    if ours:
        return ours.get("older_question") == json_digest(other["question"])
    if theirs:
        return is_same_question(other, one)
    return bool(one["question"] == other["question"])


def keep_older_question(past: StoredSetup, setup: StoredSetup) -> None:
    """It ties a label of 0.1.0 to each later generation, and cannot be made again once the file has another name."""
    if "source" in past and "older_question" in past["source"] and "source" in setup and is_same_question(past, setup):
        setup["source"]["older_question"] = past["source"]["older_question"]


def hashes_in(source: StoredSource) -> list[str]:
    return [document["sha256"] for document in source["documents"]]


def _descriptions(setup: StoredSetup) -> object:
    return setup.get("fingerprint", {}).get("descriptions")


def has_the_same_answer(one: StoredSetup, other: StoredSetup) -> bool:
    return _without_order(_schema(one)) == _without_order(_schema(other))


def _without_order(schema: object) -> object:
    """Labels are the same in any order."""
    if isinstance(schema, list | tuple):
        return list(map(_without_order, schema))
    if not isinstance(schema, dict):
        return schema
    unordered: dict[str, object] = {}
    for name, part in schema.items():
        if name in _SETS and isinstance(part, list):
            unordered[name] = sorted(map(json.dumps, part))
        else:
            unordered[name] = _without_order(part)
    return unordered


def _schema(setup: StoredSetup) -> object:
    """Voting on each field changes how an answer is reached, and not what it is."""
    answer = setup["answer"]
    return answer["fields"] if answer.keys() == {"fields", "treatments"} else answer
