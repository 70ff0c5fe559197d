"""Reading a config file, and saying what is wrong with one."""

import os
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ValidationError

from consensus.adapters.config.format import (
    FORMAT_VERSION,
    BudgetConfig,
    CouncilConfig,
    GuardConfig,
    ToolConfig,
    VetoConfig,
    merged,
)
from consensus.adapters.config.schemas import schema_in
from consensus.adapters.config.seats import SeatConfig
from consensus.adapters.config.sharing import SharedSettings
from consensus.council.chat.chat import PartOfChat
from consensus.council.council import Council
from consensus.council.guard.guard import Guard
from consensus.errors import check_version
from consensus.keywords import PLAIN_FLAGS
from consensus.paths import user_path
from consensus.plugins.options import Option, options_by_key
from consensus.plugins.registry import restoring_sys_path
from consensus.protocols.tool_calls.names import letters
from consensus.protocols.tools import Chat
from consensus.text_files import read_text

_PATH_KEYS = [name for name, flag in PLAIN_FLAGS.items() if flag.is_path]
_TABLES: dict[object, type[BaseModel]] = {
    "seats": SeatConfig,
    "budget": BudgetConfig,
    "tools": ToolConfig,
    "veto": VetoConfig,
    "guard": GuardConfig,
}


@restoring_sys_path()
def load_council(path: str | os.PathLike[str], name: str | None = None, **overrides: Any) -> Council[Any]:
    """The council in `path`. Keywords are `Council`'s, such as `answer=`, and win over the file."""
    config = parse_file(path, name)
    overrides = _with_its_seats(config, overrides)
    left_out = config.chat_settings()
    if not left_out:
        return config.council(**overrides)
    council = config.convene(PartOfChat, (), overrides)
    council.chat_settings = f"the {' and '.join(left_out)} of {os.fspath(path)}"
    return council


@restoring_sys_path()
def load_chat(path: str | os.PathLike[str], name: str | None = None, **overrides: Any) -> Chat:
    """The chat in `path`, as `consensus serve` would serve it. Keywords are `Council`'s or `Chat`'s, and win."""
    by_tool = overrides.pop("agree_on") if isinstance(overrides.get("agree_on"), Mapping) else {}
    config = parse_file(path, name)
    return config.chat(by_tool, **_with_its_seats(config, overrides))


@restoring_sys_path()
def load_guard(path: str | os.PathLike[str], name: str | None = None, **overrides: Any) -> Guard:
    """The guard in `path`. Every seat reviews, but a lead. Keywords are `Guard`'s, and win over the file."""
    return parse_file(path, name).built_guard(**overrides)


def _with_its_seats(config: CouncilConfig, overrides: dict[str, Any]) -> dict[str, Any]:
    if not overrides.get("agents"):
        return overrides
    return overrides | {"agents": config.filled_with(overrides["agents"])}


def parse_file(path: str | os.PathLike[str], name: str | None) -> CouncilConfig:
    return parse_config(read_config(path, name), os.fspath(path)).sharing(shared_settings(path, name))


def shared_settings(path: str | os.PathLike[str], name: str | None, flagged: Collection[str] = ()) -> SharedSettings:
    """`flagged` are the keys that flags state. With no `name`, the file has only one council."""
    top_level, tables = _read_tables(path)
    if name is None:
        (name,) = tables
    source = os.fspath(path) if name is None else f"{os.fspath(path)}, [councils.{name}]"
    return SharedSettings(source, [top_level, tables[name], flagged])


def read_config(path: str | os.PathLike[str], name: str | None = None) -> dict[str, Any]:
    """The data of the file's only council, or of the one called `name`."""
    councils = read_councils(path)
    if name is None and len(councils) == 1:
        return next(iter(councils.values()))
    if name not in councils:
        named = ", ".join(filter(None, councils))
        raise ValueError(
            f"{path} has the councils {named}. Pick one with --council."
            if named
            else f"{path} names no councils. Leave the name out."
        )
    return councils[name]


def read_councils(path: str | os.PathLike[str]) -> dict[str | None, dict[str, Any]]:
    """Each [councils.NAME] over the top-level settings, or just those, unnamed. Paths are relative to the file."""
    top_level, tables = _read_tables(path)
    return {name: _with_paths(path, merged(top_level, table)) for name, table in tables.items()}


