"""What a setting names: a JSON Schema file, or a class or function as module:name or file.py:name."""

import json
import re
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import Any

from consensus.paths import user_path
from consensus.plugins.registry import imported
from consensus.text_files import read_text

_CLASS = re.compile(r"(?P<module>[\w.]{2,}|.+\.py):(?P<name>[^\W\d][\w.]*)")
_KEYWORDS = {"type", "properties", "enum", "anyOf", "oneOf", "allOf", "$ref"}


def schema_in(folder: Path, name: str) -> str:
    """`name` as a config file in `folder` means it. A module that lies beside the file comes before any other."""
    named = _CLASS.fullmatch(name)
    if named is None or named["module"].endswith(".py") or (folder / name).exists():
        return str(folder / user_path(name))
    beside = folder / f"{named['module']}.py"
    return f"{beside}:{named['name']}" if beside.exists() else name


def read_schema(name: str) -> Any:
    if (named := _CLASS.fullmatch(name)) and not user_path(name).exists():
        module = imported(named["module"], "module")
        try:
            return attrgetter(named["name"])(module)
        except AttributeError:
            own = [k for k, v in vars(module).items() if isinstance(v, type) and v.__module__ == module.__name__]
            raise ValueError(
                f"{named['module']} has no {named['name']}. Name one of its classes: {own[:20]}."
            ) from None
    try:
        schema = json.loads(read_text(name))
    except (json.JSONDecodeError, RecursionError) as error:
        cure = (
            f"Name its class, as in {name}:Invoice"
            if name.endswith(".py")
            else "Correct it, with no comments or trailing commas"
        )
        raise ValueError(f"{name} is not valid JSON: {error}. {cure}.") from None
    if not isinstance(schema, dict) or not schema.keys() & _KEYWORDS:
        raise ValueError(f'{name} is not a JSON Schema. It should be an object like {{"type": "object", ...}}.')
    return schema


def inline_schema(text: str) -> dict[str, Any]:
    try:
        schema = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"inline_schema is not valid JSON: {error}. Correct it.") from None
    if not isinstance(schema, dict) or not schema.keys() & _KEYWORDS:
        raise ValueError('inline_schema is not a JSON Schema. It should be an object like {"type": "object", ...}.')
    return schema


def read_function(name: str) -> Callable[[Any], Any]:
    if (named := _CLASS.fullmatch(name)) is None:
        raise ValueError("A tool's agree_on is a list of its arguments, or a function, written as module:function.")
    function: Callable[[Any], Any] | None = getattr(imported(named["module"], "module"), named["name"], None)
    if not callable(function):
        raise ValueError(f"{named['module']} has no function {named['name']}. Name one that takes a call's arguments.")
    return function
