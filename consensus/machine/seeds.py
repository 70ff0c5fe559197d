"""Repeatable choices, without a random generator whose state would depend on arrival order."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import TypeVar

T = TypeVar("T")

_EMPTY_HASHER = blake2b(digest_size=8)  # Copying it costs less than building one.


def mix(*parts: object) -> int:
    """A 63-bit number that depends only on `parts`, which are strings, numbers or tuples of them."""
    hasher = _EMPTY_HASHER.copy()
    hasher.update(ascii(parts).encode())
    return int.from_bytes(hasher.digest()) >> 1


def shuffled(items: Iterable[T], *seed: object) -> list[T]:
    """In an order that depends only on `seed` and on how many there are."""
    ranked = sorted(enumerate(items), key=lambda pair: mix(*seed, pair[0]))
    return [item for _, item in ranked]
