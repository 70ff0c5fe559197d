"""The public interface as data: signatures, and the flags of each command."""

import dataclasses
import inspect
from pkgutil import resolve_name

import typer

from consensus.cli.main import app


def parameters(function):
    plain = (type(None), bool, int, float, str)
    return [
        {
            "name": parameter.name,
            "kind": parameter.kind.name,
            "required": parameter.default is parameter.empty and "VAR" not in parameter.kind.name,
            **({"default": parameter.default} if isinstance(parameter.default, plain) else {}),
        }
        for parameter in inspect.signature(function).parameters.values()
        if not parameter.name.startswith("_")
    ]


def signatures(path):
    """For a function, its parameters. For a class, those of each public member; `None` marks data."""
    found = resolve_name(path)
    if not inspect.isclass(found):
        return {"": parameters(found) if inspect.isfunction(found) else None}
    members = {field.name: None for field in dataclasses.fields(found)} if dataclasses.is_dataclass(found) else {}
    for base in reversed(found.__mro__):
        for name in vars(base) if base.__module__.startswith("consensus") else ():
            member = getattr(found, name, None)
            members[name] = parameters(member) if inspect.isfunction(member) or inspect.ismethod(member) else None
    return {name: taken for name, taken in members.items() if not name.startswith("_") or name == "__init__"}


def commands(group=None, words=()):
    """Each command's flags by spelling, and its arguments by position."""
    group = group or typer.main.get_command(app)
    context, found = typer.Context(group), {}
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if hasattr(command, "list_commands"):
            found |= commands(command, (*words, name))
            continue
        taken = found[" ".join((*words, name))] = {}
        arguments = [parameter for parameter in command.params if parameter.param_type_name == "argument"]
        for parameter in command.params:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            for spelling in [f"argument {arguments.index(parameter)}"] if parameter in arguments else spellings:
                taken[spelling] = {
                    "switch": bool(getattr(parameter, "is_flag", False)),
                    "repeats": parameter.multiple or parameter.nargs == -1,
                    "required": parameter.required,
                    "default": None if parameter.default is None else str(parameter.default),
                }
    return found
