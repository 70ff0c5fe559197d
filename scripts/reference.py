"""Writes the generated parts of the manual from the source. They are committed, so that they read as plain Markdown."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import typer

from consensus.cli.main import app
from consensus.council.council import Council
from consensus.keywords import SETTINGS, Keywords

FOLDER = Path(__file__).resolve().parent.parent / "docs" / "reference"
NOTICE = "This page is generated from the source by `make docs`."
# What the manual shows, and so promises. With no names, it is all that the module exports.
PUBLIC = {
    "consensus": "",
    "consensus.adapters.models": "OpenAIAgent ModelAgent LocalAgent",
    "consensus.adapters.config": "load_council load_chat load_guard",
    "consensus.protocols.tools": "Chat ToolCall Turn NoConsensus ParameterError summary",
    "consensus.adapters.proxy": "create_app",
    "consensus.adapters.frameworks.langchain": "guarded as_model as_seat",
    "consensus.adapters.frameworks.pydantic_ai": "guarded as_model as_seat",
    "consensus.adapters.frameworks.openai_agents": "guarded review_of as_model as_seat",
    "consensus.adapters.temporal": "run_worker",
    "consensus.faults": "",
}
METHODS = {
    "Council": "decide decide_sync decide_many calibrate calibrate_sync calibrate_from_journal "
    "calibrate_from_journal_sync health",
    "Guard": "review review_sync settle health",
    "Review": "to_dict",
    "Chat": "decide decide_sync",
    "Decided": "explain to_dict to_json",
    "Labels": "add",
    "Request": "queued",
    "Turn": "message",
    "Poison": "into obeyed_by",
}


def api_page() -> str:
    return "\n\n".join(
        ["# Python API", f"{NOTICE} The other [reference pages](README.md) explain each setting.", *_api()]
    )


def _api() -> Iterator[str]:
    for path, names in PUBLIC.items():
        module = import_module(path)
        yield f"## {path}"
        for name in names.split() or module.__all__:
            found = getattr(module, name)
            if inspect.isclass(found) or inspect.isfunction(found):
                yield from _entry(f"### {name}", name, found)
            for method in METHODS.get(name, "").split():
                yield from _entry(f"#### {name}.{method}", method, getattr(found, method))


def _entry(heading: str, name: str, found: Any) -> Iterator[str]:
    yield from (heading, f"```python\n{_signature(name, found)}\n```")
    if doc := ast.get_docstring(_definition(found)):
        yield re.sub(r"docs/reference/([\w-]+\.md)", r"[\1](\1)", doc)


def _definition(found: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(found))).body[0]


def _signature(name: str, found: Any) -> str:
    """As it is written in the source, where the types have their short names."""
    if not inspect.isclass(found):
        node = _definition(found)
        start = "async def" if isinstance(node, ast.AsyncFunctionDef) else "def"
        return _laid_out(f"{start} {name}", _parameters(node.args), f" -> {_type(node.returns)}")
    if found is Council:
        return _laid_out("class Council", ["agents: Agents", "*", "answer: object", *_keywords()], "")
    if inspect.isfunction(found.__init__) and found.__init__.__code__.co_filename != "<string>":
        return _laid_out(f"class {name}", _parameters(_definition(found.__init__).args), "")
    if issubclass(found, Exception):
        return f"class {name}({found.__base__.__name__})"
    own = [base for base in reversed(found.__mro__) if "__dataclass_params__" in vars(base)]
    fields = [node for base in own for node in _definition(base).body if isinstance(node, ast.AnnAssign)]
    return _laid_out(f"class {name}", [_field(node) for node in fields if _is_public_field(node)], "")


def _keywords() -> Iterator[str]:
    for node in _definition(Keywords).body:
        name = ast.unparse(node.target)
        yield f"{name}: {_type(node.annotation)} = {SETTINGS[name].default!r}"


def council_page() -> str:
    """The page as it is written, with its table of settings renewed."""
    rows = [
        "| Keyword | Default | Meaning |",
        "|---|---|---|",
        "| `answer` | required | The [answer type](answers.md). |",
    ]
    for name, setting in SETTINGS.items():
        rows.append(f"| `{name}` | {setting.shown_default or f'`{setting.default}`'} | {setting.meaning} |")
    before, after = (FOLDER / "council.md").read_text("utf-8").split(rows[0])
    _, after = after.split("\n\n", 1)
    return before + "\n".join(rows) + "\n\n" + after.removesuffix("\n")


def _is_public_field(node: ast.AnnAssign) -> bool:
    return not ast.unparse(node.target).startswith("_") and "ClassVar" not in ast.unparse(node.annotation)


def _field(node: ast.AnnAssign) -> str:
    default = node.value
    if isinstance(default, ast.Call) and ast.unparse(default.func) == "field":
        given = {keyword.arg: keyword.value for keyword in default.keywords}
        default = given.get("default") or (ast.Constant(...) if "default_factory" in given else None)
    return _parameter(ast.unparse(node.target), node.annotation, default)


def _parameters(given: ast.arguments) -> list[str]:
    plain = [*given.posonlyargs, *given.args]
    defaults = [None] * (len(plain) - len(given.defaults)) + given.defaults
    shown = [_parameter(a.arg, a.annotation, d) for a, d in zip(plain, defaults, strict=True) if a.arg != "self"]
    if given.vararg or given.kwonlyargs:
        shown.append("*" + (given.vararg.arg if given.vararg else ""))
    shown += [_parameter(a.arg, a.annotation, d) for a, d in zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    return shown + ([_parameter(f"**{given.kwarg.arg}", given.kwarg.annotation, None)] if given.kwarg else [])


def _parameter(name: str, annotation: Any, default: Any) -> str:
    return f"{name}: {_type(annotation)}" + (f" = {ast.unparse(default)}" if default else "")


def _type(node: Any) -> str:
    if isinstance(node, ast.Subscript) and ast.unparse(node.value) == "Annotated":
        return _type(node.slice.elts[0])  # type: ignore[attr-defined]
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ast.unparse(node)


def _laid_out(start: str, parameters: list[str], end: str) -> str:
    line = f"{start}({', '.join(parameters)}){end}"
    return line if len(line) <= 88 else "\n".join([f"{start}(", *(f"    {one}," for one in parameters), f"){end}"])


def commands_page() -> str:
    shared: dict[tuple[str, ...], tuple[str, list[str]]] = {}  # From a panel's rows to its name and its commands.
    commands = dict(_commands("consensus", typer.main.get_command(app)))
    panels = {name: _panels(command) for name, command in commands.items()}
    for name, own in panels.items():
        for panel, rows in own.items():
            shared.setdefault(rows, (panel, []))[1].append(name)
    shared = {rows: users for rows, users in shared.items() if len(users[1]) > 1 and users[0]}
    titles = {rows: f"{panel}, as in {users[0]}" for rows, (panel, users) in shared.items()}
    parts = [
        "# Commands",
        f"{NOTICE} [The command line](cli.md) explains exit codes and the config file. A default is in brackets. "
        "Every command also takes `--help`, and `--plugin MODULE` for [your own rules and protocols](extending.md).",
    ]
    for name, command in commands.items():
        parts += [f"## {name}", inspect.cleandoc(command.help), f"```sh\n{command.epilog.splitlines()[-1]}\n```"]
        if own_rows := [row for rows in panels[name].values() if rows not in shared for row in rows]:
            parts.append(_table(own_rows))
        links = [f"[{panel.lower()}](#{_slug(titles[rows])})" for panel, rows in panels[name].items() if rows in shared]
        parts += [f"It also takes the shared flags for {', '.join(links)}."] * bool(links)
    parts.append("## Shared flags")
    for rows, title in titles.items():
        parts += [f"### {title}", _table(rows)]
    return "\n\n".join(parts)


def _commands(path: str, group: Any) -> Iterator[tuple[str, Any]]:
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "list_commands"):
            yield from _commands(f"{path} {name}", command)
        else:
            yield f"{path} {name}", command


def _panels(command: Any) -> dict[str, tuple[str, ...]]:
    panels: dict[str, tuple[str, ...]] = {}
    for given in command.params:
        if given.name == "plugin" or given.hidden:
            continue
        is_switch, value = getattr(given, "is_flag", False), given.metavar or "VALUE"
        if given.param_type_name == "argument":
            usage = f"`{given.metavar or given.name.upper()}`"
        else:
            usage = ", ".join(
                f"`{flag}{'' if is_switch else f' {value}'}`" for flag in given.opts + given.secondary_opts
            )
        meaning = (given.help or "").replace("\\[", "[")
        if given.default not in (None, False, "") and not given.required and not meaning.endswith(")."):
            meaning = f"{meaning.removesuffix('.')} ({'on' if is_switch else given.default})."
        meaning = re.sub(r"([|*<])", r"\\\1", meaning) + " Required." * given.required
        panel = given.rich_help_panel or ""
        panels[panel] = (*panels.get(panel, ()), f"| {usage} | {meaning} |")
    return panels


def _table(rows: Any) -> str:
    return "\n".join(["| Argument or flag | Meaning |", "|---|---|", *rows])


def _slug(heading: str) -> str:
    return "-".join(re.findall(r"\w+", heading.lower()))


PAGES = {"api.md": api_page, "commands.md": commands_page, "council.md": council_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (FOLDER / file).write_text(page() + "\n", "utf-8")
