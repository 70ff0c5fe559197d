"""Errors of set-up and storage. What agents do wrong is data in the outcome, and never raises."""

import inspect
from collections.abc import Callable
from importlib.util import find_spec


class JournalError(Exception):
    """The journal cannot be used as asked. The message names the cause and the cure."""


class IdInUse(JournalError):
    """The id already names a decision with another question or other settings."""


class Forgotten(JournalError):
    """The id names a decision that `consensus forget` has erased."""

    def __init__(self, id: str) -> None:
        super().__init__(id)

    def __str__(self) -> str:
        return f"The decision {self.args[0]!r} was forgotten. Its outcome must never change, so use a new id."


def require_extra(extra: str, *modules: str) -> None:
    """Raise an `ImportError` with the install command, unless all of `modules` can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise ImportError(
                f"This needs {module}, from the '{extra}' extra. "
                f"In a clone of agent-consensus, run: pip install '.[{extra}]'"
            )


def check_version(path: object, data: object, newest: int) -> None:
    """Raise `ValueError` if a later release wrote the file at `path`, which holds `data`."""
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > newest:
        raise ValueError(f"{path} has version {version}, and this release reads {newest}. Upgrade it.")


def check_arguments(function: Callable[..., object], what: str, *arguments: str) -> None:
    """Raise `ValueError` unless the app's `function` takes `arguments`. Later, each seat would be blamed for it."""
    try:
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return  # Some built-in functions do not say.
    try:
        signature.bind(*arguments)
    except TypeError:
        name = getattr(function, "__name__", type(function).__name__)
        raise ValueError(
            f"{name}{signature} cannot serve as {what}, which is called as function({', '.join(arguments)}). "
            "Change its parameters."
        ) from None
