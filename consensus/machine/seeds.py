"""Repeatable choices, without a random generator whose state would depend on arrival order."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")


def mix(*parts: object) -> int:
    """A 63-bit number that depends only on `parts`, which are strings, numbers or tuples of them."""
    return int.from_bytes(blake2b(ascii(parts).encode(), digest_size=8).digest()) >> 1


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    ranked = sorted(enumerate(items), key=lambda pair: mix(*seed, pair[0]))
    return [item for _, item in ranked]
