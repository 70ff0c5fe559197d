"""The machine's data as JSON text."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from consensus.machine.events import Computed, Event, Expired, Failed, Resumed, Voted

T = TypeVar("T")

EVENT_KINDS: dict[str, type[Event]] = {
    "voted": Voted,
    "failed": Failed,
    "computed": Computed,
    "expired": Expired,
    "resumed": Resumed,
}
KIND_OF = {kind: name for name, kind in EVENT_KINDS.items()}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(data: object) -> str:
    return _adapter(type(data)).dump_json(data, exclude_defaults=True).decode()


def decode(kind: type[T], text: str) -> T:
    data: T = _adapter(kind).validate_json(text)
    return data
