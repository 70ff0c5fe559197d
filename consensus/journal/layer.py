"""What people have done to one answer, as a layer over what the council found. The journal stores it as JSON.

An *address* is a path such as "lines.2.price", in which a row keeps the number that the council gave it, whatever is
added or removed around it. The whole answer's address is "".
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

T = TypeVar("T")


class Answered(NamedTuple):
    """A person's value for one cell, or for all that lies in it. `None` is nothing, and removes a row."""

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
        kept = Layer(_outside(self.cells, cells), _outside(self.orders, cells), _outside(self.generations, cells))
        return Layer({**kept.cells, **cells}, kept.orders, kept.generations)

    def with_part_of(self, other: "Layer", address: str) -> "Layer":
        """As `other` has it at and inside `address`."""

        def joined(ours: Mapping[str, T], theirs: Mapping[str, T]) -> dict[str, T]:
            taken = {place: item for place, item in theirs.items() if is_within(place, address)}
            return _outside(ours, {address: None}) | taken

        cells = joined(self.cells, other.cells)
        return Layer(cells, joined(self.orders, other.orders), joined(self.generations, other.generations))


def is_within(address: str, outer: str) -> bool:
    return not outer or address == outer or address.startswith(f"{outer}.")


def overlaps(one: str, other: str) -> bool:
    return is_within(one, other) or is_within(other, one)


def around(address: str) -> list[str]:
    """The addresses that `address` is within, from the whole answer's down to its own."""
    outer = [address[:end] for end, character in enumerate(address) if character == "."]
    return ["", *outer, address] if address else [""]


def _outside(items: Mapping[str, T], addresses: Mapping[str, object]) -> dict[str, T]:
    return {place: item for place, item in items.items() if addresses.keys().isdisjoint(around(place))}
