"""A stranger's regular expressions, on an engine that never backtracks."""

import re
from collections.abc import Callable
from functools import lru_cache

from pydantic_core import SchemaError, SchemaValidator, core_schema

MAX_PATTERN_SIZE = 10_000

_TOKEN = re.compile(r"\\[pPxuU]\{[^}]*+\}?|\\[pP]?.|\[(?:[^\]\\]|\\.)*+\]?|\{[\s\d]*+,?[\s\d]*+\}|.", re.S)
# A Unicode class compiles to about this many times what a letter does.
_CLASS_SIZES = {f"\\{letter}": size for letters, size in (("pP", 100), ("DWsS", 10)) for letter in letters}
# JSON Schema's patterns are ECMA's, and the engine's are Rust's. These are how the engine spells what ECMA means.
_ASCII_CLASSES = {r"\d": "[:digit:]", r"\D": "[:^digit:]", r"\w": "[:word:]", r"\W": "[:^word:]"}
_OUTSIDE = {r"\b": r"(?-u:\b)", r"\<": "<", r"\>": ">"} | {name: f"[{it}]" for name, it in _ASCII_CLASSES.items()}
_INSIDE = _ASCII_CLASSES | {r"\b": r"\x08", r"\<": "<", r"\>": ">", "&": r"\&", "~": r"\~"}
# Flags and nested classes are no part of JSON Schema's syntax, and could hide a pattern's size.
_FLAGS = re.compile(r"\(\?[a-zA-Z-]*[ix]")
_ODD_CLASS = re.compile(r"\[\^?\]|\[(?:[^\[\\]|\\.)*+\[", re.S)


def size_of(pattern: str) -> int:
    """About how large `pattern` is once its repeats are unfolded. Compiling and matching take time in proportion."""
    if len(pattern) > MAX_PATTERN_SIZE:
        return len(pattern)
    groups, last = [0], 0
    for token in (match[0] for match in _TOKEN.finditer(pattern)):
        if _ODD_CLASS.match(token):
            return MAX_PATTERN_SIZE + 1
        if token == "(":
            groups.append(1)
            continue
        if token == ")" and len(groups) > 1:
            added = last = groups.pop()
        elif token[0] == "{" and (counts := re.findall(r"\d{1,9}", token)):
            added = last * max(map(int, counts))
            last += added
        elif token in "*+?":
            added = 1  # A repeat that follows still applies to what came before.
        else:
            added = last = 1 + len(token) // 4 + sum(size * token.count(name) for name, size in _CLASS_SIZES.items())
        groups[-1] += added
        if groups[-1] > MAX_PATTERN_SIZE:
            break
    return sum(groups)


@lru_cache(maxsize=64)
def matcher(pattern: str) -> Callable[[str], bool] | None:
    """`None` for a pattern that cannot run in linear time: look-around, back-references, or a vast repeat."""
    if size_of(pattern) > MAX_PATTERN_SIZE or _FLAGS.search(pattern):
        return None
    try:
        return SchemaValidator(core_schema.str_schema(pattern=_TOKEN.sub(_respelled, pattern))).isinstance_python
    except (SchemaError, UnicodeError):
        return None


def _respelled(token: re.Match[str]) -> str:
    if token[0].startswith("["):
        return re.sub(r"\\.|[&~]", lambda inner: _INSIDE.get(inner[0], inner[0]), token[0])
    return _OUTSIDE.get(token[0], token[0])
