"""Each seat's own order of the labels.

A model that is unsure tends to pick the label that it read first. Shown one order, all seats would pick the same.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from consensus.answers.grammar import LETTER, either
from consensus.answers.reader import Reader

T = TypeVar("T")

_NUMBER = r"[-+]?\d+(?:[.,]\d+)?"
# Examples: "(A)", "2", "-0.5"
_IN_A_SERIES = re.compile(rf"\W?{either(LETTER, _NUMBER)}\W?")


class Place(NamedTuple):
    """A seat's place in the roster, from 0, among so many `seats`."""

    at: int
    seats: int

    def order(self, labels: Sequence[T]) -> list[T]:
        """The seats start at labels that are as far apart as can be. A series out of order would only confuse."""
        if all(_IN_A_SERIES.fullmatch(str(label)) for label in labels):
            return list(labels[::-1] if self.at % 2 else labels)
        start = self.at * len(labels) // self.seats if len(labels) > self.seats else self.at % len(labels)
        return [*labels[start:], *labels[:start]]


class Rotation:
    """Puts the labels of one answer type, at any depth of it, in the order of the seat at `place`."""

    def __init__(self, answer: Reader[Any], place: Place) -> None:
        self._orders = [(labels, place.order(labels)) for labels in _label_sets(answer.schema)]
        self._spellings = []
        self._last: tuple[Any, Any] = None, None
        if self._orders:
            self._spellings = list(zip(_listings(answer.schema), _listings(self.of_schema(answer.schema)), strict=True))

    def of_schema(self, schema: Any) -> Any:
        """Call after call asks for the same one, and so shares the result. Copy it before handing it on."""
        given, turned = self._last
        if given is not schema:
            turned = self._turned(schema)
            self._last = schema, turned
        return turned

    def _turned(self, schema: Any) -> Any:
        if not self._orders or not isinstance(schema, dict | list):
            return schema
        if isinstance(schema, list):
            return [self._turned(part) for part in schema]
        turned = {word: self._turned(part) for word, part in schema.items()}
        if "enum" in schema:
            for labels, shown in self._orders:
                if labels == schema["enum"]:
                    return turned | {"enum": shown}
        return turned

    def of_instructions(self, instructions: str) -> str:
        for written, shown in self._spellings:
            if written in instructions:
                return instructions.replace(written, shown)
        return instructions


rotation = lru_cache(maxsize=128)(Rotation)


def _label_sets(schema: Any) -> list[list[Any]]:
    if not isinstance(schema, dict | list):
        return []
    if isinstance(schema, dict) and isinstance(schema.get("enum"), list):
        return [schema["enum"]] if schema["enum"] else []
    parts = schema.values() if isinstance(schema, dict) else schema
    return [labels for part in parts for labels in _label_sets(part)]


def _listings(schema: dict[str, Any]) -> list[str]:
    """The ways in which a reader's instructions give its labels: in the whole schema, or in a plain list."""
    whole = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    plain = ", ".join(json.dumps(label, ensure_ascii=False) for label in schema.get("enum", ()))
    return [whole, f"one of {plain}"]
