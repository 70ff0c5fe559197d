"""The names that an app gives for its tools, and the tools that they may mean."""

import re
from collections.abc import Collection, Iterable
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from functools import lru_cache

_SEPARATOR = r"[-_.:/\s]"
_BRACKETS = r"\[[^\]]+\]"  # A wildcard, in which "-" is a range.
# Examples: "run_sql", "[a-z]"
_SEPARATOR_OR_BRACKETS = re.compile(rf"(?P<brackets>{_BRACKETS})|{_SEPARATOR}")
# Examples: "delete_*", "[a-z]"
_WILDCARD = re.compile(rf"[*?]|{_BRACKETS}")
# Example: "db.run-sql"
_NAME = re.compile(rf"(?:\w|{_SEPARATOR})*")

_CLOSE_RATIO = 0.8
_FEWEST_LETTERS = 3  # Fewer would be found inside nearly any name.


@lru_cache(4096)
def _folded(name: str, separator: str) -> str:
    return _SEPARATOR_OR_BRACKETS.sub(lambda found: found["brackets"] or separator, name.casefold())


def letters(name: str) -> str:
    """`name` without case or separators: "runsql" for `run_sql`, `run-sql` and `runSQL`."""
    return _folded(name, "")


def could_name_a_tool(pattern: str) -> bool:
    return _NAME.fullmatch(_WILDCARD.sub("", pattern)) is not None


def matches(tool: str, pattern: str) -> bool:
    """Whatever their case and separators. A `?` may stand for a separator, so they are tried both kept and dropped."""
    return any(fnmatchcase(_folded(tool, separator), _folded(pattern, separator)) for separator in ("_", ""))


def near_misses(patterns: Iterable[str], tools: Collection[str]) -> list[str]:
    """The tools that no pattern matches, but that are close to a pattern that matches none of `tools`."""
    matched = {pattern: {tool for tool in tools if matches(tool, pattern)} for pattern in patterns}
    idle = [pattern for pattern, found in matched.items() if not found]
    others = set(tools).difference(*matched.values())
    return sorted(tool for tool in others if any(_is_close(tool, pattern) for pattern in idle))


@lru_cache(4096)
def _is_close(tool: str, pattern: str) -> bool:
    """One holds the other, as `mcp__db__run_sql` holds `run_sql`, or they differ as by a slip of the hand."""
    name, stem = letters(tool), _WILDCARD.sub("", letters(pattern))
    shorter, longer = sorted((name, stem), key=len)
    if len(shorter) >= _FEWEST_LETTERS and shorter in longer:
        return True
    if pattern.endswith("*") and _is_slip(name[: len(stem)], stem):
        return True
    if pattern.startswith("*") and _is_slip(name[-len(stem) :], stem):
        return True
    return _is_slip(name, stem)


def _is_slip(name: str, stem: str) -> bool:
    return sorted(name) == sorted(stem) or SequenceMatcher(None, name, stem).ratio() >= _CLOSE_RATIO
