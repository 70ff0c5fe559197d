"""Which rules and protocols there are: the built-in ones, and any other whose class has been imported."""

import importlib
import importlib.util
import pkgutil
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from consensus import protocols, rules
from consensus.machine.plugin import Plugin
from consensus.machine.settings import Rule
from consensus.paths import real_path
from consensus.protocol import Protocol

ENTRY_POINTS = "consensus.plugins"
CHAT_NAMES = "consensus.protocols.tools"  # It holds no protocol, and imports the council.
_OF_FRONT_ENDS = ("consensus.protocols.tool_calls.guard.protocol", "consensus.protocols.tool_calls.one_call.protocol")
KINDS: dict[str, type[Plugin]] = {"rule": Rule, "protocol": Protocol}
T = TypeVar("T")


def subclasses(base: type[T]) -> list[type[T]]:
    """`base` and all below it. Of a class that was defined again, as in a notebook, only the latest."""

    def walk(kind: type[T]) -> Iterator[type[T]]:
        yield kind
        for child in kind.__subclasses__():
            yield from walk(child)

    return list({(kind.__module__, kind.__qualname__, own_name(kind)): kind for kind in walk(base)}.values())


def family(kind: type[Plugin]) -> str:
    return "rule" if issubclass(kind, Rule) else "protocol"


def own_name(kind: type) -> str | None:
    """An inherited name belongs to the parent."""
    name = vars(kind).get("name")
    return name if isinstance(name, str) else None


def is_built_in(kind: type) -> bool:
    return kind is Protocol or kind.__module__.startswith(("consensus.machine", protocols.__name__, rules.__name__))


@cache
def built_in() -> list[ModuleType]:
    """Every folder or file in `protocols/` and `rules/`, and the protocols that only a front end chooses."""
    found = [pkgutil.iter_modules(package.__path__, f"{package.__name__}.") for package in (rules, protocols)]
    names = [module.name for modules in found for module in modules]
    return [importlib.import_module(name) for name in (*names, *_OF_FRONT_ENDS) if name != CHAT_NAMES]


@cache
def installed() -> list[type[Plugin]]:
    """What the entry points bring. A broken one must not stop the commands that do not use it."""
    found = []
    for point in entry_points(group=ENTRY_POINTS):
        try:
            found += load(point.module)
        except ValueError as error:
            warnings.warn(f"The entry point {point.name!r} is left out. {error}", stacklevel=1)
    return found


def available(base: type[T]) -> list[type[T]]:
    built_in()
    installed()
    return subclasses(base)


def selectable(what: str) -> list[type[Plugin]]:
    """The rules or protocols that a flag or a config file can name."""
    return [kind for kind in available(KINDS[what]) if own_name(kind) and kind.selectable]


def named(what: str, name: str, among: Iterable[type[Plugin]] | None = None) -> type[Plugin]:
    known = selectable(what) if among is None else list(among)
    found = [kind for kind in known if kind.name.lower() == name.strip().lower()]
    found = [kind for kind in found if is_built_in(kind)] or found
    if len(found) == 1:
        return found[0]
    if found:
        both = " and ".join(f"{kind.__module__}.{kind.__qualname__}" for kind in found)
        raise ValueError(f"The {what} name {name!r} is taken by {both}. Give yours another name.")
    names = list(dict.fromkeys(kind.name for kind in known))
    close = "".join(f" Did you mean {match}?" for match in get_close_matches(name.lower(), names, n=1))
    raise ValueError(
        f"There is no {what} {name[:80]!r}.{close} Choose from {', '.join(names)}, or import yours with --plugin."
    )


def brought(sources: Iterable[str]) -> list[type[Plugin]]:
    """The named rules and protocols of the entry points and of `sources`."""
    return list(dict.fromkeys([*installed(), *(kind for source in sources for kind in load(source))]))


def load(source: str) -> list[type[Plugin]]:
    """Import a module by its name or its file, and give the named rules and protocols that came with it."""
    return _load(str(real_path(source)) if source.lower().endswith(".py") else source)


def imported(source: str, what: str) -> ModuleType:
    try:
        return _import_file(real_path(source)) if source.lower().endswith(".py") else _import_module(source)
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise ValueError(
            f"The {what} {source} cannot be imported: {type(error).__name__}: {error}{where}. "
            "Mend that, or give the name of a module or the path of a .py file."
        ) from None


@cache
def _load(source: str) -> list[type[Plugin]]:
    built_in()
    before = subclasses(Plugin)
    module = imported(source, "plug-in")
    shown: list[Any] = [value for value in vars(module).values() if isinstance(value, type)]
    found = [kind for kind in subclasses(Plugin) if kind not in before or kind in shown]
    found = [kind for kind in found if own_name(kind) and kind.selectable and not is_built_in(kind)]
    taken = {(family(kind), own_name(kind)) for kind in before if is_built_in(kind)}
    for kind in (kind for kind in found if (family(kind), kind.name.lower()) in taken):
        raise ValueError(f"{kind.__name__}, in {source}, has the built-in name {kind.name!r}. Give it another.")
    return found


def _import_module(name: str) -> ModuleType:
    _look_last_in(Path.cwd())
    return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    """Under the name that an app would import it by, unless another module has that name."""
    _look_last_in(path.parent)
    usual = None if "." in path.stem else importlib.util.find_spec(path.stem)
    if usual is not None and usual.origin and Path(usual.origin).resolve() == path:
        return importlib.import_module(path.stem)
    module = sys.modules[str(path)] = ModuleType(str(path))
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


_added_to_path: list[str] = []


@contextmanager
def restoring_sys_path() -> Iterator[None]:
    """For a function that an app calls. A command owns its process, and lets the folders that it imports from stay."""
    before = len(_added_to_path)
    try:
        yield
    finally:
        while len(_added_to_path) > before:
            folder = _added_to_path.pop()
            if folder in sys.path:
                sys.path.remove(folder)


def _look_last_in(folder: Path) -> None:
    """Last, so that no file there takes the place of an installed module."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _added_to_path.append(str(folder))
    importlib.invalidate_caches()
