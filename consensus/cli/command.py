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
    own = dict(signature.parameters)
    kind: Any = own.pop("flags").annotation if "flags" in own else None
    fields = _field_parameters(kind) if kind else {}
    options: dict[str, inspect.Parameter] = {}
    takes_options = "plugin_options" in fields
    if takes_options:
        del fields["plugin_options"]
        taken = {word for parameter in (own | fields).values() for word in _spellings(parameter)}
        options = dict(_option_flags({*taken, *kind.reserved(), "plugin", "help"}))

    @functools.wraps(function)
    def expanded(**given: Any) -> None:
        arguments = {name: given[name] for name in own}
        flags = {field: given[field] for field in fields}
        if takes_options:
            flags["plugin_options"] = {key: given[key] for key in options if given[key] is not None}
        if kind:
            arguments["flags"] = kind(**flags)
        function(**arguments)

    parameters = list((own | fields | options).values())
    if "plugin" not in own:
        parameters.append(_keyword("plugin", Plugins))
    vars(expanded)["__signature__"] = signature.replace(parameters=parameters)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    single = typer.Typer(add_completion=False)
    single.command(name)(expanded)
    return typer.main.get_command(single)


def _field_parameters(kind: Any) -> dict[str, inspect.Parameter]:
    """A `rule` or `protocol` field that declares no flag gets one that lists the names to choose from."""
    hints = get_type_hints(kind, include_extras=True)
    for what in KINDS:
        if hints.get(what) == str | None:
            hints[what] = _naming(what)
    return {field.name: _keyword(field.name, hints[field.name], field.default) for field in dataclasses.fields(kind)}


def _keyword(name: str, annotation: Any, default: Any = None) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _spellings(parameter: inspect.Parameter) -> list[str]:
    """Its name, and its flags written as names: `--yes-no` is yes_no."""
    declared = []
    for note in get_args(parameter.annotation)[1:]:
        declared.append(note.default)  # Under `Annotated`, typer keeps the first flag there.
        declared += getattr(note, "param_decls", None) or ()
    flags = [word for word in declared if isinstance(word, str)]
    return [parameter.name, *(flag.lstrip("-").replace("-", "_") for flag in flags)]


def _naming(what: str) -> Any:
    names = ", ".join(dict.fromkeys(kind.name for kind in selectable(what)))
    return Annotated[str | None, typer.Option(help=f"One of {names}.", metavar="NAME", rich_help_panel="Voting")]


def _help(option: Option) -> str:
    default = "" if option.required or option.default is None else f" ({option.default})"
    return f"{option.owner.name}: {option.help.removesuffix('.') or option.name}{default}."


def _sharing_a_flag(options: list[Option]) -> list[Option]:
    """A built-in switch stays a switch, so a built-in option that takes a value is left with its long flag."""
    built_in = [option for option in options if is_built_in(option.owner)]
    if not any(map(_is_switch, built_in)):
        return options
    return [option for option in options if _is_switch(option) or option not in built_in]


def _is_switch(option: Option) -> bool:
    return option.types == (bool,)


def _option_flags(taken: Collection[str]) -> Iterator[tuple[str, inspect.Parameter]]:
    """Values stay text until it is known whose they are."""
    keyed = {key: _sharing_a_flag(options) for key, options in options_by_key(taken).items()}
    for key, options in keyed.items():
        if not key.isidentifier():
            continue
        first = options[0]
        has_a_shorter_flag = key != first.name and first in keyed.get(first.name, ())
        declare = functools.partial(
            typer.Option,
            help=escape(" ".join(map(_help, options))),
            hidden=has_a_shorter_flag,
            rich_help_panel="Options of rules and protocols",
            show_default=False,
        )
        if all(map(_is_switch, options)):
            on_and_off = f"{as_flag(key)}/{as_flag(f'no_{key}')}"
            yield key, _keyword(key, Annotated[bool | None, declare(on_and_off)])
        else:
            metavar = "PATH" if first.is_path else "VALUE"
            yield key, _keyword(key, Annotated[str | None, declare(as_flag(key), metavar=metavar)])
