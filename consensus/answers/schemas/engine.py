"""How jsonschema-rs is set up. Run as a program, this checks one value, so it imports nothing else of ours."""

import json
import sys
from collections.abc import Callable
from typing import Any

import jsonschema_rs

MAX_PATTERN_BYTES = 8 << 20  # Compiled.
BACKTRACKS = 20_000
BACKTRACKS_APART = 1_000_000  # In a process of its own.


def _zone_is_optional(format: str) -> Callable[[str], bool]:
    strict = jsonschema_rs.Draft202012Validator({"format": format}, validate_formats=True)
    return lambda text: strict.is_valid(text) or strict.is_valid(text + "Z")


def _fits_bits(bits: int) -> Callable[..., bool]:
    limit: int = 2 ** (bits - 1)
    return jsonschema_rs.number_format(lambda number: number == int(number) and -limit <= number < limit)


# Beside the standard's: OpenAPI's two for integers, and Ajv's two for local times.
_FORMATS = {
    "int32": _fits_bits(32),
    "int64": _fits_bits(64),
    "iso-time": _zone_is_optional("time"),
    "iso-date-time": _zone_is_optional("date-time"),
}


def compiled(
    schema: dict[str, Any], *, backtracks: int = 0, pattern_bytes: int = MAX_PATTERN_BYTES, **keywords: Any
) -> jsonschema_rs.Validator:
    """With no `backtracks`, patterns run in linear time. A match that uses them up fails the whole value."""
    patterns: jsonschema_rs.RegexOptions | jsonschema_rs.FancyRegexOptions
    if backtracks:
        patterns = jsonschema_rs.FancyRegexOptions(backtrack_limit=backtracks, size_limit=pattern_bytes)
    else:
        patterns = jsonschema_rs.RegexOptions(size_limit=pattern_bytes)
    return jsonschema_rs.Draft202012Validator(
        schema, offline=True, validate_formats=True, formats=_FORMATS, pattern_options=patterns, keywords=keywords
    )


if __name__ == "__main__":
    schema, backtracks, value = json.load(sys.stdin)
    print(compiled(schema, backtracks=backtracks).is_valid(value))
