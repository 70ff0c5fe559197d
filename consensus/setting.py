"""What is declared about one setting of a council, and the checks of its value."""

import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Literal

from consensus.machine.settings import whole_number
from consensus.tasks import blocking

FOREVER_SECONDS = 1e9  # A longer limit is cut to this, so that sums of limits stay finite.

_HOST_NAME = r"[\w.-]+"  # localhost, or 10.0.0.1
_IPV6 = r"\[[0-9a-fA-F:]+\]"  # [::1]
_ADDRESS = re.compile(rf"(?:{_HOST_NAME}|{_IPV6}):\d{{1,5}}")  # localhost:7233

# From a setting's name and the value given, to the value that is used. It raises `ValueError`.
Check = Callable[[str, Any], Any]


class Kept(Enum):
    """Whether a decision's stored set-up holds the setting. It must, if the setting can change an outcome."""

    NEVER = auto()
    ALWAYS = auto()
    IF_CHANGED = auto()  # For any new setting: stored decisions lack it, and are found by their set-up.


@dataclass(frozen=True)
class PlainFlag:
    """A flag and a config key that have the setting's name, and take its value as it is."""

    panel: Literal["Voting", "Limits"]
    help: str
    metavar: str | None = None
    is_path: bool = False  # If true, a config file's value is relative to that file.


@dataclass(frozen=True, kw_only=True)
class Setting:
    default: Any = None
    check: Check
    kept: Kept
    flag: PlainFlag | None  # None if flags and files spell it in parts, as in --budget-calls.
    meaning: str  # For the manual's table, in Markdown.
    shown_default: str = ""  # For that table, if `default` does not say it.
    only_tunes: bool = False  # If true, a job that has no use for it may go without a shared file's value.

    def checked(self, name: str, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        return self.check(name, value)


def whole(least: int) -> Check:
    return lambda name, value: whole_number(name, value, least)


def switch(name: str, value: Any) -> bool:
    if value not in (True, False, None):
        raise ValueError(f"{name} is True or False; got {value!r:.80}.")
    return bool(value)


def seconds(*, may_be_zero: bool = False) -> Check:
    def check(name: str, value: Any) -> float:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if is_number and (0 < value < math.inf or (value == 0 and may_be_zero)):
            return float(min(value, FOREVER_SECONDS))
        least = "from 0 up" if may_be_zero else "above 0"
        raise ValueError(f"{name} must be a finite number of seconds {least}; got {value!r}.")

    return check


def instance(kind: type, example: str) -> Check:
    def check(name: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise ValueError(f"{name}={value!r} is not a {kind.__name__}. Pass an instance, such as {name}={example}.")
        return value

    return check


def path(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise ValueError(f'{name} is the path of a file, such as "decisions.db"; got {value!r:.80}.')
    return value


def address(name: str, value: Any) -> str:
    if not _ADDRESS.fullmatch(str(value)):
        raise ValueError(f"{name}={value!r} is not an address. Write it as HOST:PORT, like localhost:7233.")
    return str(value)


def names_or_function(name: str, value: Any) -> Any:
    """The names are checked against the answer type, when its reader is built."""
    if callable(value):
        return blocking(value)
    names = [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)
    if not all(isinstance(one, str) for one in names):
        raise ValueError(f'{name} is a list of fields, such as ["amount"], or a function; got {value!r:.80}.')
    return value if isinstance(value, str) else names
