"""A rule's or protocol's options, read from its constructor, and building one from flags or config keys."""

import inspect
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from consensus.machine.plugin import Plugin, constructor
from consensus.plugins.registry import KINDS, family, is_built_in, named, selectable

_PLAIN = (bool, int, float, str)
_LISTS = (list, tuple, Sequence)


@dataclass(frozen=True)
class Option:
    what: str  # "rule" or "protocol".
    owner: type[Plugin]
    name: str
    types: tuple[Any, ...]
    help: str
    default: Any

    @property
    def long_key(self) -> str:
        """For when the plain name is taken, as `seed` is by the council."""
        return f"{self.owner.name}_{self.name}".lower().replace("-", "_")

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @property
    def is_path(self) -> bool:
        return any(map(_is_path, self.types))

    def read(self, given: Any) -> Any:
        """A value of one of its types. A flag gives text, in which commas part a list."""
        for kind in sorted(self.types, key=lambda kind: kind is not type(given) or kind is str):
            listed = isinstance(given, str) and get_origin(kind) in _LISTS
            try:
                value = [item.strip() for item in given.split(",")] if listed else given
                return TypeAdapter(str if get_origin(kind) is os.PathLike else kind).validate_python(value)
            except ValidationError as error:
                problem = error.errors()[0]["msg"]
        cure = ""
        if isinstance(given, bool) and bool not in self.types:  # A switch of that name belongs to another plug-in.
            cure = f" Give it as {as_flag(self.long_key)} VALUE."
        raise ValueError(f"{self.name}, of the {self.what} {self.owner.name}: {problem}.{cure}")


def options_of(owner: type[Plugin]) -> list[Option]:
    """The constructor's parameters that plain data can fill. `Annotated[int, "..."]` gives one its help."""
    found = []
    for name, parameter in constructor(owner).parameters.items():
        hint = parameter.annotation
        if isinstance(hint, str):
            try:
                hint = eval(hint, vars(sys.modules[owner.__init__.__module__]))
            except Exception:  # It may name what only a type checker imports.
                hint = parameter.empty
        hint, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if hint in (parameter.empty, Any):
            guessed = type(parameter.default)
            hint = int | float | str if guessed in (NoneType, type) else guessed
            hint = int | float if hint is int else hint
        types = tuple(filter(_is_plain, get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)))
        if types and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            help = next((note for note in notes if isinstance(note, str)), "")
            found.append(Option(family(owner), owner, name, types, help, parameter.default))
    return found


def _is_path(kind: Any) -> bool:
    return (
        kind is os.PathLike or get_origin(kind) is os.PathLike or (inspect.isclass(kind) and issubclass(kind, PurePath))
    )


def _is_plain(kind: Any) -> bool:
    if get_origin(kind) in _LISTS:
        return all(item in (*_PLAIN, ...) for item in get_args(kind))
    return kind is not NoneType and (kind in _PLAIN or get_origin(kind) is Literal or _is_path(kind))


def options_by_key(taken: Collection[str]) -> dict[str, list[Option]]:
    """Every option under its long key, and under its plain name unless that is `taken`. Built-in ones come first."""
    keyed: dict[str, list[Option]] = {}
    owners = sorted((owner for what in KINDS for owner in selectable(what)), key=is_built_in, reverse=True)
    for option in (option for owner in owners for option in options_of(owner)):
        for key in (option.name, option.long_key):
            if key not in taken:
                keyed.setdefault(key, []).append(option)
    return keyed


@dataclass(frozen=True)
class Choices:
    """The options that flags or a config file `give`, beside keys that are `taken` for other settings."""

    given: Mapping[str, Any]
    taken: Collection[str] = ()

    def arguments(self, owner: type[Plugin]) -> dict[str, Any]:
        """Of an option's two keys the later wins, as a flag does over a file."""
        options = {key: option for option in options_of(owner) for key in (option.name, option.long_key)}
        return {options[key].name: options[key].read(value) for key, value in self.given.items() if key in options}

    def build(self, owner: type[Plugin]) -> Any:
        arguments, what = self.arguments(owner), family(owner)
        for option in options_of(owner):
            if option.required and option.name not in arguments:
                key = option.long_key if option.name in self.taken else option.name
                raise ValueError(f"The {what} {owner.name} needs {as_flag(key)}. {option.help}".strip())
        try:
            return owner(**arguments)
        except TypeError as error:
            raise ValueError(f"The {what} {owner.name} cannot be built from flags: {error}. Use Python.") from None

    def chosen(self, what: str, name: str | None) -> type[Plugin] | None:
        """The class of that name. With no name, a required option names its owner, as `--profile` does."""
        if name is not None:
            return named(what, name)
        keyed = options_by_key(self.taken)
        meant = [keyed[key][0] for key in self.given if len(keyed[key]) == 1 or is_built_in(keyed[key][0].owner)]
        return next((option.owner for option in meant if option.required and option.what == what), None)

    def check_used(self, owners: Collection[type[Plugin] | None]) -> None:
        keyed = options_by_key(self.taken)
        for key in self.given:
            if any(option.owner in owners for option in keyed[key]):
                continue
            option = keyed[key][0]
            what, name = option.what, option.owner.name
            if option.required and len(keyed[key]) == 1:
                raise ValueError(
                    f"{as_flag(key)} chooses a {what} of its own, {name}. Leave out either it or --{what}."
                )
            needs = "".join(f", which needs {as_flag(o.name)}" for o in options_of(option.owner) if o.required)
            raise ValueError(
                f"{as_flag(key)} is a setting of the {what} {name}{needs}. Add --{what} {name}, or leave it out."
            )


def as_flag(key: str) -> str:
    return "--" + key.replace("_", "-")
