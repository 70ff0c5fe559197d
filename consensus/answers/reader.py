"""The one reply reader: a JSON object first, then the last statement of an answer, then the bare value."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from consensus.answers import scan
from consensus.answers.canonical import Unreadable, canonical, fields_of, storable
from consensus.answers.phrases import retracts
from consensus.answers.size import check_size

T = TypeVar("T")

MAX_REASON_CHARS = 2000

AgreeOn = Sequence[str] | Callable[[Any], object] | None


class Reading(NamedTuple):
    key: str
    value: str  # JSON text
    reason: str


class Found(NamedTuple, Generic[T]):
    value: T
    reason: str = ""
    written: object = None  # The JSON data that `value` was validated from.


class Reader(Generic[T]):
    """Reads one answer type. A subclass says what a value is; this class says where a reply keeps it."""

    schema: dict[str, Any]  # Of the answer alone.
    wanted: str  # Completes "The answer must be ...".
    fields: Sequence[str] = ()
    agree_on: AgreeOn = None
    is_prose = False  # If true, a value is worth printing whole.
    is_quick = False  # If true, it runs none of the app's code, and reads a short reply at once.

    def from_data(self, data: object) -> T:
        """Validate a Python value or JSON data, or raise `Unreadable`."""
        raise NotImplementedError

    def from_statement(self, text: str) -> T | None:
        """The value that `text` opens with, if any."""
        return None

    def from_bare(self, text: str) -> T | None:
        """The value of a reply that has no explicit statement."""
        return self.from_statement(text)

    def own_key(self, value: T) -> str:
        return canonical(value)

    def dump(self, value: T) -> str:
        return json.dumps(value, ensure_ascii=False)

    def load(self, stored: str) -> T:
        """The value of a stored ballot."""
        return self.from_data(scan.parse_json(stored))

    def describe(self) -> dict[str, Any]:
        """What must stay the same for a stored decision to be resumed."""
        return self.schema

    @cached_property
    def reply_schema(self) -> dict[str, Any]:
        """The reason comes first, so that a model thinks before it commits."""
        answer = dict(self.schema)
        shared = {"$defs": answer.pop("$defs")} if "$defs" in answer else {}
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "answer": answer},
            "required": ["reason", "answer"],
            "additionalProperties": False,
            **shared,
        }

    @cached_property
    def instructions(self) -> str:
        return (
            'Reply with one JSON object and nothing else. Its "reason" is one short sentence. '
            f'Its "answer" must be {self.wanted}.'
        )

    def key(self, value: T) -> str:
        if self.agree_on is None:
            return self.own_key(value)
        if callable(self.agree_on):
            key = self.agree_on(value)
            return key if type(key) is str else canonical(key)
        fields = fields_of(value) or {}
        return canonical({name: fields.get(name) for name in self.agree_on})

    def read(self, reply: object) -> Reading:
        """Turn text, JSON data or a value of the answer type into a ballot, or raise `Unreadable`."""
        if type(reply) is str:
            return self.reading(*self.from_text(scan.visible(reply)))
        check_size(reply)
        found = self.from_object(reply) if isinstance(reply, Mapping) else None
        return self.reading(*(found or Found(self.from_data(reply), "", reply)))

    def reading(self, value: T, reason: str, written: object) -> Reading:
        return Reading(storable(self.key(value)), storable(self.dump(value)), storable(reason[:MAX_REASON_CHARS]))

    def from_object(self, data: Mapping[str, Any]) -> Found[T] | None:
        """The value and reason of an object that holds an answer."""
        fields = {str(name).casefold().replace("_", " "): item for name, item in data.items()}
        name = next((name for name in ("answer", "final answer") if name in fields), None)
        if name is None:
            return None
        reason = fields.get("reason", fields.get("reasoning"))
        return Found(self.from_data(fields[name]), reason if isinstance(reason, str) else "", fields[name])

    def from_text(self, text: str) -> Found[T]:
        objects, prose = scan.split_objects(text)
        for data in reversed(objects[-scan.MAX_CANDIDATES :]):
            if found := self.from_object(data):
                return found
        if not objects and text.startswith("{") and (salvaged := scan.closing_answer(text)) is not None:
            return Found(self.from_data(salvaged), "", salvaged)
        for statement in scan.statements(prose):
            value = self.from_statement(statement.text)
            if value is not None:
                return Found(value, prose.strip(), value)
            if statement.binding or retracts(statement.text):
                raise self.unreadable()
        value = None if objects else self.from_bare(text)
        if value is None:
            raise self.unreadable("no answer was found")
        return Found(value, text if len(text.split(maxsplit=3)) > 3 else "", value)

    def unreadable(self, problem: str = "that answer is not allowed") -> Unreadable:
        return Unreadable(f"{problem}; it must be {self.wanted}")