def _read_tables(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str | None, dict[str, Any]]]:
    """The top-level settings, and each council's own."""
    try:
        data = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f'{path} is not valid TOML: {error}. Write settings as name = "text" or name = 3.') from None
    check_version(path, data, FORMAT_VERSION)
    tables = data.pop("councils", None) or {None: {}}
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise ValueError(f"{path}: write each council as a table, [councils.NAME], with [[councils.NAME.seats]].")
    _check_names(path, filter(None, tables))
    return data, tables


def _with_paths(path: str | os.PathLike[str], written: dict[str, Any]) -> dict[str, Any]:
    council = dict(written)
    folder = user_path(path).parent
    for key in (*_PATH_KEYS, *_path_options(council)):
        if isinstance(council.get(key), str):
            council[key] = str(folder / user_path(council[key]))
    if isinstance(council.get("schema"), str):
        council["schema"] = schema_in(folder, council["schema"])
    if isinstance(council.get("tools"), dict):
        council["tools"] = {name: _beside(path, tool) for name, tool in council["tools"].items()}
    return council


def _check_names(path: str | os.PathLike[str], names: Iterable[str]) -> None:
    """A slip in [councils.NAME.guard] would make a second council, and leave the first unguarded."""
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.setdefault(letters(name), name)) != name:
            raise ValueError(f"{path} has both [councils.{first}] and [councils.{name}]. Spell them alike, or apart.")


def _beside(path: str | os.PathLike[str], tool: Any) -> Any:
    if isinstance(tool, dict) and isinstance(function := tool.get("agree_on"), str) and ":" in function:
        return tool | {"agree_on": schema_in(user_path(path).parent, function)}
    return tool


def parse_config(data: dict[str, Any], source: str) -> CouncilConfig:
    known = {*CouncilConfig.own_keys(), *_plugin_options()}
    problems = [_problem((key,), "extra_forbidden", "") for key in data if key not in known]
    try:
        config = CouncilConfig.model_validate(data)
    except ValidationError as error:
        problems += [_problem(found["loc"], found["type"], found["msg"]) for found in error.errors()]
    if problems:
        raise ValueError(f"{source}: " + "\n  ".join(dict.fromkeys(problems)))
    return config


def _path_options(council: dict[str, Any]) -> Iterator[str]:
    """A key that several share belongs to the rule or protocol that the council names."""
    chosen = [str(council.get(what)).strip().lower() for what in ("rule", "protocol")]
    for key, options in _plugin_options().items():
        if max(options, key=lambda option: option.owner.name.lower() in chosen).is_path:
            yield key


def _plugin_options() -> dict[str, list[Option]]:
    return options_by_key(CouncilConfig.own_keys())


def _problem(location: tuple[int | str, ...], kind: str, message: str) -> str:
    """Names the key, but never shows its value, which may be a secret."""
    where = re.sub(r"^seats\.(\d+)\.?", lambda m: f"seat {int(m[1]) + 1}, ", ".".join(map(str, location)))
    message = message.removeprefix("Value error, ")
    if kind != "extra_forbidden":
        return f"{where.removesuffix(', ')}: {message}" if where else message
    key = str(location[-1])
    table = _TABLES.get(location[0], CouncilConfig) if len(location) > 1 else CouncilConfig
    known = [field.alias or name for name, field in table.model_fields.items()]
    of_council = [*CouncilConfig.own_keys(), *_plugin_options()]
    if key.lower().replace("-", "_") in ("api_key", "key"):
        return f'{where}: a key does not belong in this file. Name its variable in the seat: api_key_env = "MY_KEY".'
    if table is not CouncilConfig and key in of_council:
        return f"{where} is a setting of the council. Move it above the first [table]."
    if table is CouncilConfig and key in SeatConfig.model_fields:
        return f"{where} is a setting of a seat. Move it under [[seats]]."
    if table is not GuardConfig and key in GuardConfig.model_fields:
        return f"{where} is a setting of the guard. Move it under [guard]."
    if close := get_close_matches(key.lower(), of_council if table is CouncilConfig else known, n=1):
        return f"{where} is not a setting. Did you mean {close[0]}?"
    problem = f"{where} is not a setting. Use {', '.join(known)}."
    if table is CouncilConfig:
        problem += " For an option of your own rule or protocol, add --plugin MODULE."
    return problem
