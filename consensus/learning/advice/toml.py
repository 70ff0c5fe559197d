"""Writing TOML. Whatever a text holds, it stays one value or one comment."""

import re
from collections.abc import Mapping

from consensus.explain import printable

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def comment(text: str) -> str:
    return f"# {printable(text, 500)}"


def assignments(table: Mapping[str, object]) -> list[str]:
    return [f"{key if _BARE_KEY.fullmatch(key) else _string(key)} = {_value(value)}" for key, value in table.items()]


def _value(value: object) -> str:
    match value:
        case bool():
            return "true" if value else "false"
        case int() | float():
            return repr(value)
        case list() | tuple():
            return f"[{', '.join(map(_value, value))}]"
        case Mapping():
            return f"{{ {', '.join(assignments(value))} }}"
    return _string(str(value))


def _string(text: str) -> str:
    if '"' in text and "'" not in text and text.isprintable():  # JSON is easier to read without escapes.
        return f"'{text}'"
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(char: str) -> str:
    if char in _ESCAPES:
        return _ESCAPES[char]
    return char if char.isprintable() else f"\\U{ord(char):08X}"
