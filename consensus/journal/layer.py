"""What people have done to one answer, as a layer over what the council found. The journal stores it as JSON.

An *address* is a path such as "lines.2.price", in which a row keeps the number that the council gave it, whatever is
added or removed around it. The whole answer's address is "".
"""

import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

T = TypeVar("T")

# Two values of a cell have a meaning of their own.
REMOVED = None  # Of a row. Anywhere else, it is nothing.
BEGUN: dict[str, Any] = {}  # A row or a field that was added, and is yet to be filled in.


class Answered(NamedTuple):
    """A person's value for one cell, or for all that lies in it."""

    value: Any
    by: str
    at: float


@dataclass(frozen=True)
class Layer:
    cells: Mapping[str, Answered] = field(default_factory=dict)
    orders: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Of each list with a row put between others.
    # Rows of two generations cannot be matched, so a list that has been worked on stays with the one that was seen.
    generations: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        stored = json.loads(text)
        cells = {address: Answered(*answered) for address, answered in stored["cells"].items()}
        return cls(cells, stored["orders"], stored["generations"])

    def to_json(self) -> str:
        return json.dumps({"cells": self.cells, "orders": self.orders, "generations": self.generations})

    def with_cells(self, cells: Mapping[str, Answered]) -> "Layer":
        """Each takes the place of whatever was done inside it before."""
        return self.with_parts_of(Layer(cells), cells.keys())

    def with_parts_of(self, other: "Layer", addresses: Set[str]) -> "Layer":
        """As `other` has it at and inside those."""

        def joined(ours: Mapping[str, T], theirs: Mapping[str, T]) -> dict[str, T]:
            taken = {place: item for place, item in theirs.items() if not addresses.isdisjoint(around(place))}
            return _outside(ours, addresses) | taken

        cells = joined(self.cells, other.cells)
        return Layer(cells, joined(self.orders, other.orders), joined(self.generations, other.generations))


def around(address: str) -> list[str]:
    """The addresses that `address` is within, from the whole answer's down to its own."""
    outer = [address[:end] for end, character in enumerate(address) if character == "."]
    return ["", *outer, address] if address else [""]


def _outside(items: Mapping[str, T], addresses: Set[str]) -> dict[str, T]:
    return {place: item for place, item in items.items() if addresses.isdisjoint(around(place))}
