"""A rule or protocol as the journal and Temporal store it. A record never chooses what is imported."""

import json
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

from consensus.errors import JournalError
from consensus.explain import printable
from consensus.machine.plugin import NOT_DATA, Plugin, attributes, from_arguments
from consensus.plugins.registry import KINDS, available, built_in, family, is_built_in, own_name, subclasses


class NotRestorable(JournalError):
    """The class that a record names is not imported, or cannot be built from the record."""


def stored_name(kind: type[Plugin]) -> str:
    """A class with no name of its own, or with a built-in one's, must not be mistaken for that one."""
    name: str | None = vars(kind).get("stored_name", own_name(kind))
    if name and not is_built_in(kind) and (family(kind), name) in _built_in_names():
        name = None
    return name or f"{kind.__module__}.{kind.__qualname__}"


@cache
def _built_in_names() -> set[tuple[str, str]]:
    built_in()
    return {(family(kind), stored_name(kind)) for kind in subclasses(Plugin) if is_built_in(kind)}


def record(plugin: Plugin) -> dict[str, Any]:
    kind: Any = type(plugin)
    recorded = {"name": stored_name(kind), "settings": plugin.describe()}
    if kind.describe is not Plugin.describe:
        # A parent's `describe` knows nothing of the options that its child adds.
        first = next(base for base in kind.__mro__ if "__init__" in vars(base) or "describe" in vars(base))
        if "describe" not in vars(first):
            recorded["arguments"] = Plugin.describe(plugin)
    return recorded


def restore(what: str, stored: Mapping[str, Any]) -> Any:
    """Exactly the class that was recorded, with the same options."""
    used = f"it uses the {what} {printable(stored['name'])!r}"
    found = [kind for kind in available(KINDS[what]) if stored_name(kind) == stored["name"]]
    if not found:
        raise NotRestorable(f"{used}, which is the app's own code. Import it with --plugin MODULE")
    if len(found) > 1:
        raise NotRestorable(f"{used}, a name that {len(found)} classes have. Give each a name of its own")
    return _build(found[0], stored)


def restore_to_read(what: str, stored: Mapping[str, Any]) -> Any:
    """For a caller that only asks it about a finished decision. A built-in one is then built once for many."""
    if (what, stored["name"]) in _built_in_names():
        return _restore_built_in(what, json.dumps(stored))
    return restore(what, stored)


@lru_cache(maxsize=64)
def _restore_built_in(what: str, stored: str) -> Any:
    return restore(what, json.loads(stored))


def _build(kind: type[Plugin], stored: Mapping[str, Any]) -> Plugin:
    used = f"it uses the {family(kind)} {printable(stored['name'])!r}"
    described = stored.get("arguments", stored["settings"])
    if opaque := [option for option, value in described.items() if is_opaque(value)]:
        raise NotRestorable(f"{used}, whose {printable(opaque[0])} is not JSON data. Give it describe() and restore()")
    try:
        plugin = from_arguments(kind, described) if "arguments" in stored else kind.restore(described)
        if type(plugin) is not kind or not _holds(plugin, stored["settings"]):
            raise ValueError("it came back with other options")
    except Exception as error:  # The app's own code, which may have changed since.
        raise NotRestorable(f"{used}, which cannot be built as it was stored: {printable(str(error))}") from None
    return plugin


def stored_copy(plugin: Plugin) -> Any:
    """`plugin` as a replay or a worker would have it."""
    kind, stored = type(plugin), json.loads(json.dumps(record(plugin)))
    copy = _build(kind, stored)
    if kind.describe is Plugin.describe and attributes(copy) != attributes(plugin):
        raise NotRestorable(
            f"its {family(kind)} {kind.__name__} has changed since it was built. Pass that as an option"
        )
    return copy


def _holds(plugin: Plugin, options: Mapping[str, Any]) -> bool:
    now = json.loads(json.dumps(plugin.describe()))
    return all(option in now and now[option] == value for option, value in options.items())


def is_opaque(data: object) -> bool:
    return f'{{"{NOT_DATA}": ' in json.dumps(data)
