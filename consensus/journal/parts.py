"""A conversation's messages and tools, stored once. Every turn repeats them, so whole copies would be quadratic.

A packed setup has null for each such value, and the numbers of its parts under one more key:

    {"question": null, "tools": null, "in parts": {"question": [[1, 3], [7, 7]], "tools": 4}}

Its question is then the messages 1, 2, 3 and 7.
"""

import json
import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from typing import Any, cast

from consensus.stored_setup import StoredSetup

SCHEMA = "CREATE TABLE IF NOT EXISTS parts (number INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, data TEXT NOT NULL)"

_KEY = "in parts"
_SHARED_CHARS = 300


def is_conversation(setup: StoredSetup) -> bool:
    return isinstance(setup["question"], list) and _KEY not in setup


def packed(db: sqlite3.Connection, setup: dict[str, Any]) -> dict[str, Any]:
    """`setup` with numbers in place of its messages and long values. Call it inside the row's transaction."""
    messages = [_store(db, message) for message in setup["question"]]
    numbers: dict[str, Any] = {"question": _runs(messages)}
    for name, value in setup.items():
        if name != "question" and len(json.dumps(value)) > _SHARED_CHARS:
            numbers[name] = _store(db, value)
    return {**setup, **dict.fromkeys(numbers), _KEY: numbers}


def unpacked(db: sqlite3.Connection, setup: dict[str, Any], known: dict[int, Any]) -> StoredSetup:
    """The opposite of `packed`. `known` keeps the parts that were read, for the next turn of the conversation."""
    for number in numbers_in(setup):
        if number not in known:
            known[number] = read(db, number)
    for name, place in setup.pop(_KEY, {}).items():
        if name == "question":
            setup[name] = [known[number] for number in _expanded(place)]
        else:
            setup[name] = known[place]
    return cast(StoredSetup, setup)


def numbers_in(setup: dict[str, Any]) -> Iterator[int]:
    for name, place in setup.get(_KEY, {}).items():
        if name == "question":
            yield from _expanded(place)
        else:
            yield place


def message_numbers(packed_setup: dict[str, Any]) -> Iterator[int]:
    return _expanded(packed_setup[_KEY]["question"])


def value_of(db: sqlite3.Connection, setup: dict[str, Any], name: str) -> Any:
    """One value other than the question, whether or not it is packed."""
    number = setup.get(_KEY, {}).get(name)
    return setup.get(name) if number is None else read(db, number)


def is_packed(setup: dict[str, Any]) -> bool:
    return _KEY in setup


def read(db: sqlite3.Connection, number: int) -> Any:
    ((data,),) = db.execute("SELECT data FROM parts WHERE number = ?", (number,))
    return json.loads(data)


def _store(db: sqlite3.Connection, value: object) -> int:
    """The number of the part that holds `value`, which is added if there is none."""
    data = json.dumps(value)
    digest = sha256(data.encode()).digest()
    found = db.execute("SELECT number FROM parts WHERE hash = ?", (digest,)).fetchone()
    if found is None:
        db.execute("INSERT INTO parts VALUES (NULL, ?, ?)", (digest, data))
        found = db.execute("SELECT last_insert_rowid()").fetchone()
    return int(found[0])


def _runs(numbers: list[int]) -> list[list[int]]:
    """The first and last of each run of consecutive numbers."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return runs


def _expanded(runs: list[list[int]]) -> Iterator[int]:
    for first, last in runs:
        yield from range(first, last + 1)
