"""The machine's data as JSON text."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

from consensus.forks import delaying_forks
from consensus.machine.events import Computed, Event, Expired, Failed, RateLimited, Resumed, Voted, Waited

T = TypeVar("T")

EVENT_KINDS: dict[str, type[Event]] = {
    "voted": Voted,
    "failed": Failed,
    "computed": Computed,
    "expired": Expired,
    "resumed": Resumed,
    "refused": RateLimited,
    "waited": Waited,
}
KIND_OF = {kind: name for name, kind in EVENT_KINDS.items()}

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(data: object) -> str:
    with delaying_forks():
        return _adapter(type(data)).dump_json(data, exclude_defaults=True).decode()


def decode(kind: type[T], text: str) -> T:
    with delaying_forks():
        data: T = _adapter(kind).validate_json(text)
    return data


def encode_event(event: Event) -> tuple[str, str]:
    """A row's kind and data."""
    return KIND_OF[type(event)], encode(event)


def decode_event(kind: str, text: str) -> Event:
    event = decode(EVENT_KINDS[kind], text)
    if isinstance(event, Computed) and not event.call.attempt:  # How format 2 holds a refusal or a wait.
        return decode(EVENT_KINDS[event.call.phase], event.result)
    return event
