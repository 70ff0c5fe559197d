"""A naive search that shares nothing with the real one. It is exact only for the simulator's own sources."""

import re
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache
from typing import Any

from consensus.faults.features.fields.data import Path
from consensus.faults.simulator.history import History

_NOT_LOOKED_UP = ("score", "note", "sum")  # The simulated type's median, free and derived fields.
_DAY_FORMATS = ("%Y-%m-%d", "%d/%m/%Y", "%d %B %Y", "%d/%m/%Y %I:%M %p")
_WRITTEN_DAY = re.compile(r"\d+/\d+/\d+|\d+ [A-Za-z]+ \d{4}")  # 27/05/2018, or 30 June 2018
_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d+")


@lru_cache(maxsize=1024)
def day_of(text: str) -> date | None:
    for written in _DAY_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, written).date()
    return None


def _words(text: str) -> str:
    return f" {' '.join(_WORD.findall(text.lower()))} "


@lru_cache(maxsize=4096)
def holds(text: str, value: Any) -> bool:
    if not isinstance(value, str):
        return abs(value) in map(int, _DIGITS.findall(text))
    if _words(value) in _words(text):
        return True
    day = day_of(value)
    return day is not None and day in map(day_of, _WRITTEN_DAY.findall(text))


def is_just(text: str, value: Any) -> bool:
    """Whether `text` is the value and no more."""
    if not isinstance(value, str):
        return text.isdecimal() and int(text) == abs(value)
    day = day_of(value)
    return _words(text) == _words(value) or (day is not None and day == day_of(text))


def is_looked_up(path: Path) -> bool:
    return path[0] not in _NOT_LOOKED_UP


def is_unfound(history: History, path: Path, value: Any) -> bool:
    source = history.scenario.source
    return source is not None and is_looked_up(path) and not holds(source.text, value)


def backers_if_unfound(history: History) -> int:
    return min(history.settings.quorum + 1, len(history.settings.seats))
