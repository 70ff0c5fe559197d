"""A conversation's messages and tools, stored once. Every turn repeats them, so whole copies would be quadratic."""

import itertools
import json
import sqlite3
from collections.abc import Iterator
from hashlib import sha256
from typing import Any

SCHEMA = "CREATE TABLE IF NOT EXISTS parts (number INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, data TEXT NOT NULL)"

_KEY = "in parts"
_SHARED_CHARS = 300


def is_conversation(setup: dict[str, Any]) -> bool:
    return isinstance(setup["question"], list) and _KEY not in setup


def packed(db: sqlite3.Connection, setup: dict[str, Any]) -> dict[str, Any]:
    """`setup` with numbers in place of its messages and long values. Call it inside the row's transaction."""
    numbers: dict[str, Any] = {"question": _runs([_number(db, message) for message in setup["question"]])}
    for name, value in setup.items():
        if name != "question" and len(json.dumps(value)) > _SHARED_CHARS:
            numbers[name] = _number(db, value)
    return {**setup, **dict.fromkeys(numbers), _KEY: numbers}


def unpacked(db: sqlite3.Connection, setup: dict[str, Any], known: dict[int, Any]) -> dict[str, Any]:
    """The opposite of `packed`. `known` keeps the parts that were read, for the next turn of the conversation."""
    for number in numbers_in(setup):
        if number not in known:
            known[number] = read(db, number)
    for name, place in setup.pop(_KEY, {}).items():
        setup[name] = [known[number] for number in _expanded(place)] if name == "question" else known[place]
    return setup


def numbers_in(setup: dict[str, Any], *, only_messages: bool = False) -> Iterator[int]:
    for name, place in setup.get(_KEY, {}).items():
        yield from _expanded(place) if name == "question" else () if only_messages else [place]


def is_packed(setup: dict[str, Any]) -> bool:
    return _KEY in setup


def read(db: sqlite3.Connection, number: int) -> Any:
    ((data,),) = db.execute("SELECT data FROM parts WHERE number = ?", (number,))
    return json.loads(data)


def _number(db: sqlite3.Connection, value: object) -> int:
    data = json.dumps(value)
    digest = sha256(data.encode()).digest()
    found = db.execute("SELECT number FROM parts WHERE hash = ?", (digest,)).fetchone()
    return int(
        found[0] if found else db.execute("INSERT INTO parts VALUES (NULL, ?, ?)", (digest, data)).lastrowid or 0
    )


def _runs(numbers: list[int]) -> list[list[int]]:
    """The first and last of each run of consecutive numbers."""
    groups = (list(run) for _, run in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return [[run[0][1], run[-1][1]] for run in groups]


def _expanded(runs: list[list[int]]) -> Iterator[int]:
    return itertools.chain.from_iterable(range(first, last + 1) for first, last in runs)
