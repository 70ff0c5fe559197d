"""From a function to a command: its `flags` dataclass and the plug-ins' options become flags, beside `--plugin`."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Annotated, Any, get_args, get_type_hints

import typer
from rich.markup import escape

from consensus.plugins.options import Option, as_flag, options_by_key
from consensus.plugins.registry import KINDS, is_built_in, selectable

Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="MODULE", help="A module or .py file with your rules and protocols. Repeatable."),
]


def command_of(name: str, function: Callable[..., None]) -> Any:
    signature = inspect.signature(function, eval_str=True)
    own = {name: parameter for name, parameter in signature.parameters.items() if name != "flags"}
    kind: Any = signature.parameters["flags"].annotation if "flags" in signature.parameters else None
    hints = get_type_hints(kind, include_extras=True) if kind else {}
    fields = {f.name: _keyword(f.name, hints[f.name], f.default) for f in (dataclasses.fields(kind) if kind else ())}
    options: dict[str, inspect.Parameter] = {}
    if takes_options := fields.pop("plugin_options", None):
        fields |= {what: _keyword(what, _naming(what)) for what in KINDS if hints[what] == str | None}
        taken = {word for parameter in (own | fields).values() for word in _spellings(parameter)}
        options = dict(_option_flags({*taken, *kind.reserved(), "plugin", "help"}))

    @functools.wraps(function)
    def expanded(**given: Any) -> None:
        flags = {field: given[field] for field in fields}
        if takes_options:
            flags["plugin_options"] = {key: given[key] for key in options if given[key] is not None}
        function(**{name: given[name] for name in own}, **({"flags": kind(**flags)} if kind else {}))

    parameters = [*(own | fields | options).values(), *[_keyword("plugin", Plugins)] * ("plugin" not in own)]
    vars(expanded)["__signature__"] = signature.replace(parameters=parameters)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    single = typer.Typer(add_completion=False)
    single.command(name)(expanded)
    return typer.main.get_command(single)


def _keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _spellings(parameter: inspect.Parameter) -> list[str]:
    declared = [
        word
        for note in get_args(parameter.annotation)[1:]
        for word in (note.default, *(getattr(note, "param_decls", None) or ()))
    ]
    return [parameter.name, *(word.lstrip("-").replace("-", "_") for word in declared if isinstance(word, str))]


def _naming(what: str) -> Any:
    names = ", ".join(dict.fromkeys(kind.name for kind in selectable(what)))
    return Annotated[str | None, typer.Option(help=f"One of {names}.", metavar="NAME", rich_help_panel="Voting")]


def _help(option: Option) -> str:
    default = "" if option.required or option.default is None else f" ({option.default})"
    return f"{option.owner.name}: {option.help.removesuffix('.') or option.name}{default}."


def _sharing_a_flag(options: list[Option]) -> list[Option]:
    """A built-in switch stays a switch, so a built-in option that takes a value is left with its long flag."""
    built_in = [option for option in options if is_built_in(option.owner)]
    has_switch = any(option.types == (bool,) for option in built_in)
    return [option for option in options if not (has_switch and option in built_in and option.types != (bool,))]


def _option_flags(taken: Collection[str]) -> Iterator[tuple[str, inspect.Parameter]]:
    """Values stay text until it is known whose they are."""
    keyed = {key: _sharing_a_flag(options) for key, options in options_by_key(taken).items()}
    for key, options in keyed.items():
        if not key.isidentifier():
            continue
        switch, first = all(option.types == (bool,) for option in options), options[0]
        declared = typer.Option(
            f"{as_flag(key)}/{as_flag(f'no_{key}')}" if switch else as_flag(key),
            help=escape(" ".join(map(_help, options))),
            metavar=None if switch else "PATH" if first.is_path else "VALUE",
            hidden=key != first.name and first in keyed.get(first.name, ()),
            rich_help_panel="Options of rules and protocols",
            show_default=False,
        )
        yield key, _keyword(key, Annotated[bool | None, declared] if switch else Annotated[str | None, declared])
