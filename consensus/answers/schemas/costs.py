"""The most that one part of a schema can cost on one value, in steps.

jsonschema-rs holds the interpreter's lock and cannot be interrupted, so this must be known before it starts.
"""

import json
import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import jsonschema_rs

from consensus.answers.schemas import engine
from consensus.answers.schemas.parts import Subschema

MAX_PATTERN_CHARS = 10_000

_SIZES = tuple(engine.MAX_PATTERN_BYTES >> shift for shift in (12, 10, 8, 6, 4, 2, 0))
_BYTES_PER_STEP = 10_000  # Of a compiled pattern, for each character that it reads.
_BACKTRACKING_STEPS = 100
_STEPS_IN_A_METASCHEMA = 50  # For each of those that uniqueness alone takes.
# In a schema's pattern. Example: "(ab){20,}"
_REPEATED_GROUP = re.compile(r"[)}]\{\s*(?P<count>\d{1,9})")

# Whole numbers that a float cannot tell apart are compared one by one, and slowly beyond 64 bits.
_START_OF_NUMBER = r"(?<![\w.\"])"
# Example: "[9007199254740993]"
_LONG_NUMBER = re.compile(_START_OF_NUMBER + r"\d{16}")
# Example: "[18446744073709551617]"
_VAST_NUMBER = re.compile(_START_OF_NUMBER + r"\d{19}")


class PatternCost(NamedTuple):
    size: int  # In bytes, compiled.
    backtracks: bool
    repeats: int = 1  # How often a group must be tried, even if it reads nothing.

    def steps(self, chars: int) -> int:
        if not self.backtracks:
            return chars * self.size // _BYTES_PER_STEP
        # A look-around may read the rest of the text from every place in it.
        return _BACKTRACKING_STEPS + self.repeats * (chars + 1) ** 2 * self.size // (4 * _BYTES_PER_STEP)


@lru_cache(maxsize=1024)
def pattern_cost(pattern: str) -> PatternCost:
    """The library does not tell a pattern's size, so this is the first limit that it compiles within."""
    if len(pattern) > MAX_PATTERN_CHARS:
        raise ValueError(f"The JSON Schema has a pattern of over {MAX_PATTERN_CHARS:,} characters. Use enum.")
    pieces = 1 + pattern.count("(")  # With backtracking, the limit holds for each by itself.
    for size in _SIZES:
        if _compiles(pattern, size, 0):
            return PatternCost(max(size, 50 * len(pattern)), backtracks=False)
    for size in _SIZES:
        if size * pieces <= engine.MAX_PATTERN_BYTES and _compiles(pattern, size, engine.BACKTRACKS):
            repeats = math.prod(int(count) or 1 for count in _REPEATED_GROUP.findall(pattern))
            return PatternCost(size * pieces, backtracks=True, repeats=repeats)
    raise ValueError(
        f"The JSON Schema's pattern {pattern!r:.100} is no ECMA regular expression, or is too large. "
        "Correct it, and use maxLength in place of long repeats."
    )


def _compiles(pattern: str, size: int, backtracks: int) -> bool:
    try:
        engine.compiled({"pattern": pattern}, backtracks=backtracks, pattern_bytes=size)
    except (jsonschema_rs.ValidationError, UnicodeError):
        return False
    return True


class PartCost:
    """Of a part's own keywords. The parts within it count for themselves."""

    def __init__(self, part: Subschema) -> None:
        words = part.words
        self.pattern = pattern_cost(words["pattern"]) if "pattern" in words else None
        self._for_names = [pattern_cost(pattern) for pattern in words.get("patternProperties", ())]
        self._is_unique = words.get("uniqueItems", False)
        self._wants_a_schema = "$ref" in words  # Any other reference has become a part.
        self._reads_text = "format" in words
        names = sum(len(words.get(word, ())) for word in ("required", "properties", "allOf", "anyOf", "oneOf"))
        names += sum(1 + len(str(needed)) // 5 for needed in words.get("dependentRequired", {}).values())
        labels = [words.get("const"), *words.get("enum", ())]
        listed = json.dumps([label for label in labels if not isinstance(label, str)])
        self.usual = 1 + names // 30 + len(labels) // 500 + len(listed) // 200 + 2 * len(_VAST_NUMBER.findall(listed))

    def worst(self, value: Any) -> int:
        """What is added to the `usual` steps in the worst case, which real data seldom comes near."""
        if self._wants_a_schema:  # No step is counted inside a metaschema, whose lists must be unique.
            return self._own_worst(value) + _STEPS_IN_A_METASCHEMA * _steps_for_uniqueness([value])
        return self._own_worst(value)

    def _own_worst(self, value: Any) -> int:
        if type(value) is str:
            steps = len(value) // (20 if self._reads_text else 1000)
            return steps + self.pattern.steps(len(value)) if self.pattern else steps
        if isinstance(value, dict):
            return len(value) // 20 + sum(1 + cost.steps(len(name)) for cost in self._for_names for name in value)
        if type(value) is not list:
            return 0
        return _steps_for_uniqueness(value) if self._is_unique else len(value) // 20


def _steps_for_uniqueness(items: list[Any]) -> int:
    text = json.dumps(items)
    long_numbers = len(_LONG_NUMBER.findall(text))
    vast_numbers = len(_VAST_NUMBER.findall(text))
    return len(text) // 100 + long_numbers**2 // 400 + 2 * vast_numbers**2
