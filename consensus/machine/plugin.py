"""What a rule and a protocol share: a name, options, and a description from which they are built again."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum
from functools import lru_cache
from numbers import Number
from typing import Any, ClassVar, Self, TypeVar

from consensus.machine.support import EVERYTHING, Support
from consensus.machine.verdict import Verdict

NOT_DATA = "not JSON data"  # The key of what stands in for such an argument. It can be compared, but not restored.
MAX_DEPTH = 20
P = TypeVar("P", bound="Plugin")
_SECRET_NAME = re.compile(r"(api_?key|token|secret|password)$", re.IGNORECASE)  # As in openai_api_key.


class Plugin:
    """A class that sets its own `name` is available under it once imported. Its options are its constructor's."""

    name: ClassVar[str] = "custom"
    selectable: ClassVar[bool] = True  # If false, no flag chooses it: something else does, such as the answer type.
    gives_up: ClassVar[Collection[str]] = ()  # The guarantees that `check` must not hold it to.
    _supports: ClassVar[Support] = Support("", EVERYTHING)  # The library's own classes list what they can serve.
    _given: tuple[Sequence[Any], Mapping[str, Any]] = ((), {})

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls.__init__ is object.__init__ and (args or kwargs):
            raise TypeError(f"{cls.__name__}() takes no arguments")
        self = super().__new__(cls)
        object.__setattr__(self, "_given", (_as_data(args), _as_data(kwargs)))  # The class may be frozen.
        return self

    def describe(self) -> dict[str, Any]:
        """The JSON data from which `restore` builds an equal one. By default, the constructor's arguments."""
        signature = constructor(type(self))
        if not signature.parameters:
            return {}
        positional, named = self._given
        bound = signature.bind_partial(*positional, **named)
        bound.apply_defaults()
        described: dict[str, Any] = _as_data(bound.arguments | _fields(self))
        return described

    @classmethod
    def restore(cls, described: Mapping[str, Any]) -> Self:
        return from_arguments(cls, described)

    def explain(self, verdict: Verdict) -> Iterable[str]:
        """The lines that it adds to `outcome.explain()`, usually from `verdict.details`."""
        return ()

    def check_charter(self, charter: Any) -> None:
        """For the library's own classes: raise `ValueError` for a `Charter` that does not fit its options."""


def support_of(plugin: Plugin | type[Plugin]) -> Support:
    return plugin._supports  # noqa: SLF001


def constructor(kind: type[Plugin]) -> inspect.Signature:
    return _signature(kind.__init__)


@lru_cache(maxsize=256)
def _signature(init: Callable[..., None]) -> inspect.Signature:
    if init is object.__init__:
        return inspect.Signature()
    parameters = list(inspect.signature(init).parameters.values())
    return inspect.Signature(parameters[1:])  # Without `self`.


def stated_options(plugin: Plugin) -> set[str]:
    """The parameters that its constructor was given."""
    positional, named = plugin._given  # noqa: SLF001
    return set(constructor(type(plugin)).bind_partial(*positional, **named).arguments)


def from_arguments(kind: type[P], arguments: Mapping[str, Any]) -> P:
    bound = constructor(kind).bind_partial()
    bound.arguments.update(arguments)
    return kind(*bound.args, **bound.kwargs)


def attributes(plugin: Plugin) -> Any:
    return _as_data({name: value for name, value in vars(plugin).items() if not name.startswith("_")})


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, type) or not dataclasses.is_dataclass(value):
        return {}
    return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}


def _as_data(value: Any, depth: int = 0, name: str = "") -> Any:
    """A copy that JSON keeps as it is. Secrets, and the insides of other objects, stay out of it."""
    if depth > MAX_DEPTH or (isinstance(value, str) and _SECRET_NAME.search(name)):
        return {NOT_DATA: "left out"}
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list | tuple):
        return [_as_data(item, depth + 1) for item in value]
    if isinstance(value, dict):
        items = {str(key): _as_data(item, depth + 1, str(key)) for key, item in value.items()}
        return items if all(type(key) is str for key in value) else {NOT_DATA: items}
    if isinstance(value, set | frozenset):
        return {NOT_DATA: sorted((_as_data(item, depth + 1) for item in value), key=str)}
    if isinstance(value, Number | Enum | str) or hasattr(value, "__fspath__"):
        return {NOT_DATA: str(value)}
    if fields := _fields(value):
        return {NOT_DATA: _as_data(fields, depth)}
    return {NOT_DATA: getattr(value, "__qualname__", type(value).__qualname__)}
