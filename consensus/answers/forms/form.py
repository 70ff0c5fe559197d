"""What one place in an answer may hold, whether a JSON Schema or pydantic says so."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum, auto
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from consensus.answers.canonical import letters
from consensus.answers.effort import Steps
from consensus.answers.labels import BoolReader, LabelReader

Kind = Literal["object", "list", "leaf"]

ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "ABSENT"})()
ANYTHING = frozenset(("object", "array", "string", "number", "boolean"))

_MOST_FREE_STEPS = 4
# Example: "^(N/A|none)$"
_WORD_IN_PATTERN = re.compile(r"[\w/]+")


class Fitted(NamedTuple):
    value: Any  # As the app would get it.
    stored: Any  # JSON data that validates to it.


class OtherKeys(Enum):
    """What an object's type says of keys that it does not declare."""

    REFUSED = auto()
    TOLERATED = auto()  # They are let through, but not asked for.
    WANTED = auto()


def words_in(values: Iterable[object], patterns: Iterable[str]) -> set[str]:
    named = list(values)
    for pattern in patterns:
        named += _WORD_IN_PATTERN.findall(pattern)
    return {letters(word) for word in named if isinstance(word, str)}


def are_numbers(labels: Sequence[object]) -> bool:
    """Whether there are some, and each is a number."""
    return bool(labels) and all(type(label) in (int, float) for label in labels)


def as_top(bound: object) -> Decimal | None:
    return Decimal(str(bound)) if isinstance(bound, int | float | Decimal) else None


def is_blank(data: object) -> bool:
    if type(data) is str:
        return not data or data.isspace()
    return data is None or data is ABSENT or (isinstance(data, list | dict | tuple | set | frozenset) and not data)


def json_type(data: object) -> str:
    if isinstance(data, str):
        return "string"
    if isinstance(data, bool):
        return "boolean"
    if isinstance(data, Mapping):
        return "object"
    return "array" if isinstance(data, list | tuple) else "number"


class Form:
    identity: Hashable  # Equal for the same place in a type, so that a recursive type has finitely many forms.
    kind: Kind  # How it is divided into fields. A fixed tuple, or a choice between objects, is a leaf.
    is_required: bool
    is_number: bool
    is_prose: bool  # Whether its strings are free text, rather than labels or dates.
    is_set = False
    takes: frozenset[str]  # Of `ANYTHING`. Null is left out of account.
    labels: Sequence[Any] = ()  # All of its values, if they are listed.
    label_names: Mapping[str, Any] = MappingProxyType({})  # Of an enum's members.
    top: Decimal | None = None  # Its greatest number.
    scalar = ""  # pydantic's name for a type that needs care: "float", "decimal", "date", "time" or "datetime".
    other_keys = OtherKeys.WANTED
    has_conditions = False
    weight = 1  # The steps that it takes to read one value by it.

    def fit(self, data: object, steps: Steps) -> Fitted:
        """Raises, in whatever way the app's validators choose, if `data` does not fit."""
        raise NotImplementedError

    def admits(self, data: object, steps: Steps) -> bool:
        """Whether `data`, as it is, suits this one among the `choices`."""
        raise NotImplementedError

    @property
    def choices(self) -> Sequence["Form"]:
        """If there are any, a value is read as one of these."""
        raise NotImplementedError

    @property
    def declared(self) -> Mapping[str, "Form"]:
        """An object's declared fields, under the names that seats are asked to use."""
        raise NotImplementedError

    def fields(self) -> Mapping[str, "Form"]:
        return self.declared if self.kind == "object" else {}

    def stated(self, word: str) -> Any:
        return None

    def other_names(self) -> Mapping[str, str]:
        return {}

    def rest(self) -> "Form | None":
        """The form of a list's items, or of an object's other fields if it keeps any."""
        raise NotImplementedError

    def item(self, place: int) -> "Form | None":
        raise NotImplementedError

    def field(self, name: str, steps: Steps) -> "Form | None":
        return self.declared.get(name) or self.rest()

    def keys(self) -> "Form | None":
        """The form of a mapping's keys, unless they are any text."""
        return None

    def knows(self, name: str, steps: Steps) -> bool:
        """Whether the type has a use for a key that is not among the `declared`."""
        raise NotImplementedError

    def given(self, data: object, steps: Steps) -> "Form":
        """With the conditions added that `data` meets."""
        return self

    def default(self) -> Any:
        """JSON data that means the same as leaving the field out, or `ABSENT`."""
        raise NotImplementedError

    @property
    def defaults_to_fill(self) -> Mapping[str, str]:
        """As JSON text, by field. A type that fills in its own has none."""
        return {}

    def reads_itself(self, data: object, steps: Steps) -> bool:
        """Whether the app's own code makes something of `data` that the bare type would not."""
        return False

    def uses_key(self, name: str, data: Mapping[str, Any], steps: Steps) -> bool:
        """Whether the app's own code looks at an undeclared key of `data`."""
        return False

    @property
    def takes_null(self) -> bool:
        raise NotImplementedError

    @property
    def may_be_left_out(self) -> bool:
        """Whether it is a field, and to leave it out is to say that it holds nothing."""
        raise NotImplementedError

    @property
    def own_words(self) -> Collection[str]:
        """The letters of each text that the type, or one of its choices, names as a value."""
        raise NotImplementedError

    def recognises(self, key: object) -> bool:
        """Whether `key` names a field, here or in one of the choices."""
        raise NotImplementedError

    @cached_property
    def plain_type(self) -> str:
        """Either "string" or "number", if it takes any spelling of that as it is, and nothing else."""
        if self.labels or self.has_conditions or self.weight > _MOST_FREE_STEPS or self.choices:
            return ""
        if self.takes == {"string"} and self.is_prose:
            return "string"
        return "number" if self.takes == {"number"} else ""

    @cached_property
    def label_reader(self) -> LabelReader[Any] | None:
        if not self.labels and self.takes == {"boolean"}:
            return BoolReader()
        try:
            return LabelReader([label for label in self.labels if not is_blank(label)], self.label_names)
        except ValueError:  # There are none, or they are objects.
            return None

    @cached_property
    def by_letters(self) -> Mapping[str, str]:
        """The declared field that each spelling means, where it can mean only one."""
        names = {**self.other_names(), **{name: name for name in self.declared}}
        pairs = {(letters(written), name) for written, name in names.items()}
        counts = Counter(spelling for spelling, _ in pairs)
        return {spelling: name for spelling, name in pairs if counts[spelling] == 1}

    def name_for(self, written: object) -> str | None:
        """The declared field that a key stands for."""
        if not isinstance(written, str):
            return None
        if written in self.declared:
            return written
        return self.other_names().get(written) or self.by_letters.get(letters(written))
