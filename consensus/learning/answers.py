"""A stored decision's answer type, built again from the journal alone, so that a label can be checked against it."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from consensus.answers.canonical import Unreadable, fold
from consensus.answers.described import plain_kind
from consensus.answers.json_schema import SchemaReader, with_local_times
from consensus.answers.kinds import reader_for
from consensus.answers.labels import BoolReader, LabelReader
from consensus.answers.reader import Reader, Reading
from consensus.answers.scalars import NumberReader, StringReader
from consensus.explain import printable
from consensus.machine.events import Voted
from consensus.stored_setup import StoredSetup

_BETWEEN_NAMES = re.compile(r"\s*[,;>]\s*")  # As in "b, a" or "b > a".

TIE = "tie"  # The label of a pair in which neither is better.


class NamesReader(Reader[list[str] | str]):
    """A person's ranking. Unlike a seat, a person knows the options by name."""

    def __init__(self, names: Sequence[str], top: int | None) -> None:
        self.names = names
        self.top = top or len(names)
        self.may_tie = len(names) == 2 and TIE not in map(fold, names)
        self.schema = {"type": "array"}
        self.wanted = f"the best {self.top} of {', '.join(names)}, in order and with commas between"
        if self.may_tie:
            self.wanted = f"{names[0]}, {names[1]} or {TIE}"

    def from_data(self, data: object) -> list[str] | str:
        if self.may_tie and isinstance(data, str) and fold(data) == TIE:
            return TIE
        written = self._as_list(data)
        spellings = {fold(name): name for name in self.names} | {name: name for name in self.names}
        ranked: list[str] = []
        for text in map(str, written):
            name = spellings.get(text) or spellings.get(fold(text)) or spellings.get(fold(text.removesuffix(".")))
            if not name or name in ranked:
                raise self.unreadable()
            ranked.append(name)
        fewest = min(self.top, len(self.names) - 1)  # The last place follows from the others.
        if len(ranked) < fewest:
            raise self.unreadable()
        unranked = [name for name in self.names if name not in ranked]
        return [*ranked, *unranked][: self.top]

    def _as_list(self, data: object) -> list[object]:
        if isinstance(data, str):
            return [data] if data in self.names else [*_BETWEEN_NAMES.split(data.strip())]
        return data if type(data) is list else []

    def from_bare(self, text: str) -> list[str] | str | None:
        try:
            return self.from_data(json.loads(text))
        except (ValueError, RecursionError):
            return None


def fields_schema(setup: StoredSetup) -> dict[str, Any] | None:
    """The schema of an answer that is decided field by field."""
    described = setup["answer"]
    return described["fields"] if described.keys() == {"fields", "treatments"} else None


def reader_of(setup: StoredSetup) -> Reader[Any]:
    """The app's own validators and functions are not stored, so they have no say."""
    if setup.get("tools") or "response_format" in setup.get("parameters", ()):
        return _reader(json.dumps([{}, None, None]))  # The client's formats decide what such a turn may be.
    top = setup["protocol"]["settings"].get("top")
    return _reader(json.dumps([fields_schema(setup) or setup["answer"], setup["agree_on"], top]))


@lru_cache(maxsize=256)
def _reader(stored: str) -> Reader[Any]:
    """`stored` is the answer's description, `agree_on` and `top`, as JSON text so that it can be the cache's key."""
    described, agree_on, top = json.loads(stored)
    match plain_kind(described):
        case "ranking":
            return NamesReader(described["ranking"], top)
        case "bool":
            return BoolReader()
        case "string":
            return StringReader()
        case "integer" | "number" as name:
            kind: Any = int if name == "integer" else Decimal
            step = float(described["step"]) if "step" in described else None
            return NumberReader(kind, described.get("minimum"), described.get("maximum"), step)
        case "choice":
            with suppress(ValueError):  # A schema's enum may hold objects too.
                return LabelReader(described["enum"])
    return _object_reader(described, agree_on)


def _object_reader(schema: dict[str, Any], agree_on: object) -> Reader[Any]:
    """The strictest that can be built. Nothing tells pydantic's times, which need no zone, from a JSON Schema's."""
    schema = with_local_times(schema)
    if isinstance(agree_on, list):
        with suppress(ValueError):  # A model may name its fields otherwise than its schema does.
            return reader_for(schema, agree_on) or SchemaReader({})
    with suppress(ValueError):  # It may use a keyword that we cannot check.
        return reader_for(schema, None) or SchemaReader({})
    return SchemaReader({})


def read_label(reader: Reader[Any], given: object) -> Reading:
    try:
        return reader.reading_of_given(given)
    except Unreadable as error:
        cause = printable(str(error).removeprefix("no answer was found; "), 400)
        raise ValueError(f"the label {printable(repr(given), 80)} will not do: {cause}.") from None


def right_key(reader: Reader[Any], label: object, ballots: Iterable[Voted]) -> str:
    """The key of the ballots that `label` calls right. The app's type keyed them, so values are compared too."""
    wanted = read_label(reader, label).key
    keys_by_value = {ballot.value: ballot.key for ballot in ballots}
    if wanted in keys_by_value.values():
        return wanted
    for value, key in keys_by_value.items():
        with suppress(Unreadable):
            if reader.key(reader.from_data(json.loads(value))) == wanted:
                return key
    return wanted
